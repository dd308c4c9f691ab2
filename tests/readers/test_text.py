"""Columns of free text."""

import numpy as np
import pandas as pd
import pytest
from study.recording import Recording
from tiny_model import save_tiny_text_model

import camdot
from camdot.client.data.reading import read

FILLERS = [f"word{letter}" for letter in "abcdefghijklmnopqrstuvwxyz"]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return save_tiny_text_model(tmp_path_factory.mktemp("model"), ["urgent", "routine", *FILLERS])


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch, request):
    if "real_data" not in request.fixturenames:
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def tickets(seed, n_rows=400):
    random = np.random.default_rng(seed)
    is_urgent, hours = random.random(n_rows) < 0.5, random.normal(20, 5, n_rows)
    notes = [
        " ".join(
            [*random.choice(FILLERS, random.integers(3, 7)), "urgent" if urgent else "routine"]
        )
        for urgent in is_urgent
    ]
    frame = pd.DataFrame({"note": notes, "hours": hours, "cost": random.normal(size=n_rows)})
    return frame.assign(label=is_urgent & (hours > 20), urgent=is_urgent)


def desks(columns, label="label"):
    return {
        name: tickets(seed)[columns].assign(label=tickets(seed)[label])
        for seed, name in enumerate("tab")
    }


def test_text_and_numbers_both_count_and_go_up_in_groups(model, tmp_path):
    sites = desks(["note", "hours", "cost"])
    recording = Recording(sites, text_embedder=model, out=tmp_path)
    result = recording.result
    assert result.accuracy > 0.92
    assert camdot.simulate(sites, "t", ignore="note").accuracy < 0.8
    assert camdot.simulate(sites, "t", ignore="hours", text_embedder=model).accuracy < 0.8
    assert recording.shards("a")[0].sizes.min() >= 10
    sent = recording.received() + recording.offer("a").to_bytes() + result.model.file_content()
    assert b"routine" not in sent
    stored = camdot.load(tmp_path / "model.camdot")
    assert stored.predict(sites["t"][:1]) == result.labels[:1]
    assert stored.predict(sites["t"][:3].assign(note=["ok", "", "urgent"])).shape == (3,)


def test_text_alone_goes_up_row_by_row_and_an_empty_one_gets_no_label(model, tmp_path):
    for name, frame in desks(["note"], "urgent").items():
        frame = frame.drop(columns="label") if name == "t" else frame
        frame.to_csv(tmp_path / f"{name}.csv", index=False)
    result = camdot.simulate(tmp_path.glob("*.csv"), "t", text_embedder=model)
    assert np.mean(result.labels == tickets(0).urgent) > 0.95
    assert result.notes.forms["a"].means_of == 1
    assert result.model.predict(pd.DataFrame({"note": [None, "worda wordb urgent"]})).tolist() == [
        None,
        True,
    ]


def test_a_text_gets_one_vector_in_any_company_and_is_embedded_once(model):
    whole = read(tickets(0), text_embedder=model)
    assert "0 new" in read(tickets(0)[:50], text_embedder=model).notes[-1]
    fresh = tickets(0)[:2].assign(note=[tickets(0).note[0].upper(), "worda " * 900])
    np.testing.assert_allclose(
        read(fresh, text="note", text_embedder=model).numbers[0], whole.numbers[0], atol=1e-5
    )


def test_ids_names_and_long_categories_are_not_text():
    random = np.random.default_rng(0)

    def drawn(*parts):
        return [" ".join(random.choice(part) for part in parts) for _ in range(200)]

    first, last = ([f"{n}{letter}" for letter in "abcdefghijklmno"] for n in ("Ann", "Berg"))
    frame = (
        tickets(0, 200)
        .drop(columns="note")
        .assign(
            owner=drawn(first, first, ["van"], last),
            token=[f"ab{n:x}-cd-ef" for n in random.permutation(200)],
            cause=drawn(["pain in the", "loss of the"], ["left leg", "right arm"]),
        )
    )
    assert not read(frame).texts


def test_sites_must_use_one_model_and_the_extra_is_named(model, tmp_path, monkeypatch):
    sites = desks(["note", "hours"])
    other = save_tiny_text_model(tmp_path / "other", FILLERS, seed=1)
    with pytest.raises(camdot.CamdotError, match=r"its text model .* differs"):
        camdot.simulate(
            {**sites, "a": read(sites["a"], text_embedder=other)}, "t", text_embedder=model
        )
    monkeypatch.setattr("camdot.client.data.embedding.embedder.find_spec", lambda name: None)
    with pytest.raises(camdot.CamdotError, match=r"'note' is free text.*\[text\].*`ignore`"):
        camdot.simulate(sites, "t")


def test_review_sentences_run_as_they_are(real_data):
    files = sorted((real_data / "review-sentences").glob("*.csv"))
    assert np.mean([camdot.simulate(files, file.stem).accuracy for file in files]) >= 0.88
