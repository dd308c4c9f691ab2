"""The TOML file that tells the server and each node what to simulate."""

import os
import tomllib
from functools import lru_cache
from pathlib import Path

from camdot.common.errors import SettingsError
from camdot.simulations.runtime.plan import Plan


@lru_cache(maxsize=1)
def load_plan(study: str) -> Plan:
    """Also enters the folder that the file's paths start from: its own, or its `folder`."""
    if not Path(study).is_absolute():
        raise SettingsError(f"the run config 'study' must be a file's absolute path, not {study!r}")
    try:
        arguments = tomllib.loads(Path(study).read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise SettingsError(f"the study file {study} cannot be read: {error}") from error
    for name in ("sites", "out"):
        if name not in arguments:
            raise SettingsError(f"the study file {study} must set {name!r}")
    os.chdir(Path(study).parent / arguments.pop("folder", "."))
    return Plan(**arguments)
