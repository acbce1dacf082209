"""Where an agent finds Sayso."""

import os
import re
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from sayso_core.model import NAME
from sayso_core.protocol.errors import Unavailable

SCHEMES = ("redis", "rediss", "unix", "redis+sentinel", "rediss+sentinel", "http", "https")
LOCAL_URL = "agent.url"
"""The file in the data folder where `sayso serve` leaves a credential for its own OS user."""


def data_dir() -> Path:
    import platformdirs

    return Path(os.environ.get("SAYSO_DATA_DIR") or platformdirs.user_data_dir("sayso")).expanduser()


class Address(NamedTuple):
    url: str
    agent: str

    @property
    def secret(self) -> str:
        return unquote(urlsplit(self.url).password or "")

    def __repr__(self) -> str:
        return f"<address of the agent {self.agent}>"


def parse(url: str) -> Address:
    parts = urlsplit(url.strip())
    agent = unquote(parts.username or "")
    if parts.scheme not in SCHEMES or not parts.password or not re.fullmatch(NAME, agent):
        raise ValueError(
            "SAYSO_URL must hold an agent's credential, as in redis://NAME:SECRET@host or the same on https. "
            "`sayso agent add NAME` prints one."
        )
    return Address(url.strip(), agent)


def from_environment() -> Address | None:
    url = os.environ.get("SAYSO_URL")
    return parse(url) if url else None


def local() -> Address:
    path = data_dir() / LOCAL_URL
    try:
        return parse(path.read_text())
    except OSError:
        raise Unavailable(
            f"SAYSO_URL is not set, and there is no local credential at {path}. "
            "Run `sayso serve` as this user, or set SAYSO_URL to what `sayso agent add NAME` prints."
        ) from None
