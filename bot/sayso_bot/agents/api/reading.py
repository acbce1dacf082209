"""Reading an HTTP call's path, query and body. Whatever is wrong with them is refused."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from aiohttp import web

from sayso_bot.agents.api.access import refuse
from sayso_bot.agents.api.shapes import LONGEST_WAIT
from sayso_core import exact_json
from sayso_core.model import Model, explain
from sayso_core.protocol import messages

M = TypeVar("M", bound=Model)


@contextmanager
def bad_request() -> Iterator[None]:
    """Turn the error of a bad argument into the status 400."""
    try:
        yield
    except (ValueError, TypeError) as error:
        problem = explain(error) if isinstance(error, ValueError) else str(error)
        raise refuse(400, "BadRequest", problem) from None


def id_in(request: web.Request) -> str:
    if not re.fullmatch(messages.ID, request.match_info["id"]):
        raise refuse(404, "UnknownTicket", "That is not an id that Sayso gave.")
    return request.match_info["id"]


def number_in(request: web.Request, name: str) -> float:
    with suppress(ValueError):
        if math.isfinite(number := float(request.query.get(name, 0))) and number >= 0:
            return number
    raise refuse(400, "BadRequest", f"{name}: use a number, zero or more")


def wait_in(request: web.Request) -> float:
    return min(number_in(request, "wait"), LONGEST_WAIT)


def parse(model: type[M], body: bytes) -> tuple[M, dict[str, Any]]:
    """The body as a model, and as JSON in which 120.10 is still 120.10."""
    with bad_request():
        messages.check_crowding(body)
        return model.model_validate_json(body, strict=True), exact_json.read(body)


def given_in(body: Model) -> dict[str, Any]:
    """The fields that the caller set."""
    return {name: value for name, value in body if name in body.model_fields_set}
