import json
import os
import re
import socket
import sys
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from deployment import ROOT, command, outside_redis, worker

from sayso import AsyncSayso
from sayso_bot.metrics import Metrics
from sayso_bot.settings import Settings
from world import NOBODY, eventually


def self_signed():
    pem = serialization.Encoding.PEM
    key, now = rsa.generate_private_key(65537, 2048), datetime.now(UTC)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "bot")])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now, now + timedelta(days=1))
    builder = builder.add_extension(
        x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), False
    )
    public = builder.sign(key, hashes.SHA256()).public_bytes(pem)
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return private, public


async def test_the_procfile_runs_a_bot_and_a_worker_and_both_stop_cleanly(build):
    world = await build("slack")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    options = "-f", ROOT / "Procfile", "-d", world.folder, "start", "--port", "0"
    key = (world.folder / "data" / "audit.key").read_text()
    lasting = {"REDIS_URL": world.storage.url, "SAYSO_AUDIT_KEY": key}
    honcho = await world.spawn("-m", "honcho", *options, env={"PATH": path} | lasting)
    try:
        started = {}
        while not {"ready", "worker_ready"} <= set(started):
            line = (await honcho.stdout.readline()).decode()
            assert line, started
            if (said := line.partition("| ")[2]).startswith("{"):
                started[json.loads(said)["event"]] = json.loads(said)
        await world.connect(started["ready"]["url"])
        ticket, card = await world.ask()
        await world.chat.press(card, "Approve")
        assert await ticket.wait()
        assert (await command(world, "doctor")).exit_code == 0
    finally:
        honcho.terminate()
        rest = (await honcho.stdout.read()).decode()
    assert "Traceback" not in rest and "SIGKILL" not in rest and rest.count("stopped") == 2


async def test_teams_signs_in_with_the_certificate_that_the_setting_names(build):
    world, (private, public) = await build("teams"), self_signed()
    (world.folder / "bot.pem").write_bytes(private + public)
    world.chat.trust_certificate(public)
    await world.start(TEAMS_APP_SECRET="", TEAMS_CERTIFICATE=str(world.folder / "bot.pem"))
    ticket, card = await world.ask()
    await world.chat.press(card, "Approve")
    assert await ticket.wait()


async def test_the_bot_the_worker_and_an_agent_all_work_over_tls(build):
    world, (key, certificate) = await build("slack"), self_signed()
    pem = world.folder / "redis.pem"
    pem.write_bytes(key + certificate)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    tls = ["--bind", "127.0.0.1", "--tls-port", str(port), "--tls-auth-clients", "no"]
    tls += ["--tls-cert-file", pem, "--tls-key-file", pem, "--requirepass", "hush"]
    async with outside_redis(world.folder / "redis", *tls):
        url = f"rediss://default:hush@127.0.0.1:{port}/0"
        assert "certificate" in (await command(world, "doctor", REDIS_URL=url)).stdout
        await world.start(REDIS_URL=f"{url}?ssl_ca_certs={pem}", SAYSO_RETENTION="1ms")
        added = await command(world, "agent", "add", "billing")
        async with AsyncSayso(added.stdout.removeprefix("SAYSO_URL="), NOBODY) as sayso:
            assert (await sayso.ask("Refund")).status == "undeliverable"

        async def purged():
            return not await world.bot.storage.store.count("closed")

        async with worker(world):
            await eventually(purged)
        await world.stop()


def test_the_settings_page_lists_every_setting_and_no_other():
    bot = (ROOT / "docs/settings.md").read_text().partition("## Agents")[0]
    settings = {name.upper() for name in Settings.model_fields}
    assert set(re.findall(r"^\| `(\w+)`", bot, re.MULTILINE)) == settings
    example = set(re.findall(r"^(?:# )?([A-Z_]+)=", (ROOT / ".env.example").read_text(), re.MULTILINE))
    assert example - {"REDIS_PASSWORD"} <= settings


def test_the_deploying_page_lists_every_metric():
    page = (ROOT / "docs/deploying.md").read_text()
    names = [metric.name for metric in Metrics().registry.collect() if metric.name.startswith("sayso_")]
    assert names and [name for name in names if f"`{name}" not in page] == []
