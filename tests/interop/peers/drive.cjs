// The TypeScript SDK's client, driving the gateway: drive.cjs MCPCTL
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");
const { ElicitRequestSchema } = require("@modelcontextprotocol/sdk/types.js");

async function drive() {
  const client = new Client({ name: "typescript", version: "1" }, { capabilities: { elicitation: {} } });
  const asked = [];
  client.setRequestHandler(ElicitRequestSchema, ({ params }) => {
    asked.push(params.message);
    return { action: "accept", content: { decision: "once" } };
  });
  const command = process.argv[2];
  await client.connect(new StdioClientTransport({ command, args: ["serve", "--gateway"], env: process.env }));
  const { tools } = await client.listTools();
  const weather = await client.callTool({ name: "mcp_ev_get-structured-content", arguments: { location: "Chicago" } });
  const code = 'return (await tools.call("mcp_sdk_add", {a: 2, b: 3})).content.structuredContent.result';
  const program = await client.callTool({ name: "execute_tools", arguments: { code } });
  await client.close();
  console.log(JSON.stringify({ names: tools.map((tool) => tool.name), weather, program, asked }));
}

drive();
