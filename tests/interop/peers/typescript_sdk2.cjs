// A server on version 2 of the TypeScript SDK: typescript_sdk2.cjs stdio|http [legacy]
const { NodeStreamableHTTPServerTransport, toNodeHandler } = require("@modelcontextprotocol/node");
const { McpServer, acceptedContent, createMcpHandler, inputRequired } = require("@modelcontextprotocol/server");
const { StdioServerTransport, serveStdio } = require("@modelcontextprotocol/server/stdio");
const greeter = require("./greeter.cjs");

function newServer() {
  const server = new McpServer({ name: "typescript-sdk2", version: "1" });
  server.registerTool("greet", greeter.definition, async ({ greeting }, { mcpReq }) => {
    const answer = acceptedContent(mcpReq.inputResponses, "name");
    if (!answer) return inputRequired({ inputRequests: { name: inputRequired.elicit(greeter.question) } });
    await mcpReq.notify(greeter.progress(mcpReq._meta));
    return greeter.result(greeting, answer);
  });
  return server;
}

const modern = {
  stdio: () => serveStdio(newServer),
  http: () => greeter.listen(toNodeHandler(createMcpHandler(newServer))),
};
// A server that is connected to a transport by hand speaks only the revisions before 2026-07-28.
const legacy = {
  stdio: () => newServer().connect(new StdioServerTransport()),
  http: () => greeter.listen(greeter.withSessions(newServer, NodeStreamableHTTPServerTransport)),
};
(process.argv.includes("legacy") ? legacy : modern)[process.argv[2]]();
