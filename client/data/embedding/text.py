"""Embedding free text with a sentence model."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from camdot.client.data import limits
from camdot.client.data.dataset import Dataset
from camdot.client.data.embedding.embedder import Embedder
from camdot.client.data.names import listed, vector_names
from camdot.client.data.options import DEFAULT_TEXT_EMBEDDER
from camdot.common.errors import DataError

_BATCH_TOKENS = {"cpu": 1024, "cuda": 32_768}
_MOST_TOKENS, _MOST_CHARACTERS = 512, 10_000
_TOKENISED_AT_ONCE = 10_000


class TextEmbedder(Embedder[str]):
    FILES = ("config.json", "tokenizer_config.json", "model*.safetensors*")
    OPTIONAL_FILES = (
        *("tokenizer.json", "special_tokens_map.json", "vocab.*", "merges.txt", "*.model"),
        *("sentence_bert_config.json", "1_Pooling/config.json"),
    )
    LACKING = (
        'it needs the "text" extra: in the checkout, pip install ".[text]". Or leave the column '
        "out with --ignore"
    )
    preparation = b"the model's own pooling, or the mean over tokens; unit length"

    def load(self) -> tuple[Any, Any]:
        from transformers import AutoTokenizer

        tokenizer = AutoTokenizer.from_pretrained(self.folder, trust_remote_code=False)
        tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
        # In half precision, a text's vector would depend on the others in its batch.
        return self.network(half_precision=False), tokenizer

    def compute(self, items: Mapping[bytes, str]) -> Iterator[tuple[bytes, np.ndarray]]:
        """Texts of like length go together, so that little time is spent on padding."""
        (model, tokenizer), keys = self.loaded, list(items)
        most = self._setting("sentence_bert_config.json", "max_seq_length") or _MOST_TOKENS
        most = min(most, tokenizer.model_max_length)

        def tokenise(texts: list[str]) -> list[list[int]]:
            cut = [text[:_MOST_CHARACTERS] for text in texts]
            return tokenizer(cut, truncation=True, max_length=most)["input_ids"]

        self.check_vectors(*(self._forward(tokenise([text])) for text in ("yes", "yes", "1 2")))
        for start in range(0, len(keys), _TOKENISED_AT_ONCE):
            part = keys[start : start + _TOKENISED_AT_ONCE]
            tokens = dict(zip(part, tokenise([items[key] for key in part]), strict=True))
            part.sort(key=lambda key: len(tokens[key]))
            while part:
                count = max(1, _BATCH_TOKENS[model.device.type] // max(len(tokens[part[-1]]), 1))
                part, batch = part[:-count], part[-count:]
                yield from zip(batch, self._forward([tokens[key] for key in batch]), strict=True)

    def _forward(self, tokens: list[list[int]]) -> np.ndarray:
        import torch

        model, tokenizer = self.loaded
        inputs = tokenizer.pad({"input_ids": tokens}, return_tensors="pt").to(model.device)
        with torch.inference_mode():
            try:
                states = model(**inputs).last_hidden_state
            except (AttributeError, IndexError, RuntimeError, TypeError, ValueError) as error:
                raise DataError(f"the model {self.name!r} does not embed text") from error
            pooled = (states * inputs["attention_mask"][..., None]).sum(dim=1)
            if self._setting("1_Pooling/config.json", "pooling_mode_cls_token"):
                pooled = states[:, 0]
            return torch.nn.functional.normalize(pooled, dim=1).cpu().numpy()

    def _setting(self, file: str, key: str) -> Any:
        path = self.folder / file
        return json.loads(path.read_bytes()).get(key) if path.is_file() else None


class TextColumns:
    """Gives each part of one table its texts' vectors, as further numeric columns."""

    def __init__(self, model: str | None, device: str) -> None:
        self._model, self._device = model, device
        self._embedder: TextEmbedder | None = None

    def add_to(self, dataset: Dataset) -> Dataset:
        try:
            embedder = self._embedder = self._embedder or TextEmbedder(
                self._model or DEFAULT_TEXT_EMBEDDER, self._device
            )
        except DataError as error:
            raise DataError(f"column {listed(dataset.texts)} is free text, and {error}") from None
        parts, names = [np.asarray(dataset.numbers)], list(dataset.names or ())
        notes, warnings = list(dataset.notes), list(dataset.warnings)
        width = embedder.embed([hashlib.sha256().digest()], [""], "Embedding").vectors.shape[1]
        limits.check_shape(dataset.n_rows, len(names) + width * len(dataset.texts))
        for column, texts in dataset.texts.items():
            keys = [hashlib.sha256(text.encode()).digest() for text in texts]
            embedded = embedder.embed(keys, list(texts), f"Embedding {listed([column])}")
            embedded.vectors[texts == ""] = np.nan
            parts.append(embedded.vectors)
            names += vector_names(column, width)
            notes.append(f"column {column!r} is free text, {embedded.note}")
            warnings += embedded.warnings
        return replace(
            dataset,
            numbers=np.hstack([part for part in parts if part.shape[1]]),
            names=tuple(names),
            embedder=embedder.name,
            embedder_digest=embedder.digest,
            notes=tuple(notes),
            warnings=tuple(warnings),
        )
