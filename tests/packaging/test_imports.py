"""Which part may import which, and what a command loads."""

import ast
import subprocess
import sys
from functools import cache
from graphlib import TopologicalSorter
from pathlib import Path

import pandas as pd
import pytest
from clinics import clinic

import camdot

ROOT = Path(__file__).parents[2]
# Folder: the beginnings of the names that no module in it may import.
_STUDY = ("client.features", "client.privacy", "client.results", "client.roles", "client.node")
_MEASURING = tuple(
    f"simulations.{f}" for f in ("experiments", "benchmarks", "baselines", "datasets")
)
FORBIDDEN = {
    "common": ("client", "server", "simulations", "api", "estimators", "commands"),
    "client": ("server", "simulations", "api", "estimators", "commands"),
    "server": ("client", "simulations", "api", "estimators", "commands"),
    "common/models": ("common.heads", "common.deployment"),
    "client/data": _STUDY,
    "client/features": _STUDY[2:],
    "client/privacy": _STUDY[2:],
    "client/results": _STUDY[3:],
    "client/roles": _STUDY[4:],
    "server/delimitation": ("server.learning", "server.federation", "server.service"),
    "server/learning": ("server.federation", "server.service"),
    "camdot": _MEASURING,
    "simulations/runtime": _MEASURING,
    "simulations/flower": _MEASURING,
}
NUMERIC = (
    "client/features",
    "common/heads",
    "common/models",
    "server/delimitation",
    "server/learning",
)
REPORT_MODULES = """
import sys
from camdot.cli import program
try:
    assert program() == 0
finally:
    print(*sys.modules)
"""


def imports_of(file):
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def loaded_by(*words):
    command = [sys.executable, "-c", REPORT_MODULES, *map(str, words)]
    return set(subprocess.check_output(command, text=True).splitlines()[-1].split())


def name_of(file):
    parts = file.relative_to(ROOT).with_suffix("").parts
    return ".".join(("camdot", *parts[parts[0] == "camdot" :])).removesuffix(".__init__")


@cache
def graph():
    """Each module, and the modules or other packages that it imports, at any depth of its code."""
    folders = ("camdot", "client", "common", "server", "simulations")
    files = {name_of(file): file for folder in folders for file in (ROOT / folder).rglob("*.py")}
    return {
        module: {n if n in files else n.rpartition(".")[0] or n for n in imports_of(file)}
        for module, file in files.items()
    }


@pytest.mark.parametrize("folder", FORBIDDEN)
def test_a_folder_imports_only_what_it_may(folder):
    forbidden = tuple(f"camdot.{name}" for name in FORBIDDEN[folder])
    modules = list(map(name_of, (ROOT / folder).rglob("*.py")))
    assert modules
    assert [(m, name) for m in modules for name in graph()[m] if name.startswith(forbidden)] == []


@pytest.mark.parametrize("folder", NUMERIC)
def test_numeric_code_reaches_no_flower_and_opens_no_file(folder):
    modules = set(map(name_of, (ROOT / folder).rglob("*.py")))
    direct = {name for module in modules for name in graph()[module]}
    assert not direct & {"os", "io", "pathlib", "socket", "subprocess", "camdot.common.files"}
    while more := {name for module in modules for name in graph().get(module, ())} - modules:
        modules |= more
    assert not [name for name in modules if name.startswith("flwr")]


def test_no_imports_go_round_in_a_circle():
    order = list(TopologicalSorter(graph()).static_order())
    results = "camdot.client.results"
    assert order.index(f"{results}.report.page") < order.index(f"{results}.study_result")


def test_help_loads_neither_torch_nor_flower():
    loaded = loaded_by("--help")
    assert "camdot.commands.simulate" in loaded
    assert not loaded & {"torch", "flwr", "sklearn", "pandas"}


@pytest.fixture
def files(tmp_path):
    for seed, name in enumerate("tab"):
        clinic(seed, 300).to_csv(tmp_path / f"{name}.csv", index=False)
    return [tmp_path / f"{name}.csv" for name in "tab"]


def test_the_commands_load_only_what_a_table_needs(files, tmp_path):
    loaded = loaded_by("simulate", *files, "--target", "t", "--out", tmp_path)
    assert "lightgbm" in loaded
    assert not loaded & {"sklearn", "pandas", "scipy.stats", "opendp"}
    loaded = loaded_by("predict", tmp_path / "model.camdot", files[0], "--out", tmp_path / "p.csv")
    assert "camdot.client.results.model" in loaded
    assert not loaded & {"flwr", "sklearn", "torch", "pandas", "lightgbm"}


def test_formats_that_need_pandas_read_the_same_in_a_command(files, tmp_path):
    model = camdot.simulate(files, "t", out=tmp_path).model
    table = clinic(5).rename(columns={"body weight": "body_weight"})
    table = table.assign(visit=pd.Timestamp(2020, 1, 1))
    table.loc[::7, ["age", "ward"]] = None
    table.to_stata(stata := tmp_path / "new.dta", write_index=False)
    table.to_json(lines := tmp_path / "new.jsonl", orient="records", lines=True, date_format="iso")
    table.to_parquet(parquet := tmp_path / "new.parquet")
    model.predict_to_csv(table, tmp_path / "expected.csv")
    for path in (stata, lines, parquet):
        loaded_by("predict", tmp_path / "model.camdot", path, "--out", tmp_path / "p.csv")
        assert (tmp_path / "p.csv").read_bytes() == (tmp_path / "expected.csv").read_bytes()


def test_a_site_loads_no_torch_even_as_the_target():
    sites = "import sys, camdot.client.node.run, camdot.client.roles.private_source"
    subprocess.run(
        [sys.executable, "-c", f"{sites}; assert 'torch' not in sys.modules"], check=True
    )


@pytest.mark.parametrize(
    "name",
    ["simulate", "load", "SCNNClassifier", "DeepSVDD", "AutoencoderDetector", "OpenMax", "CROSR"],
)
def test_the_public_names_are_there(name):
    assert name in camdot.__all__
    assert getattr(camdot, name).__name__ == name
