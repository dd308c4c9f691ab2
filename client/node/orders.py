"""How `camdot request` and the running client talk: through files in the kit, with no port."""

import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from camdot.common.deployment.kit import (
    OWNER_ONLY_FOLDER,
    KitFile,
    is_occupied,
    occupy,
    state_folder,
)
from camdot.common.errors import CamdotError
from camdot.common.settings import StudySettings, Wanted


class Order(KitFile):
    """A study that a user of this site wants. Its folder's name is the study's id."""

    FILE = "order.json"
    OWNER = "an order's"
    placed: float
    settings: StudySettings
    wait_for: int
    # The paths are absolute, and stay at the site.
    out: Path
    normal: Path | None
    wanted: Wanted | None = None


class Answer(KitFile):
    FILE = "answer.json"
    OWNER = "an order's"
    succeeded: bool
    text: str


@contextmanager
def place(
    kit: Path,
    settings: StudySettings,
    wait_for: int,
    out: Path,
    normal: Path | None,
    wanted: Wanted | None = None,
) -> Iterator[Path]:
    """Yield the order's folder. The order stands as long as the block, or its process, lasts."""
    folder = _orders(kit) / secrets.token_hex(16)
    folder.mkdir(OWNER_ONLY_FOLDER, parents=True)
    try:
        with occupy(folder):
            Order(
                placed=time.time(),
                settings=settings,
                wait_for=wait_for,
                out=out,
                normal=normal,
                wanted=wanted,
            ).write(folder)
            yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def unanswered(kit: Path) -> dict[Path, Order]:
    """The standing orders by folder, oldest first. Those whose command was killed are removed."""
    orders = {}
    for file in _orders(kit).glob(f"*/{Order.FILE}"):
        # An order may be withdrawn at any moment.
        with suppress(CamdotError, OSError):
            if not is_occupied(file.parent):
                shutil.rmtree(file.parent)
            elif not Answer.is_in(file.parent):
                orders[file.parent] = Order.read(file.parent)
    return dict(sorted(orders.items(), key=lambda item: item[1].placed))


def _orders(kit: Path) -> Path:
    return state_folder(kit) / "orders"
