"""The file that `--classes` names: a site's own label and the common one, a pair to a line."""

import csv
import json
import re
from pathlib import Path

from camdot.client.data.text_files import open_text, read_lines
from camdot.common.errors import DataError

_ARROW = re.compile(r"->|=>|[=:]")


def read_pairs(path: Path) -> list[tuple[str, str]]:
    """A header does no harm: it maps a class that the site does not have."""
    with open_text(path) as file:
        text = read_lines(file)
        if file.read(1):
            raise DataError("this is too long for a list of classes")
    if text.lstrip().startswith("{"):
        return _json_pairs(text)
    pairs = []
    for number, line in enumerate(text.splitlines(), 1):
        if not line.strip(' \t,;"') or line.startswith(("# ", "sep=")):
            continue
        pair = _split(line.strip(" "))
        if len(pair) < 2 or any(pair[2:]):
            raise DataError(
                f"line {number} should hold this site's label and the common one, as in 2,1"
            )
        pairs.append((pair[0], pair[1]))
    if not pairs:
        raise DataError("it maps no class; write a line such as 2,1 for each")
    return pairs


def _split(line: str) -> list[str]:
    for separator in "\t;,":
        try:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        except csv.Error:
            return []
        if len(cells) > 1:
            return [cell.strip() for cell in cells]
    return [cell.strip() for cell in _ARROW.split(line)]


def _json_pairs(text: str) -> list[tuple[str, str]]:
    try:
        pairs = json.loads(text, object_pairs_hook=list)
    except (ValueError, RecursionError) as error:
        raise DataError(f"this is not valid JSON ({error})") from error
    if any(isinstance(common, list) for _, common in pairs):
        raise DataError('each label must map to one class, as in {"2": "1"}')
    return pairs
