"""From a picture file to upright RGB pixels."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from camdot.client.data import limits
from camdot.common.errors import DataError

# Whatever the file is named. Pillow knows more formats, and runs other programs for some.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM", "AVIF")
# Shrinking in whole steps is quick. Stopping at twice the size leaves the rest to a good filter.
HEADROOM = 2


def check_picture(folder: Path, name: Path) -> None:
    with _opened(folder, name):
        pass


def decode(folder: Path, name: Path, side: int) -> Image.Image:
    """Upright and in RGB. A large JPEG is decoded at a size nearer to the model's `side`."""
    with _opened(folder, name) as picture:
        picture.draft(None, (HEADROOM * side,) * 2)
        ImageOps.exif_transpose(picture, in_place=True)
        return _as_rgb(picture)


def ignoring_size_warnings() -> warnings.catch_warnings:
    """Pillow warns of pictures that are within our own limit."""
    return warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning)


def _as_rgb(picture: Image.Image) -> Image.Image:
    if picture.mode.startswith(("I", "F")):
        # Pillow would clip deep greys at 255, and few devices fill all 16 bits.
        greys = np.nan_to_num(np.asarray(picture, np.float32), posinf=0, neginf=0).clip(min=0)
        picture = Image.fromarray((greys * (255 / (greys.max() or 1))).round().astype(np.uint8))
    if picture.has_transparency_data:
        white = Image.new("RGBA", picture.size, "white")
        picture = Image.alpha_composite(white, picture.convert("RGBA"))
    return picture.convert("RGB")


@contextmanager
def _opened(folder: Path, name: Path) -> Iterator[Image.Image]:
    subject = f"the picture {name.as_posix()!r}"
    Image.init()
    try:
        with Image.open(folder / name, formats=[f for f in _FORMATS if f in Image.OPEN]) as picture:
            limits.PIXELS.check(picture.width * picture.height, subject)
            yield picture
    except DataError:
        raise
    except Image.DecompressionBombError as error:
        raise limits.PIXELS.error(subject) from error
    except (OSError, SyntaxError, ValueError, EOFError) as error:
        raise DataError(f"{subject} cannot be read ({error}); replace or remove it") from error
