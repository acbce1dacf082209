"""Deployments that would lose their data, or let anyone approve, do not start."""

import shlex

import pytest
import redis
from deployment import ROOT, outside_redis
from harness.processes import reserve_port
from typer.testing import CliRunner

from sayso_bot import safety, settings
from sayso_bot.cli import app
from sayso_core.outbox.platform import Misconfigured
from sayso_store.connection import StoreError

GUARDED = "redis://:hush@127.0.0.1:1/0"


@pytest.mark.parametrize("line", (ROOT / "Procfile").read_text().splitlines())
def test_the_procfile_refuses_to_keep_data_on_a_disk_that_does_not_last(line, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sayso_bot.cli.serving.until_stopped", lambda service: None)
    _, _, *names, _, command = shlex.split(line)
    env = dict(name.split("=") for name in names)
    for name, value in [("REDIS_URL", GUARDED), ("SAYSO_AUDIT_KEY", "secret")]:
        ran = CliRunner().invoke(app, [command], env=env)
        assert ran.exit_code == 1 and f"{name} is not set" in ran.stderr
        env[name] = value
    assert CliRunner().invoke(app, [command], env=env).exit_code == 0


def test_a_hosted_platform_needs_an_outside_redis_or_a_named_folder(monkeypatch):
    monkeypatch.setenv("DYNO", "web.1")
    safety.check(settings.load())
    monkeypatch.delenv("SAYSO_DATA_DIR")
    with pytest.raises(Misconfigured, match="REDIS_URL"):
        safety.check(settings.load())


@pytest.mark.parametrize("url", ["redis://db:6379", "rediss://default@db", "redis+sentinel://a:1,b:2/main"])
def test_a_network_url_without_a_password_is_refused(url):
    with pytest.raises(Misconfigured, match="requirepass"):
        safety.check(settings.load(REDIS_URL=url))


async def test_a_redis_with_a_port_is_refused_while_any_user_can_write_without_a_password(build):
    world = await build("slack")
    port = reserve_port(world.stack)
    bot = "--user", "bot", "on", ">hush", "~*", "&*", "+@all"
    async with outside_redis(world.folder / "redis", "--bind", "127.0.0.1", "--port", port, *bot):
        url = f"redis://bot:hush@127.0.0.1:{port}"
        with pytest.raises(StoreError, match=r"user default needs none.*requirepass"):
            await world.start(REDIS_URL=url)
        with redis.Redis.from_url(url) as admin:
            admin.execute_command("ACL SETUSER default off")
            admin.execute_command("ACL SETUSER monitor on nopass +info")
            await world.start()
            await world.stop()
            admin.execute_command("ACL SETUSER monitor ~sayso:* +set")
            with pytest.raises(StoreError, match="user monitor"):
                await world.start()
