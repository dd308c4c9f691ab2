"""Differences between sites that a study can live with, but that a person should know of."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from camdot.client.data.names import MOST_CODES, category_key, column_key, listed, value_key
from camdot.client.features.profile import Profile
from camdot.client.features.schema import Schema

# A site, what is odd there, and the column.
Finding = tuple[str, str, str]
# Where two sites' usual values do not overlap, this ratio between them suggests another unit.
_SHIFTED = 1.5
# So does this ratio between both their sizes and their spreads, even where they overlap.
_STRETCHED = 8


def find_differences(schema: Schema, target: str, sites: Mapping[str, Profile]) -> list[str]:
    sources = {name: profile for name, profile in sites.items() if name != target}
    warnings = list(_of_classes(schema, sources))
    if schema.names is not None:
        findings = [*_absent(schema, target, sites), *_of_numbers(schema, sites)]
        warnings += _as_sentences([*findings, *_of_categories(schema, target, sites)])
    elif named := [name for name, profile in sites.items() if profile.names is not None]:
        warnings.append(
            f"{_some('site', named)}: other sites have no column names, so columns are matched "
            "by position; check their order"
        )
    return warnings


def _of_classes(schema: Schema, sources: Mapping[str, Profile]) -> Iterator[str]:
    sites_by_set = defaultdict(list)
    for name, profile in sources.items():
        sites_by_set[frozenset(map(value_key, profile.classes))].append(name)
    if len(sites_by_set) == 1:
        return
    sets = [
        f"{listed(name for name in schema.classes if value_key(name) in keys)} "
        f"at {_some('site', sites)}"
        for keys, sites in list(sites_by_set.items())[:4]
    ]
    more = f"; and {len(sites_by_set) - len(sets)} more sets" if len(sites_by_set) > 4 else ""
    yield (
        f"the sources have different sets of classes: {'; '.join(sets)}{more}. If they code "
        "the same things differently, map them onto one set with --classes"
    )


def _absent(schema: Schema, target: str, sites: Mapping[str, Profile]) -> Iterator[Finding]:
    used = {column_key(name): name for name in (*(schema.names or ()), *schema.categories)}
    own = sites[target].columns
    for key, column in own.items():
        if key not in used:
            yield target, f"left out, as {_why_unused(key, target, sites)}", column.name
    for site, profile in sites.items():
        for key, column in profile.columns.items():
            if key not in own:
                yield site, "left out, as the target lacks it", column.name
        for key, name in used.items():
            if key not in profile.columns:
                yield site, "absent, so taken as missing in every row", name
            elif profile.columns[key].kind == "empty":
                yield site, "empty, or nearly", name


def _why_unused(key: str, target: str, sites: Mapping[str, Profile]) -> str:
    if not any(key in profile.columns for site, profile in sites.items() if site != target):
        return "no source has it"
    if any(key in map(column_key, profile.id_columns) for profile in sites.values()):
        return "it is an id at another site"
    if sites[target].columns[key].kind == "empty":
        return "it is empty here, or nearly"
    if sites[target].columns[key].kind == "number":
        return "it is empty, or nearly, at every source"
    return "it is free text, or no source has values in it"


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
        yield names[i], "constant here, though a measurement at other sites", columns[j]
    for i, j in np.argwhere((present > 0) & (levels == 1) & varies.any(axis=0)):
        if not measured[:, j].any():
            yield names[i], "constant here, or nearly, though it varies elsewhere", columns[j]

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
            yield names[i], fault, columns[j]


def _of_categories(schema: Schema, target: str, sites: Mapping[str, Profile]) -> Iterator[Finding]:
    for name in schema.categories:
        values = {site: profile.shares(name) for site, profile in sites.items()}
        keys = {site: set(map(category_key, shares)) for site, shares in values.items()}
        for site, own in keys.items():
            if own and own.isdisjoint(keys[target]):
                theirs, ours = listed(values[site]), listed(values[target])
                yield site, f"its values ({theirs}) are none of the target's ({ours})", name
            elif len(own) == 1 and len(keys[target]) > 1:
                yield site, "constant here, or nearly, though it varies elsewhere", name


def _as_sentences(findings: Iterable[Finding]) -> list[str]:
    """One sentence for all the sites and columns that share a fault."""
    columns_by_fault, sites_by_sentence = defaultdict(list), defaultdict(list)
    for site, fault, column in findings:
        columns_by_fault[site, fault].append(column)
    for (site, fault), columns in columns_by_fault.items():
        sites_by_sentence[f"{_some('column', columns)}: {fault}"].append(site)
    return [f"{_some('site', sites)}, {rest}" for rest, sites in sites_by_sentence.items()]


def _some(noun: str, names: list[str]) -> str:
    return f"{noun}{'s' if len(names) > 1 else ''} {listed(names)}"
