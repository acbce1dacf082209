import os

import pytest
from msgspec.structs import replace
from operator_desk import as_json, audited, entries, note, note_at, rewrite

from sayso_store.audit import archive

TIMES = ["2020-03-01T00:00:00Z", "2020-03-01T23:59:59.999Z", "2020-03-02T00:00:00Z", "2020-03-05T12:00:00Z"]


@pytest.fixture
async def aged(build):
    """Four old entries over three days, and a new one."""
    world = await build("slack")
    await note_at(world, *TIMES)
    await note(world.store, text="é\u2028\n")
    world.archive = world.folder / "data" / "archive"
    return world


async def numbers(world, *args):
    return [event["number"] for event in await audited(world, *args)]


async def test_archived_events_leave_redis_and_still_verify_and_answer(aged):
    head, everything = (await as_json(aged, "audit", "verify"))["head"], await audited(aged)
    assert (await as_json(aged, "audit", "archive"))["moved"] == 4
    assert len(await entries(aged)) == 1
    assert [file.stat().st_mode & 0o777 for file in aged.archive.iterdir()] == [0o600] * 3
    assert await numbers(aged, "--since", "2020-03-01T12:00", "--until", "2020-03-02") == [2, 3]
    assert (await as_json(aged, "audit", "archive", "--before", "2999-01-01"))["moved"] == 1
    assert await audited(aged) == everything
    assert (await as_json(aged, "audit", "verify"))["head"] == head
    await note(aged.store)
    assert (await as_json(aged, "audit", "verify", "--head", head))["entries"] == 6


async def test_a_changed_or_missing_file_is_found(aged):
    await aged.command("audit", "archive")
    file = sorted(aged.archive.iterdir())[1]
    text = file.read_text()
    for changed, words in ((text.replace("noted", "voted"), "Entry 3 "), (text[:40], "Line 1 of")):
        file.write_text(changed)
        ran = await aged.command("audit", "verify")
        assert ran.status == 1 and words in ran.out + ran.err
    file.unlink()
    assert "Entry 3 is missing" in (await aged.command("audit", "verify")).out
    ran = await aged.command("audit", "--since", "2020-03-02", "--until", "2020-03-02")
    assert ran.status == 1 and "incomplete" in ran.err
    assert await numbers(aged, "--since", "2020-03-03") == [4, 5]


async def test_an_archive_in_another_folder_is_asked_for(aged):
    there = aged.folder / "there"
    await aged.command("audit", "archive", "--archive", there, "--before", "2020-03-02")
    for command in ([], ["verify"], ["archive"]):
        assert (await aged.command("audit", *command)).status == 1
        assert (await aged.command("audit", *command, "--archive", there)).status == 0
    ran = await aged.command("audit", "archive", REDIS_URL=aged.storage.url)
    assert ran.status == 2 and "--archive" in ran.err


@pytest.mark.parametrize("step", [0, 3, 6])
async def test_a_failure_at_any_step_trims_nothing_and_the_next_run_finishes(aged, monkeypatch, step):
    real, calls = os.fsync, iter(range(100))

    def fsync(descriptor):
        if next(calls) == step:
            raise OSError(28, "No space left on device")
        real(descriptor)

    monkeypatch.setattr(archive.os, "fsync", fsync)
    ran = await aged.command("audit", "archive")
    assert ran.status == 1 and "No space" in ran.err and len(await entries(aged)) == 5
    assert await numbers(aged) == [1, 2, 3, 4, 5]
    assert (await as_json(aged, "audit", "archive"))["moved"] == 4
    assert (await as_json(aged, "audit", "verify"))["entries"] == 5


async def test_a_damaged_log_is_archived_only_on_demand_and_stays_damaged(aged):
    log = await entries(aged)
    await rewrite(aged, [replace(log[0], body="{}"), *log[1:]])
    assert (await aged.command("audit", "archive")).status == 1
    assert len(await entries(aged)) == 5 and not list(aged.archive.iterdir())
    assert (await as_json(aged, "audit", "archive", "--damaged"))["moved"] == 4
    assert "Entry 1 " in (await aged.command("audit", "verify")).out


async def test_times_are_dates_iso_times_or_durations_ago_and_nothing_ambiguous(aged):
    assert await numbers(aged, "--since", "2020-03-01", "--until", "2020-03-01") == [1, 2]
    assert await numbers(aged, "--until", "2020-03-02T02:00+02:00") == [1, 2]
    assert await numbers(aged, "--since", "1h") == [5]
    for unclear in ("03/04/2020", "2020", "20200301", "3M", "yesterday", "2020-02-30", "", "2999-01-01"):
        ran = await aged.command("audit", "--since", unclear)
        assert (ran.status, ran.out) == (2, "") and "--since" in ran.err
