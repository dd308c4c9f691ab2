"""Numbers and dates as people and spreadsheets write them."""

import math
import re
import unicodedata
from collections.abc import Iterable

from camdot.client.data.names import MISSING

# Where numbers are expected these also mean "no value". In a text column they are categories.
NO_NUMBER = MISSING | {
    *("-", "--", "\N{EN DASH}", "\N{EM DASH}", ".", "none", "nil", "missing", "unknown"),
    *("#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"),
}
_WORDS = {"true": 1.0, "false": 0.0, "inf": math.inf, "infinity": math.inf}
_CURRENCY = "$€£¥₹ "


def _digits(mark: str, group: str) -> re.Pattern[str]:
    whole = rf"\d+|[1-9]\d{{0,2}}(?:[{group} '\u2019]\d{{2,3}})*[{group} '\u2019]\d{{3}}"
    return re.compile(rf"(?:(?:{whole})(?:[{mark}]\d*)?|[{mark}]\d+)(?:e[+-]?\d+)?", re.ASCII)


_DIGITS = {".": _digits(".", ","), ",": _digits(",", ".")}
_PLAIN = re.compile(r"-?[0-9]+(\.[0-9]+)?")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](?:\d\d){1,2}"
    rf"|\d\d?[- ]{_MONTH}[- ]\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}}"
)
_TIME = r"\d\d?:\d\d(?::[\d.]+)? ?(?:[ap]m|z|utc|[+-][\d:]+)?"
_PERIOD = r"(?:19|20)\d\d(?:-(?:0[1-9]|1[0-2])|-?q[1-4])"
_DURATION = r"(?:-?\d+ days?,? )?\+?\d+:\d\d:[\d.]+"
DATE = re.compile(rf"(?:{_DAY})(?:[t ,]+{_TIME})?|{_TIME}|{_PERIOD}|{_DURATION}", re.IGNORECASE)


def parse_number(cell: str, mark: str = ".") -> float | None:
    """The number in `cell` under the decimal `mark`; NaN if it is missing; None if it is text."""
    if len(cell) > 400:
        return None
    text = unicodedata.normalize("NFKC", cell).strip().lower().replace("\N{MINUS SIGN}", "-")
    if text in NO_NUMBER:
        return math.nan
    factor = 1.0
    if text.endswith("%"):
        text, factor = text[:-1], 100.0
    text = text.strip(_CURRENCY)
    if text.startswith("(") and text.endswith(")"):
        text = "-" + text[1:-1]
    elif text.endswith("-"):
        text = "-" + text[:-1]
    if text.startswith(("-", "+")):
        text, factor = text[1:].strip(_CURRENCY), -factor if text[0] == "-" else factor
    if text in _WORDS:
        return _WORDS[text] / factor
    if not _DIGITS[mark].fullmatch(text):
        return None
    return float(re.sub(rf"[^\de+{mark}-]", "", text).replace(",", ".")) / factor


def is_missing(cell: str) -> bool:
    return cell.strip().lower() in NO_NUMBER


def is_number(cell: str) -> bool:
    if _PLAIN.fullmatch(cell):
        return True
    return not is_missing(cell) and any(parse_number(cell, mark) is not None for mark in ".,")


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark under which more of `cells` are numbers. 1,234 says nothing either way."""
    votes = sum(
        (parse_number(cell, ".") is not None) - (parse_number(cell, ",") is not None)
        for cell in cells
        if "." in cell or "," in cell
    )
    return None if votes == 0 else "." if votes > 0 else ","


def is_ambiguous(cell: str) -> bool:
    point, comma = parse_number(cell, "."), parse_number(cell, ",")
    return point is not None and comma is not None and abs(point - comma) > 0
