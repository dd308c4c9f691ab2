"""What left each site, from the receipts of its messages."""

from typing import Any, NamedTuple

from camdot.common.protocol.receipts import Receipt

_READERS = {
    "server": "The server",
    "target": "The target. It is sealed against the server",
    "sources": "The sources. It is sealed against the server",
    "server and target": "The server and the target",
}


class Sent(NamedTuple):
    what: str
    reader: str
    bytes: int


class Site(NamedTuple):
    name: str
    sent: list[Sent]
    # Uploaded lines, the rows behind them, and bytes of all kinds.
    lines: int
    rows: int
    bytes: int


def departures(result: Any) -> list[Site]:
    """For a study's result, the target first. A site's shards count as one upload."""
    sites, receipts = [], result.outcome.receipts
    for name in sorted(receipts, key=lambda site: (site != result.study.target, site)):
        by_kind: dict[str, list[Receipt]] = {}
        for receipt in receipts[name]:
            by_kind.setdefault(receipt.what, []).append(receipt)
        lines = sum(receipt.rows or 0 for receipt in receipts[name])
        rows = sum(receipt.rows_in_groups or receipt.rows or 0 for receipt in receipts[name])
        sent = [
            Sent(
                _describe(result, name, own[0], lines, rows),
                _READERS[own[0].reader],
                sum(r.bytes for r in own),
            )
            for own in by_kind.values()
        ]
        sites.append(Site(name, sent, lines, rows, sum(part.bytes for part in sent)))
    return sites


def _describe(result: Any, site: str, receipt: Receipt, lines: int, rows: int) -> str:
    n_names, n_values, n_classes = result.notes.named.get(site, (0, 0, 0))
    names = (
        f"the names of its {n_names:,} columns and {n_values:,} common category values and codes, "
    )
    schema = result.model.space.encoding.columns
    agreed = (
        "The study's column names, category values" if schema.names is not None else "The study's"
    )
    budget = (form := result.notes.forms.get(site)) and form.budget
    match receipt.what:
        case "column statistics and class names" if budget:
            return (
                f"The names of its {n_names:,} columns, and of {n_classes:,} classes that passed a "
                f"noisy count. {budget.in_words()}"
            )
        case "noisy moments" if budget:
            return "Noisy counts and sums for each class, and noisy products. No row or group"
        case "experts" if budget:
            return "The same noisy release again"
        case "reduced rows":
            labels = "no label" if site == result.study.target else "a class number"
            line = f"{receipt.components:,} unnamed numbers and {labels}"
            if receipt.rows_in_groups is None:
                return f"{lines:,} single rows, shuffled, each as {line}"
            return (
                f"{lines:,} means of groups, from {rows:,} rows, each as {line}; the groups' sizes "
                "and spread. No single row"
            )
        case "column statistics and class names" if site in result.notes.named:
            return (
                f"Statistics of each column, {names * bool(n_names)}and {n_classes:,} class names"
            )
        case "summary":
            return "A summary: the columns' means, variances and main directions"
        case "experts":
            return "Two models fitted to its rows: a linear one, and decision trees"
        case "encoding":
            return f"{agreed}{', ' if schema.names is not None else ' '}class names and scaling"
        case "space":
            return "The shared space, merged from all sites' summaries and its own"
        case "refusal":
            return "A code for why it took no part"
    return receipt.what.capitalize()
