"""Reading the operator's commands' output, and rewriting a test's own log."""

import json
from datetime import datetime

from msgspec.structs import astuple, replace

from sayso_core.people.person import Person
from sayso_store.audit.chain import link
from sayso_store.audit.log import FIRST, LAST, live
from sayso_store.soundness import LOG, LOG_HEAD


async def as_json(world, *args):
    ran = await world.command(*args, "--json")
    assert ran.status == 0, ran
    return json.loads(ran.out)


async def audited(world, *args):
    ran = await world.command("audit", "--format", "jsonl", *args)
    assert ran.status == 0, ran
    return [json.loads(line) for line in ran.out.splitlines()]


async def note(store, count=1, **details):
    """One commit of `count` events."""
    await store.change(lambda change: [change.log(Person(id="x"), "noted", **details) for _ in range(count)])


async def entries(world):
    return [entry async for page in live(world.store.redis, FIRST, LAST) for entry in page]


async def rewrite(world, log, recompute=True):
    """Replace the log, and if asked make all that needs no key agree with it."""
    call, hash = world.store.redis.call, ""
    await call("DEL", LOG)
    for number, entry in enumerate(log, 1):
        if recompute:
            entry = replace(entry, number=number, previous=hash)
            hash = link(hash, entry.id, entry.signature)
            await call("SET", LOG_HEAD, f"{number}:{hash}")
        fields = zip("npse", astuple(entry)[1:], strict=True)
        await call("XADD", LOG, entry.id, *(part for pair in fields for part in pair))


async def note_at(world, *times):
    """Start the log afresh, with an entry that Redis took in at each of these times."""
    log, hash, signer = [], "", world.store.signer
    [model] = (await entries(world))[:1]
    for number, at in enumerate(times):
        signer.saw(f"{number}:{hash}".encode())
        _, body, signature = signer.sign([("x", {"at": at, "event": "noted"})])
        id = f"{round(datetime.fromisoformat(at).timestamp() * 1000)}-0"
        log.append(replace(model, id=id, signature=signature.decode(), body=body.decode()))
        hash = link(hash, id, signature.decode())
    await rewrite(world, log)
    await world.store.start()
