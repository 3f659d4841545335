#!/usr/bin/env node
// Appends its arguments, as a line of JSON, to the file in ARGV_LOG. Then it is an MCP server with no tools.
require("fs").appendFileSync(process.env.ARGV_LOG, JSON.stringify(process.argv.slice(2)) + "\n");
const serverInfo = { name: "record", version: "1" };
require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, method } = JSON.parse(line);
  const answer =
    method === "initialize"
      ? { result: { protocolVersion: "2025-11-25", capabilities: {}, serverInfo } }
      : { error: { code: -32601, message: "Method not found" } };
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, ...answer }));
});
