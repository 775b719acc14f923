"""Private. Making and reading keys and certificates."""

from __future__ import annotations

import ipaddress
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from .._host.processes import write_private

Certificate = x509.Certificate

LIFETIME = timedelta(days=365)
_CLOCK_SKEW = timedelta(hours=1)
_SIGNS_CERTIFICATES = x509.KeyUsage(
    digital_signature=True,
    key_cert_sign=True,
    crl_sign=True,
    content_commitment=False,
    key_encipherment=False,
    data_encipherment=False,
    key_agreement=False,
    encipher_only=False,
    decipher_only=False,
)


@dataclass(frozen=True)
class Identity:
    key: ec.EllipticCurvePrivateKey
    certificate: Certificate

    @classmethod
    def load(cls, certificate: bytes, key: bytes) -> Identity:
        """Raises ValueError unless they are a pair that this file made."""
        private = serialization.load_pem_private_key(key, None)
        if not isinstance(private, ec.EllipticCurvePrivateKey) or not is_pair(certificate, key):
            raise ValueError("the key is not the certificate's")
        return cls(private, read(certificate)[0])

    @property
    def pem(self) -> bytes:
        return as_pem([self.certificate])

    @property
    def key_pem(self) -> bytes:
        return self.key.private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
        )

    def save(self, stem: Path) -> None:
        """Write STEM.crt and STEM.key."""
        write_private(stem.with_suffix(".key"), self.key_pem.decode())
        write_private(stem.with_suffix(".crt"), self.pem.decode())


def authority(name: str, until: datetime | None = None) -> Identity:
    key = ec.generate_private_key(ec.SECP256R1())
    return Identity(key, _as_authority(_name(name), key, _name(name), key, until))


def endorse(issuer: Identity, other: Identity, until: datetime) -> Certificate:
    """Whoever trusts `issuer` then trusts the authority `other`, until that time."""
    return _as_authority(other.certificate.subject, other.key, issuer.certificate.subject, issuer.key, until)


def issue(issuer: Identity, name: str, hosts: Iterable[str] = (), until: datetime | None = None) -> Identity:
    """A server's certificate if it has `hosts`, else a client's."""
    key = ec.generate_private_key(ec.SECP256R1())
    names = [_host(each) for each in hosts]
    usage = ExtendedKeyUsageOID.SERVER_AUTH if names else ExtendedKeyUsageOID.CLIENT_AUTH
    draft = _draft(_name(name), key, issuer.certificate.subject, issuer.key, until)
    draft = draft.add_extension(x509.ExtendedKeyUsage([usage]), critical=False)
    if names:
        draft = draft.add_extension(x509.SubjectAlternativeName(names), critical=False)
    return Identity(key, draft.sign(issuer.key, hashes.SHA256()))


def read(pem: bytes) -> list[Certificate]:
    """Empty unless it holds well-formed certificates."""
    try:
        return x509.load_pem_x509_certificates(pem)
    except ValueError:
        return []


def as_pem(certificates: Iterable[Certificate]) -> bytes:
    return b"".join(each.public_bytes(serialization.Encoding.PEM) for each in certificates)


def is_pair(chain: bytes, key: bytes) -> bool:
    try:
        return serialization.load_pem_private_key(key, None).public_key() == read(chain)[0].public_key()
    except (ValueError, TypeError, IndexError, UnsupportedAlgorithm):
        return False


def is_issued_by(certificate: Certificate, issuer: Identity) -> bool:
    try:
        certificate.verify_directly_issued_by(issuer.certificate)
    except (ValueError, TypeError, InvalidSignature):
        return False
    return True


def is_for(certificate: Certificate, hosts: Iterable[str]) -> bool:
    """Whether it names exactly these hosts."""
    lists = [each.value for each in certificate.extensions if isinstance(each.value, x509.SubjectAlternativeName)]
    return {name for names in lists for name in names} == set(map(_host, hosts))


def _as_authority(
    subject: x509.Name,
    key: ec.EllipticCurvePrivateKey,
    issuer: x509.Name,
    issuer_key: ec.EllipticCurvePrivateKey,
    until: datetime | None,
) -> Certificate:
    return (
        _draft(subject, key, issuer, issuer_key, until)
        .add_extension(x509.BasicConstraints(ca=True, path_length=None), critical=True)
        .add_extension(_SIGNS_CERTIFICATES, critical=True)
        .sign(issuer_key, hashes.SHA256())
    )


def _draft(
    subject: x509.Name,
    key: ec.EllipticCurvePrivateKey,
    issuer: x509.Name,
    issuer_key: ec.EllipticCurvePrivateKey,
    until: datetime | None,
) -> x509.CertificateBuilder:
    now = datetime.now(UTC)
    until = until or now + LIFETIME
    return (
        x509.CertificateBuilder()
        .subject_name(subject)
        .issuer_name(issuer)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(min(now, until) - _CLOCK_SKEW)
        .not_valid_after(until)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(issuer_key.public_key()), critical=False)
    )


def _name(text: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, text)])


def _host(text: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(text))
    except ValueError:
        return x509.DNSName(text)
