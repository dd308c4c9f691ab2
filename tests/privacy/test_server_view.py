"""What the server receives, and what it never does."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from flwr.app import ConfigRecord
from study.blobs import blobs, shuffled
from study.recording import Recording, RecordingGrid

import camdot
from camdot.client.privacy.contribution import contribute
from camdot.client.privacy.keyring import Keyring

CLASSES = np.array(["pilocytic", "ependymal", "meningeal"])


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder, paths = tmp_path_factory.mktemp("oncology"), {}
    for name, (rows, classes) in blobs(width=12).items():
        frame = pd.DataFrame(rows + 5).add_prefix("protein ").assign(label=CLASSES[classes])
        frame.insert(0, "id", [f"patient-{name}-{row}" for row in range(len(rows))])
        paths[name] = folder / f"{name}.csv"
        frame.to_csv(paths[name], index=False)
    return paths


def as_bytes(numbers):
    """Eight bytes from the start of an array, in each precision and layout."""
    layouts = [np.asarray(numbers, kind).tobytes(order) for kind in "efd" for order in "CF"]
    return [layout[:8] for layout in layouts if any(layout[:8])]


def leaks(recording):
    space, summary = recording.result.model.space, recording.summary("s1")
    secrets = {
        "basis": as_bytes(space.basis),
        "components": as_bytes(summary.components),
        "shared mean": as_bytes(space.mean),
        "site mean": as_bytes(summary.mean),
        "column mean": as_bytes(recording.profile("s1").numbers.mean),
        "class name": [name.encode() for name in CLASSES],
        "column name": [b"protein"],
        "row id": [b"patient-"],
        "path": [b"oncology"],
    }
    received = recording.received()
    return {name for name, forms in secrets.items() if any(form in received for form in forms)}


def readable(recording):
    """The replies, without what is sealed and the study's random id."""
    sealed = {"studies", "profile", "encoding", "notes", "summary", "space", "experts"}
    fields = [(e.site, dict(e.reply).items()) for e in recording.grid.exchanges]
    return [
        (site, name, value.tobytes() if isinstance(value, np.ndarray) else value)
        for site, items in fields
        for name, value in items
        if name not in sealed
    ]


def test_the_server_receives_no_basis_mean_name_id_or_path(files):
    recording = Recording(files)
    assert recording.result.accuracy > 0.9
    assert recording.shards("s1")[0].rows.tobytes() in recording.received()
    assert leaks(recording) == set()


def test_the_search_finds_what_is_sent_unsealed(files, monkeypatch):
    monkeypatch.setattr(Keyring, "seal", lambda self, record, study: record.to_bytes())
    monkeypatch.setattr(Keyring, "unseal", lambda self, blob, kind, *_: kind.from_bytes(blob))
    # Not even the target gets ids and paths.
    assert leaks(Recording(files)) == {
        *("basis", "components", "shared mean", "site mean", "column mean"),
        *("class name", "column name"),
    }


def test_the_search_finds_an_id_and_a_path_beside_the_payload(files):
    def careless_grid(client_app, sites):
        def answer(message, context):
            reply = client_app(message, context)
            reply.content["log"] = ConfigRecord({"line": f"{files['t']}: patient-t-3"})
            return reply

        return RecordingGrid(answer, sites)

    assert leaks(Recording(files, grid=careless_grid)) == {"row id", "path"}


def test_a_sites_error_text_stays_there():
    sites = blobs()
    sites["s2"] = sites["s2"][0]
    recording = Recording(sites)
    assert "no labels" in recording.result.sources[-1].reason
    assert b"--label" not in recording.received()


@pytest.mark.parametrize(
    "relabel",
    [shuffled, lambda site: site[0], lambda site: (site[0], site[1] + 7)],
    ids=["shuffled", "removed", "other classes"],
)
def test_the_targets_labels_change_no_message_and_no_prediction(relabel):
    sites = blobs(spread=0.3)
    first, second = Recording(sites), Recording({**sites, "t": relabel(sites["t"])})
    assert [shard.classes for shard in first.shards("t")] == [None]
    assert readable(first) == readable(second)
    assert first.result.model.file_content() == second.result.model.file_content()
    assert first.result.estimated_accuracy == second.result.estimated_accuracy
    assert (first.result.labels == second.result.labels).all()


def test_that_comparison_finds_labels_that_shape_the_targets_groups(monkeypatch):
    def careless(dataset, policy, as_source):
        own = contribute(dataset, policy, as_source=as_source)
        by_label = replace(dataset.take(np.argsort(dataset.labels)[:99]), labels=None)
        return own if as_source else replace(own, dataset=by_label)

    monkeypatch.setattr("camdot.client.roles.site.contribute", careless)
    sites = blobs()
    first, second = Recording(sites), Recording({**sites, "t": shuffled(sites["t"])})
    assert readable(first) != readable(second)


def test_rows_leave_in_an_order_that_the_seed_and_names_do_not_give_away():
    def order_of_classes(seed):
        sites = {
            name: (x[np.argsort(y)], np.sort(y))
            for name, (x, y) in blobs((150, 900), seed=seed).items()
        }
        return Recording(sites).shards("s1")[0].classes

    first, second = order_of_classes(0), order_of_classes(1)
    assert np.mean(first == np.sort(first)) < 0.5
    assert np.mean(first == second) < 0.5


def test_the_model_holds_no_uploaded_row():
    recording = Recording(blobs())
    content = recording.result.model.file_content()
    rows = recording.shards("s1")[0].rows
    assert not any(form in content for row in rows for form in as_bytes(row)[:4])
    assert any(form in content for form in as_bytes(recording.result.model.space.basis))


def test_a_label_column_at_the_target_is_never_a_feature(files):
    frame = pd.read_csv(files["t"])
    with_labels = camdot.simulate(files, "t")
    without = camdot.simulate({**files, "t": frame.drop(columns="label")}, "t")
    np.testing.assert_array_equal(with_labels.confidence, without.confidence)
    assert without.accuracy is None
