"""Sealing against the server, and signing so that it cannot pose as a site."""

import os
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import TypeVar

from cryptography.exceptions import InvalidSignature, InvalidTag
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256, Hash

from camdot.common.protocol.faults import Fault, Refusal
from camdot.common.protocol.messages import SignedStudy, Study
from camdot.common.protocol.records import Record

R = TypeVar("R", bound=Record)
_NONCE_BYTES = 12
_SIGNATURE_BYTES = 64
_SIGNATURE_LIFE_SECONDS = 86_400


@dataclass(frozen=True)
class Keyring:
    name: str
    sealing_key: bytes = field(repr=False)
    signing_key: Ed25519PrivateKey
    roster: Mapping[str, Ed25519PublicKey]

    @property
    def edition(self) -> str:
        return _digest(b"camdot edition\0" + self.sealing_key).hex()[:16]

    def sign(self, study: Study) -> SignedStudy:
        now = int(time.time())
        signature = self.signing_key.sign(_study_bytes(study, now, self.edition))
        return SignedStudy(study=study, signed_at=now, edition=self.edition, signature=signature)

    def verify(self, signed: SignedStudy) -> None:
        """Check that the study's target asked for it, and not long ago."""
        content = _study_bytes(signed.study, signed.signed_at, signed.edition)
        self._check(signed.study.target, signed.signature, content)
        if abs(time.time() - signed.signed_at) > _SIGNATURE_LIFE_SECONDS:
            raise Refusal(Fault.UNTRUSTED, "the target's request is more than a day old")

    def seal(self, record: Record, study: Study) -> bytes:
        context = _context(study, self.name, type(record))
        nonce = os.urandom(_NONCE_BYTES)
        sealed = nonce + AESGCM(self.sealing_key).encrypt(nonce, record.to_bytes(), context)
        return self.signing_key.sign(context + _digest(sealed)) + sealed

    def unseal(self, blob: bytes, record_type: type[R], study: Study, sender: str) -> R:
        """Open what `sender` sealed for this very study, as this very kind of record."""
        context = _context(study, sender, record_type)
        signature, sealed = blob[:_SIGNATURE_BYTES], blob[_SIGNATURE_BYTES:]
        self._check(sender, signature, context + _digest(sealed))
        nonce, ciphertext = sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:]
        try:
            return record_type.from_bytes(
                AESGCM(self.sealing_key).decrypt(nonce, ciphertext, context)
            )
        except (InvalidTag, ValueError):
            raise Refusal(Fault.UNTRUSTED, f"site {sender!r} has another sealing key") from None

    def _check(self, signer: str, signature: bytes, content: bytes) -> None:
        try:
            self.roster[signer].verify(signature, content)
        except (KeyError, InvalidSignature):
            detail = f"a signature in the name of {signer!r} does not match the roster"
            raise Refusal(Fault.UNTRUSTED, detail) from None


def generate_keyrings(names: Iterable[str]) -> dict[str, Keyring]:
    sealing_key = AESGCM.generate_key(256)
    signing_keys = {name: Ed25519PrivateKey.generate() for name in names}
    roster = {name: key.public_key() for name, key in signing_keys.items()}
    return {name: Keyring(name, sealing_key, key, roster) for name, key in signing_keys.items()}


def _study_bytes(study: Study, signed_at: int, edition: str) -> bytes:
    return f"camdot study\0{signed_at}\0{edition}\0{study.model_dump_json()}".encode()


def _context(study: Study, sender: str, record_type: type[Record]) -> bytes:
    parts = ("camdot seal", study.id, study.target, sender, record_type.__name__, "")
    return "\0".join(parts).encode()


def _digest(content: bytes) -> bytes:
    digest = Hash(SHA256())
    digest.update(content)
    return digest.finalize()
