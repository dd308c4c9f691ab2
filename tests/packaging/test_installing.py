"""The package as users install it. Its dependencies are those of the running environment."""

import os
import shutil
import site
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from camdot.cli import main

ROOT = Path(__file__).parents[2]
PARTS = ("camdot", "client", "common", "server", "simulations")
PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
OFFLINE = ["--no-deps", "--no-index", "--no-build-isolation", "--no-cache-dir"]


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    """A copy, so that building leaves nothing in the real one and takes nothing stale from it."""
    folder = tmp_path_factory.mktemp("checkout")
    for part in PARTS:
        shutil.copytree(ROOT / part, folder / part, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    return folder


@pytest.fixture(scope="module")
def wheel(checkout, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run([*PIP, "wheel", *OFFLINE, "--wheel-dir", folder, checkout], check=True)
    return next(folder.glob("camdot-*.whl"))


@pytest.fixture(scope="module")
def predictions(tmp_path_factory):
    main(["demo", "--out", str(out := tmp_path_factory.mktemp("demo"))])
    return (out / "predictions.csv").read_text()


@pytest.fixture
def git_url(checkout):
    if not shutil.which("git"):
        pytest.skip("there is no git on PATH")
    author = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
    environment = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull}
    for words in (["init", "-q"], ["add", "."], [*author, "commit", "-qm", "Copy"]):
        subprocess.run(["git", *words], cwd=checkout, env=environment, check=True)
    return f"git+{checkout.as_uri()}"


def python_beside(installed, *words, cwd):
    """Without `site`, no .pth file runs, so an editable install cannot stand in."""
    path = os.pathsep.join([str(installed), *site.getsitepackages()])
    command = [sys.executable, "-S", *map(str, words)]
    environment = os.environ | {"PYTHONPATH": path}
    return subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)


def test_the_wheel_holds_every_file_of_the_package_and_no_other(checkout, wheel):
    files = [path for part in PARTS for path in (checkout / part).rglob("*") if path.is_file()]
    names = [path.relative_to(checkout).as_posix() for path in files]
    held = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    assert held == {f"camdot/{name.removeprefix('camdot/')}" for name in names}


@pytest.mark.parametrize("origin", ["wheel", "git_url"])
def test_the_demo_runs_outside_the_checkout(origin, request, predictions, tmp_path):
    installed = tmp_path / "installed"
    package = request.getfixturevalue(origin)
    subprocess.run([*PIP, "install", *OFFLINE, "--target", installed, package], check=True)

    where = python_beside(installed, "-c", "import camdot.server as s; print(s)", cwd=tmp_path)
    assert str(installed) in where.stdout
    demo = python_beside(installed, installed / "bin/camdot", "demo", cwd=tmp_path)
    assert (demo.returncode, demo.stderr) == (0, "")
    assert (tmp_path / "camdot-demo/predictions.csv").read_text() == predictions
    assert "<svg" in (tmp_path / "camdot-demo/report.html").read_text(encoding="utf-8")


def test_python_started_in_the_checkout_finds_the_whole_package(checkout, tmp_path):
    done = python_beside(tmp_path, "-c", "import camdot.common.errors as e; print(e)", cwd=checkout)
    assert str(checkout) in done.stdout, done.stderr
