"""Embedding pictures, beside the loop that transformers' documentation would lead one to write."""

import os
import shutil
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
from PIL import Image

from camdot.client.data.embedding.pictures import PictureEmbedder
from camdot.client.data.options import DEFAULT_EMBEDDER
from camdot.client.data.reading import read
from camdot.common.devices import resolve_device
from camdot.simulations.baselines.peers import pooled_regression
from camdot.simulations.benchmarks.measure import Comparison, command, timed
from camdot.simulations.datasets.office_caltech import given_folder, read_sites
from camdot.simulations.datasets.suites import Sites
from camdot.simulations.options import ExperimentOptions

_BATCH = 32
_MEAN, _DEVIATION = np.array([(0.485, 0.456, 0.406), (0.229, 0.224, 0.225)], np.float32)


def embedding(options: ExperimentOptions, scratch: Path) -> Iterator[Comparison]:
    folder = given_folder(options)
    if folder is None or not find_spec("transformers"):
        yield Comparison("Embed pictures", note='needs --data and the "images" extra')
        return
    chosen = sorted((folder / "images").glob("*/*/*.jpg"))[:: 80 if options.quick else 16]
    sample = scratch / "pictures"
    sample.mkdir()
    files = [Path(shutil.copy(path, sample / f"{n:04}.jpg")) for n, path in enumerate(chosen)]
    model = PictureEmbedder(DEFAULT_EMBEDDER, Path()).folder
    _plain_loop(model, files[:1])
    theirs = timed(_plain_loop, model, files)
    with patch.dict(os.environ, XDG_CACHE_HOME=str(scratch / "empty cache")):
        ours, again = timed(read, sample), timed(read, sample)
    work, peer = f"Embed {len(files)} pictures, Python", "plain transformers loop"
    cosines = torch.cosine_similarity(torch.tensor(ours.value.numbers), torch.tensor(theirs.value))
    note = f"least cosine between the two vectors of a picture {cosines.min():.4f}"
    yield Comparison(work, "s", ours.seconds, peer, theirs.seconds, 1 / 1.3, 1 / 2, note)
    yield Comparison(f"{work}, cached", "s", again.seconds, peer, theirs.seconds)
    cold = command("inspect", sample, XDG_CACHE_HOME=scratch / "another cache").seconds
    work = f"camdot inspect, {len(files)} new pictures"
    yield Comparison(work, "s", cold, peer, theirs.seconds, note="imports count for CAMDOT only")
    if not options.quick and (folder / "dinov2-small").is_dir():
        error, their_error = (_error(read_sites(folder, f)) for f in ("images", "dinov2-small"))
        work, note = "Error of a classifier on all embedded pictures", "within 0.2 points"
        peer = "stored float32 features"
        yield Comparison(work, "%", error, peer, their_error, 1 + 0.2 / their_error, note=note)


def _plain_loop(folder: Path, files: list[Path]) -> np.ndarray:
    from transformers import AutoModel
    from transformers.utils import logging

    logging.disable_progress_bar()
    device = resolve_device("auto")
    model, vectors = AutoModel.from_pretrained(folder).to(device).eval(), []
    for start in range(0, len(files), _BATCH):
        pictures = [
            _middle(Image.open(path).convert("RGB")) for path in files[start : start + _BATCH]
        ]
        pixels = (np.array(pictures, np.float32) / 255 - _MEAN) / _DEVIATION
        with torch.no_grad():
            output = model(pixel_values=torch.from_numpy(pixels).permute(0, 3, 1, 2).to(device))
        vectors.append(output.pooler_output.cpu().numpy())
    return np.concatenate(vectors)


def _middle(picture: Image.Image) -> Image.Image:
    """As the model's settings say: the shorter side becomes 256, and the middle 224 are kept."""
    width, height = (256 * side // min(picture.size) for side in picture.size)
    left, top = (width - 224) // 2, (height - 224) // 2
    resized = picture.resize((width, height), Image.Resampling.BICUBIC)
    return resized.crop((left, top, left + 224, top + 224))


def _error(sites: Sites) -> float:
    """Percent of all pictures, each site being labelled from the others."""
    wrong = [
        pooled_regression([sites[other] for other in sites if other != name], rows, 0).labels
        != labels
        for name, (rows, labels) in sites.items()
    ]
    return 100 * float(np.concatenate(wrong).mean())
