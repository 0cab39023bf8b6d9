"""The base of every table in the configuration file."""

from pathlib import Path
from typing import Any, get_args

from pydantic import (
    BaseModel,
    ConfigDict,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    field_validator,
)


class Section(BaseModel):
    """Unknown keys are errors. Each field's description is its entry in the reference.

    If the validation's context is a folder, relative paths start there.
    """

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        defer_build=True,
    )

    @field_validator("*", mode="wrap")
    @classmethod
    def _as_meant(
        cls, given: object, check: ValidatorFunctionWrapHandler, info: ValidationInfo
    ) -> object:
        value = check(given)
        if isinstance(given, bool) and not isinstance(value, bool):
            raise ValueError("write a number, not true or false")
        if not (isinstance(given, str) and isinstance(value, Path)):
            return value
        if not given.strip() or "\0" in given:
            raise ValueError("write a path, or leave the key out")
        try:
            value = value.expanduser()
        except RuntimeError:
            raise ValueError(f"{value.parts[0]} is nobody's home folder") from None
        return info.context / value if isinstance(info.context, Path) else value


def section_in(annotation: Any) -> type[Section] | None:
    """The kind of table that a field holds, alone or in a list."""
    for kind in (annotation, *get_args(annotation)):
        if isinstance(kind, type) and issubclass(kind, Section):
            return kind
    return None
