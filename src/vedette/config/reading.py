"""Reading a TOML file into settings, and saying what is wrong with it."""

import re
import tomllib
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from vedette.config.section import Section, section_in
from vedette.errors import VedetteError

Read = TypeVar("Read", bound=Section)

MAX_FILE_BYTES = 4 << 20
MAX_KEY_PARTS = 40  # the parser's time and memory grow with the square of this
_LONG_KEY = re.compile(
    rf"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){{{MAX_KEY_PARTS}}}"""
)
_FAULTS_SHOWN = 8
_PLAINER = {
    "tuple_type": "write a list, in [brackets]",
    "model_type": "write a table",
    "dict_type": "write a table",
    "path_type": 'write a path, in "quotes"',
}


def read_settings(path: Path, kind: type[Read]) -> Read:
    with path.open("rb") as file:
        data = file.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise VedetteError(f"{path} is larger than the {MAX_FILE_BYTES >> 20} MiB allowed")
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise VedetteError(f"{path} is not UTF-8 text; save it as UTF-8") from error
    try:
        return kind.model_validate(_parse(text, path), context=path.absolute().parent)
    except ValidationError as error:
        raise VedetteError(f"{path}: {describe_faults(error, kind, text)}") from error


def _parse(text: str, path: Path) -> dict[str, Any]:
    if _LONG_KEY.search(text):
        raise VedetteError(f"{path} has a key of more than the {MAX_KEY_PARTS} parts allowed")
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise VedetteError(f"{path} nests its lists or tables too deeply") from None
    except ValueError as error:
        raise VedetteError(f"{path} is not valid TOML: {_tame(str(error))}") from error


def describe_faults(
    error: ValidationError, kind: type[Section] | None = None, text: str = ""
) -> str:
    """Given the `kind` that was wanted and the file's `text`, add suggestions and line numbers."""
    faults = error.errors(include_url=False)
    told = [_tame(_describe(fault, kind, text)) for fault in faults[:_FAULTS_SHOWN]]
    if len(faults) > _FAULTS_SHOWN:
        told.append(f"and {len(faults) - _FAULTS_SHOWN:,} more")
    return "; ".join(told)


def _describe(fault: ErrorDetails, kind: type[Section] | None, text: str) -> str:
    key = ".".join(map(str, fault["loc"]))
    if fault["type"] == "extra_forbidden":
        meant = kind and _meant(kind, [part for part in fault["loc"] if isinstance(part, str)])
        return f"unknown key {key}" + (f" (did you mean {meant}?)" if meant else "")
    if isinstance(fault["input"], str) and text.count(quoted := f'"{fault["input"]}"') == 1:
        line = text.count("\n", 0, text.index(quoted)) + 1
        key += f" (line {line})"
    message = _PLAINER.get(fault["type"]) or fault["msg"].removeprefix("Value error, ")
    return f"{key}: {message}" if key else message


def _meant(kind: type[Section], place: list[str]) -> str | None:
    """The same key in another table, or else a like one in the same table."""
    keys = _keys(kind)
    moved = [key for key in keys if key[-1] == place[-1]]
    beside = {key[-1]: key for key in keys if key[:-1] == place[:-1]}
    alike = [beside[name] for name in get_close_matches(place[-1][:100], beside, 1, 0.7)]
    return ".".join(found[0]) if (found := moved[: len(moved) == 1] or alike) else None


def _keys(kind: type[Section]) -> list[list[str]]:
    keys = []
    for name, field in kind.model_fields.items():
        inner = section_in(field.annotation)
        keys += [[name], *([name, *key] for key in (_keys(inner) if inner else ()))]
    return keys


def _tame(text: str) -> str:
    """Messages repeat what the file says, which may be huge or hold terminal codes."""
    text = text if len(text) <= 400 else f"{text[:200]}...{text[-200:]}"
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
