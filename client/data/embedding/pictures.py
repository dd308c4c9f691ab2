"""Embedding pictures, prepared as the model's own settings say."""

import json
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from camdot.client.data.embedding.embedder import Embedder
from camdot.client.data.pictures.decoding import HEADROOM, check_picture, decode
from camdot.common.errors import DataError

# Small batches stay in a CPU's cache, and are quicker than large ones.
_BATCH = {"cpu": 8, "cuda": 64}
_FORMAT_1 = b"whole picture, upright, on white, bicubic; pooled output"


class PictureEmbedder(Embedder[Path]):
    FILES = ("config.json", "preprocessor_config.json", "model*.safetensors*")
    LACKING = 'pictures need the "images" extra: in the checkout, pip install ".[images]"'

    def __init__(
        self, name: str, pictures: Path, expected_digest: str | None = None, device: str = "auto"
    ) -> None:
        super().__init__(name, device)
        self._pictures = pictures
        # A stored model of format 1 must get the vectors that it was fitted to.
        self.preparation = _FORMAT_1
        if self.digest != expected_digest:
            self.preparation = b"upright, on white, the model's own processor; pooled output"

    def load(self) -> tuple[Any, Any]:
        from transformers.models.auto.image_processing_auto import AutoImageProcessor

        model = self.network(half_precision=True)
        settings = json.loads((self.folder / "preprocessor_config.json").read_bytes())
        prepare = partial(_as_format_1, settings)
        if self.preparation != _FORMAT_1:
            processor = AutoImageProcessor.from_pretrained(
                self.folder, backend="pil", trust_remote_code=False
            )
            prepare = partial(_by_processor, processor)
        return getattr(model, "vision_model", model), (prepare, max(_input_size(settings)))

    def compute(self, items: Mapping[bytes, Path]) -> Iterator[tuple[bytes, np.ndarray]]:
        """The next batch is decoded while the model runs."""
        keys, names = list(items), list(items.values())
        # A bad file is named now, not after minutes of embedding.
        for name in names:
            check_picture(self._pictures, name)
        model, (prepare, side) = self.loaded
        noise = np.random.default_rng(0).integers(256, size=(2, side, side, 3), dtype=np.uint8)
        one, other = (prepare(Image.fromarray(pixels))[None] for pixels in noise)
        self.check_vectors(*(self._forward(pixels) for pixels in (one, one, other)))

        def pixels_of(name: Path) -> np.ndarray:
            return prepare(decode(self._pictures, name, side))

        step = _BATCH[model.device.type]
        with ThreadPoolExecutor(4) as pool:
            coming = pool.map(pixels_of, names[:step])
            for start in range(0, len(names), step):
                batch = list(coming)
                coming = pool.map(pixels_of, names[start + step : start + 2 * step])
                # A model that does not crop keeps each picture's own shape.
                runs = [self._forward(np.stack(list(run))) for _, run in groupby(batch, np.shape)]
                yield from zip(keys[start : start + step], np.concatenate(runs), strict=True)

    def _forward(self, pixels: np.ndarray) -> np.ndarray:
        import torch

        model = self.loaded[0]
        with torch.inference_mode():
            try:
                output = model(pixel_values=torch.from_numpy(pixels).to(model.device, model.dtype))
                pooled = getattr(output, "pooler_output", None)
                if pooled is None and output.last_hidden_state.ndim != 3:
                    raise DataError(
                        f"the model {self.name!r} gives no meaningful vector; name another"
                    )
                pooled = output.last_hidden_state[:, 0] if pooled is None else pooled
            except DataError:
                raise
            except (AttributeError, RuntimeError, TypeError, ValueError) as error:
                raise DataError(f"the model {self.name!r} does not embed pictures") from error
        return pooled.flatten(1).float().cpu().numpy()


def _by_processor(processor: Any, picture: Image.Image) -> np.ndarray:
    return np.asarray(processor(picture)["pixel_values"][0], np.float32)


def _as_format_1(settings: dict[str, Any], picture: Image.Image) -> np.ndarray:
    size = _input_size(settings)
    pixels = np.asarray(picture.resize(size, Image.Resampling.BICUBIC, reducing_gap=HEADROOM))
    mean, deviation = (
        255 * np.array(settings.get(key, default), np.float32)
        for key, default in (("image_mean", 0), ("image_std", 1))
    )
    return ((pixels - mean) / deviation).transpose(2, 0, 1)


def _input_size(settings: dict[str, Any]) -> tuple[int, int]:
    size = settings.get("crop_size") or settings.get("size") or 224
    if isinstance(size, int):
        return size, size
    return size.get("width") or size["shortest_edge"], size.get("height") or size["shortest_edge"]
