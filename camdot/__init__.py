"""Federated multi-source transfer learning."""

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
    from camdot.client.model import load as load
    from camdot.common.errors import CamdotError as CamdotError
    from camdot.common.heads.autoencoder import AutoencoderDetector as AutoencoderDetector
    from camdot.common.heads.crosr import CROSR as CROSR
    from camdot.common.heads.deep_svdd import DeepSVDD as DeepSVDD
    from camdot.common.heads.openmax import OpenMax as OpenMax
    from camdot.server.estimator import SCNNClassifier as SCNNClassifier
    from camdot.simulations.simulate import simulate as simulate

# Imported on first use, so that `camdot --help` loads neither torch nor Flower.
_HOMES = {
    "SCNNClassifier": "camdot.server.estimator",
    "simulate": "camdot.simulations.simulate",
    "load": "camdot.client.model",
    "CamdotError": "camdot.common.errors",
    "AutoencoderDetector": "camdot.common.heads.autoencoder",
    "CROSR": "camdot.common.heads.crosr",
    "DeepSVDD": "camdot.common.heads.deep_svdd",
    "OpenMax": "camdot.common.heads.openmax",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'camdot' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
