"""The target's reconciling of all sites' columns and classes."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

from camdot.client.data.labels import label_type, typed
from camdot.client.data.names import category_key, column_key, find_vectors, listed, whole_names
from camdot.client.data.tables.numerals import is_number
from camdot.client.features.profile import MAX_CATEGORIES, Profile
from camdot.client.features.schema import Schema, widths_fit
from camdot.client.features.statistics import (
    MAX_DENSE_WIDTH,
    Statistics,
    describe_indicators,
    side_by_side,
)
from camdot.common.protocol.faults import Fault, Refusal
from camdot.common.protocol.limits import MAX_CLASSES

_FEWEST_COUNTS, _MOST_COMPARED = 8, 20_000


def check_match(source: Profile, target: Profile) -> None:
    """Refuse a source whose columns cannot be matched with the target's without a guess."""
    # A table need not have the other's text.
    is_compared = bool(source.free_text) == bool(target.free_text) or None in (
        source.names,
        target.names,
    )
    if is_compared and source.embedder_digest != target.embedder_digest:
        theirs, ours = (repr(p.embedder) if p.embedder else "none" for p in (source, target))
        kind = "text" if source.free_text or target.free_text else "picture"
        detail = f"its {kind} model ({theirs}) differs from the target's ({ours})"
    elif source.names is None or target.names is None:
        detail = _by_position(source, target)
    else:
        detail = _by_text(source, target) or _by_name(source, target) or _by_kind(source, target)
    if detail := detail or _by_scale(source, target):
        raise Refusal(Fault.MISMATCH, detail)


def agree_schema(target: Profile, sources: Mapping[str, Profile]) -> Schema:
    everyone = [target, *sources.values()]
    names, categories = None, {}
    if all(profile.names is not None for profile in everyone):
        _check_labels(sources, target)
        kinds = _usable_columns(target, list(sources.values()))
        names = tuple(name for name, kind in kinds.items() if kind == "number")
        categories = {name: _values(name, everyone) for name in kinds if kinds[name] == "text"}
    free_text = tuple(name for name in target.free_text if name in find_vectors(names))
    is_embedded = free_text or not target.free_text
    classes = _classes(sources)
    kind_of_label = (
        label_type(classes) if all(p.labels_may_be_numbers for p in everyone) else "text"
    )
    return Schema(
        names=names,
        width=max(profile.width for profile in everyone) if names is None else len(names),
        open_width=all(profile.open_width for profile in everyone),
        categories={name: values for name, values in categories.items() if values},
        numbered=None if target.has_header else tuple(sorted(target.columns, key=int)),
        # In the order in which scikit-learn's metrics expect a column for each.
        classes=tuple(classes[place] for place in np.argsort(typed(classes, kind_of_label))),
        label_type=kind_of_label,
        free_text=free_text,
        embedder=target.embedder if is_embedded else None,
        embedder_digest=target.embedder_digest if is_embedded else None,
    )


def own_schema(profile: Profile) -> Schema:
    """A site's columns by themselves. A column of codes is both a number and a category."""
    numeric = {column_key(name): name for name in profile.names or ()}
    common = {column_key(name): name for name in (*profile.categories, *profile.codes)}
    categories = {common[key]: _values(common[key], [profile]) for key in _in_order(common)}
    return Schema(
        names=None if profile.names is None else tuple(numeric[k] for k in _in_order(numeric)),
        width=profile.width,
        open_width=profile.open_width,
        categories={name: values for name, values in categories.items() if values},
        classes=(),
        embedder=None,
        embedder_digest=None,
    )


def arranged_statistics(schema: Schema, profile: Profile) -> Statistics:
    """A site's statistics for the columns that `Schema.arrange` gives."""
    if schema.names is None and schema.width > MAX_DENSE_WIDTH:
        # Columns that are all zero stay undescribed.
        held = profile.numbers.columns[profile.numbers.columns < schema.width]
        return profile.numbers.select(held).model_copy(update={"columns": held})
    parts = [profile.numbers.select(schema.places(profile.names, profile.width))]
    for name, values in schema.categories.items():
        own = {category_key(value): share for value, share in profile.shares(name).items()}
        shares = np.array([own.get(category_key(value), 0.0) for value in values])
        parts.append(describe_indicators(shares, np.full(len(values), float(bool(own)))))
    return side_by_side(parts)


def _by_position(source: Profile, target: Profile) -> str:
    if texts := [*source.categories, *target.categories]:
        return (
            f"of it and the target, one is a bare matrix and one has text columns: {listed(texts)}"
        )
    if not widths_fit(source.width, source.open_width, target.width, target.open_width):
        is_turned = source.n_rows == target.width or target.n_rows == source.width
        advice = "; one seems to have its samples in columns, so transpose it" * is_turned
        return (
            f"unequal widths: it has {source.width} columns, and the target {target.width}{advice}"
        )
    return ""


def _by_name(source: Profile, target: Profile) -> str:
    if source.has_header != target.has_header:
        one, other = ("it", "the target") if source.has_header else ("the target", "it")
        return f"{one} has a header and {other} has none; give all sites' tables a header"
    if not source.has_header and source.columns.keys() != target.columns.keys():
        odd = listed(sorted(source.columns.keys() ^ target.columns.keys()))
        return (
            f"unequal widths: without headers, columns go by number, and only one of it and the "
            f"target has a feature in column {odd}; add headers or, if the target lacks only the "
            "label, give it an empty column in the label's place"
        )
    if not source.columns.keys() & target.columns.keys():
        theirs, ours = (
            listed(dict.fromkeys(whole_names(tuple(c.name for c in p.columns.values()))))
            for p in (source, target)
        )
        is_turned = source.n_rows == len(target.columns) or target.n_rows == len(source.columns)
        advice = "; one seems to have its samples in columns, so transpose it" * is_turned
        return (
            f"it shares no column name with the target: it has {theirs}, and the target "
            f"{ours}{advice}"
        )
    return ""


def _by_text(source: Profile, target: Profile) -> str:
    for one, other in ((source, target), (target, source)):
        for name in one.free_text:
            if (column := other.columns.get(column_key(name))) and column.kind != "empty":
                if other.is_private:
                    return f"a private source does not guess that {name!r} is text; give --text"
                return (
                    f"column {name!r} is free text at one of it and the target, and not at the "
                    "other; settle it with --text, --category or --ignore"
                )
    return ""


def _by_scale(source: Profile, target: Profile) -> str:
    """Logarithms of counts are not whole, are smaller, and vary less for their size."""
    if target.names is None or source.names is None:
        places = [np.arange(min(source.width, target.width, _MOST_COMPARED))] * 2
    else:
        theirs = {column_key(name): place for place, name in enumerate(source.names)}
        shared = [
            (theirs[key], j) for j, key in enumerate(map(column_key, target.names)) if key in theirs
        ]
        places = list(np.array(shared, int).reshape(-1, 2).T)
    if len(places[0]) < _FEWEST_COUNTS:
        return ""
    pair = [
        p.numbers.select(own[:_MOST_COMPARED])
        for p, own in zip((source, target), places, strict=True)
    ]
    varies = (pair[0].deviation > 0) & (pair[1].deviation > 0)
    for (counts, logs), odd in ((pair, "the target"), (pair[::-1], "it")):
        if (
            varies.sum() >= _FEWEST_COUNTS
            and counts.is_count[varies].mean() > 0.9 > 9 * logs.is_count[varies].mean()
        ):
            sizes = logs.magnitude[varies] / counts.magnitude[varies]
            spreads = logs.deviation[varies] / counts.deviation[varies]
            if np.median(sizes) < 0.6 and np.median(spreads / sizes) < 0.7:
                return (
                    f"{odd} seems to be on a log scale, and the other site to hold raw counts; "
                    "give all sites' data the same scale"
                )
    return ""


def _by_kind(source: Profile, target: Profile) -> str:
    for key, ours in target.columns.items():
        theirs = source.columns.get(key, ours)
        if {ours.kind, theirs.kind} != {"number", "text"}:
            continue
        words, codes = (source, target) if theirs.kind == "text" else (target, source)
        common = words.shares(ours.name)
        # Of codes such as ICD-9's, one site may happen to have only those that look like numbers.
        if 2 * sum(map(is_number, common)) > len(common):
            continue
        if set(map(category_key, common)).isdisjoint(map(category_key, codes.shares(ours.name))):
            text = f"text ({listed(common)})" if common else "text"
            here, there = (text, "numbers") if words is source else ("numbers", text)
            return (
                f"column {theirs.name!r} holds {here} at this source and {there} at the target; "
                "write it the same way at both, or give --category or --ignore (camdot inspect "
                "shows how it is read)"
            )
    return ""


def _check_labels(sources: Mapping[str, Profile], target: Profile) -> None:
    """`--label` by number picks different columns where sites order them differently."""
    labels = {column_key(target.label_column): "the target"} if target.label_column else {}
    for site, source in sources.items():
        if source.label_column:
            labels.setdefault(column_key(source.label_column), f"site {site!r}")
    for site, source in sources.items():
        for key in sorted(labels.keys() & source.columns.keys()):
            raise Refusal(
                Fault.MISMATCH,
                f"column {source.columns[key].name!r} is the label at {labels[key]} but a feature "
                f"at site {site!r}; give --label the name of the label column",
            )


def _usable_columns(target: Profile, sources: Sequence[Profile]) -> dict[str, str]:
    """The kind of each column that the target and some source have values in."""
    ids = {column_key(name) for source in sources for name in source.id_columns}
    kinds = {}
    # In order of name, so that the order in the target's file changes nothing.
    for key in _in_order(target.columns.keys() - ids):
        own = target.columns[key]
        offered = {s.columns[key].kind for s in sources if key in s.columns} - {"empty"}
        if offered and own.kind != "empty":
            kinds[own.name] = "text" if "text" in {own.kind, *offered} else "number"
    return kinds


def _values(column: str, sites: Sequence[Profile]) -> tuple[str, ...]:
    totals: Counter[str] = Counter()
    for site in sites:
        totals.update({category_key(value): s for value, s in site.shares(column).items()})
    kept = dict(totals.most_common(MAX_CATEGORIES))
    spellings = (value for site in sites for value in site.shares(column))
    return _distinct((value for value in spellings if category_key(value) in kept), category_key)


def _classes(sources: Mapping[str, Profile]) -> tuple[str, ...]:
    classes = _distinct(
        (name for source in sources.values() for name in source.classes), category_key
    )
    if len(classes) < 2:
        detail = f"a classifier needs two classes, and source {listed(sources)} has a single class"
        if any(source.is_private for source in sources.values()):
            detail = (
                f"a classifier needs two classes, and the sources name {len(classes)}. A private "
                "source names only classes with rows enough for its epsilon: about 60 at 1, and "
                "20 at 4"
            )
        raise Refusal(Fault.ONE_CLASS, detail)
    if len(classes) > MAX_CLASSES:
        detail = (
            f"sources {listed(sources)} have {len(classes):,} classes; the limit is {MAX_CLASSES:,}"
        )
        raise Refusal(Fault.UNREADABLE, detail)
    return classes


def _distinct(texts: Iterable[str], key: Callable[[str], str]) -> tuple[str, ...]:
    """The first spelling of each text."""
    spellings: dict[str, str] = {}
    for text in texts:
        spellings.setdefault(key(text), text)
    return tuple(spellings[name] for name in _in_order(spellings))


def _in_order(keys: Iterable[str]) -> list[str]:
    """Sorted, with 2 before 10."""
    return sorted(keys, key=lambda key: (re.sub(r"\d+", lambda n: n[0].zfill(20), key), key))
