"""Logs: JSON lines, or readable ones on a terminal. They never hold payloads or secrets."""

import logging
import sys
import time
import traceback
from typing import Any

import structlog
from msgspec.json import Encoder
from redis.exceptions import RedisError

from sayso_core.text import stamp, visible

_encode = Encoder(enc_hook=str).encode


def where(error: BaseException) -> str:
    """An unexpected error's type and place. Its message could quote a payload, so that is left out."""
    frames = traceback.extract_tb(error.__traceback__)[-4:]
    return f"{type(error).__name__} at " + " > ".join(f"{frame.name}:{frame.lineno}" for frame in frames)


def describe(error: Exception) -> str:
    return f"Redis: {error}" if isinstance(error, RedisError) else where(error)


def _as_json(logger: Any, level: str, event: Any) -> str:
    event["level"], event["at"] = level, stamp(time.time())
    return visible(_encode(event).decode())


def _for_terminal(logger: Any, level: str, event: Any) -> str:
    head = f"{stamp(time.time())[11:19]} {level:7} {event.pop('event')}"
    return visible(" ".join([head, *(f"{name}={value!r}" for name, value in event.items())]))


class _Forward(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        error = record.exc_info and record.exc_info[1]
        details = {"error": where(error)} if error else {}
        structlog.get_logger().log(
            min(record.levelno, 50), record.getMessage(), source=record.name, **details
        )


def configure(level: int = logging.INFO) -> None:
    structlog.configure(
        processors=[_for_terminal if sys.stderr.isatty() else _as_json],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
        cache_logger_on_first_use=True,
    )
    logging.basicConfig(level=logging.WARNING, handlers=[_Forward()], force=True)
