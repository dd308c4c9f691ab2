"""Embedding text, beside the loop that transformers' documentation would lead one to write."""

import os
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from unittest.mock import patch

import pandas as pd
import torch

from camdot.client.data.embedding.text import TextEmbedder
from camdot.client.data.options import DEFAULT_TEXT_EMBEDDER
from camdot.client.data.reading import read
from camdot.common.devices import resolve_device
from camdot.simulations.benchmarks.measure import Comparison, timed
from camdot.simulations.options import ExperimentOptions

_BATCH = 32


def embedding(options: ExperimentOptions, scratch: Path) -> Iterator[Comparison]:
    if not (options.has_data("review-sentences") and find_spec("transformers")):
        yield Comparison("Embed text", note='needs --data and the "text" extra')
        return
    files = sorted(options.data_path("review-sentences").glob("*.csv"))
    table = pd.concat(map(pd.read_csv, files), ignore_index=True)[["text"]].dropna()
    model = TextEmbedder(DEFAULT_TEXT_EMBEDDER, options.device).folder
    _plain_loop(model, ["to warm up"], options.device)
    for count in (100,) if options.quick else (200, len(table)):
        sample = table.sample(count, random_state=0).reset_index(drop=True)
        theirs = timed(_plain_loop, model, list(sample["text"]), options.device)
        with patch.dict(os.environ, XDG_CACHE_HOME=str(scratch / f"empty cache {count}")):
            ours = timed(read, sample, text="text", device=options.device)
        cosines = torch.cosine_similarity(torch.tensor(ours.value.numbers), theirs.value)
        note = f"least cosine between the two vectors of a text {cosines.min():.4f}"
        work, peer = f"Embed {count:,} sentences, Python", "plain transformers loop"
        yield Comparison(work, "s", ours.seconds, peer, theirs.seconds, 0.77, 0.5, note)


def _plain_loop(folder: Path, texts: list[str], device_name: str) -> torch.Tensor:
    from transformers import AutoModel, AutoTokenizer

    device, tokenizer = resolve_device(device_name), AutoTokenizer.from_pretrained(folder)
    model, vectors = AutoModel.from_pretrained(folder).to(device).eval(), []
    for start in range(0, len(texts), _BATCH):
        batch = texts[start : start + _BATCH]
        inputs = tokenizer(batch, padding=True, truncation=True, return_tensors="pt").to(device)
        with torch.no_grad():
            states = model(**inputs).last_hidden_state
        vectors.append((states * inputs["attention_mask"][..., None]).sum(dim=1).cpu())
    return torch.cat(vectors)
