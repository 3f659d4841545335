// What the servers on both versions of the TypeScript SDK share.
const { randomUUID } = require("node:crypto");
const fs = require("node:fs");
const http = require("node:http");
const { z } = require("zod");

exports.definition = {
  description: "Report progress, ask for a name, and greet it.",
  inputSchema: z.object({ greeting: z.string() }),
};

exports.question = {
  message: "Who are you?",
  requestedSchema: { type: "object", properties: { name: { type: "string", default: "Ada" } } },
};

exports.progress = ({ progressToken }) => ({
  method: "notifications/progress",
  params: { progressToken, progress: 1, total: 2 },
});

exports.result = (greeting, { name }) => ({ content: [{ type: "text", text: `${greeting}, ${name}` }] });

exports.listen = (handler) => {
  const listener = http.createServer(handler).listen(0, "127.0.0.1", () => {
    fs.writeFileSync(process.env.ADDRESS_FILE, `127.0.0.1 ${listener.address().port}\n`);
  });
};

// A handler for Streamable HTTP before 2026-07-28, with a server for each session.
exports.withSessions = (newServer, Transport) => {
  const sessions = new Map();
  return async (request, response) => {
    let transport = sessions.get(request.headers["mcp-session-id"]);
    if (!transport) {
      const onsessioninitialized = (id) => sessions.set(id, transport);
      transport = new Transport({ sessionIdGenerator: randomUUID, onsessioninitialized });
      await newServer().connect(transport);
    }
    await transport.handleRequest(request, response);
  };
};
