"""`flwr run`, with a SuperLink and a Flower home that last only as long as the study."""

import json
import os
import subprocess
import sysconfig
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import httpx
import tomli_w

from camdot.common.errors import SettingsError, StudyError
from camdot.simulations.deployment.local import Processes, free_port, wait_until
from camdot.simulations.plan import Plan

APP = Path(__file__).parent


def run_on_flower(**arguments: Any) -> dict[str, Any]:
    """Take the arguments of `simulate`, with data as paths, and return `result.json`."""
    if find_spec("ray") is None:
        raise SettingsError(
            'Flower\'s runtime needs the "ray" extra: in the checkout, pip install ".[ray]"'
        )
    n_sites = len(Plan(**arguments).names)
    given = {name: value for name, value in arguments.items() if value is not None}
    study = {k: str(v) if isinstance(v, Path) else v for k, v in given.items()}
    with (
        tempfile.TemporaryDirectory(prefix="camdot-") as folder,
        Processes(Path(folder)) as running,
    ):
        home, port = Path(folder), free_port()
        files = {
            "study": study | {"folder": str(Path.cwd())},
            "run": {"study": str(home / "study.toml")},
            "config": {"superlink": {"own": {"address": f"127.0.0.1:{port}", "insecure": True}}},
        }
        for name, content in files.items():
            (home / f"{name}.toml").write_text(tomli_w.dumps(content), encoding="utf-8")
        # Flower starts its helpers by name.
        path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", "")])
        variables = {
            "FLWR_HOME": folder,
            "RAY_TMPDIR": folder,
            "PATH": path,
            "NO_PROXY": "127.0.0.1",
        }
        superlink = ("--insecure", "--simulation", "--host", "127.0.0.1", "--port", port)
        running.launch("superlink", "flower-superlink", *superlink, **variables)
        wait_until(lambda: _is_up(port), "Flower's SuperLink")
        federation = f"num-supernodes={n_sites} client-resources-num-cpus=1"
        options = ("--run-config", str(home / "run.toml"), "--federation-config", federation)
        _flwr(variables, "run", str(APP), "own", *options)
        # `flwr run --stream` exits with 0 whatever becomes of the run.
        while not (run := _flwr(variables, "list", "own")["runs"][0])["status"].startswith(
            "finish"
        ):
            time.sleep(2)
    if run["status"] != "finished:completed":
        raise StudyError(run["status-details"].removeprefix("Simulation failed with exception: "))
    return json.loads(Path(arguments["out"], "result.json").read_bytes())


def _is_up(port: int) -> bool:
    try:
        return httpx.get(f"http://127.0.0.1:{port}/health", trust_env=False).is_success
    except httpx.TransportError:
        return False


def _flwr(variables: dict[str, str], *words: str) -> dict[str, Any]:
    command = ["flwr", *words, "--format", "json"]
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    if done.returncode or not (answer := json.loads(done.stdout))["success"]:
        raise StudyError(f"flwr {words[0]} failed: {done.stdout}{done.stderr}")
    return answer
