"""The three steps of a file upload: get a URL, send the bytes, share the file."""

from dataclasses import dataclass

from sayso_sandbox.chat import File
from sayso_sandbox.slack import messages
from sayso_sandbox.slack.screens import Parsing
from sayso_sandbox.slack.state import Workspace
from sayso_sandbox.slack.wire import Json, Refusal

SNIPPET_BYTES = 1_000_000


@dataclass
class Upload:
    name: str
    length: int
    content: bytes | None = None


class Uploads:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._begun: dict[str, Upload] = {}

    def begin(self, args: Json) -> Json:
        length = str(args["length"])
        if not length.isdecimal() or int(length) == 0:
            raise Refusal("invalid_arguments", "length must be more than 0")
        if args.get("snippet_type") and int(length) > SNIPPET_BYTES:
            raise Refusal("snippet_too_large", "a snippet holds 1 MB")
        file_id = self._workspace.new_id("F")
        self._begun[file_id] = Upload(args["filename"], int(length))
        return {"file_id": file_id, "upload_url": f"{self._workspace.url}/slack/upload/{file_id}"}

    def receive(self, args: Json) -> Json:
        if (upload := self._begun.get(args["file"])) is None:
            raise Refusal("file_not_found", "no such upload is under way")
        if len(args["content"]) != upload.length:
            raise Refusal("invalid_arguments", f"{upload.length} bytes were announced for {upload.name}")
        upload.content = args["content"]
        return {}

    def complete(self, args: Json) -> Json:
        listed = args["files"]
        if not isinstance(listed, list) or not listed or not all(isinstance(f, dict) for f in listed):
            raise Refusal("invalid_arguments", "files must be a list of objects with an id")
        files, contents = [], {}
        for entry in listed:
            upload = self._begun.get(str(entry.get("id")))
            if upload is None or upload.content is None:
                raise Refusal("file_not_found", "a file is completed once, after its bytes were sent")
            title = entry.get("title") or upload.name
            files.append({"id": entry["id"], "name": upload.name, "title": title, "size": upload.length})
            contents[entry["id"]] = File(upload.name, upload.content)
        # Without a channel the file stays private, and reaches nobody.
        if channel := args.get("channel_id") or args.get("channels"):
            if not str(channel).startswith("D"):
                raise Refusal("invalid_arguments", "channel_id must be the DM's own id, which starts with D")
            if (member := self._workspace.find(channel)) is None or member.deleted:
                raise Refusal("channel_not_found")
            member.files |= contents
            message = {**messages.AUTHOR, "text": args.get("initial_comment") or "", "files": files}
            messages.append(self._workspace, member, message, Parsing(unfurl=True), args.get("thread_ts"))
        for file in files:
            self._begun.pop(file["id"], None)
        return {"files": files}
