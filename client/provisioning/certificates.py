"""The consortium's own certificate authority, and the server's certificate from it."""

import ipaddress
import secrets
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from camdot.common.protocol.records import Record

_AUTHORITY_LIFE = timedelta(days=50 * 365)
# A new certificate must also be valid where the clock is behind.
_BACKDATING = timedelta(days=1)


def new_key() -> ec.EllipticCurvePrivateKey:
    return ec.generate_private_key(ec.SECP384R1())


def private_pem(key: ec.EllipticCurvePrivateKey) -> str:
    return key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    ).decode()


def public_pem(key: ec.EllipticCurvePrivateKey) -> str:
    return (
        key.public_key()
        .public_bytes(serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo)
        .decode()
    )


class Authority(Record):
    key: str
    certificate: str

    @classmethod
    def create(cls) -> "Authority":
        key = new_key()
        name = _name(f"CAMDOT consortium {secrets.token_hex(4)}")
        signs_certificates = x509.KeyUsage(
            digital_signature=False,
            content_commitment=False,
            key_encipherment=False,
            data_encipherment=False,
            key_agreement=False,
            key_cert_sign=True,
            crl_sign=False,
            encipher_only=False,
            decipher_only=False,
        )
        draft = (
            _draft(name, key, datetime.now(UTC) + _AUTHORITY_LIFE)
            .issuer_name(name)
            .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
            .add_extension(signs_certificates, critical=True)
        )
        return cls(key=private_pem(key), certificate=_signed(draft, key))

    def issue(self, host: str, expires: datetime) -> str:
        """Return a new private key for the server at `host`, followed by its certificate."""
        own_key = serialization.load_pem_private_key(self.key.encode(), None)
        assert isinstance(own_key, ec.EllipticCurvePrivateKey)
        key = new_key()
        issuer = x509.AuthorityKeyIdentifier.from_issuer_public_key(own_key.public_key())
        serves = x509.ExtendedKeyUsage([x509.ExtendedKeyUsageOID.SERVER_AUTH])
        draft = (
            _draft(_name("CAMDOT server"), key, expires)
            .issuer_name(x509.load_pem_x509_certificate(self.certificate.encode()).subject)
            .add_extension(x509.SubjectAlternativeName([_host_name(host)]), critical=False)
            .add_extension(issuer, critical=False)
            .add_extension(serves, critical=False)
        )
        return private_pem(key) + _signed(draft, own_key)


def _name(text: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, text)])


def _host_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)


def _draft(
    subject: x509.Name, key: ec.EllipticCurvePrivateKey, expires: datetime
) -> x509.CertificateBuilder:
    return (
        x509.CertificateBuilder()
        .subject_name(subject)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(min(expires, datetime.now(UTC)) - _BACKDATING)
        .not_valid_after(expires)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
    )


def _signed(draft: x509.CertificateBuilder, key: ec.EllipticCurvePrivateKey) -> str:
    return draft.sign(key, hashes.SHA384()).public_bytes(serialization.Encoding.PEM).decode()
