"""Settings under which Sayso would lose its data, or let anyone approve. No service starts with them."""

from contextlib import suppress
from urllib.parse import parse_qs, urlsplit

from sayso_bot.settings import Settings, reveal
from sayso_core.outbox.platform import Misconfigured


def check(settings: Settings) -> None:
    url = reveal(settings.redis_url)
    if settings.ephemeral and url is None:
        raise Misconfigured(
            "REDIS_URL is not set, and a private Redis here would lose every request and the audit log at "
            "the next deploy. Set REDIS_URL to a Redis that persists. Where a disk does last, put "
            "SAYSO_DATA_DIR on it and run `sayso serve`."
        )
    if settings.ephemeral and settings.sayso_audit_key is None:
        raise Misconfigured(
            "SAYSO_AUDIT_KEY is not set, and a key made here would be lost at the next deploy. Set it to the "
            "contents of audit.key in the data folder if there is one, or else to a long random secret."
        )
    # Opening the store explains a URL that cannot be read.
    with suppress(ValueError):
        parts = urlsplit(url or "")
        if parts.scheme.startswith("redis") and not (parts.password or "password" in parse_qs(parts.query)):
            raise Misconfigured(
                "REDIS_URL has no password, so whoever reaches that Redis can approve anything. Give Redis "
                "one (requirepass), and put it in the URL: redis://:PASSWORD@HOST:6379/0."
            )
