import asyncio
import email
import email.policy
import ssl
from datetime import UTC, datetime, timedelta

import pytest
from aiosmtpd.smtp import SMTP, AuthResult
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from reviewers import digest_time_comes, record, save, worker

from sayso_bot import settings
from sayso_bot.jobs.email import Relay, compose, relay
from sayso_core.outbox.platform import Misconfigured
from sayso_core.people.person import person
from sayso_core.views.view import View
from world import ANA, BEN, eventually

SENDER = "sayso@example.com"


class Mailbox:
    def __init__(self):
        self.received, self.logins, self.refusals = [], [], 0

    async def handle_DATA(self, server, session, envelope):
        if self.refusals:
            self.refusals -= 1
            return "451 Try again later"
        self.received.append(envelope)
        return "250 OK"

    def login(self, server, session, envelope, mechanism, data):
        self.logins.append(tuple(data))
        return AuthResult(success=True)

    async def listen(self, starttls=None, tls=None):
        options = {"hostname": "localhost", "authenticator": self.login, "auth_require_tls": False}
        self.server = await asyncio.get_running_loop().create_server(
            lambda: SMTP(self, tls_context=starttls, **options), "127.0.0.1", 0, ssl=tls
        )
        return self.server.sockets[0].getsockname()[1]


@pytest.fixture
async def mailbox():
    box = Mailbox()
    yield box
    box.server.close()


@pytest.fixture
def certificate(tmp_path):
    """A server's TLS context for localhost, and the file that makes a client trust it."""
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=localhost")
    now, pem, path = datetime.now(UTC), serialization.Encoding.PEM, tmp_path / "mail.pem"
    made = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    made = made.add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), critical=False)
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(secret + made.sign(key, hashes.SHA256()).public_bytes(pem))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(path)
    return context, str(path)


async def deliver(url):
    chosen = relay(settings.load(SMTP_URL=url, SMTP_FROM=SENDER))
    await asyncio.to_thread(chosen.deliver, compose(View("Digest", []), SENDER, ANA), ANA)


async def test_those_who_opt_in_get_one_email_even_if_the_first_try_fails(build, mailbox):
    world = await build("slack")
    await world.start(SMTP_URL=f"smtp://bot:p%40ss@127.0.0.1:{await mailbox.listen()}", SMTP_FROM=SENDER)
    await world.ask("Rückgabe <b>", target="x\r\nBcc: eve@example.com\r\n.\r\n")
    await world.ask(author=BEN, to=BEN)
    await save(world, "Settings…", {"Daily digest": "On, and by email too"})
    mailbox.refusals = 1

    def retry_time_comes(change):
        who = person(change, ANA)
        assert who.email_at > change.now
        who.email_at = change.now
        change.put(who)

    for who in (ANA, BEN):
        await digest_time_comes(world, who)
    async with worker(world), worker(world):
        await eventually(lambda: not mailbox.refusals)
        for who in (ANA, BEN):
            await world.chat.message(who, "Daily digest:")
        await world.store.change(retry_time_comes)
        await eventually(lambda: mailbox.received)

    [envelope] = mailbox.received
    message = email.message_from_bytes(envelope.content, policy=email.policy.default)
    assert (envelope.mail_from, envelope.rcpt_tos, message["Bcc"]) == (SENDER, [ANA], None)
    assert message["Subject"] == "Daily digest: 1 request waits for you"
    assert message.get_content_type() == "text/plain"
    assert "Rückgabe <b>" in message.get_content() and "[U+000A]Bcc" in message.get_content()
    assert mailbox.logins[0] == (b"bot", b"p@ss")
    assert (await record(world)).email_at is None and (await record(world, BEN)).email_at is None


@pytest.mark.parametrize("scheme", ["smtp", "smtps"])
async def test_tls_needs_a_trusted_certificate(scheme, mailbox, certificate, monkeypatch):
    monkeypatch.setattr(Relay, "local", False)
    context, trust = certificate
    port = await (mailbox.listen(starttls=context) if scheme == "smtp" else mailbox.listen(tls=context))
    with pytest.raises(ssl.SSLCertVerificationError):
        await deliver(f"{scheme}://bot:secret@localhost:{port}")
    assert mailbox.logins == []
    monkeypatch.setenv("SSL_CERT_FILE", trust)
    await deliver(f"{scheme}://bot:secret@localhost:{port}")
    assert len(mailbox.received) == 1


async def test_a_remote_server_without_starttls_is_told_nothing(mailbox, monkeypatch):
    assert not relay(settings.load(SMTP_URL="smtp://mail.example.com", SMTP_FROM=SENDER)).local
    monkeypatch.setattr(Relay, "local", False)
    with pytest.raises(OSError, match="STARTTLS"):
        await deliver(f"smtp://bot:secret@127.0.0.1:{await mailbox.listen()}")
    assert mailbox.logins == mailbox.received == []


@pytest.mark.parametrize(
    "url", ["localhost:25", "http://localhost", "smtp://a:hunter2/x@localhost", "smtp://"]
)
def test_a_bad_smtp_url_is_refused_without_quoting_it(url):
    with pytest.raises(Misconfigured, match="SMTP_URL must") as refusal:
        relay(settings.load(SMTP_URL=url, SMTP_FROM=SENDER))
    assert "hunter2" not in str(refusal.value)


def test_smtp_needs_a_sender():
    with pytest.raises(Misconfigured, match="SMTP_FROM"):
        relay(settings.load(SMTP_URL="smtp://localhost"))
