"""A gate's title: the operator's words, with values of the payload in braces."""

import re
from collections.abc import Callable

_PART = re.compile(r"\{\{|\}\}|\{([^{}]*)\}|[{}]")
_LABEL = re.compile(r"[\w-]+(?: [\w-]+)*(?:\.[\w-]+(?: [\w-]+)*|\[[0-9]+\])*")


def check_title(template: str) -> str:
    for part in _PART.finditer(template):
        if part[0] not in ("{{", "}}") and not _LABEL.fullmatch(part[1] or ""):
            raise ValueError(
                f"{part[0]} names no field; write {{amount}}, {{customer.email}} or {{items[0].sku}}, "
                "and {{ or }} for a brace"
            )
    if not template.strip():
        raise ValueError('say what will happen, as in "Refund {amount} to {customer}"')
    return template


def fill_title(template: str, value: Callable[[str], str]) -> str:
    """The template with the `value` of each label. A value is never read as a template itself."""
    return _PART.sub(lambda part: value(part[1]) if part[1] else part[0][0], template)
