"""Bad input gets one line that names the place and the cause, and costs no earlier result."""

import shutil

import numpy as np
import pytest
from study.blobs import blobs, changed, only_classes, save, setting

import camdot
from camdot.cli import main
from camdot.client.results import predictions
from camdot.client.results.model_file import pack

SITES = blobs((60, 60, 60), width=8)


@pytest.fixture(scope="module")
def earlier(tmp_path_factory):
    camdot.simulate(SITES, "t", out=(out := tmp_path_factory.mktemp("earlier")))
    return out


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def error_of(earlier, tmp_path, capsys, monkeypatch):
    """Run a command that must fail, beside a folder `out` of results that must survive."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(earlier, "out")

    def run(*words):
        assert main(words) == 1
        (line,) = capsys.readouterr().err.splitlines()
        assert line.startswith("camdot: error: ")
        assert contents(tmp_path / "out") == contents(earlier)
        return line

    return run


def first(site, count):
    return site[0][:count], site[1][:count]


BAD_SITES = {
    "no labelled source": (
        {name: (rows, None) for name, (rows, _) in SITES.items()},
        ["no labelled source", "'s1'", "'s2'"],
    ),
    "the target alone": ({"t": SITES["t"]}, ["source"]),
    "unequal widths": (changed(SITES, lambda x: x[:, :7], ["s2"]), ["'s2'", "7 columns", "8"]),
    "an infinite value": (
        changed(SITES, setting((4, 2), -np.inf), ["s1"]),
        ["'s1'", "row 5, column 3", "infinite"],
    ),
    "a value past single precision": (changed(SITES, lambda x: x * 1e200), ["too large"]),
    "a single class": (
        {"t": SITES["t"], "s1": only_classes(SITES["s1"], [1])},
        ["'s1'", "single class"],
    ),
    "too few rows at a source": ({**SITES, "s2": first(SITES["s2"], 19)}, ["'s2'", "few rows"]),
    "too few rows at the target": ({**SITES, "t": first(SITES["t"], 3)}, ["'t'", "few rows"]),
    "no rows": ({**SITES, "s1": first(SITES["s1"], 0)}, ["'s1'", "no rows"]),
    "fewer labels than rows": (
        {**SITES, "s1": (SITES["s1"][0], SITES["s1"][1][:50])},
        ["'s1'", "50", "60"],
    ),
    "measurements as labels": (
        {**SITES, "s1": (SITES["s1"][0], SITES["s1"][0][:, 0])},
        ["'s1'", "not classes"],
    ),
    "a target of one repeated row": (changed(SITES, np.ones_like, ["t"]), ["'t'", "all alike"]),
    "a target with no values": (changed(SITES, lambda x: x * np.nan, ["t"]), ["'t'", "empty"]),
    "no column that varies": (changed(SITES, np.zeros_like), ["no column"]),
}


@pytest.mark.parametrize("case", BAD_SITES)
def test_bad_data(case, error_of, tmp_path):
    sites, expected = BAD_SITES[case]
    line = error_of("simulate", *save(sites, tmp_path), "--target", "t", "--out", "out")
    assert [part for part in expected if part not in line] == [], line


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("gone.npz --target t", ["'gone'", "gone.npz", "no such file"]),
        ("s1=s2.npz --target t", ["'s1'"]),
        ("--target paris", ["unknown target 'paris'", "'s1'"]),
        ("", ["--target", "'s1'"]),
        ("--target t --sources 0", ["--sources", "1"]),
        ("--target t --min-relevance 50", ["--min-relevance", "1"]),
        ("--target t --min-relevance nan", ["--min-relevance"]),
        ("--target t --seed x", ["--seed", "integer"]),
        ("--target t --head odd", ["--head", "anomaly"]),
        ("--target t --device cuda:99", ["cuda:99", "cpu"]),
        ("--target t --normal t.npz", ["--head", "anomaly"]),
        ("--target t --out t.npz/results", ["t.npz", "not a writable folder"]),
    ],
)
def test_bad_arguments(words, expected, error_of, tmp_path):
    line = error_of("simulate", "--out", "out", *save(SITES, tmp_path), *words.split())
    assert [part for part in expected if part not in line] == [], line


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda content: content[:-100], "cut short"),
        (lambda content: content[:500] + bytes([content[500] ^ 1]) + content[501:], "damaged"),
        (lambda content: b"", "not a CAMDOT model"),
        (lambda content: b"\x80\x04\x95 a pickle", "not a CAMDOT model"),
        (lambda content: content.replace(b"model 2 ", b"model 3 ", 1), "upgrade"),
        (lambda content: pack(b"whole, but no record"), "not a valid Model"),
    ],
)
def test_a_damaged_model(damage, cause, error_of, earlier, tmp_path):
    (tmp_path / "bad.camdot").write_bytes(damage((earlier / "model.camdot").read_bytes()))
    line = error_of("predict", "bad.camdot", save(SITES, tmp_path)[0], "--out", "out/result.json")
    assert "bad.camdot" in line and cause in line


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("gone.camdot t.npz --out out/predictions.csv", ["gone.camdot", "No such file"]),
        ("out/model.camdot narrow.npz --out out/predictions.csv", ["narrow.npz", "7 columns"]),
        ("out/model.camdot t.npz --out out/model.camdot", ["would overwrite"]),
        ("out/model.camdot t.npz --out out", ["is a folder"]),
        ("out/model.camdot late.csv --out out/predictions.csv", ["late.csv", "infinite"]),
    ],
)
def test_predict_refuses(words, expected, error_of, tmp_path):
    save({"t": SITES["t"], "narrow": (SITES["t"][0][:, :7], None)}, tmp_path)
    np.savetxt("late.csv", setting((59, 0), np.inf)(SITES["t"][0].copy()), delimiter=",")
    line = error_of("predict", *words.split())
    assert [part for part in expected if part not in line] == [], line


def test_a_disk_that_fills_at_the_last_file_leaves_all_earlier_ones(
    error_of, monkeypatch, tmp_path
):
    def fail(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(predictions.Predictions, "write_csv", fail)
    words = [*save(SITES, tmp_path), "--target", "s1", "--out", "out"]
    assert "No space left" in error_of("simulate", *words)


@pytest.mark.parametrize("options", [{"head": 5}, {"sources": 1.5}, {"seed": -1}])
def test_python_callers_get_the_same_kind_of_error(options):
    with pytest.raises(camdot.CamdotError, match=next(iter(options))):
        camdot.simulate(SITES, "t", **options)
