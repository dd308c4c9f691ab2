"""What every experiment is told."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from camdot.common.errors import DataError, SettingsError

FEATURES = ("surf", "images")


@dataclass(frozen=True)
class ExperimentOptions:
    out: Path
    data: Path | None = None
    quick: bool = False
    seeds: int = 3
    device: str = "auto"
    features: str = FEATURES[0]
    only: Collection[str] = ()

    def chosen_parts(self, parts: Collection[str]) -> list[str]:
        """The parts of an experiment that `--only` names, or else all of them."""
        if unknown := [name for name in self.only if name not in parts]:
            raise SettingsError(f"--only takes {', '.join(parts)}; not {unknown[0]!r}")
        return [name for name in parts if name in self.only or not self.only]

    def has_data(self, relative: str) -> bool:
        return self.data is not None and (self.data / relative).exists()

    def data_path(self, relative: str) -> Path:
        """Find a file or folder under `--data`."""
        if self.data is None:
            raise DataError(f"this experiment needs --data, a folder that holds {relative}")
        if not (path := self.data / relative).exists():
            raise DataError(f"{path} does not exist; --data takes the folder that holds {relative}")
        return path
