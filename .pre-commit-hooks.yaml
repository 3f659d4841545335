- id: mcpctl-validate
  name: validate MCP configs
  description: Checks MCP server files. It starts nothing and contacts nobody.
  entry: mcpctl validate --offline
  language: python
  require_serial: true
  files: '(^|/)(\.?mcp\.json|\.codex/config\.toml|\.(gemini|zed|qoder)/settings\.json|opencode\.jsonc?)$'
