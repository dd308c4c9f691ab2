"""Kits: the folders of keys and addresses that `camdot provision` gives a server and each site."""

import ipaddress
import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, ClassVar, Generic, Literal, Self, TypeVar

from filelock import FileLock, Timeout
from pydantic import Field

from camdot.common.deployment.board import Board
from camdot.common.errors import DeploymentError, FormatError
from camdot.common.files import write_atomically
from camdot.common.protocol.records import Record

OWNER_ONLY_FILE = 0o600
OWNER_ONLY_FOLDER = 0o700
TLS_FILE = "tls.pem"
AUDIT_FILE = "state/audit.jsonl"
_EXPIRY_WARNING = timedelta(days=30)

HexKey = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
_log = logging.getLogger(__name__)


class KitFile(Record):
    """A JSON file with a fixed place in a kit."""

    FILE: ClassVar[str]
    OWNER: ClassVar[str]
    REMEDY: ClassVar[str] = "ask the custodian for a new copy"
    version: Literal[1] = 1

    @classmethod
    def is_in(cls, kit: Path) -> bool:
        return (kit / cls.FILE).is_file()

    @classmethod
    def read(cls, kit: Path) -> Self:
        path = kit / cls.FILE
        if not cls.is_in(kit):
            raise DeploymentError(
                f"{kit} is not {cls.OWNER} kit: it has no {cls.FILE}. "
                "Give the folder that `camdot provision` made."
            )
        try:
            return cls.model_validate(json.loads(path.read_bytes()))
        except ValueError:
            # The cause may quote a key, so it is dropped.
            raise FormatError(
                f"{path} is damaged, or comes from a later release of CAMDOT. "
                f"Upgrade, or {cls.REMEDY}."
            ) from None

    def write(self, kit: Path) -> None:
        write_atomically(kit / self.FILE, self.model_dump_json(indent=2).encode(), OWNER_ONLY_FILE)


class Address(Record):
    host: str
    port: int = Field(ge=1, le=65535)

    @property
    def is_loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


class Identity(KitFile):
    """A site's private keys. They never change."""

    FILE = "identity.json"
    OWNER = "a site's"
    name: str
    node_key: str
    signing_key: HexKey


class Consortium(KitFile):
    """What all sites share, and the server must not have. The custodian sends new editions."""

    FILE = "consortium.json"
    OWNER = "a site's"
    address: Address
    authority: str
    sealing_key: HexKey
    roster: dict[str, HexKey]


class Admissions(KitFile):
    """The sites that the server lets in."""

    FILE = "sites.json"
    OWNER = "the server's"
    address: Address
    node_keys: dict[str, str]


class Problem(Record):
    """Why a site has no news from its server. Only a refusal needs someone to act."""

    kind: Literal["starting", "unreachable", "refused"]
    text: str


class Status(KitFile):
    """What the program on a kit knows now. The server also resumes its queue from this."""

    FILE = "state/status.json"
    OWNER = "a running"
    REMEDY = "delete it"
    board: Board | None = None
    problem: Problem | None = None
    health_port: int | None = None


F = TypeVar("F", bound=KitFile)


class Watched(Generic[F]):
    """A kit file that may be replaced while its program runs."""

    def __init__(self, kind: type[F], kit: Path) -> None:
        self._kit = kit
        self._edition = kind.read(kit)
        self._complaint = ""

    def latest(self) -> F:
        try:
            self._edition = self._edition.read(self._kit)
        except (DeploymentError, FormatError, OSError) as error:
            # A copy may be under way.
            if str(error) != self._complaint:
                _log.warning("%s The last good edition stays in use.", error)
            self._complaint = str(error)
        return self._edition


def state_folder(kit: Path) -> Path:
    return kit / "state"


@contextmanager
def occupy(kit: Path) -> Iterator[None]:
    """Be the one program that runs on `kit`. The system frees the lock when the program dies."""
    # Copying a kit often loses its permissions.
    kit.chmod(OWNER_ONLY_FOLDER)
    state_folder(kit).mkdir(OWNER_ONLY_FOLDER, exist_ok=True)
    try:
        # `is_occupied` holds the lock for an instant.
        held = _lock(kit).acquire(timeout=1)
    except Timeout:
        raise DeploymentError(f"another camdot is already running on {kit}") from None
    with held:
        yield


def is_occupied(kit: Path) -> bool:
    lock = _lock(kit)
    # Asking must create nothing: a file that root left would shut the kit's owner out.
    if not Path(lock.lock_file).exists():
        return False
    try:
        with lock.acquire(blocking=False):
            return False
    except Timeout:
        return True


def _lock(kit: Path) -> FileLock:
    return FileLock(state_folder(kit) / "lock", mode=OWNER_ONLY_FILE)


def expiry_warning(expires: datetime) -> str | None:
    left = expires - datetime.now(UTC)
    if left > _EXPIRY_WARNING:
        return None
    tense = "expires" if left > timedelta(0) else "expired"
    return (
        f"the server's certificate {tense} on {expires:%Y-%m-%d}. "
        "Ask the custodian to run `camdot provision --renew`."
    )
