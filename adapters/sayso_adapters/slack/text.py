"""Text that Slack shows as it is."""

import re
from functools import lru_cache
from json.encoder import encode_basestring

from sayso_adapters.slack.api import Json
from sayso_core.views.view import Link, Moment

# Slack does not say whether plain_text decodes entities or keeps white space.
_UNCERTAIN = re.compile(r"&#?\w+;|[^\S ]")
_WORDS = re.compile(r"[A-Za-z ]{0,80}")
_DATE = "{date_short_pretty} at {time}"
_MARKUP = re.compile(r"[*_~`]|:\S+:|^&gt;", re.MULTILINE)


def size(text: str) -> int:
    """The text's size in bytes once escaped for both Slack and JSON, quotes included."""
    quoted = encode_basestring(text)
    length = len(quoted) if quoted.isascii() else len(quoted.encode(errors="surrogatepass"))
    if "&" in text or "<" in text or ">" in text:
        length += 4 * text.count("&") + 3 * (text.count("<") + text.count(">"))
    return length


@lru_cache(maxsize=256)  # Nearly every card has the same few buttons.
def fits(text: str, limit: int) -> bool:
    """Whether a plain_text object with this limit is sure to show exactly this text."""
    if not text or size(text) - 2 > limit or text != text.strip() or "  " in text:
        return False
    # The search is slow, and most text has nothing that it could find.
    return (text.isprintable() and "&" not in text) or not _UNCERTAIN.search(text)


def shorten(text: str, limit: int) -> str:
    if size(text) - 2 <= limit:
        return text
    text = text[:limit]
    while (excess := size(text) - 2 + len("…".encode()) - limit) > 0:
        text = text[: -max(1, excess // 6)]  # No character takes more than six bytes.
    return text + "…"


def caption(text: str, limit: int) -> str:
    """Fold and shorten text to fit a control's label."""
    return shorten(" ".join(text.split()), limit) or "…"


def plain(text: str) -> Json:
    return {"type": "plain_text", "text": text, "emoji": False}


def small_print(parts: tuple[str | Moment | Link, ...]) -> list[Json]:
    """A context block's elements, or none if they could not show this exactly.

    Only mrkdwn can follow the device's zone here, and it has no escape for * or _. So a closing time
    gets an element of its own, which it shares only with bare words that lead up to it.
    """
    texts = [part if isinstance(part, str) else part.text for part in parts]
    timed: list[Json] = []
    if parts and isinstance(moment := parts[-1], Moment):
        texts.pop()
        lead = texts.pop() if texts and _WORDS.fullmatch(texts[-1]) else ""
        date = f"{lead}<!date^{int(moment.at)}^{_DATE}|{moment.text}>"
        timed = [{"type": "mrkdwn", "text": date}]
    text = "".join(texts)
    if not text:
        return timed
    text = text.rstrip() if timed else text  # Slack puts a gap between elements.
    return [plain(text), *timed] if fits(text, 2000) else []


def preview(text: str) -> str:
    """A message's top-level text, which feeds notifications and screen readers."""
    text = shorten(text, 1000) if text.strip() else "Sayso"
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def has_markup(text: str) -> bool:
    """Whether mrkdwn would alter this text although it is escaped."""
    return bool(_MARKUP.search(text))


def unescape(text: str) -> str:
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


class Page:
    """Collects blocks. Consecutive lines and boxes share one rich_text block, where nothing is markup."""

    def __init__(self) -> None:
        self.blocks: list[Json] = []
        self._parts: list[Json] | None = None
        self._spans: list[Json] | None = None
        self._space = ""
        self._quoted = False

    def add(self, block: Json) -> None:
        self._parts = self._spans = None
        self.blocks.append(block)

    def end(self) -> None:
        """Make the next line start a new block."""
        self._parts = self._spans = None

    def line(self, quoted: bool = False) -> None:
        """Start a line. Neighbouring lines and boxes that are `quoted` share one bar down their side."""
        if quoted != self._quoted:
            self._quoted, self._spans = quoted, None
        self._space = "\n" if self._spans else ""

    def write(self, text: str, style: str = "") -> None:
        if not text or text.isspace():
            # Slack refuses a blank span, so white space joins a neighbour.
            if self._spans and not self._space and "text" in self._spans[-1]:
                self._spans[-1]["text"] += text
            else:
                self._space += text
            return
        span: Json = {"type": "text", "text": self._space + text}
        if style:
            span["style"] = {style: True}
        self._span(span)

    def time(self, moment: Moment) -> None:
        if self._space:
            # White space that found no neighbour cannot stand before a date element.
            self.write(moment.text)
            return
        self._span({"type": "date", "timestamp": int(moment.at), "format": _DATE, "fallback": moment.text})

    def link(self, link: Link) -> None:
        self._span({"type": "link", "url": link.url, "text": self._space + link.text})

    def prose(self, text: str) -> None:
        """Several lines in the ordinary font, in a part of their own."""
        self._spans, self._space = None, ""
        self.write(text)
        self._spans = None

    def box(self, text: str) -> None:
        if not text or text.isspace():
            self.write(text and "\n" + text)
            return
        box: Json = {"type": "rich_text_preformatted", "elements": [{"type": "text", "text": text}]}
        if self._quoted:
            box["border"] = 1
        self._part(box)
        self._spans = None

    def _span(self, span: Json) -> None:
        if self._spans is None:
            self._spans = []
            kind = "rich_text_quote" if self._quoted else "rich_text_section"
            self._part({"type": kind, "elements": self._spans})
        self._spans.append(span)
        self._space = ""

    def _part(self, part: Json) -> None:
        if self._parts is None:
            self._parts = []
            self.blocks.append({"type": "rich_text", "elements": self._parts})
        self._parts.append(part)
