"""A model's tool call as a request: its key, its claim, and what the model is told."""

import asyncio
import json
import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from pydantic_core import to_jsonable_python

from sayso.client import Client
from sayso.options import CommonOptions
from sayso.session import log
from sayso.ticket import AsyncTicket, Claim, give_back
from sayso_core.masks import mask
from sayso_core.model import short_hash
from sayso_core.payload import HIDDEN, rows
from sayso_core.protocol.decision import Decision
from sayso_core.protocol.errors import AlreadyRan, NotApproved, OutcomeUnknown, SaysoError, StillPending
from sayso_core.snapshot import Unshowable, snapshot
from sayso_core.text import clip, one_line

T = TypeVar("T")
REPEAT = "The same action already ran"
"""How the last sentence of a decision's reason begins, if the action ran within the hour before."""


@dataclass(frozen=True)
class Call:
    """One use of a tool."""

    tool: str
    arguments: Any = field(repr=False)
    run: str
    """The host's name for the thread, session or conversation."""
    id: str
    """The host's name for this call, which a replay repeats."""
    fixed: bool = False
    """Whether the host is unable to change this call's arguments."""
    folder: str | None = None
    """The host's working folder."""
    server: str | None = None
    """The name of the MCP server that has the tool."""
    why: Any = field(default=None, repr=False)
    """The host's own words on why it asks, which count if they are text."""

    @property
    def key(self) -> str:
        """The request's key. Hosts and models repeat ids, so the visible content counts too."""
        content = [self.run, self.id, self.tool, snapshot(self.arguments).payload]
        return f"call-{short_hash(json.dumps(content, sort_keys=True))}"


Text = str | Callable[[Call], str | None] | None


class CallOptions(CommonOptions[Callable[[Call], Any]], total=False):
    """The options of `ask`. Each may also be a function of the `Call`."""

    title: Text
    target: Text
    why: Text


@dataclass(frozen=True)
class Permit:
    """A claimed approval. Run the tool with `arguments`, and pass what you see to `ticket.finish`."""

    ticket: AsyncTicket
    claim: Claim

    @property
    def arguments(self) -> Any:
        return self.claim.payload

    @property
    def edits(self) -> str | None:
        """Words for the model, if the reviewer changed the arguments."""
        decision = self.claim.decision
        return f"A reviewer changed this call before it ran: {_edits(decision)}." if decision.edited else None

    @property
    def note(self) -> str | None:
        """Words for the model, if an approver added any."""
        note = self.claim.decision.note
        return (
            f"A reviewer approved this call with a note: {json.dumps(note, ensure_ascii=False)}."
            if note
            else None
        )

    @property
    def repeat(self) -> str | None:
        """Words for the model, if the same action ran a short while ago."""
        _, found, rest = self.claim.decision.reason.rpartition(REPEAT)
        return found + rest if found else None

    @property
    def notice(self) -> str:
        """All that the model must be told beside the tool's result. It is usually empty."""
        return " ".join(filter(None, [self.edits, self.note, self.repeat]))

    async def unseen(self) -> None:
        """Report that the host does not show how the tool ended."""
        self.claim.note = self.claim.note or "The framework did not show how it ended."
        await self.ticket.finish(self.claim, asyncio.CancelledError())


@dataclass(frozen=True)
class Refusal:
    """The answer for a call that must not run."""

    message: str
    """Words for the model."""
    error: Exception | None = None
    ticket: AsyncTicket | None = None


class Approvals:
    """Asks about tool calls. `edits=False` is for hosts that cannot change a call's arguments.

    A replay of a call rejoins its card. A different call gets a new one, even under a repeated id. `run`
    defaults to the framework's run, and a name in `editable` applies to the calls that have it. The outcome
    is unknown where the framework does not show how the tool ended.
    """

    def __init__(self, client: Client, options: Mapping[str, Any], edits: bool = True) -> None:
        if not isinstance(client, Client):
            raise TypeError(f"Pass a Sayso or AsyncSayso client first, not a {type(client).__name__}.")
        if unknown := sorted(set(options) - CallOptions.__optional_keys__):
            raise TypeError(f"There is no option {unknown[0]} for tool calls; check the spelling.")
        self._client, self._options, self._edits = client.aio, dict(options), edits

    async def submit(self, call: Call, **fixed: Any) -> AsyncTicket:
        """Post the call's card or rejoin it, with `fixed` options over the caller's. Raises any error."""
        given = {name: _evaluate(name, option, call) for name, option in self._options.items()}
        name = clip(call.tool, 200)
        defaults: dict[str, Any] = {
            "title": clip(" ".join(re.sub(r"_|(?<=[a-z])(?=[A-Z])", " ", name).split()), 200).capitalize()
            or name,
            "gate": name,
            "run": clip(call.run, 200) or None,
            "folder": call.folder,
            "server": clip(call.server, 200) if call.server else None,
            "why": _why(call, given.get("reveal") or ()),
        }
        options: Any = defaults | given | fixed | {"key": call.key}
        options["editable"] = _present(options.get("editable"), call, options.get("reveal") or ())
        return await self._client.submit(options.pop("title") or defaults["title"], call.arguments, **options)

    async def post(self, calls: Sequence[Call]) -> list[AsyncTicket | Refusal]:
        """Submit the calls of one step. Any error becomes a `Refusal`."""
        return await asyncio.gather(*(_or_refusal(self.submit(call)) for call in calls))

    async def settle(
        self, calls: Sequence[Call], posted: Sequence[AsyncTicket | Refusal]
    ) -> list[Permit | Refusal]:
        """Wait for every answer, then claim the approvals. A crash during the wait spends none.

        While one call waits out a pause, the others stay unclaimed, and so can still be stopped.
        """

        async def decided(ticket: AsyncTicket | Refusal) -> AsyncTicket | Refusal:
            if isinstance(ticket, Refusal):
                return ticket
            found = await _or_refusal(ticket.wait(), ticket)
            return found if isinstance(found, Refusal) else ticket

        async def claimed(at: int, timeout: float | None) -> Permit | Refusal:
            if isinstance(ticket := tickets[at], Refusal):
                return ticket
            return await _or_refusal(self._claim(calls[at], ticket, timeout), ticket)

        tickets, places = await asyncio.gather(*map(decided, posted)), range(len(posted))
        first: dict[int, Permit | Refusal] = {}
        while True:
            rest = [at for at in places if at not in first]
            found = dict(zip(rest, await asyncio.gather(*(claimed(at, 0) for at in rest)), strict=True))
            answers = [(first | found)[at] for at in places]
            if not (paused := [at for at in places if _is_paused(answers[at])]):
                return answers
            for held in answers:
                if isinstance(held, Permit):
                    await _or_refusal(give_back(held.ticket, held.claim.id))
            first = {paused[0]: await claimed(paused[0], None)}

    async def _claim(self, call: Call, ticket: AsyncTicket, timeout: float | None) -> Permit | Refusal:
        decision = await ticket.wait()
        if decision.approved and decision.edited and (call.fixed or not self._edits):
            advice = f"A reviewer wants it changed: {_edits(decision)}. Call it again that way."
            return Refusal(f"Not run. {advice}", None, ticket)
        return Permit(ticket, await ticket.begin(timeout))


def _is_paused(answer: Permit | Refusal) -> bool:
    return isinstance(answer, Refusal) and isinstance(answer.error, StillPending)


async def _or_refusal(work: Awaitable[T], ticket: AsyncTicket | None = None) -> T | Refusal:
    try:
        return await work
    except Exception as error:
        return refusal(error, ticket)


def refusal(error: Exception, ticket: AsyncTicket | None = None) -> Refusal:
    """Word any error for the model, so that an outage does not pass for a person's no."""
    if isinstance(error, NotApproved):
        return Refusal(f"Not approved, and not run. {error}", error, ticket)
    if isinstance(error, StillPending):
        return Refusal(f"Not run yet. {error}", error, ticket)
    if isinstance(error, AlreadyRan | OutcomeUnknown):
        return Refusal(f"Not run again. {error}", error, ticket)
    # Our own messages never repeat a value. Anyone else's may hold a secret.
    ours = isinstance(error, SaysoError | Unshowable) or type(error) in (ValueError, TypeError)
    cause = str(error) if ours else type(error).__name__
    log.warning("A tool call was refused: %s", one_line(cause), exc_info=None if ours else error)
    return Refusal(f"Not run, because approval could not be obtained. {cause}", error, ticket)


def _evaluate(name: str, option: Any, call: Call) -> Any:
    try:
        return option(call) if callable(option) else option
    except Exception as error:
        # Its message may repeat an argument.
        raise TypeError(f"The function given as {name}= raised {type(error).__name__}.") from error


def _why(call: Call, reveal: Any) -> str | None:
    """The host's words, without the hidden arguments that they may quote."""
    if not (isinstance(call.why, str) and (words := call.why.strip())):
        return None
    seen = snapshot(call.arguments, [reveal] if isinstance(reveal, str) else reveal)
    hidden = (seen.local[at] for at, kind in seen.types.items() if kind == "hidden")
    secrets = {str(getattr(value, "get_secret_value", lambda value=value: value)()) for value in hidden}
    quoted = {form for text in secrets for form in (text, repr(text)[1:-1], json.dumps(text)[1:-1]) if form}
    for secret in sorted(quoted, key=len, reverse=True):
        words = words.replace(secret, HIDDEN)
    return clip(mask(words).text, 5000)


def _edits(decision: Decision) -> str:
    values = dict(rows(to_jsonable_python(decision.payload)))
    return ", ".join(
        f"{at} is now {json.dumps(values.get(at), ensure_ascii=False)}" for at in decision.edited
    )


def _present(editable: Any, call: Call, reveal: Any) -> Any:
    """The names in `editable` that this call has. One list serves every tool."""
    if not editable or isinstance(editable, str):
        return editable
    labels = dict(rows(snapshot(call.arguments, [reveal] if isinstance(reveal, str) else reveal).payload))
    choices = editable if isinstance(editable, Mapping) else dict.fromkeys(editable)
    return {at: listed for at, listed in choices.items() if at in labels}
