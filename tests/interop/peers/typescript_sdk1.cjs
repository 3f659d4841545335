// A server on version 1 of the TypeScript SDK: typescript_sdk1.cjs stdio|http|sse
const { McpServer } = require("@modelcontextprotocol/sdk/server/mcp.js");
const { SSEServerTransport } = require("@modelcontextprotocol/sdk/server/sse.js");
const { StdioServerTransport } = require("@modelcontextprotocol/sdk/server/stdio.js");
const { StreamableHTTPServerTransport } = require("@modelcontextprotocol/sdk/server/streamableHttp.js");
const greeter = require("./greeter.cjs");

function newServer() {
  const server = new McpServer({ name: "typescript-sdk1", version: "1" });
  server.registerTool("greet", greeter.definition, async ({ greeting }, call) => {
    await call.sendNotification(greeter.progress(call._meta));
    // Without `relatedRequestId`, as most servers write it, the question goes on the GET stream.
    const answer = await server.server.elicitInput(greeter.question);
    return greeter.result(greeting, answer.content);
  });
  return server;
}

const streams = new Map();

async function handleSse(request, response) {
  if (request.method === "GET") {
    const transport = new SSEServerTransport("/messages", response);
    streams.set(transport.sessionId, transport);
    return newServer().connect(transport);
  }
  const transport = streams.get(request.url.split("sessionId=")[1]);
  return transport ? transport.handlePostMessage(request, response) : response.writeHead(404).end();
}

const serve = {
  stdio: () => newServer().connect(new StdioServerTransport()),
  http: () => greeter.listen(greeter.withSessions(newServer, StreamableHTTPServerTransport)),
  sse: () => greeter.listen(handleSse),
};
serve[process.argv[2]]();
