"""Finding and reading the four Office-Caltech sites."""

from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from camdot.client.data.reading import read
from camdot.common.errors import DataError
from camdot.simulations.datasets.download import Wanted, download
from camdot.simulations.datasets.suites import Sites
from camdot.simulations.options import ExperimentOptions

SITES = {"A": "amazon", "C": "caltech10", "D": "dslr", "W": "webcam"}
ADDRESS = (
    "https://raw.githubusercontent.com/ZhangJUJU/OfficeCaltechDomainAdaptation/"
    "01532fd8d1c7140f4836f6877fac8f80fd0bebfa"
)
_SUFFIXES = {"surf": ".mat", "dinov2-small": ".npz", "images": ""}


def given_folder(options: ExperimentOptions) -> Path | None:
    """`--data` may name the data set's own folder, or the one that holds it."""
    if options.data is None:
        return None
    inner = options.data / "office-caltech"
    return inner if inner.is_dir() else options.data


def fetch(features: str) -> Path:
    """Download what the cache lacks, and return the folder."""
    folder = user_cache_path("camdot") / "office-caltech"
    download(ADDRESS, folder, published_files(features))
    return folder


def published_files(features: str) -> list[Wanted]:
    lines = (
        Path(__file__).with_name("office_caltech.sha256").read_text(encoding="utf-8").splitlines()
    )
    digests = {name: digest for digest, name in map(str.split, lines)}
    above = "features/" if features == "surf" else ""
    return [Wanted(above + n, n, digest) for n, digest in digests.items() if n.startswith(features)]


def read_sites(folder: Path, features: str) -> Sites:
    """Each site's rows and labels, by its letter. Pictures are embedded."""
    sites = {}
    for letter, name in SITES.items():
        if not (path := folder / features / f"{name}{_SUFFIXES[features]}").exists():
            raise DataError(
                f"{path} does not exist; --data takes the folder that holds {features}, "
                "and without --data the files are downloaded"
            )
        dataset = read(path, labelled=True)
        sites[letter] = np.asarray(dataset.numbers), np.asarray(dataset.labels)
    return sites
