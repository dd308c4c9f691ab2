"""Sparing a command the packages that a library would load only in case they are wanted.

Arrow loads pandas, and LightGBM loads scikit-learn, which takes longer than a small study. Both
work without. A program that imports CAMDOT may want them, so only the command spares them.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from threading import local

_hidden = local()


class _Finder:
    @staticmethod
    def find_spec(name: str, *_: object) -> None:
        if name in getattr(_hidden, "packages", ()):
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)


def start_sparing() -> None:
    sys.meta_path.insert(0, _Finder)


@contextmanager
def sparing(*packages: str) -> Iterator[None]:
    """In this block and thread, they seem not to be installed, unless they are loaded already."""
    _hidden.packages = packages
    try:
        yield
    finally:
        _hidden.packages = ()
