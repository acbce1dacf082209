"""Which of an agent's URLs may be a link."""

import re
from collections.abc import Collection

from yarl import URL

from sayso_core.views.view import Link

# Parsers disagree about anything else, such as a backslash, so they could disagree about the host.
_PLAIN = re.compile(r"[A-Za-z0-9._~:/?#@!$&'()*+,;=%\[\]-]+")


def link_host(text: str) -> str:
    """Read one of the operator's hosts, with its port if that is not the usual one."""
    if not re.fullmatch(r"[\w.-]+(:[0-9]{1,5})?", text):
        raise ValueError(
            "list host names with commas between them, such as smith.langchain.com,ci.example.com"
        )
    return URL(f"https://{text}").host_port_subcomponent or ""


def run_link(text: str, hosts: Collection[str]) -> Link | None:
    """A link to a run, if its host is exactly one of `hosts`."""
    try:
        url = URL(text, encoded=True)
        host = (url.host_port_subcomponent or "").lower()
    except ValueError:
        return None
    if (
        _PLAIN.fullmatch(text)
        and url.scheme in ("https", "http")
        and "@" not in url.raw_authority
        and host in hosts
    ):
        return Link(str(url), f"Open the run on {host}")
    return None
