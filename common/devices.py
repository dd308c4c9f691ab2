"""Choosing where torch computes."""

import warnings

import numpy as np
import torch

from camdot.common.errors import SettingsError

CPU = torch.device("cpu")


def resolve_device(name: str) -> torch.device:
    """Turn `auto`, `cpu`, `cuda` or `cuda:N` into a device that computes."""
    if name == "cpu":
        return torch.device(name)
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    if name == "auto":
        return torch.device(next((gpu for gpu in gpus if not _failure(gpu)), "cpu"))
    known = ["cpu", "cuda", *gpus] if gpus else ["cpu"]
    if name not in known:
        raise SettingsError(f"device {name!r} is not available; choose auto, {', '.join(known)}")
    if failure := _failure(name):
        raise SettingsError(f"this build of torch cannot compute on {name!r} ({failure}); use cpu")
    return torch.device(name)


def on(device: torch.device, values: np.ndarray) -> torch.Tensor:
    """In single precision. On the CPU it may share the array's memory."""
    return torch.from_numpy(values).to(device, torch.float32)


def _failure(gpu: str) -> str:
    """A driver also lists GPUs that are too old or too new for this torch, full or taken."""
    try:
        with warnings.catch_warnings(action="ignore"):
            ones = torch.ones(1, 1, 2, 2, device=gpu)
            torch.nn.functional.conv2d(ones @ ones, ones).item()
    except (AssertionError, RuntimeError) as error:
        return str(error).partition("\n")[0] or type(error).__name__
    return ""
