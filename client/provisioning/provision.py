"""Making a consortium's kits, and new editions of them when its members or address change."""

import ipaddress
import re
import secrets
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from camdot.client.privacy.policy import POLICY_FILE, policy_template
from camdot.client.provisioning.certificates import Authority, new_key, private_pem, public_pem
from camdot.common.deployment.kit import (
    OWNER_ONLY_FILE,
    OWNER_ONLY_FOLDER,
    TLS_FILE,
    Address,
    Admissions,
    Consortium,
    HexKey,
    Identity,
    KitFile,
)
from camdot.common.errors import DeploymentError, SettingsError
from camdot.common.files import write_atomically
from camdot.common.protocol.records import Record

SERVER = "server"
CUSTODIAN = "custodian"
_MOST_DAYS = 3650
_SITE_NAME = re.compile(r"\w([\w.-]{0,62}\w)?")
_HOST_NAME = re.compile(r"[a-z0-9-]{1,63}(\.[a-z0-9-]{1,63})*")


class Member(Record):
    """A site's public keys."""

    node_key: str
    signing_key: HexKey


class Register(KitFile):
    """All that the custodian needs for later changes. It holds no site's private keys."""

    FILE = "register.json"
    OWNER = "the custodian's"
    address: Address
    authority: Authority
    sealing_key: HexKey
    sites: dict[str, Member]


def create(kits: Path, names: Sequence[str], host: str, port: int, days: int) -> list[Path]:
    """Make the kits of a new consortium. Return the folders to hand out."""
    _check_new_names(kits, names, taken=())
    if len(names) < 2:
        raise SettingsError("a consortium needs two or more sites, as in --sites A,B")
    _refuse_overwriting(kits, [SERVER, CUSTODIAN])
    address, authority = _address(host, port), Authority.create()
    _certify(kits, authority, address, days)
    sites = {name: _enrol(kits, name) for name in names}
    register = Register(address=address, authority=authority, sealing_key=_new_seal(), sites=sites)
    _publish(kits, register)
    return [kits / name for name in (SERVER, *names)]


def add(kits: Path, names: Sequence[str]) -> list[Path]:
    """Make kits for more sites. Return the folders and files to hand out."""
    register = Register.read(kits / CUSTODIAN)
    _check_new_names(kits, names, taken=list(register.sites))
    sites = register.sites | {name: _enrol(kits, name) for name in names}
    editions = _publish(kits, register.model_copy(update={"sites": sites}))
    return [path.parent if path.parent.name in names else path for path in editions]


def revoke(kits: Path, names: Sequence[str]) -> list[Path]:
    """Drop sites, and give the others a sealing key that those never had."""
    register = Register.read(kits / CUSTODIAN)
    for name in names:
        if name not in register.sites:
            known = ", ".join(register.sites)
            raise SettingsError(f"cannot revoke {name!r}: the sites are {known}")
    sites = {name: keys for name, keys in register.sites.items() if name not in names}
    return _publish(kits, register.model_copy(update={"sites": sites, "sealing_key": _new_seal()}))


def renew(kits: Path, host: str | None, port: int | None, days: int) -> list[Path]:
    """Give the server a new certificate. The sites hear of it only if its address changes."""
    register = Register.read(kits / CUSTODIAN)
    old = register.address
    address = _address(old.host if host is None else host, old.port if port is None else port)
    certificate = _certify(kits, register.authority, address, days)
    if address == old:
        return [certificate]
    return [certificate, *_publish(kits, register.model_copy(update={"address": address}))]


def _check_new_names(kits: Path, names: Sequence[str], taken: Sequence[str]) -> None:
    # Names become folders, and some file systems ignore case.
    seen = {name.casefold() for name in (SERVER, CUSTODIAN, *taken)}
    for name in names:
        if not _SITE_NAME.fullmatch(name):
            raise SettingsError(
                f"{name!r} cannot name a site: use 1 to 64 letters, digits, '_', '-' and '.'"
            )
        if name.casefold() in seen:
            raise SettingsError(f"the name {name!r} is taken; give the site another")
        seen.add(name.casefold())
    _refuse_overwriting(kits, names)


def _refuse_overwriting(kits: Path, names: Sequence[str]) -> None:
    for name in names:
        if (kits / name).exists():
            raise DeploymentError(
                f"{kits / name} exists, and a kit is never overwritten. Move it away, or choose "
                "another --out; --add, --revoke and --renew change a consortium."
            )


def _address(host: str, port: int) -> Address:
    if not 1 <= port <= 65535:
        raise SettingsError(f"--port must be from 1 to 65535, not {port}")
    host = host.strip("[]").rstrip(".").lower()
    try:
        usable = not ipaddress.ip_address(host).is_unspecified
    except ValueError:
        usable = bool(_HOST_NAME.fullmatch(host))
    if not usable:
        raise SettingsError(
            "--host must be the DNS name or IP address by which sites reach the server, "
            f"with no scheme or port, not {host!r}"
        )
    return Address(host=host, port=port)


def _new_seal() -> str:
    return secrets.token_hex(32)


def _folder(kits: Path, name: str) -> Path:
    (kits / name).mkdir(OWNER_ONLY_FOLDER, parents=True, exist_ok=True)
    return kits / name


def _certify(kits: Path, authority: Authority, address: Address, days: int) -> Path:
    if not 1 <= days <= _MOST_DAYS:
        raise SettingsError(f"--days must be from 1 to {_MOST_DAYS}, not {days}")
    pem = authority.issue(address.host, datetime.now(UTC) + timedelta(days=days))
    path = _folder(kits, SERVER) / TLS_FILE
    write_atomically(path, pem.encode(), OWNER_ONLY_FILE)
    return path


def _enrol(kits: Path, name: str) -> Member:
    kit, node_key, signing_key = _folder(kits, name), new_key(), Ed25519PrivateKey.generate()
    Identity(
        name=name, node_key=private_pem(node_key), signing_key=signing_key.private_bytes_raw().hex()
    ).write(kit)
    write_atomically(kit / POLICY_FILE, policy_template().encode(), OWNER_ONLY_FILE)
    return Member(
        node_key=public_pem(node_key), signing_key=signing_key.public_key().public_bytes_raw().hex()
    )


def _publish(kits: Path, register: Register) -> list[Path]:
    """Write each kit's edition of the register, and return those files."""
    consortium = Consortium(
        address=register.address,
        authority=register.authority.certificate,
        sealing_key=register.sealing_key,
        roster={name: member.signing_key for name, member in register.sites.items()},
    )
    node_keys = {name: member.node_key for name, member in register.sites.items()}
    editions: dict[str, KitFile] = {
        SERVER: Admissions(address=register.address, node_keys=node_keys),
        **dict.fromkeys(register.sites, consortium),
    }
    for name, edition in editions.items():
        edition.write(_folder(kits, name))
    # Last, so that a change that was cut short can be made again.
    register.write(_folder(kits, CUSTODIAN))
    return [kits / name / edition.FILE for name, edition in editions.items()]
