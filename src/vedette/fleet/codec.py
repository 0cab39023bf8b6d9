"""Messages as JSON, and back again only if every value is within bounds.

The records are plain dataclasses, which trust their makers. A message's maker is another machine,
so the bounds are laid over their whole schema here: a field added later is checked too.
"""

from functools import cache
from typing import Any, TypeVar, cast

from pydantic import TypeAdapter, ValidationError
from pydantic_core import SchemaValidator

from vedette.config.reading import describe_faults
from vedette.errors import VedetteError

Message = TypeVar("Message")

MAX_BYTES = 1_000_000  # a stock broker takes 1 MiB, with headers
_MOST_FAULTS = 100  # that are worth describing

_BOUNDS: dict[str, dict[str, Any]] = {
    "int": {"ge": -(2**62), "le": 2**63 - 1},
    "float": {"allow_inf_nan": False, "ge": -1e30, "le": 1e30},
    # A control character could rewrite an operator's terminal, and PostgreSQL refuses NUL.
    "str": {"pattern": r"^[^\x00-\x08\x0b-\x1f\x7f-\x9f]*$", "max_length": 100_000},
    # A megabyte of empty items would otherwise make millions of complaints, and gigabytes of them.
    **{collection: {"fail_fast": True} for collection in ("tuple", "list", "dict")},
}


class MessageError(VedetteError):
    """A message that will never be of use."""


def encode(message: object) -> bytes:
    kind: type = type(message)
    return _adapter(kind).dump_json(message)


def decode(kind: type[Message], data: bytes) -> Message:
    """Keys that a later release adds to a format are ignored."""
    if len(data) > MAX_BYTES:
        raise MessageError(f"it is larger than the {MAX_BYTES:,} bytes allowed")
    try:
        message: Message = _validator(cast(type, kind)).validate_json(data, strict=True)
    except ValidationError as error:
        raise MessageError(faults_in(error)) from error
    return message


def faults_in(error: ValidationError) -> str:
    if (count := error.error_count()) > _MOST_FAULTS:
        return f"it has {count:,} faults"
    if error.errors()[0]["loc"] == ("format",):
        return "it is not in format 1; upgrade the centre first"
    return describe_faults(error)


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


@cache
def _validator(kind: Any) -> SchemaValidator:
    return SchemaValidator(_bounded(_adapter(kind).core_schema))


def _bounded(schema: Any) -> Any:
    if type(schema) is list:
        return [_bounded(part) for part in schema]
    if type(schema) is not dict:
        return schema
    inner = {key: part if key == "default" else _bounded(part) for key, part in schema.items()}
    kind = schema.get("type")
    return _BOUNDS.get(kind, {}) | inner if isinstance(kind, str) else inner
