"""Time and peak memory of a call or a command, and the comparison of two such figures."""

import multiprocessing
import os
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from math import isnan, nan
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from camdot.common.errors import CamdotError

T = TypeVar("T")
_BYTES_PER_UNIT = 1 if sys.platform == "darwin" else 1024


class Cost(NamedTuple):
    seconds: float
    megabytes: float = nan
    value: Any = None


@dataclass(frozen=True)
class Comparison:
    """`required` and `goal` are the largest ratios of ours to theirs that meet them."""

    work: str
    unit: str = ""
    ours: float = nan
    peer: str = ""
    theirs: float = nan
    required: float = nan
    goal: float = nan
    note: str = ""

    @property
    def ratio(self) -> float:
        return self.ours / self.theirs if self.theirs else nan

    @property
    def verdict(self) -> str:
        if isnan(self.ours):
            return "not measured"
        if self.ratio <= self.goal:
            return "goal met"
        if isnan(self.required):
            return "" if isnan(self.goal) else "goal missed"
        return "met" if self.ratio <= self.required else "missed"


def timed(work: Callable[..., Any], *arguments: Any, **keywords: Any) -> Cost:
    started = time.perf_counter()
    value = work(*arguments, **keywords)
    return Cost(time.perf_counter() - started, value=value)


def peak_megabytes(who: int = resource.RUSAGE_SELF) -> float:
    return resource.getrusage(who).ru_maxrss * _BYTES_PER_UNIT / 1e6


def in_fresh_process(work: Callable[..., T], *arguments: Any) -> T:
    # A direct child would start with this process's peak memory on its record.
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(work, *arguments).result()


def python(*arguments: object, **variables: object) -> Cost:
    """Run a new interpreter, from its start to its exit. The value is what it printed."""
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    return in_fresh_process(_run, [sys.executable, *map(str, arguments)], environment)


def command(*arguments: object, **variables: object) -> Cost:
    return python("-m", "camdot", *arguments, **variables)


def side_by_side(*runs: Callable[[], Cost], repeats: int = 3) -> list[float]:
    """The median seconds of each. They take turns, so that a busy spell slows them all."""
    rounds = [[run().seconds for run in runs] for _ in range(repeats)]
    return [statistics.median(seconds) for seconds in zip(*rounds, strict=True)]


def resident_bytes(pid: int, field: str = "VmRSS") -> int:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(1024 * int(line.split()[1]) for line in lines if line.startswith(field))


def _run(words: list[str], environment: dict[str, str]) -> Cost:
    seconds, _, done = timed(subprocess.run, words, capture_output=True, text=True, env=environment)
    if done.returncode:
        raise CamdotError(f"a timed command failed: {' '.join(words)}\n{done.stderr}")
    return Cost(seconds, peak_megabytes(resource.RUSAGE_CHILDREN), done.stdout + done.stderr)
