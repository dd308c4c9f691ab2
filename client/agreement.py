"""The target's reconciling of all sites' columns and classes."""

import re
from collections.abc import Iterable, Mapping

import numpy as np

from camdot.client.profile import Profile
from camdot.client.schema import Schema, widths_fit
from camdot.client.spelling import column_key, value_key
from camdot.client.statistics import Statistics, describe_indicators, side_by_side
from camdot.common.faults import Fault, Refusal
from camdot.common.limits import MAX_CLASSES


def check_match(source: Profile, target: Profile) -> None:
    """Refuse a source whose data is not of the target's kind."""
    if source.embedder_digest != target.embedder_digest:
        theirs, ours = (profile.embedder or "no picture model" for profile in (source, target))
        raise Refusal(Fault.MISMATCH, f"it used {theirs}, and the target used {ours}")
    if source.names is None or target.names is None:
        if not widths_fit(source.width, source.open_width, target.width, target.open_width):
            detail = f"unequal widths: it has {source.width} columns, and the target {target.width}"
            raise Refusal(Fault.MISMATCH, detail)
    elif not _column_keys(source) & _column_keys(target):
        raise Refusal(Fault.MISMATCH, "it shares no column name with the target")


def agree_schema(target: Profile, sources: Mapping[str, Profile]) -> tuple[Schema, list[str]]:
    """Return the schema, and warnings about the sites' data."""
    classes = _distinct(name for source in sources.values() for name in source.classes)
    sites = ", ".join(map(repr, sources))
    if len(classes) < 2:
        detail = f"a classifier needs two classes, and source {sites} has a single class"
        raise Refusal(Fault.ONE_CLASS, detail)
    if len(classes) > MAX_CLASSES:
        detail = f"sources {sites} have {len(classes):,} classes; the limit is {MAX_CLASSES:,}"
        raise Refusal(Fault.UNREADABLE, detail)
    everyone = [target, *sources.values()]
    names, categories = None, {}
    width = max(profile.width for profile in everyone)
    if all(profile.names is not None for profile in everyone):
        offered = set().union(*map(_column_keys, sources.values()))
        names = tuple(name for name in target.names or () if column_key(name) in offered)
        width = len(names)
        categories = {
            name: _distinct(value for profile in everyone for value in _shares(profile, name))
            for name in target.categories
            if column_key(name) in offered
        }
    schema = Schema(
        names=names,
        width=width,
        open_width=all(profile.open_width for profile in everyone),
        categories={name: values for name, values in categories.items() if values},
        classes=classes,
        embedder=target.embedder,
        embedder_digest=target.embedder_digest,
    )
    return schema, []


def arranged_statistics(schema: Schema, profile: Profile) -> Statistics:
    """A site's statistics for the columns that `Schema.arrange` gives."""
    parts = [profile.numbers.select(schema.places(profile.names, profile.width))]
    for name, values in schema.categories.items():
        own = {value_key(value): share for value, share in _shares(profile, name).items()}
        shares = np.array([own.get(value_key(value), 0.0) for value in values])
        parts.append(describe_indicators(shares, np.full(len(values), float(bool(own)))))
    return side_by_side(parts)


def _column_keys(profile: Profile) -> set[str]:
    return {column_key(name) for name in (*(profile.names or ()), *profile.categories)}


def _shares(profile: Profile, column: str) -> dict[str, float]:
    by_key = {column_key(name): shares for name, shares in profile.categories.items()}
    return by_key.get(column_key(column), {})


def _distinct(texts: Iterable[str]) -> tuple[str, ...]:
    """The first spelling of each text, with 2 before 10."""
    spellings: dict[str, str] = {}
    for text in texts:
        spellings.setdefault(value_key(text), text)
    order = sorted(spellings, key=lambda key: re.sub(r"\d+", lambda n: n[0].zfill(20), key))
    return tuple(spellings[key] for key in order)
