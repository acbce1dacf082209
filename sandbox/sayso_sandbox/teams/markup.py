"""What becomes of text on its way to the reader. Where Teams' clients differ, the worst one wins."""

import html
import re
from datetime import datetime
from zoneinfo import ZoneInfo

from markdown_it import MarkdownIt
from markdown_it.token import Token

_MARKDOWN = MarkdownIt("commonmark").enable("strikethrough")
_MAYBE_MARKDOWN = re.compile(r"[*_\[`<&\\~\n\r]|^(?:[\s#>+-]|\d+[.)])")
_TAG = re.compile(r"</?[A-Za-z!][^>]*>")
_HREF = re.compile(r"""(?:href|src)\s*=\s*["']?([^"'\s>]+)""", re.IGNORECASE)
_BARE_URL = re.compile(r"(?:https?://|www\.)[^\s<>]+")
_SPACES = re.compile(r"[ \t]{2,}")

_MOMENT = r"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:Z|[+-]\d\d:\d\d))"
_DATE_FUNCTION = re.compile(r"\{\{(DATE|TIME)\(" + _MOMENT + r"(?:, ?(COMPACT|SHORT|LONG))?\)\}\}")

# iOS has a smaller markdown of its own, which it applies to each TextRun: emphasis, links and lists.
_MAYBE_RUN_MARKUP = re.compile(r"[*_\]&{].|[-+.] ", re.DOTALL)
_RUN_LINK = re.compile(r"\[([^\]]*)\]\(([^)]*)\)")
_RUN_EMPHASIS = re.compile(
    r"(\*{1,3})(?=[^\s*])(.+?)(?<=\S)\1|(?<!\w)(_{1,3})(?=[^\s_])(.+?)(?<=\S)\3(?!\w)", re.S
)
_RUN_LIST_MARKER = re.compile(r"^(?:[-+*]|\d+\.) ", re.MULTILINE)
_RUN_ENTITY = re.compile(r"&(?:amp|lt|gt|quot|nbsp);")


class Reader:
    """Reads one message, and notes in `markup` each link, image and mention that it meets."""

    def __init__(self, zone: str) -> None:
        self.markup: list[str] = []
        self._zone = zone

    def block(self, text: str) -> str:
        """The text of a TextBlock or a fact."""
        return _spaced(self._markdown(self._dates(text)))

    def runs(self, runs: list[str]) -> str:
        """The text of a RichTextBlock."""
        return _spaced("".join([self._run(run) if _MAYBE_RUN_MARKUP.search(run) else run for run in runs]))

    def message(self, text: str, text_format: object) -> str:
        """The text of a message without a card. Here, unlike in a card, a bare address becomes a link."""
        shown = text if text_format == "plain" else self._markdown(text)
        self.markup += [f"link:{url}" for url in _BARE_URL.findall(shown)]
        return _spaced(shown)

    def _run(self, text: str) -> str:
        text = _RUN_ENTITY.sub(lambda entity: html.unescape(entity[0]), self._dates(text))
        self.markup += [f"link:{url}" for _, url in _RUN_LINK.findall(text)]
        text = _RUN_LIST_MARKER.sub("• ", _RUN_LINK.sub(r"\1", text))
        return _RUN_EMPHASIS.sub(r"\2\4", text)

    def _dates(self, text: str) -> str:
        return _DATE_FUNCTION.sub(self._date, text) if "{{" in text else text

    def _date(self, call: re.Match[str]) -> str:
        try:
            at = datetime.fromisoformat(call[2]).astimezone(ZoneInfo(self._zone))
        except (ValueError, OverflowError):
            return "Invalid Date"
        if call[1] == "TIME":
            return f"{at:%I:%M %p}".removeprefix("0")
        if call[3] == "SHORT":
            return f"{at:%a, %b} {at.day}, {at.year}"
        if call[3] == "LONG":
            return f"{at:%A, %B} {at.day}, {at.year}"
        return f"{at.month}/{at.day}/{at.year}"

    def _markdown(self, text: str) -> str:
        if not _MAYBE_MARKDOWN.search(text):
            return text
        lines, marker = [], ""
        for token in _MARKDOWN.parse(text):
            if token.type == "list_item_open":
                marker = f"{token.info}. " if token.info else "• "
            elif token.type == "inline":
                lines.append(marker + "".join(self._inline(child) for child in token.children or ()))
                marker = ""
            elif token.content:
                lines.append(self._inline(token).rstrip("\n"))
        return "\n".join(lines)

    def _inline(self, token: Token) -> str:
        match token.type:
            case "softbreak":
                return " "
            case "hardbreak":
                return "\n"
            case "link_open":
                self.markup.append(f"link:{token.attrs['href']}")
            case "image":
                self.markup.append(f"image:{token.attrs['src']}")
            case "html_inline" | "html_block":
                self.markup += [f"link:{url}" for url in _HREF.findall(token.content)]
                return html.unescape(_TAG.sub("", token.content))
            case _:
                return token.content
        return ""


def _spaced(text: str) -> str:
    """Collapse ordinary spaces and keep no-break ones, as a browser does."""
    if "  " in text or "\t" in text:
        text = _SPACES.sub(" ", text)
    return text.replace("\N{NO-BREAK SPACE}", " ")
