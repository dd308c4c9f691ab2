"""A consortium's kits on Flower's own programs, with Flower's defaults. Unsafe for real data."""

import socket
import subprocess
import sysconfig
from os import environ, pathsep
from pathlib import Path

from cryptography.hazmat.primitives import serialization

from camdot.client.provisioning.provision import SERVER
from camdot.common.deployment.kit import TLS_FILE, Consortium, Identity
from camdot.simulations.runtime.consortium import LocalConsortium
from camdot.simulations.runtime.processes import PATIENCE_SECONDS, free_port, wait_until

_CONNECTION = "stock"
_BUNDLE = """
[project]
name = "bundle"
version = "1.0.0"

[tool.flwr.app]
publisher = "camdot"

[tool.flwr.app.components]
serverapp = "{apps}:server_app"
clientapp = "{apps}:client_app"
"""


class StockFlower:
    def __init__(self, consortium: LocalConsortium) -> None:
        self._consortium = consortium
        self.home = consortium.folder / "flower"
        self._authority = self.home / "authority.pem"
        self.bundle = self.home / "bundle"
        self.bundle.mkdir(parents=True)
        # Flower starts its helpers by name.
        path = sysconfig.get_path("scripts") + pathsep + environ["PATH"]
        self._environment = {"FLWR_HOME": str(self.home), "PATH": path}
        shared = Consortium.read(consortium.kits / next(iter(consortium.sites)))
        self._address = shared.address
        self._authority.write_text(shared.authority)
        (self.home / "config.toml").write_text(
            f'[superlink]\ndefault = "{_CONNECTION}"\n[superlink.{_CONNECTION}]\n'
            f"address = '{self._address}'\nroot-certificates = '{self._authority}'\n"
        )

    def start_superlink(self) -> None:
        tls = self._consortium.kits / SERVER / TLS_FILE
        self._consortium.launch(
            "superlink",
            *("flower-superlink", "--host", self._address.host, "--port", self._address.port),
            *("--ssl-ca-certfile", self._authority, "--ssl-certfile", tls, "--ssl-keyfile", tls),
            "--enable-supernode-auth",
            **self._environment,
        )
        wait_until(self._is_listening, "the SuperLink")

    def register(self, name: str) -> None:
        key = serialization.load_pem_private_key(
            Identity.read(self._consortium.kits / name).node_key.encode(), None
        )
        ssh, plain = serialization.PrivateFormat.OpenSSH, serialization.NoEncryption()
        (self.home / name).write_bytes(key.private_bytes(serialization.Encoding.PEM, ssh, plain))
        public = self.home / f"{name}.pub"
        public.write_bytes(
            key.public_key().public_bytes(
                serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH
            )
        )
        self._flwr("supernode", "register", public, _CONNECTION, "--name", name)

    def start_supernode(self, name: str) -> None:
        kit, data = self._consortium.kits / name, self._consortium.sites[name]
        self._consortium.launch(
            name,
            *("flower-supernode", "--superlink", self._address),
            *("--root-certificates", self._authority),
            *("--auth-supernode-private-key", self.home / name),
            *("--host", "127.0.0.1", "--port", free_port()),
            *("--node-config", f'kit="{kit}" data="{data}"'),
            **self._environment,
        )

    def submit(self, apps: str) -> None:
        """Start a run of `server_app` and `client_app`, from the module named `apps`."""
        (self.bundle / "pyproject.toml").write_text(_BUNDLE.format(apps=apps))
        self._flwr("run", self.bundle, _CONNECTION)

    def await_end(self) -> None:
        """A ServerApp's process is detached, and lingers if its SuperLink goes first."""

        def has_ended() -> bool:
            return "/v1/runtime/push-task-output" in self._consortium.log("superlink")

        wait_until(has_ended, "the end of the run", PATIENCE_SECONDS)

    def _flwr(self, *arguments: str | Path) -> None:
        environment = environ | self._environment
        subprocess.run(["flwr", *arguments], env=environment, check=True, stdout=subprocess.DEVNULL)

    def _is_listening(self) -> bool:
        with socket.socket() as line:
            return line.connect_ex((self._address.host, self._address.port)) == 0
