"""Who is online and what is queued: the server's account, as sites and `camdot status` see it."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from camdot.common.protocol.records import Record

StudyId = Annotated[str, Field(pattern=r"^[0-9a-f]{32}$")]
# These come from the server and go to a terminal.
_Words = Annotated[str, Field(pattern=r"^\P{C}*$", max_length=200)]


class Entry(Record):
    id: StudyId
    target: _Words
    requested: datetime
    state: Literal["queued", "running", "done", "failed", "withdrawn"] = "queued"
    # What a running study is doing, or a queued one waiting for.
    stage: _Words = ""
    starts: int = 0

    @property
    def is_open(self) -> bool:
        return self.state in ("queued", "running")

    def progress(self) -> str:
        return f"{self.state}: {self.stage}" if self.stage else self.state


class Board(Record):
    # Site: whether it is online.
    sites: dict[_Words, bool] = Field(default_factory=dict)
    # Site: what would keep it out of a study now.
    troubles: dict[_Words, _Words] = Field(default_factory=dict)
    # Oldest first.
    studies: tuple[Entry, ...] = ()
