"""Folders of pictures: `class/picture.jpg` with labels, or a flat folder without."""

import hashlib
import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from camdot.client.data import limits
from camdot.client.data.dataset import Dataset
from camdot.client.data.embedding.pictures import PictureEmbedder
from camdot.client.data.names import label_text, listed
from camdot.client.data.options import DEFAULT_EMBEDDER, PICTURE_SUFFIXES, ReadOptions
from camdot.client.data.pictures.decoding import ignoring_size_warnings
from camdot.common.errors import DataError

# Pictures that Pillow cannot open. Passing over them would lose rows unnoticed.
_OTHER_PICTURES = (".heic", ".heif", ".dcm", ".cr2", ".nef", ".arw", ".dng", ".jxl")
_STREAMED_PICTURES = 4096


def read_pictures(path: Path, options: ReadOptions) -> Iterator[Dataset]:
    folder, files = (path, list(_walk(path, set()))) if path.is_dir() else (path.parent, [path])
    names = [file.relative_to(folder) for file in files]
    pictures = [name for name in names if name.suffix.lower() in PICTURE_SUFFIXES]
    if others := [name for name in names if name.suffix.lower() in _OTHER_PICTURES]:
        raise DataError(f"{listed(others)} cannot be read; convert such pictures to JPEG or PNG")
    if not pictures:
        raise DataError("this folder holds no pictures; if the data is a file in it, name the file")
    limits.ROWS.check(len(pictures))
    labels = _labels(pictures, options.labelled)
    notes = [f"{len(pictures):,} pictures"]
    if strays := [name for name in names if name.suffix.lower() not in PICTURE_SUFFIXES]:
        notes.append(f"left out, as not pictures: {listed(strays)}")

    embedder = PictureEmbedder(
        options.embedder or DEFAULT_EMBEDDER, folder, options.embedder_digest, options.device
    )
    step = _STREAMED_PICTURES if options.stream else len(pictures)
    for start in range(0, len(pictures), step):
        part = pictures[start : start + step]
        with ignoring_size_warnings():
            keys = [_content_key(folder, name) for name in part]
            numbers, note, warnings = embedder.embed(keys, part, f"Embedding {folder.name}")
        yield Dataset(
            numbers,
            labels=labels[start : start + step] if any(labels) else None,
            labels_may_be_numbers=False,
            ids=np.array([_as_text(name.as_posix()) for name in part], dtype=object),
            pictures=np.array([folder / name for name in part], dtype=object),
            embedder=embedder.name,
            embedder_digest=embedder.digest,
            notes=(*notes, note),
            warnings=warnings,
        )


def _walk(folder: Path, above: set[Path]) -> Iterator[Path]:
    """The files under `folder` in order of name, without hidden ones or loops of links."""
    if (real := folder.resolve()) in above:
        return
    for entry in sorted(folder.iterdir()):
        if entry.name.startswith(".") or entry.name in ("__MACOSX", "@eaDir"):
            continue
        yield from _walk(entry, above | {real}) if entry.is_dir() else [entry]


def _labels(pictures: list[Path], needed: bool) -> np.ndarray:
    """Each picture's top folder."""
    inner = {name.parts[:2] for name in pictures if len(name.parts) > 2}
    tops = {top for top, _ in inner}
    is_split = all(len(name.parts) > 2 for name in pictures) and (
        len(tops) == 1 or not tops.isdisjoint(("train", "test", "val"))
    )
    if needed and is_split:
        raise DataError(
            f"the classes seem to be inside {listed(sorted(tops))}; name the folder that holds "
            "one folder per class"
        )
    folders = ["" if is_split or len(name.parts) == 1 else name.parts[0] for name in pictures]
    return np.array([label_text(_as_text(folder)) for folder in folders], dtype=object)


def _content_key(folder: Path, name: Path) -> bytes:
    if not (folder / name).is_file():
        raise DataError(f"{listed([name])} is a broken link or not a file; remove it")
    with (folder / name).open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def _as_text(name: str) -> str:
    return os.fsencode(name).decode(errors="replace")
