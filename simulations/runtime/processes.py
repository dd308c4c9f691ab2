"""Starting programs on this machine, and ending them."""

import os
import signal
import socket
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Self

from camdot.common.errors import DeploymentError

PATIENCE_SECONDS = 600


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listening:
        return listening.getsockname()[1]


def wait_until(condition: Callable[[], object], what: str, seconds: float = 180) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise DeploymentError(f"waited {seconds} s in vain for {what}")
        time.sleep(0.05)


class Processes:
    """Named programs, each with a log in `folder`. All of them end with the `with` block."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.running: dict[str, subprocess.Popen[bytes]] = {}
        folder.mkdir(parents=True, exist_ok=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for name in list(self.running):
            self.stop(name, signal.SIGKILL)

    def launch(self, name: str, *command: object, **environment: str) -> None:
        with (self.folder / f"{name}.log").open("ab") as log:
            self.running[name] = subprocess.Popen(
                list(map(str, command)),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=os.environ | environment,
                start_new_session=True,
            )

    def stop(self, name: str, how: signal.Signals = signal.SIGINT) -> int:
        """Signal the program's whole group, as a terminal does, and return its exit status."""
        with suppress(ProcessLookupError):
            os.killpg(self.running[name].pid, how)
        return self.finish(name)

    def finish(self, name: str) -> int:
        status = self.running[name].wait(PATIENCE_SECONDS)
        del self.running[name]
        return status

    def log(self, name: str) -> str:
        return (self.folder / f"{name}.log").read_text()
