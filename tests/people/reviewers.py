"""Steps that the tests of people's lists and settings share."""

from sayso_bot import settings
from sayso_bot.jobs.worker import working
from sayso_core.people.person import person
from world import ANA


def worker(world, **more):
    return working(settings.load(**world.env | more))


async def record(world, email=ANA):
    return await world.store.change(lambda change: person(change, email))


async def digest_time_comes(world, email=ANA, ago=1):
    def rule(change):
        who = person(change, email)
        who.digest_at = change.now - ago
        change.put(who)

    await world.store.change(rule)


def digests(chat, email=ANA):
    return [message for message in chat.messages(email) if "Daily digest:" in message.text]


async def save(world, button, values, email=ANA):
    """Fill in one of the inbox's forms."""
    return await world.fill(await world.chat.inbox(email), button, values, "Save")
