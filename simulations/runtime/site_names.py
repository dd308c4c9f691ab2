"""Naming the sites of a simulation."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from camdot.client.data.text_files import UNPACKERS
from camdot.common.errors import SettingsError

MAX_SITES = 10_000


def name_sites(sites: Mapping[str, Any] | Iterable[str | os.PathLike[str]]) -> dict[str, Any]:
    """Map each name to its data, in order of name."""
    if isinstance(sites, str | os.PathLike):
        sites = [sites]
    named: dict[str, Any] = {}
    for name, data in sites.items() if isinstance(sites, Mapping) else map(_split, sites):
        if not isinstance(name, str) or not name.isprintable() or not name.strip():
            raise SettingsError(f"{name!r} cannot name a site; use printable text")
        if name in named:
            raise SettingsError(
                f"two sites are named {name!r} ({named[name]} and {data}); "
                "give each a name as NAME=PATH"
            )
        named[name] = data
    if len(named) > MAX_SITES:
        raise SettingsError(f"there are {len(named):,} sites; the limit is {MAX_SITES:,}")
    return dict(sorted(named.items()))


def _split(site: str | os.PathLike[str]) -> tuple[str, Path]:
    if not isinstance(site, str | os.PathLike):
        raise SettingsError("sites that are not paths need names: pass {name: data, ...}")
    name, path = split_name(site)
    if name is None:
        name = Path(os.path.abspath(path)).name if path.is_dir() else _stem(path)  # noqa: PTH100
    return name, path


def _stem(path: Path) -> str:
    return (path.with_suffix("") if path.suffix.lower() in UNPACKERS else path).stem


def split_name(entry: str | os.PathLike[str]) -> tuple[str | None, Path]:
    """`NAME=PATH`, or a path with no name."""
    name, separator, rest = os.fspath(entry).partition("=")
    is_named = separator and not Path(entry).exists()
    return (name, Path(rest).expanduser()) if is_named else (None, Path(entry))
