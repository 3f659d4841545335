"""`serve --qoder`: the Qoder CLI as an MCP server."""
