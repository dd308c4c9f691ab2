"""The values that a table's columns take over all sites, for judging later rows by."""

from collections.abc import Mapping, Sequence

import numpy as np

from camdot.client.data.tables.numerals import parse_number
from camdot.client.features.matching import arranged_statistics
from camdot.client.features.profile import Profile
from camdot.client.features.schema import Schema
from camdot.common.protocol.records import Array, Record


class Ranges(Record):
    """Each array has an entry for each numeric column. Like a profile, it holds no row's value."""

    # About the middle 95% of the values, at the site that reaches farthest.
    low: Array
    high: Array
    # The mean size of the values that are not zero, at the sites where it is least and greatest.
    smallest: Array
    largest: Array
    # By place: the values of the columns that hold only a few.
    codes: dict[int, tuple[float, ...]]


def find_ranges(
    schema: Schema, sites: Mapping[str, Profile], other_units: Sequence[tuple[str, str]]
) -> Ranges:
    """The target comes first. A source's column that is in another unit does not count."""
    target, numeric, names = next(iter(sites)), slice(schema.width), schema.names or ()
    statistics = [arranged_statistics(schema, profile) for profile in sites.values()]
    counts = np.array([site.present[numeric] > 0 for site in statistics])
    for site, column in other_units:
        # Where the target is the odd one, its own later rows should be like it alone.
        which = slice(1, None) if site == target else list(sites).index(site)
        counts[which, names.index(column)] = False
    bins = np.array([site.bins[numeric][:, [0, -1]] for site in statistics], float)
    sizes = np.array([(s.magnitude / np.maximum(s.nonzero, 1e-9))[numeric] for s in statistics])
    low, high = (
        bins[..., 0].min(axis=0, where=counts, initial=np.inf),
        bins[..., 1].max(axis=0, where=counts, initial=-np.inf),
    )
    smallest = sizes.min(axis=0, where=counts & (sizes > 0), initial=np.inf)
    codes = {}
    for place, name in enumerate(names):
        shares = [
            p.shares(name) for p, ok in zip(sites.values(), counts[:, place], strict=True) if ok
        ]
        if shares and all(shares):
            numbers = {parse_number(value) for own in shares for value in own}
            codes[place] = tuple(sorted(number for number in numbers if number is not None))
    return Ranges(
        low=np.nan_to_num(low, posinf=0),
        high=np.nan_to_num(high, neginf=0),
        smallest=np.nan_to_num(smallest, posinf=0),
        largest=sizes.max(axis=0, where=counts, initial=0),
        codes=codes,
    )


def usual_filled(schema: Schema, sources: Sequence[Profile]) -> float:
    """The share of its columns in which a source's row has a value, on average."""
    shares = [arranged_statistics(schema, p).present[schema.firsts].mean() for p in sources]
    return float(np.average(shares, weights=[profile.n_rows for profile in sources]))
