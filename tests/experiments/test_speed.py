import numpy as np
import pandas as pd
import pytest
import torch

from camdot.cli import main
from camdot.common.errors import CamdotError
from camdot.simulations.benchmarks.estimators import train_and_predict
from camdot.simulations.benchmarks.measure import Comparison, python
from camdot.simulations.datasets.synthetic import make_sites


@pytest.mark.parametrize(
    ("ours", "verdict"), [(1, "goal met"), (5, "met"), (6, "missed"), (np.nan, "not measured")]
)
def test_a_ratio_is_judged_against_its_limits(ours, verdict):
    assert Comparison("work", "s", ours, "peer", 10, required=0.5, goal=0.2).verdict == verdict


def test_peak_memory_is_the_commands_own():
    ballast = np.ones(50_000_000)
    idle, busy = (python("-c", f"b'x' * {size}").megabytes for size in (2, 200_000_000))
    assert idle < ballast.nbytes / 2e6
    assert 200 < busy < 200 + idle + 20


def test_a_failing_command_is_not_timed():
    with pytest.raises(CamdotError, match="ZeroDivisionError"):
        python("-c", "1 / 0")


def test_what_cannot_be_measured_is_reported_as_such(tmp_path):
    parts = ["office-caltech", "embed", "read"]
    assert not main(["experiment", "speed", "--quick", "--out", str(tmp_path), "--only", *parts])
    results = pd.read_csv(tmp_path / "results.csv").set_index("part")
    assert list(results.verdict[parts[:2]]) == ["not measured"] * 2
    assert list(results.ratio["read"]) == pytest.approx(
        list((results.ours / results.theirs)["read"])
    )
    assert (tmp_path / "ratios.png").exists()


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
def test_a_gpu_is_as_accurate_as_the_cpu():
    on_gpu, on_cpu = (train_and_predict(make_sites(4, 2000, 64), d).value for d in ("cuda", "cpu"))
    assert on_gpu == pytest.approx(on_cpu, abs=0.015)
