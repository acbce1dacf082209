"""`sayso groups set`: filling a group by hand, as from a rota."""

from contextlib import suppress

from sayso_bot.operating import lookups
from sayso_bot.storage import Storage
from sayso_core.change import Change
from sayso_core.outbox.platform import ChatError
from sayso_core.people.errors import FormError, read_email
from sayso_core.people.groups import MAX_MEMBERS, Group
from sayso_core.people.membership import check_soon, set_members
from sayso_core.text import clip


async def fill(storage: Storage, name: str, typed: list[str]) -> tuple[Group, dict[str, str]]:
    """Replace a group's members. Returns it, and why some of them will not count."""
    store, name = storage.store, f"@{name.strip().lower().removeprefix('@')}"
    if len(typed) > MAX_MEMBERS:
        raise FormError({"email": f"A group has up to {MAX_MEMBERS:,} members. Name fewer."})
    emails = [_address(text) for text in typed]
    await store.change(lambda change: _fillable(change, name))
    left_out: dict[str, str] = {}
    if unknown := await lookups.strangers(store, emails):
        # In an outage the rota still changes, and the bot looks them up later.
        with suppress(ChatError):
            async with lookups.connected(storage.settings, store) as (directory, _):
                left_out = await lookups.problems(directory, unknown)
    if emails and set(emails) == set(left_out):
        said = "; ".join(f"{email} {why}" for email, why in left_out.items())
        raise FormError(
            {"email": f"{said}. That leaves nobody, so nothing was changed. Check the addresses."}
        )

    def save(change: Change) -> Group:
        group = _fillable(change, name)
        set_members(change, group, emails, group.left_out, by="operator")
        check_soon(change)
        return _fillable(change, name)

    return await storage.transactions.run(save), left_out


def _address(text: str) -> str:
    try:
        return read_email(text, "email")
    except FormError:
        raise FormError(
            {"email": f"{clip(text, 80)} is not an email address, so nothing was changed."}
        ) from None


def _fillable(change: Change, name: str) -> Group:
    group = change.get(Group, name)
    if group is None:
        fix = f"Add [groups.{name[1:]}] to the gates file of a running bot, or see `sayso groups`."
        raise FormError({"name": f"There is no group {name}. {fix}"})
    if group.table.members is not None or group.table.source():
        raise FormError({"name": f"{name} takes its members from {group.table.origin()}. Change them there."})
    return group
