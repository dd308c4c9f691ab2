"""A server and its sites as real processes on this machine, started by the real commands."""

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from camdot.client.provisioning import provision
from camdot.common.errors import DeploymentError
from camdot.simulations.runtime.processes import Processes, free_port

CAMDOT = (sys.executable, "-m", "camdot")


class LocalConsortium(Processes):
    """`prefixes` gives, by kit, a command that its programs run under."""

    def __init__(
        self,
        folder: Path,
        sites: Mapping[str, Path],
        host: str = "127.0.0.1",
        prefixes: Mapping[str, Sequence[str]] | None = None,
    ) -> None:
        super().__init__(folder)
        self.sites = dict(sites)
        self.kits = folder / "kits"
        self.port = free_port()
        self._prefixes = prefixes or {}
        provision.create(self.kits, list(sites), host, self.port, days=365)

    def start_server(self, *options: object) -> None:
        self.launch(provision.SERVER, *self._command("server", provision.SERVER, options))

    def start_site(self, name: str, *options: object) -> None:
        self.launch(name, *self._command("client", name, ("--data", self.sites[name], *options)))

    def start_request(self, target: str, study: str, *options: object) -> None:
        """The results go to `folder / study`. `finish(study)` waits for them."""
        options = ("--out", self.folder / study, *options)
        self.launch(study, *self._command("request", target, options))

    def request(self, target: str, study: str, *options: object) -> Path:
        self.start_request(target, study, *options)
        if self.finish(study):
            raise DeploymentError(f"the study failed:\n{self.log(study)}")
        return self.folder / study

    def _command(self, verb: str, kit: str, options: Sequence[object]) -> list[object]:
        return [*self._prefixes.get(kit, ()), *CAMDOT, verb, self.kits / kit, *options]
