"""Telling the bots and workers when to look at the store. An alarm is only ever a reason to look.

Each loop looks every `LOOK_EVERY` seconds anyway, and then learns when its next work is due. So only work
that could come due before that needs an alarm, and a lease or a distant deadline needs none.
"""

from sayso_core.protocol.keys import PREFIX

LOOK_EVERY = 10.0
SOON = LOOK_EVERY + 1
CHANNEL = PREFIX + "alarms"
"""Each message is a loop's name, a space, and the time at which it should look."""
ALL, AGENTS, PRESENCE = "*", "agents", "presence"
"""The loops that are not named after a kind of due work."""
AGENTS_VERSION = PREFIX + "agents-version"
"""The version of the latest commit that changed an agent."""


def ring(name: str, at: float = 0) -> tuple[str, str, str]:
    return "PUBLISH", CHANNEL, f"{name} {at}"
