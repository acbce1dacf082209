import asyncio

import pytest
from msgspec.structs import replace
from operator_desk import as_json, entries, note, rewrite

from sayso_bot import settings
from sayso_bot.storage import open_storage
from sayso_store.audit.chain import Signer
from sayso_store.audit.log import Log
from sayso_store.audit.verify import verify
from sayso_store.store import Store


@pytest.fixture
async def quiet(build):
    """No bot, and eight entries. The last three are one commit."""
    world = await build("slack")
    for step in range(4):
        await note(world.store, step=step)
    await note(world.store, 3)
    return world


async def problems(world, head=None):
    return (await verify(Log(world.store.redis, []), world.store.signer.keys, head)).problems


def spoilt(log):
    """Every way to edit, remove, swap or replay one entry, with the first number that it touches."""
    ids = [entry.id for entry in log] + [f"{int(log[-1].id.split('-')[0]) + 1}-0"]

    def placed(changed):
        return [replace(entry, id=id) for entry, id in zip(changed, ids, strict=False)]

    for at, entry in enumerate(log):
        yield [*log[:at], replace(entry, body=entry.body.replace('"at"', '"et"')), *log[at + 1 :]]
        yield log[:at] + log[at + 1 :]
        yield placed([*log, entry])
        yield placed([*log[: at + 1], *log[at:]])
        if at:
            yield placed([*log[: at - 1], entry, log[at - 1], *log[at + 1 :]])


@pytest.mark.parametrize("recompute", [False, True])
async def test_any_one_entry_edited_removed_moved_or_replayed_is_found(quiet, recompute):
    log = await entries(quiet)
    for changed in spoilt(log):
        await rewrite(quiet, changed, recompute)
        assert await problems(quiet), changed
    await rewrite(quiet, log)
    assert await problems(quiet) == []


@pytest.mark.parametrize("page", [1, 3, 500])
async def test_the_command_fails_and_names_the_entry(quiet, monkeypatch, page):
    monkeypatch.setattr("sayso_store.audit.log.PAGE", page)
    assert await problems(quiet) == []
    log = await entries(quiet)
    cases = {
        f"Entry 3 ({log[2].id}) was edited": ([*log[:2], replace(log[2], body="{}"), *log[3:]], True),
        "Entry 3 is missing": (log[:2] + log[3:], False),
        f"Entry 3 ({log[3].id}) was signed on a different history": (log[:2] + log[3:], True),
        "Entry 9 (9999999999999-0) is a replay": ([*log, replace(log[1], id="9999999999999-0")], True),
    }
    for words, (changed, recompute) in cases.items():
        await rewrite(quiet, log)
        await rewrite(quiet, changed, recompute)
        ran = await quiet.command("audit", "verify")
        assert ran.status == 1 and words in ran.out.splitlines()[1] and "Head" not in ran.out


async def test_a_cut_tail_shows_against_an_earlier_head_even_once_the_log_has_grown_back(quiet):
    head = (await quiet.command("audit", "verify")).out.split()[-1]
    await note(quiet.store)
    assert (await as_json(quiet, "audit", "verify", "--head", head))["entries"] == 9
    await rewrite(quiet, (await entries(quiet))[:4])
    assert await problems(quiet) == []
    ran = await quiet.command("audit", "verify", "--head", head)
    assert ran.status == 1 and "tail was cut" in ran.out
    await quiet.store.start()
    await note(quiet.store, 10)
    assert "up to entry 8" in (await problems(quiet, head))[0]
    for bad in ("", head[:-1], "8"):
        assert (await quiet.command("audit", "verify", "--head", bad)).status == 2


async def test_a_writer_that_outlives_a_cut_gives_it_away(quiet):
    await rewrite(quiet, (await entries(quiet))[:4])
    await note(quiet.store)
    assert "lost its latest writes" in (await problems(quiet))[0]


async def test_it_verifies_while_several_writers_log_identical_events(quiet):
    async with open_storage(settings.load(**quiet.env)) as other:

        async def write(store):
            for _ in range(30):
                await asyncio.gather(*(note(store, 2) for _ in range(5)))

        writing = asyncio.gather(write(quiet.store), write(other.store))
        while not writing.done():
            assert await problems(quiet) == []
        await writing
    assert (await as_json(quiet, "audit", "verify"))["entries"] == 608


async def test_a_commit_whose_reply_was_lost_is_logged_once(quiet):
    class Repeating:
        replicated, connects = False, 1

        async def call(self, *command, **options):
            await quiet.store.redis.call(*command, **options)
            return await quiet.store.redis.call(*command, **options)

    await note(Store(Repeating(), quiet.store.signer, quiet.store.setup))
    assert len(await entries(quiet)) == 9 and await problems(quiet) == []


async def test_a_new_key_needs_the_old_one_beside_it_and_the_empty_key_is_never_one(quiet):
    old = (quiet.folder / "data" / "audit.key").read_text()
    ran = await quiet.command("audit", "verify", SAYSO_AUDIT_KEY="new")
    assert ran.status == 1 and ran.out.count("unknown key") == 1
    assert (await quiet.command("audit", "verify", SAYSO_AUDIT_KEY=f"new, {old},")).status == 0
    assert list(Signer([b"new", b""]).keys.values()) == [b"new"]


async def test_verifying_with_the_wrong_key_does_not_lock_out_the_right_one(quiet):
    await quiet.command("audit", "verify", SAYSO_AUDIT_KEY="mistyped")
    assert (await quiet.command("audit", "verify")).status == 0
