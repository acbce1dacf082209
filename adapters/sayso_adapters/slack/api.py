"""Slack's Web API: one attempt per call, with its failures as the contract's errors."""

import asyncio
import json
import logging
import re
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager
from typing import Any
from urllib.parse import urlencode, urlsplit
from urllib.request import proxy_bypass

from msgspec.json import encode
from slack_sdk.web.async_client import AsyncWebClient

from sayso_adapters import http
from sayso_core.outbox.platform import (
    ChatError,
    Finding,
    Gone,
    Outage,
    Report,
    Throttled,
    TooLarge,
    Unreachable,
    unreported,
)

Json = dict[str, Any]

TIMEOUT = 9.0

# Bolt and the SDK log whole bodies, some of them at INFO, and bodies hold what agents want to do.
SILENT = logging.getLogger("sayso_adapters.slack.sdk")
SILENT.disabled = True
SILENT.setLevel(logging.CRITICAL)

UNREACHABLE = {
    "users_not_found": "has no active Slack account",
    "user_not_found": "has no active Slack account",
    "user_not_visible": "is not visible to the Slack app",
    "user_disabled": "is deactivated in Slack",
    "channel_not_found": "has no Slack DM that the app can use",
    "app_access_restricted": "is not allowed to use the Slack app",
    "cannot_dm_bot": "is a bot in Slack",
}
BAD_TOKEN = {
    *("invalid_auth", "not_authed", "token_revoked", "token_expired", "account_inactive"),
    *("not_allowed_token_type", "team_access_not_granted"),
}
FIXES = {
    **dict.fromkeys(BAD_TOKEN, "check SLACK_BOT_TOKEN"),
    "missing_scope": "add the manifest's scopes to the app and reinstall it",
    "messages_tab_disabled": "turn on the app's Messages tab",
    "not_enabled": "turn on the app's Home tab",
    "restricted_action": "ask a Slack admin to lift the restriction",
    "ekm_access_denied": "ask a Slack admin to restore the app's access",
}
TOO_LARGE = {
    *("invalid_blocks", "invalid_blocks_format", "msg_blocks_too_long", "msg_too_long", "no_text"),
    *("metadata_too_large", "view_too_large", "block_mismatch"),
}
GONE = {
    *("message_not_found", "cant_update_message", "edit_window_closed", "is_inactive"),
    *("file_uploads_disabled", "file_uploads_except_images_disabled", "file_type_not_allowed"),
    *("file_upload_size_restricted", "storage_limit_reached", "snippet_too_large"),
}
MAYBE_DONE = {"internal_error", "fatal_error"}
_JSON, _FORM = "application/json; charset=utf-8", "application/x-www-form-urlencoded"
_REFUSED = re.compile(rb'"ok":\s*false')


class Refused(Outage):
    """Slack answered with an error code that has no more specific meaning."""

    def __init__(self, method: str, code: str) -> None:
        fix = f": {FIXES[code]}" if code in FIXES else ""
        super().__init__(f"Slack answered {method} with {code}{fix}.", code in MAYBE_DONE)
        self.code = code


class Api:
    """Calls the Web API. With its retries off, the SDK's client would add only cost."""

    def __init__(self, token: str, url: str) -> None:
        self.scopes: str | None = None
        """The token's scopes, as Slack's latest answer listed them."""
        self.report: Report = unreported
        self._token = token
        self._url = url.rstrip("/") + "/"
        # For Bolt and the socket. By default it sends a call again after a dropped connection.
        self.client = AsyncWebClient(token, url, int(TIMEOUT), retry_handlers=[], logger=SILENT)
        # The SDK reads HTTPS_PROXY, but not NO_PROXY.
        host = urlsplit(url).hostname or ""
        if self.client.proxy and (host in ("localhost", "127.0.0.1", "::1") or proxy_bypass(host)):
            self.client.proxy = None
        self._http = http.Http(proxy=self.client.proxy)

    async def close(self) -> None:
        await self._http.close()

    def send(self, method: str, token: str = "", /, **body: Any) -> Awaitable[Json]:
        """Call a method that takes JSON."""
        return self._call(method, token, _JSON, encode(body))

    async def ask(self, method: str, **form: Any) -> Json:
        """Call a method that takes only a form."""
        return await self._call(method, "", _FORM, urlencode(form).encode())

    async def deliver(self, url: str, body: bytes, kind: str = _JSON) -> None:
        """POST to an address that Slack handed out. It carries its own authority, so no token goes along."""
        response = await self._post(url, {"Content-Type": kind}, body)
        refused = _REFUSED.search(response.body) and "json" in response.headers.get("Content-Type", "")
        if response.status != 200 or refused:
            raise _failure("a delivery", response.status, response.headers, "")

    async def _call(self, method: str, token: str, kind: str, body: bytes) -> Json:
        headers = {"Content-Type": kind, "Authorization": f"Bearer {token or self._token}"}
        response = await self._post(self._url + method, headers, body)
        self.scopes = response.headers.get("x-oauth-scopes")
        try:
            # Unlike msgspec, this takes half of a surrogate pair, which a profile can hold.
            answer = json.loads(response.body)
        except ValueError:
            answer = None
        if response.status == 200 and isinstance(answer, dict) and answer.get("ok") is True:
            return answer
        code = str(answer.get("error", "")) if isinstance(answer, dict) else ""
        if code in TOO_LARGE:
            detail = f"Slack answered {method} with {code}{_reasons(answer)}."
            self.report(Finding("Slack cards", detail, fix="Please report this line as a fault in Sayso."))
        elif code in FIXES:
            detail = f"Slack answered {method} with {code}."
            self.report(Finding("Slack calls", detail, fix=f"To mend it, {FIXES[code]}."))
        raise _failure(method, response.status, response.headers, code)

    async def _post(self, url: str, headers: dict[str, str], body: bytes) -> http.Response:
        try:
            return await self._http.call("POST", url, headers, body, TIMEOUT)
        except http.ERRORS as error:
            raise _broken(error) from None


@asynccontextmanager
async def in_time() -> AsyncIterator[None]:
    """Give several calls the time limit of one."""
    try:
        async with asyncio.timeout(TIMEOUT):
            yield
    except TimeoutError as error:
        raise _broken(error) from None


def _reasons(answer: Json) -> str:
    """Which block Slack refused and why, without the values that it quotes, which may be an agent's."""
    match answer:
        case {"response_metadata": {"messages": list(reasons)}} | {"errors": list(reasons)} if reasons:
            return ": " + re.sub(r"""(?<!\w)(["']).*\1""", "…", str(reasons[0]), flags=re.DOTALL)[:300]
    return ""


def _broken(error: Exception) -> Outage:
    if not http.was_sent(error):
        return Outage("Slack could not be reached.")
    return Outage(f"Slack gave no answer ({type(error).__name__}).", maybe_done=True)


def _failure(method: str, status: int, headers: Any, code: str) -> ChatError:
    if status == 429 or code in ("ratelimited", "rate_limited"):
        wait = headers.get("Retry-After", "")
        return Throttled(float(wait) if wait.isdecimal() else 1.0)
    if status >= 500 or not code:
        return Outage(f"Slack answered {method} with HTTP {status}.", maybe_done=not 400 <= status < 500)
    if code in UNREACHABLE:
        return Unreachable(UNREACHABLE[code])
    if code in TOO_LARGE:
        return TooLarge(f"Slack refused the card ({code}).")
    if code in GONE:
        return Gone(f"Slack answered {method} with {code}.")
    return Refused(method, code)
