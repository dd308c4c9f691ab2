"""Errors that a user can act on. The command line prints them without a traceback."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

# Users' own text is quoted, and so is left alone.
_FLAG = re.compile(r"(?<!\w)'[^']*'|(?<!\S)--([a-z]+(?:-[a-z]+)*)")


class CamdotError(Exception):
    """Says what is wrong, where, and what to do."""


class DataError(CamdotError, ValueError):
    """Data that cannot be read or used. The text may quote data, so it stays at its site."""


class SettingsError(CamdotError, ValueError):
    """An option whose value is not allowed."""


class FormatError(CamdotError):
    """A stored file or a message that is damaged, or in a format this version does not know."""


class StudyError(CamdotError):
    """A study that cannot go on."""


class DeploymentError(CamdotError):
    """A kit, a server or a connection between real sites that cannot be used."""


def is_out_of_memory(error: BaseException) -> bool:
    # On a CPU, torch has no class of error for it.
    by_torch = type(error).__name__ == "OutOfMemoryError" or "DefaultCPUAllocator" in str(error)
    return isinstance(error, MemoryError) or by_torch


def describe(error: BaseException) -> str:
    if is_out_of_memory(error):
        return "out of memory. Use fewer rows or columns, or a machine with more"
    return str(error) or type(error).__name__


@contextmanager
def naming_keywords() -> Iterator[None]:
    """For Python's callers: an error names `min_relevance`, and not --min-relevance."""
    try:
        yield
    except CamdotError as error:
        text = _FLAG.sub(lambda m: f"`{m[1].replace('-', '_')}`" if m[1] else m[0], str(error))
        error.args = (text,)
        raise error from None
