"""Federated multi-source transfer learning.

`simulate` runs a study on one machine, and `load` opens the model that a study wrote. The
learner and the heads are also scikit-learn estimators.
"""

import os
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

# Flower reads these when it is first imported, and would otherwise call its makers' servers.
os.environ["FLWR_TELEMETRY_ENABLED"] = "0"
os.environ["FLWR_DISABLE_UPDATE_CHECK"] = "1"
os.environ["FLWR_DISABLE_RUNTIME_DEPENDENCY_INSTALLATION"] = "1"

# Python started in a checkout finds this folder before the installed package. There, `client`,
# `server` and the other subpackages lie beside it.
if not Path(__file__).with_name("common").is_dir():
    __path__.append(str(Path(__file__).parents[1]))

if TYPE_CHECKING:
    from camdot.api import simulate as simulate
    from camdot.client.results.model import load as load
    from camdot.common.errors import CamdotError as CamdotError
    from camdot.estimators.autoencoder import AutoencoderDetector as AutoencoderDetector
    from camdot.estimators.deep_svdd import DeepSVDD as DeepSVDD
    from camdot.estimators.openmax import CROSR as CROSR
    from camdot.estimators.openmax import OpenMax as OpenMax
    from camdot.estimators.scnn import SCNNClassifier as SCNNClassifier

# Imported on first use, so that `camdot --help` loads neither torch nor Flower.
_HOMES = {
    "SCNNClassifier": "camdot.estimators.scnn",
    "simulate": "camdot.api",
    "load": "camdot.client.results.model",
    "CamdotError": "camdot.common.errors",
    "AutoencoderDetector": "camdot.estimators.autoencoder",
    "CROSR": "camdot.estimators.openmax",
    "DeepSVDD": "camdot.estimators.deep_svdd",
    "OpenMax": "camdot.estimators.openmax",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'camdot' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, *(name for name in globals() if name.startswith("__"))]
