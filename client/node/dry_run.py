"""Showing what would leave a site, by playing a study against a stand-in partner.

The site's real code answers, under its real policy. The partner holds a copy of the same rows.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from camdot.client.dataset import Dataset
from camdot.client.keyring import generate_keyrings
from camdot.client.negotiation import Offer
from camdot.client.pca import Summary
from camdot.client.policy import Policy
from camdot.client.profile import Profile, sample_rows
from camdot.client.restraint import offered_rows
from camdot.client.site import Site
from camdot.client.space import Space, component_count
from camdot.client.spelling import listed
from camdot.common import messages
from camdot.common.errors import CamdotError, DataError, SettingsError
from camdot.common.files import atomic_writer, check_writable_folder, write_atomically
from camdot.common.kit import OWNER_ONLY_FILE
from camdot.common.limits import MIN_GROUP, rows_per_shard
from camdot.common.records import Record
from camdot.common.settings import StudySettings

R = TypeVar("R", bound=Record)
# No real site can have this name.
_PARTNER = "a partner"
_ROWS_FILE = "rows.csv"


@dataclass(frozen=True)
class _Departures:
    # What the other sites can read, by the name of its file.
    sealed: dict[str, Record]
    space: Space
    rows: np.ndarray
    classes: np.ndarray | None


def check_folder(out: Path, data: Path) -> None:
    check_writable_folder(out)
    if (out / _ROWS_FILE).resolve() == data.resolve():
        raise SettingsError(f"the dry run would write over {data}; give --dry-run another folder")


def rehearse(name: str, dataset: Dataset, policy: Policy, out: Path | None) -> str:
    """Return the account for a privacy officer. With `out`, write all that would leave there."""
    as_source = dataset.labels is not None and "source" in policy.roles and policy.targets != ()
    if not as_source and "target" not in policy.roles:
        return "Nothing would leave: with this policy and data, the site can take no role."
    departures = _play(name, dataset, policy, as_source)
    offered = offered_rows(dataset, policy, as_source=as_source)
    lines = list(_account(departures, offered, dataset.n_rows, policy))
    if out is None:
        return "\n".join([*lines, "Give a folder after --dry-run to get all of it as files."])
    _write(departures, out)
    files = ", ".join([_ROWS_FILE, *departures.sealed])
    return "\n".join([*lines, f"All of it is in {out}: {files}."])


def _play(name: str, dataset: Dataset, policy: Policy, as_source: bool) -> _Departures:
    keyrings = generate_keyrings([name, _PARTNER])
    own = Site(keyrings[name], lambda: dataset, _stop, policy.model_copy(update={"targets": None}))
    copy = _partner_data(offered_rows(dataset, policy, as_source=as_source))
    partner = Site(keyrings[_PARTNER], lambda: copy, _stop)
    source, target = (own, partner) if as_source else (partner, own)
    study = target.submit(StudySettings()).study
    signed = target.keyring.sign(study)

    def ask(site: Site, request_type: type[messages.StudyRequest], **fields: Any) -> Any:
        return site.handle(request_type(signed=signed, **fields))

    def unseal(blob: bytes, record_type: type[R], sender: Site) -> R:
        return own.keyring.unseal(blob, record_type, study, sender.name)

    profile = ask(source, messages.Describe).profile
    encoding = ask(target, messages.AgreeEncoding, profiles={source.name: profile}).encoding
    summary = ask(source, messages.Summarise, encoding=encoding).summary
    agreed = ask(target, messages.AgreeSpace, encoding=encoding, summaries={source.name: summary})
    step, shards = rows_per_shard(agreed.n_components), list[messages.Shard]()
    while not shards or len(shards) * step < shards[0].n_rows:
        start = len(shards) * step
        shards.append(ask(own, messages.Upload, space=agreed.space, start=start, stop=start + step))
    space = unseal(agreed.space, Space, target)
    sealed: dict[str, Record] = {"space.json": space}
    if as_source:
        sealed["statistics.json"] = unseal(profile, Offer, own).profile
        sealed["summary.json"] = unseal(summary, Summary, own)
    classes = [shard.classes for shard in shards if shard.classes is not None]
    rows = np.concatenate([shard.rows for shard in shards])
    return _Departures(sealed, space, rows, np.concatenate(classes) if classes else None)


def _partner_data(dataset: Dataset) -> Dataset:
    """A small site's summary has few components. Real partners add more, as these copies do."""
    enough = MIN_GROUP * component_count(dataset.numbers.shape[1])
    rows = np.resize(np.arange(dataset.n_rows), max(dataset.n_rows, enough))
    blanks = np.full(len(rows) - dataset.n_rows, "", object)
    return replace(
        dataset,
        numbers=dataset.numbers[rows] if len(blanks) else dataset.numbers,
        # Copies would make rare values common.
        categories={name: np.append(texts, blanks) for name, texts in dataset.categories.items()},
        labels=np.resize(np.array(["0", "1"], object), len(rows)),
        ids=None,
    )


def _stop(site: str, error: Exception) -> None:
    if isinstance(error, CamdotError):
        raise DataError(str(error)) from error
    raise error


def _account(
    departures: _Departures, offered: Dataset, n_rows: int, policy: Policy
) -> Iterator[str]:
    count, width = departures.rows.shape
    as_source = departures.classes is not None
    yield f"Dry run, as a {'source' if as_source else 'target'}. Nothing was sent."
    yield f"{offered.n_rows:,} of its {n_rows:,} rows take part.\n"
    yield "To the server, which can read it:"
    unit = "rows" if policy.means_of == 1 else f"means of {policy.means_of} or more similar rows"
    labels = "a class number" if as_source else "no label"
    yield f"  {count:,} {unit}, shuffled, each with {width} components and {labels}"
    yield "Sealed, so that only other sites can read it:"
    profile, summary = map(departures.sealed.get, ("statistics.json", "summary.json"))
    if isinstance(profile, Profile) and isinstance(summary, Summary):
        names = f": {listed(profile.names)}" if profile.names else ""
        yield f"  statistics of {profile.width:,} numeric columns{names}"
        for column, shares in profile.categories.items():
            yield f"  the shares of common values in {listed([column])}: {listed(shares) or 'none'}"
        yield f"  the names of its classes: {listed(profile.classes)}"
        axes = len(summary.components)
        yield f"  a summary: the columns' means and variances, and {axes} principal axes"
        if len(summary.contrasts):
            yield f"  how the means of its classes of {MIN_GROUP} rows or more differ"
    yield "  when it is the target, the shared space: column names, scaling, means and the basis"
    yield "Never: ids, file paths or error texts.\n"
    total, best = _share_kept(offered, departures)
    yield (
        f"The upload keeps {total:.0%} of the encoded data's variance, and at most {best:.0%} of "
        "any one column's.\nSomeone with the sealing key and the upload could rebuild that much. "
        "A real study's space also\nreflects the other sites, so its figures will differ."
    )


def _share_kept(dataset: Dataset, departures: _Departures) -> tuple[float, float]:
    """How much variance a regression on the upload explains: in all, and in the clearest column."""
    encoded = departures.space.encoding.encode(dataset, sample_rows(dataset))
    reduced = departures.space.project(encoded).astype(np.float64)
    reduced -= reduced.mean(axis=0)
    directions, lengths, _ = np.linalg.svd(reduced, full_matrices=False)
    explained = ((encoded.T @ directions[:, lengths > 1e-6 * lengths[0]]) ** 2).sum(axis=1)
    encoded = encoded.astype(np.float64)
    spread = (encoded * encoded).sum(axis=0) - encoded.sum(axis=0) ** 2 / encoded.shape[0]
    varying = spread > 1e-9 * spread.max()
    # Means of groups have lost the variance within each group.
    sent = departures.rows.var(axis=0, dtype=np.float64).sum() / reduced.var(axis=0).sum()
    total = explained.sum() / spread.sum() * min(sent, 1)
    return min(total, 1), min((explained[varying] / spread[varying]).max(), 1)


def _write(departures: _Departures, out: Path) -> None:
    header = [f"component_{number + 1}" for number in range(departures.rows.shape[1])]
    table = departures.rows
    if departures.classes is not None:
        header, table = [*header, "class"], np.column_stack([table, departures.classes])
    with atomic_writer(out / _ROWS_FILE, OWNER_ONLY_FILE) as file:
        np.savetxt(file, table, "%.5g", ",", header=",".join(header), comments="")
    for name, record in departures.sealed.items():
        text = json.dumps(record.model_dump(), default=np.ndarray.tolist, ensure_ascii=False)
        write_atomically(out / name, text.encode(), OWNER_ONLY_FILE)
