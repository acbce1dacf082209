"""An ordinary MCP server, which knows nothing of Sayso. mcp_host.py puts it behind the gate."""

from mcp.server.mcpserver import MCPServer

server = MCPServer("shop")


@server.tool()
def look_up(order: int) -> str:
    return f"Order {order} cost 120.00 EUR."


@server.tool()
def refund(order: int, amount: str) -> str:
    return f"Refunded {amount} EUR for order {order}."


if __name__ == "__main__":
    server.run()
