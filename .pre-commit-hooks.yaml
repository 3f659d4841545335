- id: mcpctl-validate
  name: validate MCP configs
  description: Checks MCP server files. It starts nothing and contacts nobody.
  entry: mcpctl validate --offline
  language: python
  require_serial: true
  files: '(^|/)(\.?mcp\.json|\.codex/config\.toml|\.(gemini|zed|qoder)/settings\.json|opencode\.jsonc?)$'
- id: mcpctl-secrets
  name: no secrets in MCP configs
  description: Checks MCP server files, and fails on a secret anywhere in one. It starts nothing.
  entry: mcpctl validate --offline --error literal-secret --ignore unset-variable
  language: python
  require_serial: true
  files: '(^|/)(\.?mcp\.json|\.codex/config\.toml|\.(gemini|zed|qoder)/settings(\.local)?\.json|opencode\.jsonc?)$'
