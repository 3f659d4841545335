// The TypeScript SDK's client, listing the gateway's tools and calling the named ones: call_all.cjs MCPCTL TOOL...
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");

async function callAll(command, ...names) {
  const client = new Client({ name: "typescript", version: "1" });
  const args = ["serve", "--gateway", "--mode", "full-access"];
  await client.connect(new StdioClientTransport({ command, args, env: process.env }));
  const { tools } = await client.listTools();
  const results = await Promise.all(names.map((name) => client.callTool({ name, arguments: {} })));
  await client.close();
  console.log(JSON.stringify({ names: tools.map((tool) => tool.name), results }));
}

callAll(...process.argv.slice(2));
