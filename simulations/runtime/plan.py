"""What a simulation is asked to do, checked before any data is read."""

import os
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from camdot.client.data.dataset import Dataset
from camdot.client.data.names import listed
from camdot.client.data.options import DATA_OPTIONS
from camdot.client.data.reading import read
from camdot.client.privacy.policy import Policy
from camdot.common.devices import resolve_device
from camdot.common.errors import CamdotError, DataError, SettingsError, StudyError
from camdot.common.files import check_writable_folder
from camdot.common.protocol.faults import Fault, Refusal
from camdot.common.settings import check_normal, make_settings, make_wanted
from camdot.simulations.runtime import splitting
from camdot.simulations.runtime.site_names import name_sites, split_name

# For these a source is left out, as a real one would be.
_DECLINED = (Fault.UNLABELLED, Fault.POLICY, Fault.HELD_BACK, Fault.SPENT)


class Plan:
    """Takes the arguments of `simulate`."""

    def __init__(self, sites: Any, target: str | None = None, **options: Any) -> None:
        self._reading = {name: options.pop(name, None) for name in DATA_OPTIONS}
        out, self._normal = options.pop("out", None), options.pop("normal", None)
        self._split, self._skew = options.pop("split", None), options.pop("skew", 0)
        policy = options.pop("policy", None)
        self.wanted = make_wanted(options.pop("find", None), options.pop("recall", None))
        self.settings = make_settings(**options)
        resolve_device(self.settings.device)
        self._reading["device"] = self.settings.device
        check_normal(self._normal, self.settings)
        if self._split is not None:
            self.names = splitting.site_names(self._split, self._skew)
            self._data = splitting.sole_data(sites)
        elif self._skew:
            raise SettingsError("--skew says how to split one data set; add --split N")
        else:
            self._data = name_sites(sites)
            self.names = list(self._data)
        if target is None and self._split is None:
            raise SettingsError(f"name the site to label with --target: {listed(self.names)}")
        self.target = self.names[0] if target is None else target
        if self.target not in self.names:
            raise SettingsError(f"unknown target {target!r}; the sites are {listed(self.names)}")
        self.policies = _read_policies(policy, self.names)
        self.out = None if out is None else Path(out)
        if self.out is not None:
            check_writable_folder(self.out)

    def read(self, name: str) -> Dataset:
        return self._read(name, self._data[name]) if self._split is None else self._shares[name]

    def read_normal(self) -> Dataset | None:
        return None if self._normal is None else self._read(self.target, self._normal)

    def source_warnings(self, name: str, dataset: Dataset) -> list[str]:
        """Between real sites these stay at their source, since they may quote its data."""
        if name == self.target or self._split is not None:
            return []
        return [f"site {name!r}: {warning}" for warning in dataset.warnings]

    @cached_property
    def _shares(self) -> dict[str, Dataset]:
        whole = read(self._data, labelled=True, **self._reading)
        return splitting.split_dataset(whole, self.names, self._skew, self.settings.seed)

    def _read(self, name: str, data: Any) -> Dataset:
        # A source that lacks the column named by `label` is a mistake, not an unlabelled site.
        labelled = self._reading["label"] is not None and name != self.target
        private = self.policies[name].is_private and name != self.target
        try:
            return read(data, labelled=labelled, shared=True, cell_by_cell=private, **self._reading)
        except DataError as error:
            raise _SiteError(f"site {name!r}: {error}") from error


def _read_policies(given: Any, names: list[str]) -> dict[str, Policy]:
    """A path is for every site that has none of its own, as `{name: path}` or `NAME=PATH`."""
    if isinstance(given, Mapping):
        paths = dict(given)
    else:
        entries = [given] if isinstance(given, str | os.PathLike) else list(given or ())
        named = [split_name(entry) for entry in entries]
        if len(paths := dict(named)) < len(named):
            raise SettingsError("--policy gives a site two policies; give each site one")
    if unknown := [name for name in paths if name is not None and name not in names]:
        raise SettingsError(
            f"--policy names no site in {listed(unknown)}; the sites are {listed(names)}"
        )
    policies = {name: Policy.from_file(Path(path)) for name, path in paths.items()}
    return {name: policies.get(name, policies.get(None, Policy())) for name in names}


class _SiteError(StudyError, DataError):
    pass


def stop_study(site: str, error: Exception) -> None:
    """One person holds all the data here, so they hear of a fault at once and in full."""
    if isinstance(error, Refusal) and error.fault in _DECLINED:
        return
    if isinstance(error, CamdotError) and not isinstance(error, _SiteError):
        raise _SiteError(f"site {site!r}: {error}") from error
    raise error
