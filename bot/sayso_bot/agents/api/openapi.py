"""The API's operations, and the OpenAPI document that is made from them and their bodies."""

from typing import Any, NamedTuple

from pydantic.json_schema import models_json_schema

from sayso_bot.agents.api import shapes
from sayso_bot.agents.api.shapes import (
    BatchState,
    Granted,
    NewBatch,
    NewClaim,
    NewRequest,
    Outcome,
    Problem,
    State,
)
from sayso_core.model import LONGEST, UNITS, Model
from sayso_core.protocol.decision import INTERNAL


class Operation(NamedTuple):
    method: str
    path: str
    name: str
    summary: str
    body: type[Model] | None
    answer: type[Model]
    query: str | None = None


OPERATIONS = [
    Operation("post", "/v1/requests", "submit", "Submit a request", NewRequest, State, "wait"),
    Operation("get", "/v1/requests", "list", "List this agent's open requests", None, shapes.Page, "after"),
    Operation("get", "/v1/requests/{id}", "read", "Read a request, or wait for it", None, State, "wait"),
    Operation("post", "/v1/requests/{id}/cancel", "cancel", "Withdraw a request", None, State),
    Operation("post", "/v1/requests/{id}/claim", "claim", "Spend an approval", NewClaim, Granted, "wait"),
    Operation("post", "/v1/requests/{id}/report", "report", "Report the outcome", Outcome, State),
    Operation("post", "/v1/batches", "submitBatch", "Submit a batch", NewBatch, BatchState, "wait"),
    Operation(
        "get", "/v1/batches/{id}", "readBatch", "Read a batch, or wait for it", None, BatchState, "wait"
    ),
    Operation("post", "/v1/feed", "readFeed", "Read decisions", shapes.FeedQuery, shapes.FeedPage, "wait"),
]
_ANSWERS = {"State", "BatchState", "Page", "FeedPage", "Granted", "Problem", "Decision", "Pending", "Vote"}
"""The schemas that only the bot writes, always with every field."""
_NUMBER = r"[0-9]{1,12}(\.[0-9]{1,9})?"
_DURATION = [
    {"type": "number", "exclusiveMinimum": 0, "maximum": LONGEST},
    {"type": "string", "pattern": rf"^(?=.*[1-9])({_NUMBER}|(\s*{_NUMBER}\s*({'|'.join(UNITS)}))+)$"},
    {"type": "null"},
]
_CHECKED_BY_HAND = {
    "expires_in": [*_DURATION, {"const": "default"}],
    **dict.fromkeys(("gives_up_after", "remind_after", "valid_for"), _DURATION),
    **{name: [{"type": "string", "format": "email"}, {"type": "null"}] for name in ("author", "deputy")},
}
"""What the bot takes in the fields whose rules pydantic cannot see."""


def _schemas() -> dict[str, Any]:
    models = {model for operation in OPERATIONS for model in (operation.body, operation.answer) if model}
    ordered = sorted(models | {Problem}, key=lambda model: model.__name__)
    template = "#/components/schemas/{model}"
    schemas = models_json_schema([(model, "validation") for model in ordered], ref_template=template)[1]
    for name, schema in schemas["$defs"].items():
        fields = schema["properties"]
        for field in list(fields):
            # Generators take a field with a default for one that is always there.
            fields[field].pop("default", None)
            if name == "Decision" and field in INTERNAL:
                del fields[field]
            elif field in _CHECKED_BY_HAND and name not in _ANSWERS:
                fields[field] = {"anyOf": _CHECKED_BY_HAND[field]}
        if name in _ANSWERS:
            schema["required"] = list(fields)
    return dict(schemas["$defs"])


def _content(model: type[Model]) -> dict[str, Any]:
    return {"content": {"application/json": {"schema": {"$ref": f"#/components/schemas/{model.__name__}"}}}}


def _describe(operation: Operation) -> dict[str, Any]:
    parameters: list[dict[str, Any]] = []
    if "{id}" in operation.path:
        parameters.append({"name": "id", "in": "path", "required": True, "schema": {"type": "string"}})
    if operation.query:
        parameters.append(
            {"name": operation.query, "in": "query", "schema": {"type": "number", "minimum": 0}}
        )
    described: dict[str, Any] = {
        "operationId": operation.name,
        "summary": operation.summary,
        "parameters": parameters,
        "responses": {
            "200": {"description": "Done", **_content(operation.answer)},
            "default": {"description": "Refused or failed", **_content(Problem)},
        },
    }
    if body := operation.body:
        required = any(field.is_required() for field in body.model_fields.values())
        described["requestBody"] = {"required": required, **_content(body)}
    return described


def document() -> dict[str, Any]:
    paths: dict[str, dict[str, Any]] = {}
    for operation in OPERATIONS:
        paths.setdefault(operation.path, {})[operation.method] = _describe(operation)
    return {
        "openapi": "3.1.0",
        "info": {"title": "Sayso", "version": "1"},
        "paths": paths,
        "security": [{"agent": []}],
        "components": {
            "schemas": _schemas(),
            "securitySchemes": {"agent": {"type": "http", "scheme": "bearer", "bearerFormat": "NAME:SECRET"}},
        },
    }
