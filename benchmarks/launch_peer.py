"""`launch_peer MODULE:FUNCTION ARGS…`: run a peer, which has no setting for Slack's address of its own."""

import os
import pkgutil
import sys
from importlib.util import find_spec
from typing import Any

from slack_sdk.web.base_client import BaseClient


def redirect(client: Any, url: str) -> None:
    original = client.__init__

    def __init__(self: Any, *arguments: Any, **options: Any) -> None:
        original(self, *arguments, **options)
        self.base_url = url

    client.__init__ = __init__


if __name__ == "__main__":
    redirect(BaseClient, os.environ["SLACK_API_URL"])
    if find_spec("aiohttp"):
        from slack_sdk.web.async_base_client import AsyncBaseClient

        redirect(AsyncBaseClient, os.environ["SLACK_API_URL"])
    del sys.argv[0]
    pkgutil.resolve_name(sys.argv[0])()
