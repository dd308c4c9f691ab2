"""Requests can be repeated, and uploads come in bounded shards."""

import numpy as np
import pytest
from study.blobs import blobs, shuffled
from study.recording import Recording, RecordingGrid, opened

from camdot.client.roles.site import Site
from camdot.common.protocol import limits, messages
from camdot.common.protocol.envelope import Envelope
from camdot.server.federation.uploads import SOURCE_SAMPLE


def test_a_study_is_the_same_when_every_request_arrives_twice():
    repeated = set()

    def stuttering_grid(client_app, sites):
        def answer(message, context):
            repeated.add(type(opened(message)))
            client_app(message, context)
            return client_app(message, context)

        return RecordingGrid(answer, sites)

    sites = blobs(spread=0.3)
    once, twice = Recording(sites), Recording(sites, grid=stuttering_grid)
    assert repeated == set(messages.REQUESTS) - {messages.Abort, messages.Measure}
    assert once.result.model.file_content() == twice.result.model.file_content()
    assert once.shards("s1")[0].to_bytes() == twice.shards("s1")[0].to_bytes()
    assert once.summary("s1").to_bytes() == twice.summary("s1").to_bytes()


@pytest.mark.parametrize("width", [1, 128, limits.MAX_COMPONENTS])
def test_a_full_shard_is_just_under_50_megabytes(width):
    n_rows = limits.rows_per_shard(width)
    rows, classes = np.zeros((n_rows, width), np.float16), np.zeros(n_rows, np.uint16)
    spread = np.zeros((width, width), np.float16)
    groups = {"spread": spread, "variances": spread[0], "label_score": (0, 1, 0)}
    sizes = np.full(n_rows, 10, np.uint32)
    shard = messages.Shard(rows=rows, classes=classes, n_rows=n_rows, sizes=sizes, **groups)
    assert 49_000_000 < len(Envelope.of(shard, "").payload) < 50_000_000


@pytest.fixture(scope="module")
def large_sites():
    sites = blobs((150, SOURCE_SAMPLE + 2000, SOURCE_SAMPLE + 500, 150), width=256)
    return {**sites, "s2": shuffled(sites["s2"])}


def test_a_large_source_sends_a_sample_and_the_rest_only_if_selected(large_sites):
    recording = Recording(large_sites)
    sizes = {site: [len(shard.rows) for shard in recording.shards(site)] for site in large_sites}
    assert sizes == {"t": [150], "s1": [SOURCE_SAMPLE, 2000], "s2": [SOURCE_SAMPLE], "s3": [150]}


def test_small_shards_bring_each_row_once(large_sites, monkeypatch):
    monkeypatch.setattr(limits, "MAX_SHARD_BYTES", 900_000)
    recording = Recording(large_sites)
    shards = recording.shards("s1")
    assert len(shards) > 5
    assert max(len(exchange.received) for exchange in recording.grid.exchanges) < 900_000
    rows, classes = large_sites["s1"]
    assert len(np.unique(np.concatenate([shard.rows for shard in shards]), axis=0)) == len(rows)
    assert sorted(np.concatenate([shard.classes for shard in shards])) == sorted(classes)
    assert recording.result.accuracy > 0.95


def test_a_site_gets_the_space_once_and_again_only_if_it_has_lost_it(monkeypatch):
    monkeypatch.setattr("camdot.server.federation.uploads.SOURCE_SAMPLE", 8)
    sites = blobs(spread=0.3)
    study = Recording(sites)
    uploads = {site: [e.request for e in study.of(site, messages.Shard)] for site in ("t", "s1")}
    assert [upload.space is not None for upload in uploads["s1"]] == [True, False]
    assert [upload.space for upload in uploads["t"]] == [None]

    handle = Site.handle
    monkeypatch.setattr(Site, "handle", lambda s, r: setattr(s, "_space", None) or handle(s, r))
    forgetful = Recording(sites)
    assert forgetful.of("s1", messages.Forgotten)
    assert forgetful.result.model.file_content() == study.result.model.file_content()
