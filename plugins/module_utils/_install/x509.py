"""Private. Making keys and certificates."""

from __future__ import annotations

import ipaddress
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.asymmetric.types import CertificatePublicKeyTypes
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from .._connection.chains import Certificate, as_pem, read
from .._host.processes import write_private

LIFETIME = timedelta(days=365)
_CLOCK_SKEW = timedelta(hours=1)


def _key_usage(*, signs_certificates: bool) -> x509.KeyUsage:
    return x509.KeyUsage(
        digital_signature=True,
        key_cert_sign=signs_certificates,
        crl_sign=signs_certificates,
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
    draft = _draft(_name(name), key.public_key(), _name(name), key, until, is_authority=True)
    return Identity(key, draft.sign(key, hashes.SHA256()))


def endorse(issuer: Identity, other: Certificate, until: datetime, *, servers_only: bool = False) -> Certificate:
    """Whoever trusts `issuer` then trusts the authority `other`, until that time."""
    extensions = {type(each.value): each for each in other.extensions}
    draft = _draft(
        other.subject,
        other.public_key(),
        issuer.certificate.subject,
        issuer.key,
        until,
        is_authority=True,
        # Issuers derive this in different ways, and what `other` has signed refers to it.
        key_id=found.value if (found := extensions.get(x509.SubjectKeyIdentifier)) else None,
    )
    if limits := extensions.get(x509.NameConstraints):
        draft = draft.add_extension(limits.value, limits.critical)
    if servers_only:
        draft = draft.add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
    return draft.sign(issuer.key, hashes.SHA256())


def issue(issuer: Identity, name: str, hosts: Iterable[str] = (), until: datetime | None = None) -> Identity:
    """A server's certificate if it has `hosts`, else a client's."""
    key = ec.generate_private_key(ec.SECP256R1())
    names = [_host(each) for each in hosts]
    usage = ExtendedKeyUsageOID.SERVER_AUTH if names else ExtendedKeyUsageOID.CLIENT_AUTH
    draft = _draft(_name(name), key.public_key(), issuer.certificate.subject, issuer.key, until, is_authority=False)
    draft = draft.add_extension(x509.ExtendedKeyUsage([usage]), critical=False)
    if names:
        draft = draft.add_extension(x509.SubjectAlternativeName(names), critical=False)
    return Identity(key, draft.sign(issuer.key, hashes.SHA256()))


def is_pair(chain: bytes, key: bytes) -> bool:
    try:
        return serialization.load_pem_private_key(key, None).public_key() == read(chain)[0].public_key()
    except (ValueError, TypeError, IndexError, UnsupportedAlgorithm):
        return False


def hosts_of(certificate: Certificate) -> set[str]:
    lists = [each.value for each in certificate.extensions if isinstance(each.value, x509.SubjectAlternativeName)]
    return {str(name.value) for names in lists for name in names}


def is_for(certificate: Certificate, hosts: Iterable[str]) -> bool:
    """Whether it names exactly these hosts."""
    return hosts_of(certificate) == {str(_host(each).value) for each in hosts}


def is_strict(certificate: Certificate) -> bool:
    """Whether it says what its key may do, and which key signed it."""
    needed = {x509.BasicConstraints, x509.KeyUsage, x509.SubjectKeyIdentifier, x509.AuthorityKeyIdentifier}
    return needed <= {type(each.value) for each in certificate.extensions}


def is_address(host: str) -> bool:
    return isinstance(_host(host), x509.IPAddress)


def fingerprint(certificate: Certificate) -> str:
    return certificate.fingerprint(hashes.SHA256()).hex()


def _draft(
    subject: x509.Name,
    key: CertificatePublicKeyTypes,
    issuer: x509.Name,
    issuer_key: ec.EllipticCurvePrivateKey,
    until: datetime | None,
    *,
    is_authority: bool,
    key_id: x509.ExtensionType | None = None,
) -> x509.CertificateBuilder:
    now = datetime.now(UTC)
    until = until or now + LIFETIME
    return (
        x509.CertificateBuilder()
        .subject_name(subject)
        .issuer_name(issuer)
        .public_key(key)
        .serial_number(x509.random_serial_number())
        .not_valid_before(min(now, until) - _CLOCK_SKEW)
        .not_valid_after(until)
        .add_extension(key_id or x509.SubjectKeyIdentifier.from_public_key(key), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(issuer_key.public_key()), critical=False)
        .add_extension(x509.BasicConstraints(ca=is_authority, path_length=None), critical=True)
        .add_extension(_key_usage(signs_certificates=is_authority), critical=True)
    )


def _name(text: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, text)])


def _host(text: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(text))
    except ValueError:
        return x509.DNSName(text)
