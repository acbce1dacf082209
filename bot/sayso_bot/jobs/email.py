"""The digest by email."""

import smtplib
import ssl
from contextlib import closing, suppress
from dataclasses import dataclass, field
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import formatdate, make_msgid
from functools import partial
from ipaddress import ip_address
from urllib.parse import unquote, urlsplit

import structlog
from msgspec.structs import replace

from sayso.background import aside
from sayso_bot.delivery import drawing
from sayso_bot.settings import Settings, reveal
from sayso_bot.transactions import Transactions
from sayso_core.outbox.platform import Misconfigured
from sayso_core.people.digest import emailed, try_email
from sayso_core.views.notices import as_text
from sayso_core.views.view import View

log = structlog.get_logger()
TIMEOUT = 15
PORTS = {"smtp": 587, "smtps": 465}
FOOT = "\nAnswer in Sayso's chat, where you can also turn this email off. A reply here decides nothing.\n"


@dataclass(frozen=True)
class Relay:
    sender: str
    scheme: str
    host: str
    port: int
    user: str
    password: str = field(repr=False)

    @property
    def local(self) -> bool:
        try:
            return ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"

    def deliver(self, message: EmailMessage, to: str) -> None:
        """Send one message, blocking. Raises `OSError`, of which smtplib's errors are a kind."""
        if self.scheme == "smtps":
            server: smtplib.SMTP = smtplib.SMTP_SSL(
                self.host, self.port, timeout=TIMEOUT, context=ssl.create_default_context()
            )
        else:
            server = smtplib.SMTP(self.host, self.port, timeout=TIMEOUT)
        with closing(server):
            if self.scheme == "smtp" and not self.local:
                server.starttls(context=ssl.create_default_context())
            if self.user:
                server.login(self.user, self.password)
            server.send_message(message, self.sender, [to])
            # The message has been taken, and a failed goodbye must not send it again.
            with suppress(OSError):
                server.quit()


def relay(settings: Settings) -> Relay | None:
    url = reveal(settings.smtp_url)
    if url is None:
        return None
    if settings.smtp_from is None:
        raise Misconfigured("SMTP_URL is set without SMTP_FROM. Set that to the sender's address.")
    with suppress(ValueError):
        parts = urlsplit(url)
        user, password = unquote(parts.username or ""), unquote(parts.password or "")
        extra = parts.path.strip("/") or parts.query or parts.fragment
        if parts.scheme in PORTS and parts.hostname and not extra and (user + password).isascii():
            port = parts.port or PORTS[parts.scheme]
            return Relay(settings.smtp_from, parts.scheme, parts.hostname, port, user, password)
    raise Misconfigured(
        "SMTP_URL must look like smtp://USER:PASSWORD@HOST:PORT or smtps://…, in ASCII. "
        "Percent-encode any / # or ? in its password."
    )


def compose(view: View, sender: str, to: str) -> EmailMessage:
    """The digest as an email. Its title is only a count, so no agent's text reaches a header."""
    message = EmailMessage(SMTP.clone(cte_type="7bit"))
    message["From"], message["To"], message["Subject"] = sender, to, view.title
    message["Date"] = formatdate(usegmt=True)
    message["Message-ID"] = make_msgid(domain=sender.rpartition("@")[2])
    message["Auto-Submitted"] = "auto-generated"
    message.set_content(as_text(view) + FOOT)
    return message


async def send(transactions: Transactions, relay: Relay, name: str) -> None:
    who = await transactions.run(lambda change: try_email(change, name.partition(":")[2]), name)
    if who is None:
        return
    # An email outlives retention and erasure, in places that the chat's rules do not reach.
    reader = replace(drawing.plain_reader(transactions.store, who), quotes_payloads=False)
    if view := await drawing.digest_view(transactions.store, who, reader):
        try:
            await aside(partial(relay.deliver, compose(view, relay.sender, who.id), who.id))
        except OSError as error:
            log.warning("email_failed", error=repr(error), tries=who.email_tries, again=bool(who.email_at))
            return
    await transactions.run(lambda change: emailed(change, who, sent=view is not None), name)
