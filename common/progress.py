"""Progress bars. They show on a terminal only, and vanish when their stage ends."""

import sys
from collections.abc import Iterable
from functools import cache
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from rich.console import Console


T = TypeVar("T")


def progress(items: Iterable[T], description: str, total: int | None = None) -> Iterable[T]:
    if not sys.stderr.isatty():
        return items
    from rich.markup import escape
    from rich.progress import track

    return track(items, escape(description), total=total, console=_console(), transient=True)


@cache
def _console() -> "Console":
    from rich.console import Console

    return Console(stderr=True)
