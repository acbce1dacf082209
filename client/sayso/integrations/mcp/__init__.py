"""`sayso mcp`: a proxy that makes an MCP server's tool calls wait for approval."""
