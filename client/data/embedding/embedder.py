"""What all embedders share: finding the model, knowing it by its content, and the cache."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

import numpy as np

from camdot.client.data.embedding.cache import EmbeddingCache
from camdot.common.errors import DataError
from camdot.common.progress import progress

Item = TypeVar("Item")
_NARROWEST = 16


class Embedded(NamedTuple):
    vectors: np.ndarray
    note: str
    warnings: tuple[str, ...]


class Embedder(ABC, Generic[Item]):
    """`name` is a folder, or `name` or `name@revision` on the Hugging Face hub.

    The model is loaded only if something is to be embedded.
    """

    # The files that the model must have, and others that count if it has them.
    FILES: ClassVar[tuple[str, ...]]
    OPTIONAL_FILES: ClassVar[tuple[str, ...]] = ()
    # What to do if transformers is not installed.
    LACKING: ClassVar[str]
    # Part of the digest: change it when an item would get another vector from the same model.
    preparation: bytes

    def __init__(self, name: str, device: str = "auto") -> None:
        self._device = device
        if find_spec("transformers") is None:
            raise DataError(self.LACKING)
        # A model file keeps this name, and must find the very same model from anywhere.
        if Path(name).is_dir():
            self.folder = Path(name).resolve()
            self.name = str(self.folder)
        else:
            self.folder = self._from_hub(name)
            self.name = f"{name.partition('@')[0]}@{self.folder.name}"
        if not self._is_complete(self.folder):
            raise DataError(f"the model {name!r} must have the files {', '.join(self.FILES)}")

    @property
    def digest(self) -> str:
        patterns = (*self.FILES, *self.OPTIONAL_FILES)
        paths = [path for files in patterns for path in sorted(self.folder.glob(files))]
        parts = (_file_digest(path, path.stat().st_mtime_ns) for path in paths)
        return hashlib.sha256(self.preparation + b"".join(parts)).hexdigest()

    def embed(self, keys: Sequence[bytes], items: Sequence[Item], description: str) -> Embedded:
        """A float32 row for each item. Its key is a digest of its content."""
        with EmbeddingCache(self.digest) as stored:
            vectors = stored.fetch(set(keys))
            new = {key: item for key, item in zip(keys, items, strict=True) if key not in vectors}
            for key, vector in progress(self.compute(new), description, len(new)) if new else ():
                vectors[key] = vector
                stored.store(key, vector)
        note = f"embedded by {self.name}: {len(new):,} new, the rest from the cache"
        return Embedded(np.stack([vectors[key] for key in keys]), note, stored.warnings)

    @abstractmethod
    def compute(self, items: Mapping[bytes, Item]) -> Iterator[tuple[bytes, np.ndarray]]: ...

    @abstractmethod
    def load(self) -> tuple[Any, Any]:
        """The network, and what prepares its input."""

    @cached_property
    def loaded(self) -> tuple[Any, Any]:
        from safetensors import SafetensorError
        from transformers.utils import logging

        logging.disable_progress_bar()
        logging.set_verbosity_error()
        try:
            return self.load()
        except (
            OSError,
            ImportError,
            LookupError,
            RuntimeError,
            SafetensorError,
            ValueError,
        ) as error:
            raise DataError(f"the model {self.name!r} cannot be loaded: {error}") from error

    def network(self, *, half_precision: bool) -> Any:
        import torch
        from transformers import AutoModel

        from camdot.common.devices import resolve_device

        device = resolve_device(self._device)
        # Where the hardware lacks bfloat16, emulating it is slower than float32.
        if device.type == "cuda":
            has_bfloat16 = torch.cuda.is_bf16_supported(including_emulation=False)
        else:
            has_bfloat16 = torch.cpu._is_avx512_bf16_supported()
        model, loading = AutoModel.from_pretrained(
            self.folder,
            dtype=torch.bfloat16 if has_bfloat16 and half_precision else torch.float32,
            use_safetensors=True,
            trust_remote_code=False,
            output_loading_info=True,
        )
        # Weights that the files lack are drawn at random, and so would differ between sites.
        if missing := set(loading["missing_keys"]):
            if not all(key.startswith("pooler.") for key in missing):
                raise ValueError(f"its files lack the weights {min(missing)}")
            model.pooler = None
        return model.to(device).eval()

    def check_vectors(self, first: np.ndarray, again: np.ndarray, other: np.ndarray) -> None:
        """Given the vectors of one item twice, and of another item."""
        apart = np.linalg.norm(first - other)
        if first.size < _NARROWEST or not apart > 0:
            raise DataError(f"the model {self.name!r} gives no meaningful vector; name another")
        if np.linalg.norm(first - again) > 1e-3 * apart:
            raise DataError(
                f"the model {self.name!r} gives two embeddings for the same input, as those that "
                "mask it at random do; name another"
            )

    def _from_hub(self, name: str) -> Path:
        """The hub is asked only for a model that is not on this machine yet."""
        from huggingface_hub import snapshot_download, try_to_load_from_cache

        repository, _, revision = name.partition("@")
        try:
            cached = try_to_load_from_cache(repository, "config.json", revision=revision or None)
            if isinstance(cached, str) and self._is_complete(Path(cached).parent):
                return Path(cached).parent
            wanted = [*self.FILES, *self.OPTIONAL_FILES]
            return Path(
                snapshot_download(repository, revision=revision or None, allow_patterns=wanted)
            )
        except Exception as error:
            # Proxies and transports raise errors of many unrelated types.
            raise DataError(
                f"the model {name!r} is not a folder, and could not be fetched from the Hugging "
                f"Face hub ({type(error).__name__}); check its name and any proxy, or name a "
                f"folder "
                "that holds it"
            ) from error

    def _is_complete(self, folder: Path) -> bool:
        return all(any(folder.glob(files)) for files in self.FILES)


@cache
def _file_digest(path: Path, modified: int) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
