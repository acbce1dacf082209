"""What a request says: its payload, its context, what people have said, and who asks."""

import re
from collections.abc import Iterable, Iterator, Sequence

from sayso_core.payload import changes
from sayso_core.requests.request import Request
from sayso_core.text import clip
from sayso_core.views.links import run_link
from sayso_core.views.literal import readable_line
from sayso_core.views.pages import Reader
from sayso_core.views.shapes import Shapes, field, literal_fields
from sayso_core.views.view import Action, Block, Button, Buttons, Field, Note


def what(
    request: Request,
    reader: Reader,
    first: Sequence[str] = (),
    literal: bool = False,
    ends_only: bool = False,
) -> Iterator[Block]:
    """Where it happens, and the payload: in its own shape, or `literal`. The labels in `first` lead."""
    ask, shapes = request.ask, Shapes(ends_only)
    if request.terms.title and _letters(ask.title) != _letters(ask.gate or ""):
        yield field("The agent calls it", ask.title)
    if ask.target:
        yield field("Target", ask.target)
    if ask.server:
        yield field("Server", ask.server)
    if ask.folder:
        yield field("Folder", ask.folder)
    values = literal_fields(ask.payload) if literal else shapes.fields(ask.payload)
    yield from _led_by(first, values) if first else values
    if shapes.diffs:
        yield Note((shapes.legend(),), "quiet")
    if shapes.diffs or shapes.abridged:
        yield Buttons([Button("Show whole", Action("whole", request.id, request.revision, "0"))])
    for file in ask.attachments:
        yield field("Attachment", f"{file.name}, {file.size:,} bytes, SHA-256 {file.sha256}")
    if request.edited:
        said = changes(request.edited.original, ask.payload)
        yield field(f"Edited by {reader.name(request.edited.by)}", "\n".join(said) or "back to the original")
    if earlier := request.earlier:
        declined = f"Declined before by {reader.name(earlier.reviewer or 'a reviewer')}"
        if earlier.private:
            yield field(declined, "the same action, asked for someone else")
            return
        yield field(declined, earlier.guidance or "no reason given")
        if earlier.title:
            yield field("What was declined", earlier.title)
        since = "Changed since, before the edit" if request.edited else "Changed since"
        yield field(since, "\n".join(earlier.changes) or "nothing in the payload")


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", text.casefold())


def _led_by(first: Sequence[str], fields: Iterable[Field]) -> list[Field]:
    """The fields with those named in `first` in front. A diff keeps its order."""
    places = {readable_line(name): at for at, name in enumerate(first)}
    return sorted(fields, key=lambda each: places.get(_NOT_A_DIFF.sub("", each.label), len(places)))


_NOT_A_DIFF = re.compile(r" \[(?!before|after)[^\[]*\]$")
"""What a shape adds to a label, unless it is one side of a diff."""


def context(request: Request, reader: Reader) -> list[Block]:
    terms = request.terms
    notes = {
        "Why": request.ask.why,
        "To undo": terms.reversal,
        "Check": terms.fail_line,
        "Step": terms.steps,
        "Why you": terms.because and reader.with_names(terms.because),
    }
    return [field(label, text) for label, text in notes.items() if text]


def words(request: Request, reader: Reader, most: int = 10_000) -> Iterator[Block]:
    """What reviewers and the agent have said."""
    for vote in request.votes:
        if vote.guidance:
            yield field(f"Reply from {reader.name(vote.reviewer)}", clip(vote.guidance, most))
        if vote.note:
            yield field(f"Note from {reader.name(vote.reviewer)}", clip(vote.note, most))
    if request.verdict and request.verdict.answer is not None:
        yield field("Answer", clip(str(request.verdict.answer), most))
    if request.claim and request.claim.note:
        yield field("Agent's note", clip(request.claim.note, most))


def origin(request: Request, reader: Reader) -> Iterator[Block]:
    """Who asks. Agents write most of it, so it is content: it can be paged but never cut."""
    ask, run = request.ask, request.ask.run
    parts = [f"Asked by {request.agent}" + (f" for {reader.name(ask.author)}" if ask.author else "")]
    if run:
        parts += [" ".join(filter(None, [run.workflow, run.version])), f"run {run.id}"]
        parts += [f"case {run.case}" if run.case else ""]
        if run.url and (link := run_link(run.url, reader.link_hosts)):
            yield Note((link,))
        elif run.url:
            parts.append(run.url)
    line = readable_line(" · ".join(filter(None, parts)))
    yield Note((line,), "quiet") if len(line) <= 200 else Field("Origin", line)
