"""What the server has said about its tools, and how words for the model are added to their results."""

from contextlib import suppress
from typing import Any

from sayso.integrations.mcp.lines import Message

NOTICE = "sayso_notice"
"""The key of our words in `structuredContent`, which some hosts give the model in place of `content`."""
SERVER_INFO = "io.modelcontextprotocol/serverInfo"
_UNEXTENDABLE = {"$ref", "allOf", "anyOf", "oneOf", "if", "not", "maxProperties", "propertyNames"}


class Tools:
    """The tools that the server has listed to the host."""

    def __init__(self) -> None:
        self.read_only: set[str] = set()
        """The names of those that the server calls read-only, until it says that its list changed."""
        self.input_schemas: dict[str, Any] = {}
        self.server: str | None = None
        """What the server first called itself."""

    def introduced(self, result: Any) -> None:
        """Note the server's name, which comes in its answer to `initialize` or with any result."""
        with suppress(KeyError, TypeError, AttributeError):
            name = (result.get("serverInfo") or result["_meta"][SERVER_INFO])["name"].strip()
            self.server = self.server or name

    def listed(self, result: Any) -> list[Message]:
        """Note one page of `tools/list`, and return its tools."""
        found = []
        with suppress(KeyError, TypeError, AttributeError):
            for tool in result["tools"]:
                self.read_only.discard(tool["name"])
                self.input_schemas[tool["name"]] = tool.get("inputSchema")
                if (tool.get("annotations") or {}).get("readOnlyHint") is True:
                    self.read_only.add(tool["name"])
                found.append(tool)
        return found


def allow_notice(tool: Message) -> bool:
    """Make room for a notice in a tool's output schema, which hosts enforce. True if that changed it."""
    schema = tool.get("outputSchema")
    if not isinstance(schema, dict) or schema.get("type", "object") != "object":
        return False
    if schema.keys() & _UNEXTENDABLE or not isinstance(schema.get("properties", {}), dict):
        del tool["outputSchema"]
    elif all(schema.get(name, True) is True for name in ("additionalProperties", "unevaluatedProperties")):
        return False
    else:
        schema.setdefault("properties", {})[NOTICE] = {"type": "string"}
    return True


def add_notice(result: Any, words: str) -> bool:
    """Add words for the model to a tool's result. True if that changed it."""
    if not words or not isinstance(result, dict) or not result.keys() & {"content", "structuredContent"}:
        return False
    if isinstance(result.setdefault("content", []), list):
        result["content"].append({"type": "text", "text": words})
    if isinstance(result.get("structuredContent"), dict):
        result["structuredContent"][NOTICE] = words
    return True
