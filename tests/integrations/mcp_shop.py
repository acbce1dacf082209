"""A real MCP server for the proxy's tests. It writes down each tool that runs."""

import os
from typing import Annotated

from mcp.server.mcpserver import Elicit, MCPServer, Resolve
from mcp.types import ToolAnnotations
from pydantic import BaseModel

server = MCPServer("shop")


def ran(words):
    with open("ran.txt", "a") as file:
        print(words, file=file)
    return words


class Courier(BaseModel):
    name: str


def which_courier() -> Elicit[Courier]:
    return Elicit("Which courier?", Courier)


@server.tool()
def refund(amount: str) -> str:
    if amount == "all":
        raise ValueError("too much")
    return ran(f"refunded {amount}")


@server.tool()
def ship(courier: Annotated[Courier, Resolve(which_courier)]) -> str:
    return ran(f"shipped by {courier.name}")


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def look_up() -> str:
    return "in stock"


@server.tool()
def settings() -> str:
    return " ".join(sorted(name for name in os.environ if name.startswith(("SAYSO_", "SHOP_"))))


@server.resource("shop://hours")
def hours() -> str:
    return "9 to 5"


@server.prompt()
def greet() -> str:
    return "Hello"


if __name__ == "__main__":
    server.run()
