"""Choosing where torch computes."""

import torch

from camdot.common.errors import SettingsError


def resolve_device(name: str) -> torch.device:
    """Turn `auto`, `cpu`, `cuda` or `cuda:N` into a device that this machine has."""
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    if name == "auto":
        return torch.device(gpus[0] if gpus else "cpu")
    known = ["cpu", "cuda", *gpus] if gpus else ["cpu"]
    if name not in known:
        raise SettingsError(f"device {name!r} is not available; choose auto, {', '.join(known)}")
    return torch.device(name)
