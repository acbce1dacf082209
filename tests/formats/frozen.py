"""Putting a frozen store, and its people's chats, into a test's deployment."""

import json
import re
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

from sayso import AsyncSayso
from sayso_sandbox.chat import Screen
from sayso_sandbox.slack.screens import Parsing
from world import ANA

FOLDER = Path(__file__).parent
_NUMBER = re.compile(r'(?<![\w".-])\d{10}(\.\d+)?(?![\w"-])')


@cache
def read(name):
    return json.loads((FOLDER / f"{name}.json").read_text())


async def thaw(world, name, ago=0):
    """Replace the world's store with a frozen one, dated as if it had been frozen `ago` seconds ago."""
    frozen, call = read(name), world.store.redis.call
    if "service_url" in frozen:
        frozen = json.loads(json.dumps(frozen).replace(frozen["service_url"], world.env["TEAMS_SERVICE_URL"]))
    passed = world.store.now() - frozen.get("at", world.store.now()) - ago
    await call("FLUSHALL")
    for op, key, *rest in frozen["commands"]:
        if op in ("HSET", "ZADD") and "at" in frozen:
            rest = [_NUMBER.sub(lambda found: repr(float(found[0]) + passed), part) for part in rest]
        elif op == "XADD" and key.startswith("sayso:queue:"):
            # A message's id says when it was sent, and its deadline counts from then.
            sent, _, serial = rest[0].partition("-")
            rest[0] = f"{int(sent) + int(passed * 1000)}-{serial}"
        await call(op, key, *rest)
    await world.store.start()
    world.overrides["SAYSO_AUDIT_KEY"] = frozen["audit_key"]
    (world.folder / "sayso.toml").write_text(frozen.get("gates", ""))
    for file, text in frozen.get("archive", {}).items():
        (world.folder / "data" / "archive").mkdir(exist_ok=True)
        (world.folder / "data" / "archive" / file).write_text(text)
    await world.sayso.close()
    world.url = world.url.replace(urlsplit(world.url).password, frozen["secret"])
    world.sayso = AsyncSayso(world.url, ANA)
    cards = [Screen(**fields | {"buttons": tuple(fields["buttons"])}) for fields in frozen.get("chats", [])]
    for card in cards:
        _put_back(world.chat, card)
    return cards


def _put_back(chat, card):
    if chat.name == "teams":
        account = chat.account(card.owner)
        account.app, account.messages[card.id] = "installed", card
    else:
        member, ts = chat.workspace.member(card.owner), card.raw["ts"]
        member.messages[ts], member.parsing[ts] = card, Parsing(False, False, False, False)
