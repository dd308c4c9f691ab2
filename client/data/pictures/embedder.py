"""A pretrained vision model, from the Hugging Face hub or a folder, that turns pictures to rows."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from camdot.client.data.pictures.decoding import decode
from camdot.common.errors import DataError

# Part of the digest: change it when a picture would get another vector from the same model.
_PREPARATION = b"whole picture, upright, on white, bicubic; pooled output"
_FILES = ["config.json", "preprocessor_config.json", "model*.safetensors*"]
# Small batches stay in a CPU's cache, and are quicker than large ones.
_BATCH = {"cpu": 8, "cuda": 64}


class Embedder:
    """The model is loaded only if a picture is to be embedded."""

    def __init__(self, name: str) -> None:
        if find_spec("transformers") is None:
            raise DataError(
                'pictures need the "images" extra: in the checkout, pip install ".[images]"'
            )
        is_local = Path(name).is_dir()
        self.folder = Path(name).resolve() if is_local else _from_hub(name)
        # A model file keeps this name, and may be used from another working folder.
        self.name = str(self.folder) if is_local else name
        if not _is_complete(self.folder):
            raise DataError(f"the model {name!r} must have the files {', '.join(_FILES)}")
        digest = hashlib.sha256(_PREPARATION)
        for path in [path for files in _FILES for path in sorted(self.folder.glob(files))]:
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        self.digest = digest.hexdigest()

    def embed(self, folder: Path, names: Sequence[Path]) -> Iterator[np.ndarray]:
        """Batches of float32 rows. The next batch is decoded while the model runs."""
        model, size, mean, deviation = self._loaded
        step = _BATCH[model.device.type]
        with ThreadPoolExecutor(4) as pool:
            coming = pool.map(lambda name: decode(folder, name, size), names[:step])
            for start in range(step, len(names) + step, step):
                pixels = np.stack(list(coming))
                coming = pool.map(
                    lambda name: decode(folder, name, size), names[start : start + step]
                )
                yield self._forward(model, ((pixels - mean) / deviation).transpose(0, 3, 1, 2))

    def _forward(self, model: Any, pixels: np.ndarray) -> np.ndarray:
        import torch

        with torch.inference_mode():
            try:
                output = model(pixel_values=torch.from_numpy(pixels).to(model.device, model.dtype))
                pooled = getattr(output, "pooler_output", None)
                pooled = output.last_hidden_state[:, 0] if pooled is None else pooled
            except (AttributeError, TypeError, ValueError) as error:
                raise DataError(f"the model {self.name!r} does not embed pictures") from error
        return pooled.flatten(1).float().cpu().numpy()

    @cached_property
    def _loaded(self) -> tuple[Any, tuple[int, int], np.ndarray, np.ndarray]:
        from safetensors import SafetensorError

        try:
            settings = json.loads((self.folder / "preprocessor_config.json").read_bytes())
            mean, deviation = (
                255 * np.array(settings.get(key, default), np.float32)
                for key, default in (("image_mean", 0), ("image_std", 1))
            )
            return _load_model(self.folder), _input_size(settings), mean, deviation
        except (OSError, LookupError, RuntimeError, SafetensorError, ValueError) as error:
            raise DataError(f"the model {self.name!r} cannot be loaded: {error}") from error


def _from_hub(name: str) -> Path:
    """The hub is asked only for a model that is not on this machine yet."""
    from huggingface_hub import snapshot_download, try_to_load_from_cache

    try:
        cached = try_to_load_from_cache(name, "config.json")
        if isinstance(cached, str) and _is_complete(Path(cached).parent):
            return Path(cached).parent
        return Path(snapshot_download(name, allow_patterns=_FILES))
    except (OSError, ValueError) as error:
        raise DataError(
            f"the model {name!r} is not a folder, and could not be fetched from the Hugging Face "
            f"hub ({type(error).__name__}); check its name, or name a folder that holds it"
        ) from error


def _is_complete(folder: Path) -> bool:
    return all(any(folder.glob(files)) for files in _FILES)


def _input_size(settings: dict[str, Any]) -> tuple[int, int]:
    size = settings.get("crop_size") or settings["size"]
    if isinstance(size, int):
        return size, size
    return size.get("width") or size["shortest_edge"], size.get("height") or size["shortest_edge"]


def _load_model(folder: Path) -> Any:
    import torch
    from transformers import AutoModel
    from transformers.utils import logging

    from camdot.common.devices import resolve_device

    device = resolve_device("auto")
    # Where the hardware lacks bfloat16, emulating it is slower than float32.
    if device.type == "cuda":
        has_bfloat16 = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        has_bfloat16 = torch.cpu._is_avx512_bf16_supported()
    logging.disable_progress_bar()
    logging.set_verbosity_error()
    model, loading = AutoModel.from_pretrained(
        folder,
        dtype=torch.bfloat16 if has_bfloat16 else torch.float32,
        use_safetensors=True,
        trust_remote_code=False,
        output_loading_info=True,
    )
    # Weights that the files lack are drawn at random, and so would differ between sites.
    if missing := set(loading["missing_keys"]):
        if not all(key.startswith("pooler.") for key in missing):
            raise ValueError(f"its files lack the weights {min(missing)}")
        model.pooler = None
    return getattr(model, "vision_model", model).to(device).eval()
