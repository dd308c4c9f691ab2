"""What the caller of a reader knows about the data."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from numbers import Real

from pydantic import Field

from camdot.common.errors import SettingsError
from camdot.common.protocol.records import Record

DEFAULT_EMBEDDER = "facebook/dinov2-small"
DEFAULT_TEXT_EMBEDDER = "intfloat/e5-small-v2"
COLUMN_ROLES = ("category", "text", "id", "ignore")
REPEATABLE = ("missing", *COLUMN_ROLES)
# All that a user can say of how data is read.
DATA_OPTIONS = ("label", "classes", "embedder", "text_embedder", *REPEATABLE, "sheet", "encoding")
LABEL_NAMES = ("label", "labels", "class", "classlabel", "target", "outcome", "y")
PICTURE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".gif"),
    *(".tif", ".tiff", ".webp", ".pgm", ".ppm", ".avif"),
)
# About how many values a streamed chunk holds.
CHUNK_VALUES = 2_000_000


class Remembered(Record):
    """How a site's data was read, which its model keeps for later rows."""

    missing: tuple[str, ...] = ()
    category: tuple[str, ...] = ()
    text: tuple[str, ...] = ()
    id: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    sheet: str | None = None
    encoding: str | None = None
    # By column: the codes that were found to mean "missing".
    codes: dict[str, tuple[float, ...]] = Field(default_factory=dict)


@dataclass(frozen=True)
class ReadOptions:
    # A column's name, or its number counted from 1.
    label: str | int | None = None
    # Whether data without labels is an error.
    labelled: bool = False
    embedder: str | None = None
    text_embedder: str | None = None
    missing: tuple[str, ...] = ()
    # Columns, each by its name or its number.
    category: tuple[str, ...] = ()
    text: tuple[str, ...] = ()
    id: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    sheet: str | None = None
    encoding: str | None = None
    # Where pictures and text are embedded.
    device: str = "auto"
    # Whether those options are meant for other data too, and so may name columns that this lacks.
    shared: bool = False
    # Whether only the labels and ids are wanted.
    only_labels: bool = False
    # For differential privacy: no row's cells may change how another row is read.
    cell_by_cell: bool = False
    # The rest is what a model has settled. None of its `features` is taken for the label or the id.
    features: Collection[str] = ()
    codes: Mapping[str, tuple[float, ...]] | None = None
    embedder_digest: str | None = None
    stream: bool = False

    def __post_init__(self) -> None:
        for name in REPEATABLE:
            given = getattr(self, name)
            values = [given] if isinstance(given, str | Real) else () if given is None else given
            object.__setattr__(self, name, tuple(map(str, values)))
        try:
            b"a".decode(self.encoding or "utf-8", "ignore")
        except (LookupError, UnicodeError):
            raise SettingsError(
                f"--encoding {self.encoding!r} is not known; give a name such as cp1251 or gbk"
            ) from None

    @property
    def is_for_model(self) -> bool:
        return self.codes is not None

    def remembered(self, codes: dict[str, tuple[float, ...]]) -> Remembered:
        names = Remembered.model_fields.keys() - {"codes"}
        return Remembered(**{name: getattr(self, name) for name in names}, codes=codes)

    @property
    def label_number(self) -> int | None:
        """The label column's number, counted from 1, if that is how it was given."""
        text = str(self.label).strip()
        if not text.removeprefix("-").isdecimal():
            return None
        if int(text) < 1:
            raise SettingsError(f"--label counts columns from 1, so it cannot be {text}")
        return int(text)
