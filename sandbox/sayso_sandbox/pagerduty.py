"""A stand-in for the one call of PagerDuty's REST API that says who is on call."""

import hashlib
import secrets
import time
from collections import deque
from typing import Any

from aiohttp import web

PATH = "/pagerduty"
PER_MINUTE = 960
DEFAULT_LIMIT, MAX_LIMIT, MAX_OFFSET = 25, 100, 10_000
_PARAMETERS = {"schedule_ids[]", "include[]", "limit", "offset", "total", "time_zone"}


class PagerDuty:
    def __init__(self) -> None:
        self.token = secrets.token_urlsafe(15)
        self.schedules: dict[str, list[str]] = {}
        """Who is on call now, by the schedule's id."""
        self.policies = 2
        """How many escalation policies use each schedule. A person has an entry for each."""
        self.down = False
        self.calls = 0
        self.rejected: list[str] = []
        """Each call that broke a documented rule, with the rule."""
        self.url = ""
        self._recent: deque[float] = deque()

    def routes(self) -> list[web.RouteDef]:
        return [web.get(f"{PATH}/oncalls", self._oncalls)]

    def settings(self) -> dict[str, str]:
        return {"PAGERDUTY_TOKEN": self.token, "PAGERDUTY_API_URL": self.url + PATH}

    async def _oncalls(self, request: web.Request) -> web.Response:
        self.calls += 1
        if self.down:
            return web.Response(status=503, text="Service Unavailable")
        if request.headers.get("Authorization") != f"Token token={self.token}":
            return web.Response(status=401)
        if wait := self._wait():
            error = {"error": {"code": 2020, "message": "Rate Limit Exceeded"}}
            return web.json_response(error, status=429, headers={"ratelimit-reset": str(wait)})
        query = request.query
        limit, offset = query.get("limit", str(DEFAULT_LIMIT)), query.get("offset", "0")
        if request.headers.get("Accept") != "application/vnd.pagerduty+json;version=2":
            return self._refuse("Accept must name version 2.")
        if unknown := set(query) - _PARAMETERS:
            return self._refuse(f"The stand-in has no parameter {min(unknown)}.")
        if not (limit.isdecimal() and offset.isdecimal() and int(limit) + int(offset) <= MAX_OFFSET):
            return self._refuse(f"offset and limit must be numbers that add up to {MAX_OFFSET} at most.")
        start, size = int(offset), min(int(limit), MAX_LIMIT)
        entries = [
            _entry(schedule, policy, email, "users" in query.getall("include[]", []))
            for schedule in query.getall("schedule_ids[]", list(self.schedules))
            for policy in range(self.policies)
            for email in self.schedules.get(schedule, ())
        ]
        total = len(entries) if query.get("total") == "true" else None
        page = {"limit": size, "offset": start, "more": start + size < len(entries), "total": total}
        return web.json_response({"oncalls": entries[start : start + size], **page})

    def _wait(self) -> int:
        now = time.monotonic()
        while self._recent and now - self._recent[0] >= 60:
            self._recent.popleft()
        if len(self._recent) >= PER_MINUTE:
            return int(self._recent[0] + 61 - now)
        self._recent.append(now)
        return 0

    def _refuse(self, rule: str) -> web.Response:
        self.rejected.append(rule)
        error = {"code": 2001, "message": "Invalid Input Provided", "errors": [rule]}
        return web.json_response({"error": error}, status=400)


def _entry(schedule: str, policy: int, email: str, whole_user: bool) -> dict[str, Any]:
    user = {
        "id": "P" + hashlib.sha256(email.encode()).hexdigest()[:6].upper(),
        "summary": email.split("@")[0],
    }
    return {
        "user": user | ({"type": "user", "email": email} if whole_user else {"type": "user_reference"}),
        "schedule": {"id": schedule, "type": "schedule_reference"},
        "escalation_policy": {"id": f"PPOL{policy:03}", "type": "escalation_policy_reference"},
        "escalation_level": 1,
        "start": None,
        "end": None,
    }
