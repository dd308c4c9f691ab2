"""What the caller of a reader knows about the data."""

from collections.abc import Collection
from dataclasses import dataclass

from camdot.common.errors import SettingsError

DEFAULT_EMBEDDER = "facebook/dinov2-small"
LABEL_NAMES = ("label", "labels", "class", "classlabel", "target", "outcome", "y")
PICTURE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".gif"),
    *(".tif", ".tiff", ".webp", ".pgm", ".ppm", ".avif"),
)
# About how many values a streamed chunk holds.
CHUNK_VALUES = 2_000_000


@dataclass(frozen=True)
class ReadOptions:
    # A column's name, or its number counted from 1.
    label: str | int | None = None
    # Whether data without labels is an error.
    labelled: bool = False
    embedder: str | None = None
    # Columns that a model uses. None of them is taken for the label or the id.
    features: Collection[str] = ()
    # Those of them that hold categories, whatever this data's few values look like.
    categories: Collection[str] = ()
    stream: bool = False

    @property
    def label_number(self) -> int | None:
        """The label column's number, counted from 1, if that is how it was given."""
        text = str(self.label).strip()
        if not text.removeprefix("-").isdecimal():
            return None
        if int(text) < 1:
            raise SettingsError(f"--label counts columns from 1, so it cannot be {text}")
        return int(text)
