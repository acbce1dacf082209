"""PagerDuty's schedules, as a source of who is on call now."""

from functools import partial
from typing import Any

import aiohttp

from sayso_core.outbox.platform import Gone, Misconfigured, Outage, Rate, Throttled
from sayso_core.outbox.sources import Paced
from sayso_core.people.membership import Member

TIMEOUT = 9.0
PAGE, MOST_ENTRIES = 100, 10_000
_RATE = Rate("pagerduty", ((4, 1.03),))


class PagerDuty:
    """One poll of PagerDuty's schedules."""

    def __init__(self, token: str | None, url: str, paced: Paced) -> None:
        self._token = token
        self._url = url.rstrip("/")
        self._paced = paced

    async def members(self, id: str) -> list[Member]:
        if not self._token:
            raise Misconfigured("PAGERDUTY_TOKEN is not set. Set it to a read-only REST API key.")
        # A person has an entry for each policy and level that uses the schedule.
        found: dict[Member, None] = {}
        offset = 0
        while offset < MOST_ENTRIES:
            page = await self._paced(_RATE, partial(self._page, id, offset))
            try:
                found |= {Member(entry["user"]["email"].lower()): None for entry in page["oncalls"]}
                if not page["more"]:
                    return list(found)
                offset += len(page["oncalls"]) or MOST_ENTRIES
            except (KeyError, TypeError, AttributeError):
                break
        raise Outage("PagerDuty's answer was not a whole list of who is on call.")

    async def _page(self, schedule: str, offset: int) -> Any:
        query = {"schedule_ids[]": schedule, "include[]": "users", "limit": str(PAGE), "offset": str(offset)}
        headers = {
            "Authorization": f"Token token={self._token}",
            "Accept": "application/vnd.pagerduty+json;version=2",
        }
        try:
            async with (
                aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=TIMEOUT), trust_env=True) as http,
                http.get(
                    f"{self._url}/oncalls", params=query, headers=headers, allow_redirects=False
                ) as reply,
            ):
                if reply.status == 200:
                    return await reply.json(content_type=None)
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise Outage(f"PagerDuty gave no answer ({type(error).__name__}).") from None
        if reply.status == 429:
            wait = reply.headers.get("ratelimit-reset", "")
            raise Throttled(float(wait) if wait.isdecimal() else 30.0)
        if reply.status in (401, 403):
            raise Misconfigured("PagerDuty rejects PAGERDUTY_TOKEN. Set it to a read-only REST API key.")
        if reply.status in (400, 404):
            raise Gone(f"PagerDuty has no schedule {schedule}. Give the id from the schedule's address.")
        raise Outage(f"PagerDuty answered {reply.status}.")
