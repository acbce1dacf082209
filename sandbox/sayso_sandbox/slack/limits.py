"""The rules that hold for a whole message or view, beyond the grammar of each block."""

import json
import re
from typing import Any

from sayso_sandbox.slack.inputs import options
from sayso_sandbox.slack.schema import MESSAGE_BLOCKS, VIEWS, Invalid
from sayso_sandbox.slack.wire import Json, Refusal

MESSAGE_BYTES = 11_340
"""A message's total size, which is undocumented. The smallest reported as refused had 11,341 characters."""
VIEW_BYTES = 250_000
UPDATE_TEXT_BYTES = 4000
POST_TEXT = 40_000
METADATA_BYTES = 4000
"""A cautious guess at the limit on metadata, for which Slack gives no figure."""

_compact = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), check_circular=False).encode
_UNESCAPED = re.compile(r"&(?!amp;|lt;|gt;)")


def check_blocks(blocks: Any) -> None:
    """Refuse a message's blocks unless Slack would take them."""
    if not isinstance(blocks, list):
        raise Refusal("invalid_blocks_format", "blocks must be a JSON array")
    try:
        MESSAGE_BLOCKS(blocks)
        _check_together(blocks)
    except Invalid as fault:
        raise Refusal("invalid_blocks", str(fault.under("blocks"))) from None
    if (size := _bytes(_compact(blocks))) > MESSAGE_BYTES:
        raise Refusal("msg_blocks_too_long", f"blocks take {size} bytes, over {MESSAGE_BYTES}")


def check_view(view: Any, kind: str) -> None:
    """Refuse a ``modal`` or ``home`` view unless Slack would take it."""
    try:
        VIEWS[kind](view)
        if kind == "modal" and "submit" not in view and any(b["type"] == "input" for b in view["blocks"]):
            raise Invalid("must define submit to use an input block in modals")
        try:
            _check_together(view["blocks"])
        except Invalid as fault:
            raise fault.under("blocks") from None
    except Invalid as fault:
        raise Refusal("invalid_arguments", str(fault.under("view"))) from None
    if (size := _bytes(_compact(view))) > VIEW_BYTES:
        raise Refusal("view_too_large", f"the view takes {size} bytes, over {VIEW_BYTES}")


def check_update(old: Json, new: Json) -> None:
    """Refuse what chat.postMessage would take but chat.update does not."""
    escaped = _UNESCAPED.sub("&amp;", new["text"]).replace("<", "&lt;").replace(">", "&gt;")
    if (size := _bytes(escaped)) > UPDATE_TEXT_BYTES:
        raise Refusal("msg_too_long", f"text takes {size} bytes once escaped, over {UPDATE_TEXT_BYTES}")
    if (
        "blocks" in old
        and "blocks" in new
        and all(block["type"] == "rich_text" for block in old["blocks"])
        and not any(block["type"] == "rich_text" for block in new["blocks"])
    ):
        raise Refusal("block_mismatch", "rich_text blocks cannot be replaced with other kinds alone")


def reused_block_ids(old: Json, new: Json) -> list[str]:
    """The ids that an update kept on changed blocks. Slack asks for new ones, though it does not insist."""
    before = {block["block_id"]: block for block in old.get("blocks", ()) if "block_id" in block}
    return [b["block_id"] for b in new.get("blocks", ()) if before.get(b.get("block_id"), b) != b]


def metadata_is_kept(metadata: Any) -> bool:
    """Whether Slack keeps this metadata: it drops a bad event type, and refuses a malformed object."""
    if not isinstance(metadata, dict):
        raise Refusal("invalid_metadata_format", "metadata must be a JSON object")
    if not isinstance(metadata.get("event_type"), str) or not isinstance(metadata.get("event_payload"), dict):
        raise Refusal("invalid_metadata_schema", "metadata needs an event_type and an event_payload")
    if _bytes(_compact(metadata)) > METADATA_BYTES:
        raise Refusal("metadata_too_large", f"metadata is over {METADATA_BYTES} bytes")
    return re.fullmatch(r"[A-Za-z0-9_-]{1,255}", metadata["event_type"]) is not None


def _bytes(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode("utf-8", "surrogatepass"))


def _check_together(blocks: list[Json]) -> None:
    block_ids: set[str] = set()
    for index, block in enumerate(blocks):
        try:
            if "block_id" in block:
                if block["block_id"] in block_ids:
                    raise Invalid(f"block_id {block['block_id']} already exists")
                block_ids.add(block["block_id"])
            if block["type"] == "section" and "text" not in block and "fields" not in block:
                raise Invalid("must define either text or fields")
            if block["type"] == "actions":
                _check_controls(block["elements"])
            elif control := block.get("element") or block.get("accessory"):
                _check_controls([control])
        except Invalid as fault:
            raise fault.under(index) from None


def _check_controls(controls: list[Json]) -> None:
    action_ids = [control["action_id"] for control in controls if "action_id" in control]
    if len(set(action_ids)) < len(action_ids):
        raise Invalid("action_id already exists in this block")
    for control in controls:
        if control["type"] not in ("static_select", "radio_buttons", "checkboxes"):
            continue
        if ("options" in control) == ("option_groups" in control):
            raise Invalid("must define either options or option_groups")
        offered = options(control)
        initial = [control["initial_option"]] if "initial_option" in control else []
        if any(option not in offered for option in control.get("initial_options", initial)):
            raise Invalid("an initial option must exactly match one of the options")
