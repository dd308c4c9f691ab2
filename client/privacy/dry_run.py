"""The account of a dry run, from the records that the release step let out."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from camdot.client.data.dataset import Dataset
from camdot.client.data.names import listed, whole_names
from camdot.client.experts.fitting import Experts
from camdot.client.experts.trees import LEAST_LEAF_ROWS
from camdot.client.features.pca import Summary
from camdot.client.features.profile import Profile
from camdot.client.features.space import Space
from camdot.client.privacy.contribution import Contribution
from camdot.client.privacy.release import Departure
from camdot.client.privacy.sealed import Offer
from camdot.common.deployment.kit import OWNER_ONLY_FILE
from camdot.common.errors import SettingsError
from camdot.common.files import atomic_writer, check_writable_folder, write_atomically
from camdot.common.protocol import messages
from camdot.common.protocol.records import Record

_ROWS_FILE, _GROUPS_FILE = "rows.csv", "groups.json"
_MEASURED_ROWS = 10_000


class _Sent(NamedTuple):
    # What the other sites can read, by the name of its file.
    sealed: dict[str, Record]
    space: Space
    rows: np.ndarray
    classes: np.ndarray | None
    shards: list[messages.Shard]


def check_folder(out: Path, data: Path) -> None:
    check_writable_folder(out)
    if (out / _ROWS_FILE).resolve() == data.resolve():
        raise SettingsError(f"the dry run would write over {data}; give --dry-run another folder")


def account_for(
    departures: Sequence[Departure],
    space: Space,
    own: Contribution,
    n_rows: int,
    out: Path | None,
) -> str:
    """For a privacy officer. With `out`, all that would leave is also written there."""
    sealed: dict[str, Record] = {"space.json": space}
    for record in (record for departure in departures for record in departure.sealed):
        if isinstance(record, Offer):
            sealed["statistics.json"] = record.profile
        elif isinstance(record, Summary):
            sealed["summary.json"] = record
        elif isinstance(record, Experts):
            sealed["experts.json"] = record
    shards = [d.message for d in departures if isinstance(d.message, messages.Shard)]
    classes = [shard.classes for shard in shards if shard.classes is not None]
    rows = np.concatenate([shard.rows for shard in shards])
    sent = _Sent(sealed, space, rows, np.concatenate(classes) if classes else None, shards)
    return "\n".join([*_account(sent, own, n_rows), _write(sent, out)])


def _account(sent: _Sent, own: Contribution, n_rows: int) -> Iterator[str]:
    count, width = sent.rows.shape
    as_source = sent.classes is not None
    yield f"Dry run, as a {'source' if as_source else 'target'}. Nothing was sent."
    yield f"{own.dataset.n_rows:,} of its {n_rows:,} rows take part.\n"
    yield "To the server, which can read it:"
    unit = "rows" if own.means_of == 1 else f"means of {own.means_of} or more similar rows"
    labels = "a class number" if as_source else "no label"
    yield f"  {count:,} {unit}, shuffled, each with {width} components and {labels}"
    if own.means_of > 1:
        directions = len(np.asarray(sent.shards[0].spread))
        yield f"  each group's size, and the spread within groups in {directions} directions"
        if as_source:
            yield "  a score of how well its labels can be predicted"
    yield "Sealed, so that only other sites can read it:"
    profile, summary = map(sent.sealed.get, ("statistics.json", "summary.json"))
    if isinstance(profile, Profile) and isinstance(summary, Summary):
        names = f": {listed(dict.fromkeys(whole_names(profile.names)))}" if profile.names else ""
        yield f"  statistics of {profile.width:,} numeric columns{names}"
        for column, shares in profile.categories.items():
            yield f"  the shares of common values in {listed([column])}: {listed(shares) or 'none'}"
        yield f"  the names of its classes: {listed(profile.classes)}"
        axes = len(summary.components)
        yield f"  a summary: the columns' means and variances, and {axes} principal axes"
    if isinstance(experts := sent.sealed.get("experts.json"), Experts):
        yield (
            f"  its experts: a linear model, and {len(experts.trees.classes):,} trees with "
            f"{LEAST_LEAF_ROWS} rows or more in a leaf"
        )
    yield "  when it is the target, the shared space: column names, scaling, means and the basis"
    yield "Never: ids, free text, file paths or error texts.\n"
    total, best = _share_kept(own.dataset, sent)
    yield (
        f"The upload keeps {total:.0%} of the encoded data's variance, and at most {best:.0%} of "
        "any one column's.\nSomeone with the sealing key and the upload could rebuild that much. "
        "A real study's space also\nreflects the other sites, so its figures will differ."
    )


def _share_kept(dataset: Dataset, sent: _Sent) -> tuple[float, float]:
    """How much variance a regression on the upload explains: in all, and in the clearest column."""
    encoded = sent.space.encoding.encode(
        dataset, slice(None, None, 1 + dataset.n_rows // _MEASURED_ROWS)
    )
    reduced = sent.space.project(encoded).astype(np.float64)
    reduced -= reduced.mean(axis=0)
    directions, lengths, _ = np.linalg.svd(reduced, full_matrices=False)
    explained = ((encoded.T @ directions[:, lengths > 1e-6 * lengths[0]]) ** 2).sum(axis=1)
    encoded = encoded.astype(np.float64)
    spread = (encoded * encoded).sum(axis=0) - encoded.sum(axis=0) ** 2 / encoded.shape[0]
    varying = spread > 1e-9 * spread.max()
    # Means of groups have lost the variance within each group.
    retained = sent.rows.var(axis=0, dtype=np.float64).sum() / reduced.var(axis=0).sum()
    total = explained.sum() / spread.sum() * min(retained, 1)
    return min(total, 1), min((explained[varying] / spread[varying]).max(), 1)


def _write(sent: _Sent, out: Path | None) -> str:
    contents = {name: record.model_dump() for name, record in sent.sealed.items()}
    if sent.shards[0].sizes is not None:
        sizes = np.concatenate([np.asarray(shard.sizes) for shard in sent.shards])
        contents[_GROUPS_FILE] = sent.shards[0].model_dump(exclude={"rows", "classes"}) | {
            "sizes": sizes
        }
    return write_files(out, sent.rows, sent.classes, contents)


def write_files(
    out: Path | None, rows: np.ndarray, classes: np.ndarray | None, contents: dict[str, Any]
) -> str:
    """Return a sentence on where they are."""
    if out is None:
        return "Give a folder after --dry-run to get all of it as files."
    header = [f"component_{number + 1}" for number in range(rows.shape[1])]
    if classes is not None:
        header, rows = [*header, "class"], np.column_stack([rows, classes])
    with atomic_writer(out / _ROWS_FILE, OWNER_ONLY_FILE) as file:
        np.savetxt(file, rows, "%.5g", ",", header=",".join(header), comments="")
    for name, content in contents.items():
        text = json.dumps(content, default=np.ndarray.tolist, ensure_ascii=False)
        write_atomically(out / name, text.encode(), OWNER_ONLY_FILE)
    return f"All of it is in {out}: {', '.join([_ROWS_FILE, *contents])}."
