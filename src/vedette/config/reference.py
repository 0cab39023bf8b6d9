"""The reference page, written from the settings themselves."""

import json
from collections.abc import Iterator
from inspect import cleandoc
from typing import Any, Literal, get_args, get_origin

from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from vedette.config import Settings
from vedette.config.reading import MAX_FILE_BYTES, MAX_KEY_PARTS
from vedette.config.section import Section, section_in

_OPENING = f"""\
# Configuration

<!-- Generated: vedette config --reference > docs/configuration.md -->

One TOML file configures every command, through `--config FILE`. Every key has a working default,
so write only what differs:

```toml
[network]
home_networks = ["192.0.2.0/24", "2001:db8::/48"]

[response]
allow = ["198.51.100.7"]

[outputs]
eve = "/var/log/vedette/eve.json"
```

- `vedette config FILE` checks a file. An unknown key or a bad value stops any command, by name.
- A relative path starts from the file's folder.
- The file is UTF-8, of at most {MAX_FILE_BYTES >> 20} MiB, with up to {MAX_KEY_PARTS} parts in a
  dotted key."""
_BOUNDS = {"ge": "≥", "gt": ">", "le": "≤", "lt": "<"}
_LONGEST_CELL = 70


def reference() -> str:
    return "\n\n".join([_OPENING, *_tables(Settings, "")]) + "\n"


def _tables(kind: type[Section], prefix: str) -> Iterator[str]:
    for name, field in kind.model_fields.items():
        if inner := section_in(field.annotation):
            key = prefix + name
            heading = f"[[{key}]]" if get_origin(field.annotation) is tuple else f"[{key}]"
            yield f"{'###' if prefix else '##'} `{heading}`"
            yield cleandoc(inner.__doc__ or "")
            yield from _keys(inner, key)
            yield from _tables(inner, f"{key}.")


def _keys(kind: type[Section], table: str) -> Iterator[str]:
    rows, long_defaults = ["| Key | Default | Allowed | Meaning |", "|---|---|---|---|"], []
    for name, field in kind.model_fields.items():
        if section_in(field.annotation):
            continue
        if field.is_required():
            default = "required"
        elif (value := to_jsonable_python(field.get_default(call_default_factory=True))) is None:
            default = "unset"
        elif len(default := f"`{_toml(value)}`") > _LONGEST_CELL and isinstance(value, dict):
            lines = [f"{key} = {_toml(inner)}" for key, inner in value.items()]
            long_defaults.append("\n".join(["```toml", f"[{table}.{name}]", *lines, "```"]))
            default = "below"
        cells = (f"`{name}`", default, _allowed(field), field.description or "")
        rows.append("| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |")
    yield "\n".join(rows)
    yield from long_defaults


def _allowed(field: FieldInfo) -> str:
    if get_origin(field.annotation) is Literal:
        return ", ".join(f"`{choice}`" for choice in get_args(field.annotation))
    return ", ".join(
        f"{sign} {bound:,}"
        for name, sign in _BOUNDS.items()
        for rule in field.metadata
        if (bound := getattr(rule, name, None)) is not None
    )


def _toml(value: Any) -> str:
    if isinstance(value, dict) and value:
        return "{ " + ", ".join(f"{key} = {_toml(inner)}" for key, inner in value.items()) + " }"
    return json.dumps(value)
