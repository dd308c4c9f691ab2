"""When two spellings mean the same column, category or class."""

import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal
from functools import lru_cache

import numpy as np

# Compared in lower case. These mean "no value" in any column.
MISSING = frozenset({"", "?", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "\\n"})
_PLAIN_NUMBER = re.compile(r"[+-]?(\d{1,30}\.?\d{0,30}|\.\d{1,30})([eE][+-]\d\d)?", re.ASCII)
DOUBTFUL_LABELS = frozenset({"na", "null"})
_SHOWN = 8
_TRUTHS = {"yes": "1", "true": "1", "no": "0", "false": "0"}
# A column with up to this many distinct numbers may hold codes, and not measurements.
MOST_CODES = 12
_VECTOR_PART = re.compile(r"(.+)\[\d+\]")
_SHORTEST_VECTOR = 16


def tidy(text: str) -> str:
    """`text` with single spaces, and in one Unicode form."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def canonical(value: object) -> str:
    """A class or category as text: 1.0 and " 1" are "1", and a missing value is ""."""
    if value is None:
        return ""
    text = tidy(value.decode(errors="replace") if isinstance(value, bytes) else str(value))
    if text.lower() in MISSING:
        return ""
    # Codes such as 007 keep their zeros.
    if _PLAIN_NUMBER.fullmatch(text) and not text.isdigit():
        return f"{Decimal(text).normalize() + 0:f}"
    return text


def is_number_text(text: str) -> bool:
    return bool(_PLAIN_NUMBER.fullmatch(text.strip()))


def label_text(value: object) -> str:
    """As `canonical`, but a label such as NA is kept until it is known to mean "none"."""
    is_doubtful = isinstance(value, str) and value.strip().lower() in DOUBTFUL_LABELS
    return tidy(str(value)) if is_doubtful else canonical(value)


def value_key(value: object) -> str:
    """Equal for classes or categories that differ only in case, spacing or a number's form."""
    text = canonical(unicodedata.normalize("NFKC", canonical(value)))
    if text.isdigit():
        return text.lstrip("0") or "0"
    return "".join(text.casefold().replace("_", " ").split()) or text


@lru_cache(maxsize=2**14, typed=True)
def category_key(value: object) -> str:
    """As `value_key`, and yes, true and 1 are one category or class."""
    key = value_key(value)
    return _TRUTHS.get(key, key)


@lru_cache(maxsize=2**17)
def column_key(name: str) -> str:
    """Equal for column names that differ only in case, or in what stands between their words."""
    # NumPy puts "# " before a header.
    folded = unicodedata.normalize("NFKC", name).casefold().removeprefix("# ")
    return re.sub(r"[\s_]|(?<=[^\W\d])[.-](?=[^\W\d])", "", folded) or folded


def vector_names(column: str, width: int) -> list[str]:
    return [f"{column}[{place}]" for place in range(width)]


@lru_cache(maxsize=8)
def find_vectors(names: tuple[str, ...] | None) -> dict[str, list[int]]:
    """The places of the numeric columns that are parts of one embedding, by its column's name."""
    found: dict[str, list[int]] = {}
    for place, name in enumerate(names or ()):
        if part := _VECTOR_PART.fullmatch(name):
            found.setdefault(part[1], []).append(place)
    return {name: places for name, places in found.items() if len(places) >= _SHORTEST_VECTOR}


def whole_names(names: tuple[str, ...] | None) -> list[str]:
    """For each numeric column, the name that the user knows it by."""
    known = list(names or ())
    for name, places in find_vectors(names).items():
        for place in places:
            known[place] = name
    return known


def in_vector(names: tuple[str, ...] | None, width: int) -> np.ndarray:
    """Whether each of the first `width` columns is part of an embedding."""
    return np.isin(np.arange(width), [p for places in find_vectors(names).values() for p in places])


def listed(names: Iterable[object]) -> str:
    """The first few names, quoted so that none can act on a terminal."""
    # Long names often differ only at their ends.
    texts = map(str, names)
    quoted = [repr(text if len(text) <= 80 else f"{text[:45]}...{text[-32:]}") for text in texts]
    more = f" and {len(quoted) - _SHOWN:,} more" if len(quoted) > _SHOWN else ""
    return ", ".join(quoted[:_SHOWN]) + more
