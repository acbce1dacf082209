"""What Slack's client makes of a string. Where Slack does not say, the reading that alters text is taken."""

import re
from datetime import datetime
from zoneinfo import ZoneInfo

URL = re.compile(r"(?:https?://|\bwww\.)[^\s<>`]+")
_ADDRESS = re.compile(
    rf"{URL.pattern}|(?<![\w.+@-])(?:[\w.+-]+@[\w-]+(?:\.[\w-]+)+|(?:[\w-]+\.)+(?:com|org|net|io|dev)\b)"
)
_NAME = re.compile(r"(?<![\w&/])[@#][A-Za-z][\w-]*")
_EMOJI = re.compile(r":([a-z_][a-z0-9_+-]*|[+-]1|100):")
_CODE = re.compile(r"```(.+?)```|`([^`\n]+)`", re.DOTALL)
_SEQUENCE = re.compile(r"<([^<>\s][^<>\n]*)>")
_EMPHASIS = re.compile(r"(?<![^\W_])([*_~])(?=\S)([^\n]+?)(?<=\S)\1(?![^\W_])")
_QUOTE = re.compile(r"^(?:>|&gt;) ?", re.MULTILINE)
_MARKDOWN_LINK = re.compile(r"!?\[([^\]\n]*)\]\(([^)\s]+)\)")
_RUN = re.compile(r"([ \n])\1+")
_SPECIAL = re.compile(r"[&<>*_~`:@#.]")
_PICTURES = {"smile": "😄", "white_check_mark": "✅", "x": "❌", "warning": "⚠️", "+1": "👍"}


def unescape(text: str) -> str:
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&") if "&" in text else text


class Reader:
    """Reads the strings of one screen as someone in `zone`, and collects their markup."""

    def __init__(self, zone: str) -> None:
        self.zone = zone
        self.markup: list[str] = []

    def mark(self, kind: str, target: str, shown: str = "") -> str:
        self.markup.append(f"{kind}:{target}")
        return shown or target

    def emoji(self, name: str) -> str:
        return self.mark("emoji", name, _PICTURES.get(name, "▣"))

    def plain(self, text: str, *, emoji: bool) -> str:
        """Read plain_text. Nothing promises that it keeps entities or runs of white space, so it does not."""
        if "  " in text or "\n\n" in text:
            text = _RUN.sub(r"\1", text)
        return unescape(self._emojis(text) if emoji else text)

    def mrkdwn(self, text: str, *, links: bool, names: bool, formatting: bool = True) -> str:
        """Read mrkdwn. `links` and `names` turn on automatic ones; ``<…>`` sequences always work."""
        if not _SPECIAL.search(text):
            return text
        if not formatting:
            return unescape(self._sequences(text, links, names, emoji=False))
        shown = []
        pieces = _CODE.split(_QUOTE.sub("", text))
        for index, piece in enumerate(pieces):
            if piece:
                prose = index % 3 == 0
                found = 1
                while prose and found:
                    piece, found = _EMPHASIS.subn(r"\2", piece)
                shown.append(self._sequences(piece, links, names and prose, emoji=prose))
        return unescape("".join(shown))

    def markdown(self, text: str) -> str:
        text = re.sub(r"(?m)^#{1,6} ", "", _MARKDOWN_LINK.sub(r"<\2|\1>", text))
        return self.mrkdwn(text, links=True, names=True)

    def date(self, timestamp: int, template: str) -> str:
        moment = datetime.fromtimestamp(timestamp, ZoneInfo(self.zone))
        return re.sub(r"\{(\w+)\}", lambda token: _date_token(token[1], moment) or token[0], template)

    def _sequences(self, text: str, links: bool, names: bool, *, emoji: bool) -> str:
        pieces = _SEQUENCE.split(text)
        for index, piece in enumerate(pieces):
            if index % 2:
                pieces[index] = self._sequence(piece)
                continue
            if links:
                self.markup += [f"link:{address}" for address in _ADDRESS.findall(piece)]
            if names:
                self.markup += [f"mention:{name}" for name in _NAME.findall(piece)]
            if emoji:
                pieces[index] = self._emojis(piece)
        return "".join(pieces)

    def _sequence(self, body: str) -> str:
        target, _, shown = body.partition("|")
        if target.startswith("!date^"):
            _, timestamp, *rest = target.split("^")
            if not rest or not re.fullmatch(r"[0-9]{1,11}", timestamp):
                return shown
            when = self.date(int(timestamp), rest[0])
            return self.mark("link", rest[1], when) if rest[1:] else when
        if target.startswith(("!", "@", "#")):
            return self.mark("mention", target.replace("!", "@", 1), shown)
        return self.mark("link", target, shown)

    def _emojis(self, text: str) -> str:
        return _EMOJI.sub(lambda name: self.emoji(name[1]), text) if ":" in text else text


def _date_token(token: str, moment: datetime) -> str | None:
    if token in ("time", "time_secs"):
        return moment.strftime("%I:%M %p" if token == "time" else "%I:%M:%S %p").lstrip("0")
    now = datetime.now(moment.tzinfo)
    if token == "ago":
        seconds = moment.timestamp() - now.timestamp()
        for unit, size in (("day", 86_400), ("hour", 3600), ("minute", 60)):
            if count := int(abs(seconds) // size):
                span = f"{count} {unit}{'s' if count > 1 else ''}"
                return f"in {span}" if seconds > 0 else f"{span} ago"
        return "just now"
    days = (moment.date() - now.date()).days
    if token.endswith("_pretty") and abs(days) <= 1:
        return ("yesterday", "today", "tomorrow")[days + 1]
    day = moment.day
    ordinal = f"{day}{'th' if 11 <= day <= 13 else {1: 'st', 2: 'nd', 3: 'rd'}.get(day % 10, 'th')}"
    layout = {
        "date_num": "%Y-%m-%d",
        "date": f"%B {ordinal}, %Y",
        "date_short": f"%b {day}, %Y",
        "date_long": f"%A, %B {ordinal}, %Y",
    }.get(token.removesuffix("_pretty"))
    return layout and moment.strftime(layout)
