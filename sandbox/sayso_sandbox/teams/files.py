"""The person's OneDrive, where a bot puts a file once they have allowed it."""

import re
import uuid
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from urllib.parse import quote

from aiohttp import web

from sayso_sandbox.chat import Chat, File
from sayso_sandbox.teams.api import Gateway
from sayso_sandbox.teams.state import Account
from sayso_sandbox.teams.wire import Json, Refusal

_PATH = "/teams/drive"
_RANGE = re.compile(r"bytes (\d+)-(\d+)/(\d+)")


@dataclass
class _Upload:
    owner: Account
    name: str
    received: bytearray = field(default_factory=bytearray)


class Drive:
    def __init__(self, chat: Chat, gateway: Gateway) -> None:
        self._chat = chat
        self._gateway = gateway
        self._uploads: dict[str, _Upload] = {}

    def routes(self) -> list[web.RouteDef]:
        return [web.put(_PATH + "/uploads/{id}", self._gateway.guard("upload", None, self._receive))]

    def begin(self, url: str, owner: Account, name: str) -> Json:
        """Open an upload, and describe it as a consent's `uploadInfo`."""
        upload_id = str(uuid.uuid4())
        self._uploads[upload_id] = _Upload(owner, name)
        return {
            "name": name,
            "uniqueId": upload_id,
            "fileType": PurePosixPath(name).suffix.removeprefix("."),
            "uploadUrl": f"{url}{_PATH}/uploads/{upload_id}",
            "contentUrl": f"{url}{_PATH}/files/{upload_id}/{quote(name, safe='')}",
        }

    def _receive(self, request: web.Request, body: bytes) -> web.Response:
        upload_id = request.match_info["id"]
        upload = self._uploads.get(upload_id)
        if upload is None:
            raise Refusal(404, "itemNotFound", "The upload does not exist or is complete.")
        if "Authorization" in request.headers:
            raise Refusal(401, "unauthenticated", "An upload URL takes no Authorization header.")
        span = _RANGE.fullmatch(request.headers.get("Content-Range", ""))
        if span is None:
            raise Refusal(400, "invalidRequest", "Content-Range must be 'bytes first-last/total'.")
        first, last, total = map(int, span.groups())
        if not first <= last < total or last - first + 1 != len(body):
            raise Refusal(400, "invalidRequest", "Content-Range does not match the body.")
        if first != len(upload.received):
            raise Refusal(416, "invalidRange", f"The next byte expected is {len(upload.received)}.")
        upload.received += body
        if last + 1 < total:
            return web.json_response({"nextExpectedRanges": [f"{last + 1}-"]}, status=202)
        del self._uploads[upload_id]
        upload.owner.files[upload_id] = File(upload.name, bytes(upload.received))
        self._chat.changed()
        return web.json_response({"id": upload_id, "name": upload.name, "size": total}, status=201)
