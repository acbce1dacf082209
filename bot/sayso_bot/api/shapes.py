"""The bodies that the API takes and gives, and the OpenAPI document that is made from them."""

from typing import Any, Literal

from pydantic import Base64Bytes, BaseModel, Field, create_model
from pydantic.json_schema import models_json_schema
from pydantic_core import to_jsonable_python

from sayso_core import exact_json
from sayso_core.ask import Ask
from sayso_core.decision import INTERNAL, Decision, Pending, Status
from sayso_core.messages import Id, Note
from sayso_core.model import Model


class Upload(Model):
    name: str
    content: Base64Bytes


_FIELDS: dict[str, Any] = {name: (field.annotation, field) for name, field in Ask.model_fields.items()}
del _FIELDS["types"], _FIELDS["seals"], _FIELDS["locked"]
_FIELDS["attachments"] = list[Upload], Field(default_factory=list)
_FIELDS["reveal"] = list[str], Field(default_factory=list, description="Names that only look like secrets.")
NewRequest: type[Model] = create_model("NewRequest", __base__=Model, **_FIELDS)


class State(Model):
    id: str
    status: Status | Literal["open"]
    request: Pending | None = None
    decision: Decision | None = None


class Page(Model):
    requests: list[Pending]
    next: float | None = Field(description="Pass it as `after` for more. Pages can overlap.")


class NewClaim(Model):
    claim: Id | None = Field(None, description="24 hex digits of your own, which make a retry safe.")
    secrets: dict[str, Any] = Field(
        default_factory=dict, description="Hidden values by label, for a request from the Python client."
    )


class Granted(Model):
    claim: str
    payload: Any = Field(description="Run exactly this.")


class Outcome(Model):
    claim: Id
    outcome: Literal["done", "failed", "unknown"]
    note: Note | None = None


class Problem(Model):
    error: str
    message: str
    decision: Decision | None = None


def encode(body: Any) -> str:
    """A body as JSON, in which a decimal is a number with all of its digits, as it was sent."""

    def simplify(value: Any) -> Any:
        if not isinstance(value, BaseModel):
            return to_jsonable_python(value)
        return {name: part for name, part in value if not (isinstance(value, Decision) and name in INTERNAL)}

    return exact_json.write(body, simplify)


# Method, path, summary, body, answer, query parameter.
OPERATIONS: list[tuple[str, str, str, type[Model] | None, type[Model], str | None]] = [
    ("post", "/v1/requests", "Submit a request", NewRequest, State, "wait"),
    ("get", "/v1/requests", "List this agent's open requests", None, Page, "after"),
    ("get", "/v1/requests/{id}", "Read a request, or wait for its decision", None, State, "wait"),
    ("post", "/v1/requests/{id}/cancel", "Withdraw a request", None, State, None),
    ("post", "/v1/requests/{id}/claim", "Spend an approval", NewClaim, Granted, None),
    ("post", "/v1/requests/{id}/report", "Report the outcome", Outcome, State, None),
]


def openapi() -> dict[str, Any]:
    models = {model for operation in OPERATIONS for model in operation[3:5] if model} | {Problem}
    ordered = sorted(models, key=lambda model: model.__name__)
    _, schemas = models_json_schema(
        [(m, "validation") for m in ordered], ref_template="#/components/schemas/{model}"
    )

    def content(model: type[Model]) -> dict[str, Any]:
        return {
            "content": {"application/json": {"schema": {"$ref": f"#/components/schemas/{model.__name__}"}}}
        }

    paths: dict[str, dict[str, Any]] = {}
    for method, path, summary, body, answer, query in OPERATIONS:
        parameters: list[dict[str, Any]] = []
        if "{id}" in path:
            parameters.append({"name": "id", "in": "path", "required": True, "schema": {"type": "string"}})
        if query:
            parameters.append({"name": query, "in": "query", "schema": {"type": "number", "minimum": 0}})
        responses = {"200": {"description": "Done", **content(answer)}}
        responses["default"] = {"description": "Refused or failed", **content(Problem)}
        operation = {"summary": summary, "parameters": parameters, "responses": responses}
        paths.setdefault(path, {})[method] = operation | ({"requestBody": content(body)} if body else {})
    return {
        "openapi": "3.1.0",
        "info": {"title": "Sayso", "version": "1"},
        "paths": paths,
        "security": [{"agent": []}],
        "components": {
            "schemas": schemas["$defs"],
            "securitySchemes": {"agent": {"type": "http", "scheme": "bearer", "bearerFormat": "NAME:SECRET"}},
        },
    }
