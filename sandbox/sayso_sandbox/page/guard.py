"""Keeps other sites in the same browser away from the page, which can approve things."""

import re

from aiohttp import web
from aiohttp.typedefs import Handler

# Any port, so that the page also works through a tunnel.
LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?", re.IGNORECASE)

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


@web.middleware
async def local_only(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Refuse another site's script, and another site's name that was pointed at this machine."""
    host = request.headers.get("Host", "")
    if not LOOPBACK.fullmatch(host):
        raise web.HTTPForbidden(text="The sandbox answers only as 127.0.0.1 or localhost.")
    # Browsers name the origin of every POST and websocket. A bot's own calls name none.
    if request.headers.get("Origin") not in (None, f"http://{host}"):
        raise web.HTTPForbidden(text="The sandbox answers only its own page.")
    return await handler(request)
