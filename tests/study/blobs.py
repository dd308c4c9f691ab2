"""Made-up sites whose classes are well-separated clouds."""

import numpy as np
from scipy import sparse


def blobs(sizes=(150, 150, 150), width=40, n_classes=3, spread=1.0, seed=0):
    """Sites `t`, `s1`, `s2` and so on, each an `(X, y)` pair that is shifted a little."""
    random = np.random.default_rng(seed)
    centres = random.normal(0, spread, (n_classes, width))
    if width <= 2:
        centres = np.tile(8.0 * np.arange(n_classes)[:, None], width)
    sites = {}
    for number, size in enumerate(sizes):
        classes = random.permutation(np.arange(size) % n_classes)
        rows = centres[classes] + random.normal(size=(size, width)) + random.normal(0, 0.2, width)
        sites[f"s{number}" if number else "t"] = rows, classes
    return sites


def single_rows(folder):
    """A policy file that lets single rows leave."""
    (path := folder / "single-rows.toml").write_text("means_of = 1")
    return path


def word_counts(width, n_rows=300):
    """Two classes of sparse rows, which differ in the first 60 columns."""
    random, sites = np.random.default_rng(0), {}
    for name in ("t", "s1", "s2"):
        classes = np.arange(n_rows) % 2
        topical = random.integers(0, 30, (n_rows, 10)) + 30 * classes[:, None]
        words = np.hstack([topical, random.integers(60, width, (n_rows, 40))])
        places = np.repeat(np.arange(n_rows), 50), words.ravel()
        sites[name] = sparse.csr_array((np.ones(words.size), places), (n_rows, width)), classes
    return sites


def changed(sites, change, only=None):
    """Apply `change` to a copy of the rows of the sites named in `only`, or of all."""
    return {
        name: (change(rows.copy()) if only is None or name in only else rows, classes)
        for name, (rows, classes) in sites.items()
    }


def setting(where, value):
    def change(rows):
        rows[where] = value
        return rows

    return change


def only_classes(site, classes):
    kept = np.isin(site[1], classes)
    return site[0][kept], site[1][kept]


def shuffled(site):
    return site[0], np.random.default_rng(0).permutation(site[1])


def save(sites, folder):
    for name, (rows, classes) in sites.items():
        labels = {} if classes is None else {"y": classes}
        np.savez(folder / f"{name}.npz", X=rows, **labels)
    return [str(folder / f"{name}.npz") for name in sites]
