"""The arguments of a batch, and the message that they make."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from time import time
from typing import Any, Never

from sayso.options import CommonOptions, Draft
from sayso.session import mint
from sayso_core.model import explain, seconds, short_hash
from sayso_core.payload import TEXT, label
from sayso_core.protocol.ask import MAX_ITEMS, BatchType, OnReject, Plan, Trigger
from sayso_core.protocol.messages import Item, SubmitBatch
from sayso_core.snapshot import members, snapshot

Drafter = Callable[[str, Any, Mapping[str, Any]], Draft]
PerItem = str | Callable[[Any], str | None] | None


class BatchOptions(CommonOptions[Never], total=False):
    """The options of `batch` (docs/agents/batches.md). Text options may be functions of the item."""

    label: PerItem
    target: PerItem
    why: PerItem
    key: PerItem
    type: BatchType
    fields: Sequence[str]
    trigger: Trigger
    count: int
    release_at: datetime | timedelta | str
    on_reject: OnReject


class BatchDraft:
    """A checked batch that is ready to send. Making one raises ValueError or TypeError for a bad argument."""

    def __init__(self, title: str, items: Iterable[Any], options: Mapping[str, Any], draft: Drafter):
        if isinstance(items, str | Mapping):
            raise TypeError("items: pass a list, with one payload for each item")
        self.items = list(items)
        if len(self.items) > MAX_ITEMS:
            Plan().check(len(self.items))
        self._title, self._make, self._options = title, draft, dict(options)
        self._plan = {name: self._options.pop(name) for name in Plan.model_fields if name in options}
        key = self._options.pop("key", None)
        self.drafts = [self._draft(item, self._key(key, item, n)) for n, item in enumerate(self.items)]
        entries = [Item(seed=made.message.seed, ask=made.message.ask) for made in self.drafts]
        seed = short_hash("batch", title, *(entry.seed for entry in entries))
        try:
            plan = Plan.model_validate(self._plan | {"release_at": _release_time(options.get("release_at"))})
            self.message = SubmitBatch(mid=mint(), seed=seed, title=title, plan=plan, items=entries)
            self.message.check()
        except ValueError as error:
            raise ValueError(explain(error)) from None

    def revision(self, index: int, item: Any) -> Draft:
        """The next version of an item. It keeps its key, but its label, target and why describe it anew."""
        return self._draft(item, self.drafts[index].message.ask.key, replace=True)

    def _key(self, option: Any, item: Any, index: int) -> Any:
        if callable(option):
            option = option(item)
        elif isinstance(option, str):
            option = f"{option}/{index}"
        # A revision takes its item's place by key.
        return mint() if option is None and self._plan.get("on_reject") == "rerun" else option

    def _draft(self, item: Any, key: str | None, **more: Any) -> Draft:
        given = {name: value(item) if callable(value) else value for name, value in self._options.items()}
        if self._plan.get("type") == "content_generation":
            given.setdefault("editable", _text_fields(item))
        title = given.pop("label", None) or self._title
        return self._make(title, item, given | more | {"key": key})


def _release_time(value: datetime | timedelta | str | None) -> float | None:
    if not isinstance(value, datetime):
        return None if value is None else time() + seconds(value)
    if value.tzinfo is None:
        raise ValueError("release_at: give the datetime a time zone, or pass a duration such as '2h'")
    return value.timestamp()


def _text_fields(item: Any) -> list[str]:
    if members(item) is None:
        return [TEXT]
    plain, types, local, _ = snapshot(item)
    texts = [label("", name) for name, value in plain.items() if isinstance(value, str)]
    return [at for at in texts if at not in types | local or types.get(at) == "masked"][:20]
