// For `node --require`: makes a server refuse requests without a bearer token, and name $ISSUER for a login.
// Any token passes, so that checking it costs no client any time.
const http = require("node:http");

const METADATA = "/.well-known/oauth-protected-resource";
const { emit } = http.Server.prototype;

http.Server.prototype.emit = function (event, request, response, ...rest) {
  if (event !== "request" || request.headers.authorization?.startsWith("Bearer ")) {
    return emit.call(this, event, request, response, ...rest);
  }
  const origin = `http://${request.headers.host}`;
  if (request.url.startsWith(METADATA)) {
    response.writeHead(200, { "Content-Type": "application/json" });
    response.end(JSON.stringify({ resource: `${origin}/mcp`, authorization_servers: [process.env.ISSUER] }));
  } else {
    response.writeHead(401, { "WWW-Authenticate": `Bearer resource_metadata="${origin}${METADATA}"` }).end();
  }
  return true;
};
