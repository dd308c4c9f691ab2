"""`flwr run`, with a SuperLink and a Flower home that last only as long as the study."""

import json
import os
import signal
import subprocess
import sysconfig
import tempfile
from contextlib import ExitStack, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import httpx
import tomli_w

from camdot.common.errors import SettingsError, StudyError
from camdot.simulations.runtime.plan import Plan
from camdot.simulations.runtime.processes import Processes, free_port, wait_until

APP = Path(__file__).parent
_CONNECTION = "own"


def run_on_flower(**arguments: Any) -> dict[str, Any]:
    """Take the arguments of `simulate`, with data as paths, and return `result.json`."""
    if not (find_spec("ray") and find_spec("psutil")):
        raise SettingsError(
            'Flower\'s runtime needs the "ray" extra: in the checkout, pip install ".[ray]"'
        )
    n_sites = len(Plan(**arguments).names)
    # The SuperLink takes orders from any local user, so it must not outlive this process.
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    # Ray puts sockets in this folder, and their paths must be short.
    with (
        tempfile.TemporaryDirectory(
            prefix="camdot-", dir="/tmp", ignore_cleanup_errors=True
        ) as home,
        Processes(Path(home)) as running,
        ExitStack() as clean_up,
    ):
        port, variables = free_port(), _environment(home)
        _configure(Path(home), port, arguments)
        superlink = ("--insecure", "--simulation", "--host", "127.0.0.1", "--port", port)
        running.launch("superlink", "flower-superlink", *superlink, **variables)
        clean_up.callback(_end_descendants, running.running["superlink"].pid)
        wait_until(lambda: _is_up(port), "Flower's SuperLink")
        federation = f"num-supernodes={n_sites} client-resources-num-cpus=1"
        options = ("--run-config", f"{home}/run.toml", "--federation-config", federation)
        _flwr(variables, "run", str(APP), _CONNECTION, *options, "--stream")
        # That exits with 0 whatever becomes of the run.
        run = {"status": ""}
        while not run["status"].startswith("finished"):
            (run,) = json.loads(_flwr(variables, "list", _CONNECTION, "--format", "json"))["runs"]
    if run["status"] != "finished:completed":
        raise StudyError(run["status-details"].removeprefix("Simulation failed with exception: "))
    return json.loads(Path(arguments["out"], "result.json").read_bytes())


def _environment(home: str) -> dict[str, str]:
    # Flower starts its helpers by name.
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", "")])
    direct = f"127.0.0.1,{os.environ.get('no_proxy', os.environ.get('NO_PROXY', ''))}"
    return {"FLWR_HOME": home, "RAY_TMPDIR": home, "PATH": path, "no_proxy": direct}


def _configure(home: Path, port: int, arguments: dict[str, Any]) -> None:
    given = {name: value for name, value in arguments.items() if value is not None}
    study = {name: str(v) if isinstance(v, Path) else v for name, v in given.items()}
    files: dict[str, dict[str, Any]] = {
        "study": study | {"folder": str(Path.cwd())},
        "run": {"study": str(home / "study.toml")},
        "config": {"superlink": {_CONNECTION: {"address": f"127.0.0.1:{port}", "insecure": True}}},
    }
    for name, content in files.items():
        (home / f"{name}.toml").write_text(tomli_w.dumps(content), encoding="utf-8")


def _end_descendants(pid: int) -> None:
    """They are in process groups of their own, and some of Ray's outlive an interrupted run."""
    import psutil

    for process in psutil.Process(pid).children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            process.kill()


def _is_up(port: int) -> bool:
    try:
        return httpx.get(f"http://127.0.0.1:{port}/health", trust_env=False).is_success
    except httpx.TransportError:
        return False


def _flwr(variables: dict[str, str], *words: str) -> str:
    environment = os.environ | variables
    done = subprocess.run(["flwr", *words], env=environment, capture_output=True, text=True)
    if done.returncode:
        raise StudyError(f"flwr {words[0]} failed: {done.stdout}{done.stderr}")
    return done.stdout
