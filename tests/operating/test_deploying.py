import asyncio
import json
import os
import re
import sys
from pathlib import Path

import pytest
from deployment import ROOT, outside_redis, self_signed
from harness.processes import redis_server, reserve_port

from sayso import AsyncSayso
from sayso_bot import settings
from sayso_bot.metrics import Metrics
from sayso_bot.settings import Settings
from sayso_bot.storage import open_storage
from sayso_store import agents
from sayso_store.connection import StoreError
from world import ANA, NOBODY, eventually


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
        assert (await world.command("doctor")).status == 0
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
    port = reserve_port(world.stack)
    tls = ["--bind", "127.0.0.1", "--tls-port", str(port), "--tls-auth-clients", "no"]
    tls += ["--tls-cert-file", pem, "--tls-key-file", pem, "--requirepass", "hush"]
    async with outside_redis(world.folder / "redis", *tls):
        url = f"rediss://default:hush@127.0.0.1:{port}/0"
        assert "certificate" in (await world.command("doctor", REDIS_URL=url)).out
        await world.start(REDIS_URL=f"{url}?ssl_ca_certs={pem}", SAYSO_RETENTION="1ms")
        added = await world.command("agent", "add", "billing")
        async with AsyncSayso(added.out.removeprefix("SAYSO_URL="), NOBODY) as sayso:
            assert (await sayso.ask("Refund")).status == "undeliverable"

        async def purged():
            return not await world.bot.storage.store.count("closed")

        async with world.worker():
            await eventually(purged)
        await world.stop()


async def test_rediss_works_with_a_self_signed_certificate_only_once_it_is_trusted(build):
    world = await build("slack")
    key_file, certificate = world.folder / "redis.key", world.folder / "redis.crt"
    for path, pem in zip((key_file, certificate), self_signed(), strict=True):
        path.write_bytes(pem)
    port = reserve_port(world.stack)
    options = ["--tls-port", port, "--tls-auth-clients", "no"]
    options += ["--tls-cert-file", certificate, "--tls-key-file", key_file, "--requirepass", "secret"]
    await redis_server(world.stack, world.folder / "tls", 0, [], *options)
    url = f"rediss://:secret@127.0.0.1:{port}?ssl_ca_certs={certificate}"

    with pytest.raises(StoreError, match=r"SAYSO_REDIS_CA.*SAYSO_REDIS_VERIFY"):
        await world.start(REDIS_URL=url.partition("?")[0])
    for trust in ({"SAYSO_REDIS_CA": certificate}, {"SAYSO_REDIS_VERIFY": "off"}):
        async with open_storage(settings.load(**world.env | trust)) as storage:
            assert await storage.store.redis.call("PING")
    async with open_storage(settings.load(**world.env | {"REDIS_URL": url})) as storage:
        credential = storage.agent_url(*await agents.add(storage.store, "billing", http=False))
    await world.start(REDIS_URL=url)
    async with AsyncSayso(credential, ANA) as sayso:
        ticket = await sayso.submit("Over TLS")
        waiting = asyncio.create_task(ticket.wait())
        await world.chat.press(await world.chat.message(ANA, "Over TLS"), "Approve")
        assert (await waiting).approved
    await world.stop()


def test_the_settings_page_lists_every_setting_and_no_other():
    bot = (ROOT / "docs/operators/settings.md").read_text().partition("## Agents")[0]
    known = {name.upper() for name in Settings.model_fields}
    assert set(re.findall(r"^\| `(\w+)`", bot, re.MULTILINE)) == known
    example = set(re.findall(r"^(?:# )?([A-Z_]+)=", (ROOT / ".env.example").read_text(), re.MULTILINE))
    assert example - {"REDIS_PASSWORD"} <= known


def test_the_deploying_page_lists_every_metric():
    page = (ROOT / "docs/operators/deploying.md").read_text()
    names = [metric.name for metric in Metrics().registry.collect() if metric.name.startswith("sayso_")]
    assert names and [name for name in names if f"`{name}" not in page] == []
