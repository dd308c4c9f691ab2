import os
from pathlib import Path

import pytest
from hypothesis import settings

import camdot  # noqa: F401  Switches Flower's telemetry off before any test imports Flower.

# The tests run in parallel processes, which many threads each would only slow down.
for library in ("OMP", "OPENBLAS", "MKL"):
    os.environ.setdefault(f"{library}_NUM_THREADS", "1")

settings.register_profile("quick", max_examples=30, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def real_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real data sets are not in ../shared/data")
    return folder
