"""The signature of a gated function that may return a refusal as text."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any, Union, get_args, get_origin


def may_return_text(wrapper: Callable[..., Any]) -> None:
    """Add `str` to the wrapper's return type, against which a framework may check each result."""
    try:
        signature = inspect.signature(wrapper, eval_str=True)
    except Exception:
        # A type that is not defined yet, which a framework could not check against either.
        return
    returns = signature.return_annotation
    plain = get_args(returns)[0] if get_origin(returns) is Annotated else returns
    # MCP's own result type allows text already, and its SDK refuses that type in a union.
    if returns in (signature.empty, Any, str) or getattr(plain, "__name__", "") == "CallToolResult":
        return
    either: Any = Union[returns, str]  # noqa: UP007
    wrapper.__annotations__ = wrapper.__annotations__ | {"return": either}
    vars(wrapper)["__signature__"] = signature.replace(return_annotation=either)
