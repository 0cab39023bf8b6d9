"""Results on standard output."""

import json
import sys
from collections.abc import Sized
from typing import Any

from pydantic_core import to_jsonable_python
from rich.console import Console, RenderableType


def print_views(*views: RenderableType) -> None:
    """With a blank line between them."""
    console = Console(highlight=False, markup=False)
    if not console.is_terminal:
        console.width = 500  # so that a row is one line, to be copied or searched for
    with console.capture() as shown:
        for view in views:
            console.print(view)
            console.line()
    print("\n".join(line.rstrip() for line in shown.get().rstrip().split("\n")))


def print_json(value: Any) -> None:
    print(json.dumps(to_jsonable_python(value), indent=1))


def mention_the_rest(found: Sized, limit: int) -> None:
    """For a list that was fetched with one more than its limit."""
    if len(found) > limit:
        print(f"There are more than these {limit:,}: raise --limit.", file=sys.stderr)
