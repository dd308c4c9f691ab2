"""When two spellings mean the same column, category or class."""

import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal
from functools import lru_cache

# Compared in lower case. These mean "no value" in any column.
MISSING = frozenset({"", "?", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "\\n"})
_PLAIN_NUMBER = re.compile(r"[+-]?(\d{1,30}\.?\d{0,30}|\.\d{1,30})([eE][+-]\d\d)?", re.ASCII)
_SHOWN = 8
_TRUTHS = {"yes": "1", "true": "1", "no": "0", "false": "0"}
# A column with up to this many distinct numbers may hold codes, and not measurements.
MOST_CODES = 12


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


def value_key(value: object) -> str:
    """Equal for classes or categories that differ only in case, spacing or a number's form."""
    text = canonical(unicodedata.normalize("NFKC", canonical(value)))
    if text.isdigit():
        return text.lstrip("0") or "0"
    return "".join(text.casefold().replace("_", " ").split()) or text


def category_key(value: object) -> str:
    """As `value_key`, and yes, true and 1 are one value."""
    key = value_key(value)
    return _TRUTHS.get(key, key)


@lru_cache(maxsize=2**17)
def column_key(name: str) -> str:
    """Equal for column names that differ only in case, or in what stands between their words."""
    folded = unicodedata.normalize("NFKC", name).casefold()
    return re.sub(r"[\s_]|(?<=[^\W\d])[.-](?=[^\W\d])", "", folded) or folded


def listed(names: Iterable[object]) -> str:
    """The first few names, quoted so that none can act on a terminal."""
    # Long names often differ only at their ends.
    texts = map(str, names)
    quoted = [repr(text if len(text) <= 80 else f"{text[:45]}...{text[-32:]}") for text in texts]
    more = f" and {len(quoted) - _SHOWN:,} more" if len(quoted) > _SHOWN else ""
    return ", ".join(quoted[:_SHOWN]) + more
