"""The sandbox's Teams, with its real tokens, but taking cards without checking or drawing them."""

import time
from typing import Any

from aiohttp import web
from pydantic_core import from_json, to_json

from benchmarks import company
from benchmarks.standins.reviewers import Card, Reviewers
from sayso_sandbox import Person
from sayso_sandbox.teams import TeamsChat, messages, screens

ACTIVITIES = messages.CONNECTOR_PATH + "v3/conversations/{conversation}/activities"


class _Tenant(TeamsChat):
    def new_id(self) -> str:
        return self.tenant.new_activity_id()

    async def invoke(self, card: Card, action: dict[str, Any]) -> tuple[int, bytes]:
        account = self.tenant.by_conversation(card.where)
        assert account
        value = {"action": action, "trigger": "manual"}
        invoke = {"type": "invoke", "name": "adaptiveCard/action", "replyToId": card.id, "value": value}
        return await self._link.send(account, invoke)


class LeanTeams(Reviewers):
    async def listen(self, people: int) -> dict[str, str]:
        emails = map(company.email, range(people))
        self._teams = _Tenant({email: Person(email, "Reviewer") for email in emails})
        kept = [route for route in self._teams.routes() if not route.path.startswith(ACTIVITIES)]
        lean = [web.post(ACTIVITIES, self._post), web.put(ACTIVITIES + "/{id}", self._update)]
        await self._teams.start(await self.serve(lean + kept))
        self.stack.push_async_callback(self._teams.stop)
        return self._teams.settings()

    async def connect(self, url: str) -> None:
        self._teams.bot_url = url
        for email in self._teams.people:
            await self._teams.join(email)

    async def _post(self, request: web.Request) -> web.Response:
        body, id = await request.read(), self._teams.new_id()
        self.saw_post(request.match_info["conversation"], id, body, body)
        return web.Response(body=to_json({"id": id}), status=201, content_type="application/json")

    async def _update(self, request: web.Request) -> web.Response:
        id = request.match_info["id"]
        self.saw_update(request.match_info["conversation"], id, await request.read())
        return web.Response(body=to_json({"id": id}), content_type="application/json")

    def approve(self, card: Card) -> None:
        self.begin(self._press(card))

    async def _press(self, card: Card) -> None:
        shown = screens.elements(screens.attachment_of(from_json(card.content))["content"])
        button, _ = next(screens.buttons(shown))
        status, _ = await self._teams.invoke(card, {key: button[key] for key in ("type", "verb", "data")})
        if status != 200:
            raise RuntimeError(f"The bot answered a click with {status}.")
        card.acknowledged = time.monotonic()
