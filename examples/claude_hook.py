"""Hand the hook a tool call as Claude would, with no model. Needs a running bot and SAYSO_AUTHOR."""

import asyncio
from uuid import uuid4

from sayso import AsyncSayso
from sayso.integrations.claude import Hook

event = {
    "hook_event_name": "PreToolUse",
    "session_id": str(uuid4()),
    "tool_use_id": "toolu_01",
    "tool_name": "Bash",
    "tool_input": {"command": "git push --force origin main"},
}


async def main():
    hook = Hook(AsyncSayso(), wait="10m", editable=["command"])
    answer = (await hook(event))["hookSpecificOutput"]
    print(answer["permissionDecision"], answer["permissionDecisionReason"], sep=": ")
    print(answer.get("additionalContext", ""))


asyncio.run(main())
