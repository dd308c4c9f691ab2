"""Differences between sites that a study can live with, but that a person should know of."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from camdot.client.data.names import MOST_CODES, category_key, column_key, listed, whole_names
from camdot.client.features.profile import Profile
from camdot.client.features.schema import Schema

# Where two sites' usual values do not overlap, this ratio between them suggests another unit.
_SHIFTED = 1.5
# So does this ratio between both their sizes and their spreads, even where they overlap.
_STRETCHED = 8
_SETS_SHOWN = 6
_CONSTANT = "constant, or nearly, though it varies at other sites"


class Finding(NamedTuple):
    site: str
    column: str
    # A key of `_ADVICE`, and the particulars.
    kind: str
    text: str


# What the study did about each kind of finding, and what the user can do.
_ADVICE = {
    "unused": "The study did without it. To use it, give it one name and kind at all sites",
    "lost": "The study did without it. If the target has it under another name, rename it",
    "absent": "That site's other columns were used. If it has the column, give it the same name",
    "constant": (
        "It was used as it is. If the value stands for 'not measured', give it to --missing"
    ),
    "unit": "It was not converted. Check the unit, convert the column, and run the study again",
    "coding": "They were taken as different values. If they mean the same, write them the same way",
}


class Differences(NamedTuple):
    warnings: list[str]
    findings: list[Finding]

    def of_kind(self, *kinds: str) -> list[tuple[str, str]]:
        return [(found.site, found.column) for found in self.findings if found.kind in kinds]

    def at_target(self, target: str, n_sources: int, *kinds: str) -> tuple[str, ...]:
        """The columns in which the target differs in these ways from half of the sources."""
        counts, names = Counter[str](), {}
        for site, column in self.of_kind(*kinds):
            names[column_key(column)] = column
            counts[column_key(column)] += n_sources if site == target else 1
        return tuple(names[key] for key, count in counts.items() if 2 * count >= n_sources)


def find_differences(schema: Schema, target: str, sites: Mapping[str, Profile]) -> Differences:
    sources = {name: profile for name, profile in sites.items() if name != target}
    warnings, findings = list(_of_classes(schema, sources)), []
    if schema.names is not None:
        described = {name: profile for name, profile in sites.items() if not profile.is_private}
        findings = [*_absent(schema, target, sites), *_of_numbers(schema, described)]
        findings += _of_categories(schema, target, sites)
        # An embedding counts as the one column that it was made from.
        parts = {
            n: whole
            for p in sites.values()
            for n, whole in zip(p.names or (), whole_names(p.names), strict=True)
            if n != whole
        }
        kept = (f for f in findings if f.column not in parts or f.kind not in ("unit", "constant"))
        findings = list(
            dict.fromkeys(f._replace(column=parts.get(f.column, f.column)) for f in kept)
        )
    elif named := [name for name, profile in sites.items() if profile.names is not None]:
        warnings.append(
            f"{_some('site', named)}: other sites have no column names, so columns were matched "
            "by position. Check their order"
        )
    return Differences(warnings + _as_sentences(findings), findings)


def _of_classes(schema: Schema, sources: Mapping[str, Profile]) -> Iterator[str]:
    # A private source may have classes that it does not name.
    held = {s: set(map(category_key, p.classes)) for s, p in sources.items() if not p.is_private}
    classes_by_holders = defaultdict(list)
    for name in schema.classes:
        holders = tuple(site for site in held if category_key(name) in held[site])
        if 0 < len(holders) < len(held):
            classes_by_holders[holders].append(name)
    parts = []
    for holders in sorted(classes_by_holders, key=len)[:_SETS_SHOWN]:
        others = [site for site in held if site not in holders]
        where = f"only at {_some('site', list(holders))}"
        if len(others) < len(holders):
            where = f"not at {_some('site', others)}"
        parts.append(f"{listed(classes_by_holders[holders])} {where}")
    if len(classes_by_holders) > _SETS_SHOWN:
        parts.append(f"and {len(classes_by_holders) - _SETS_SHOWN} more such differences")
    if parts:
        yield (
            f"the sources have different sets of classes: {'; '.join(parts)}. Each was learnt from "
            "the sources that offer it. If two names mean one class, join them with --classes"
        )


def _absent(schema: Schema, target: str, sites: Mapping[str, Profile]) -> Iterator[Finding]:
    used = {column_key(name): name for name in (*(schema.names or ()), *schema.categories)}
    own = sites[target].columns
    # A private source does not look for ids or dates, so it names those too.
    unused = set(map(column_key, (*sites[target].id_columns, *sites[target].dates)))
    for key, column in own.items():
        if key not in used:
            offered = [p.columns[key].kind for p in sites.values() if key in p.columns]
            kind = "lost" if column.kind == "empty" and {*offered} != {"empty"} else "unused"
            yield Finding(
                target, column.name, kind, f"left out, as {_why_unused(key, target, sites)}"
            )
    for site, profile in sites.items():
        for key, column in profile.columns.items():
            if key not in own and not (profile.is_private and key in unused):
                yield Finding(site, column.name, "lost", "left out, as the target lacks it")
        for key, name in used.items():
            if key not in profile.columns:
                yield Finding(site, name, "absent", "absent, so taken as missing in every row")
            elif profile.columns[key].kind == "empty":
                yield Finding(site, name, "absent", "empty, or nearly")


def _why_unused(key: str, target: str, sites: Mapping[str, Profile]) -> str:
    if not any(key in profile.columns for site, profile in sites.items() if site != target):
        return "no source has it"
    if any(key in map(column_key, profile.id_columns) for profile in sites.values()):
        return "it is an id at another site"
    if sites[target].columns[key].kind == "empty":
        return "it is empty at the target, or nearly"
    if sites[target].columns[key].kind == "number":
        return "it is empty, or nearly, at every source"
    return "no value in it is common (if it is free text, give --text)"


def _of_numbers(schema: Schema, sites: Mapping[str, Profile]) -> Iterator[Finding]:
    names, columns = list(sites), schema.names or ()
    chosen = [p.numbers.select(schema.places(p.names, p.width)) for p in sites.values()]
    present, deviation, size, levels = (
        np.array([getattr(statistics, field) for statistics in chosen])
        for field in ("present", "deviation", "magnitude", "levels")
    )
    varies = (present > 0) & (deviation > 0)
    measured = varies & (levels > MOST_CODES)
    # A yes/no column is often all but constant at a small site, with nothing wrong.
    for i, j in np.argwhere((present > 0) & ~varies & measured.any(axis=0)):
        yield Finding(names[i], columns[j], "constant", "constant, though others measure it")
    for i, j in np.argwhere((present > 0) & (levels == 1) & varies.any(axis=0)):
        if not measured[:, j].any():
            yield Finding(names[i], columns[j], "constant", _CONSTANT)

    # Each column is compared with the site whose values are of middling size.
    order = np.argsort(np.where(measured, size, np.inf), axis=0, kind="stable")
    middle = order[np.maximum(measured.sum(axis=0) - 1, 0) // 2, np.arange(len(columns))]
    for i, j in np.argwhere(measured):
        ratio = size[i, j] / size[middle[j], j]
        if max(ratio, 1 / ratio) < _SHIFTED:
            continue
        spread = deviation[i, j] / deviation[middle[j], j]
        own, usual = chosen[i].bins[j], chosen[middle[j]].bins[j]
        apart = len(own) > 3 and (own[1] > usual[-2] or usual[1] > own[-2])
        if apart or min(ratio, spread) > _STRETCHED or max(ratio, spread) < 1 / _STRETCHED:
            factor = float(f"{ratio:.2g}")
            fault = f"in another unit? About {factor:g} times the values at {names[middle[j]]!r}"
            yield Finding(names[i], columns[j], "unit", fault)


def _of_categories(schema: Schema, target: str, sites: Mapping[str, Profile]) -> Iterator[Finding]:
    for name in schema.categories:
        values = {site: profile.shares(name) for site, profile in sites.items()}
        keys = {site: set(map(category_key, shares)) for site, shares in values.items()}
        for site, own in keys.items():
            if own and own.isdisjoint(keys[target]):
                theirs, ours = listed(values[site]), listed(values[target])
                fault = f"its values ({theirs}) are none of the target's ({ours})"
                yield Finding(site, name, "coding", fault)
            elif len(own) == 1 and len(keys[target]) > 1:
                yield Finding(site, name, "constant", _CONSTANT)


def _as_sentences(findings: Iterable[Finding]) -> list[str]:
    """One sentence for all the sites and columns that share a fault."""
    columns_by_fault, sites_by_sentence = defaultdict(list), defaultdict(list)
    for site, column, kind, text in findings:
        columns_by_fault[site, f"{text}. {_ADVICE[kind]}"].append(column)
    for (site, fault), columns in columns_by_fault.items():
        sites_by_sentence[f"{_some('column', columns)}: {fault}"].append(site)
    return [f"{_some('site', sites)}, {rest}" for rest, sites in sites_by_sentence.items()]


def _some(noun: str, names: list[str]) -> str:
    return f"{noun}{'s' if len(names) > 1 else ''} {listed(names)}"
