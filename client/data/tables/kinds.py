"""What a column holds: numbers, categories, free text or dates."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from camdot.client.data.names import MOST_CODES, listed
from camdot.client.data.tables import numerals
from camdot.client.data.tables.cells import is_text, plain_numbers, sample_text

_SAMPLE_CELLS = 1000
_SURELY_POINT = re.compile(r"-?(\d*\.(\d\d?|\d{4,})|0\.\d+)")
# As V57 and E849.0 stand among the plain numbers of ICD-9.
_CODE = r"^\s*[A-Z]{1,2}\d{2,}(\.\d+)?\s*$"
# Chinese and Japanese have no spaces, so there each sign counts as a word.
_WORD = re.compile(r"[\u3040-\u30ff\u4e00-\u9fff]|[^\W\d_]+(?:['-][^\W\d_]+)*")
_PARTICLES = {"al", "bin", "da", "de", "del", "der", "di", "la", "le", "van", "von", "of", "and"}
_FEWEST_WORDS, _LONGEST_NAME = 3, 4
_FEWEST_PHRASES, _MOST_PHRASES = 5, 100
_QUANTITY = re.compile(r"[-+]?[\d.,]+ ?[^\d\s]{1,8}")


@dataclass(frozen=True)
class ColumnKind:
    name: Literal["number", "category", "text", "date", "empty"]
    # The decimal mark, where the column's own cells show it.
    mark: str | None = None
    # A cell such as 1,234, whose value depends on a mark that the column does not show.
    ambiguous: str | None = None
    doubt: str | None = None


def find_kind(column: pa.Array) -> ColumnKind:
    if pa.types.is_temporal(column.type):
        return ColumnKind("date")
    if not is_text(column):
        return ColumnKind("number")
    if plain_numbers(column) is not None and column.null_count < len(column):
        # The first cells usually settle it, which matters in a wide table.
        if any(_SURELY_POINT.fullmatch(cell or "") for cell in column[:8].to_pylist()):
            return ColumnKind("number", ".")
        if not pc.any(pc.match_substring(column, ".")).as_py():
            return ColumnKind("number")
    if _is_prose(cells := _filled_sample(column)):
        return ColumnKind("text")
    # All cells count, since such codes can be rare. A single one is more likely a typing slip.
    distinct, counts = column.value_counts().flatten()
    if (pc.sum(counts.filter(pc.match_substring_regex(distinct, _CODE))).as_py() or 0) > 1:
        return ColumnKind("category")
    if not cells:
        return ColumnKind("empty")
    numbers = {cell for cell in set(cells) if numerals.is_number(cell)}
    words = [cell for cell in cells if cell not in numbers]
    if words and not _are_slips(words, numbers, len(cells)):
        return _kind_of_words(words, len(numbers), len(cells))
    if mark := numerals.decimal_mark(numbers):
        return ColumnKind("number", mark)
    return ColumnKind("number", ambiguous=next(filter(numerals.is_ambiguous, cells), None))


def is_free_text(column: pa.Array) -> bool:
    return is_text(column) and _is_prose(_filled_sample(column))


def _filled_sample(column: pa.Array) -> list[str]:
    sample = sample_text(column, _SAMPLE_CELLS)
    missing = set(filter(numerals.is_missing, set(sample)))
    return [cell for cell in sample if cell not in missing]


def _is_prose(cells: list[str]) -> bool:
    """Cells of several words that seldom repeat, and are not names, dates or amounts."""
    if (
        len(distinct := set(cells)) <= min(len(cells) / 2, _MOST_PHRASES)
        or len(distinct) < _FEWEST_PHRASES
    ):
        return False
    phrases = [
        _WORD.findall(cell[:1000])
        for cell in sorted(distinct)[:: 1 + len(distinct) // 200]
        if " " in cell or not cell.isascii()
    ]
    sentences = [words for words in phrases if len(words) >= _FEWEST_WORDS and not _is_name(words)]
    return 3 * len(sentences) >= min(len(distinct), len(distinct) // (1 + len(distinct) // 200))


def _is_name(words: list[str]) -> bool:
    own = [word for word in words if word.lower() not in _PARTICLES]
    return len(own) <= _LONGEST_NAME and all(
        word[0].isupper() or not word[0].islower() for word in own
    )


def _are_slips(words: list[str], numbers: set[str], n_cells: int) -> bool:
    """Whether a column's words are mistakes among measurements, to be reported one by one."""
    measured = len(numbers) > MOST_CODES or any(re.search(r"[.,]\d*[1-9]", n) for n in numbers)
    few_words = len(set(words)) <= MOST_CODES or 10 * len(words) < n_cells
    return measured and few_words and 2 * len(words) < n_cells


def _kind_of_words(words: list[str], n_numbers: int, n_cells: int) -> ColumnKind:
    if 2 * sum(n for word, n in Counter(words).items() if numerals.DATE.fullmatch(word)) > n_cells:
        return ColumnKind("date")
    examples = listed(list(dict.fromkeys(words))[:3])
    if 2 * len(words) < n_cells or n_numbers > MOST_CODES:
        return ColumnKind("category", doubt=f"mixes numbers with {examples}")
    if len(set(words)) > MOST_CODES and all(map(_QUANTITY.fullmatch, words)):
        return ColumnKind(
            "category", doubt=f"has units or signs after its numbers, as in {examples}"
        )
    return ColumnKind("category")
