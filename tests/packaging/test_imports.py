"""Which part may import which, and what a command loads."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest
from study.blobs import blobs, save

import camdot

ROOT = Path(__file__).parents[2]
MAY_IMPORT = {"common": {"common"}, "client": {"client", "common"}, "server": {"server", "common"}}
REPORT_MODULES = """
import sys
from camdot.cli import main
try:
    assert main(sys.argv[1:]) == 0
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


@pytest.mark.parametrize("part", MAY_IMPORT)
def test_client_and_server_share_only_common(part):
    names = {name for file in (ROOT / part).rglob("*.py") for name in imports_of(file)}
    assert {name.split(".")[1] for name in names if name.startswith("camdot.")} == MAY_IMPORT[part]


def test_help_loads_neither_torch_nor_flower():
    loaded = loaded_by("--help")
    assert "camdot.commands.simulate" in loaded
    assert not loaded & {"torch", "flwr", "sklearn", "pandas"}


def test_predict_loads_neither_flower_nor_scikit_learn(tmp_path):
    files = save(blobs((40, 40)), tmp_path)
    camdot.simulate(files, "t", out=tmp_path)
    loaded = loaded_by("predict", tmp_path / "model.camdot", files[0], "--out", tmp_path / "p.csv")
    assert "camdot.client.model" in loaded
    assert not loaded & {"flwr", "sklearn"}


@pytest.mark.parametrize(
    "name",
    ["simulate", "load", "SCNNClassifier", "DeepSVDD", "AutoencoderDetector", "OpenMax", "CROSR"],
)
def test_the_public_names_are_there(name):
    assert name in camdot.__all__
    assert getattr(camdot, name).__name__ == name
