"""Private. Where an API server is, and how a client proves who it is."""

from __future__ import annotations

import base64
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote, urlsplit

from .._rules.errors import InvalidError

PROXY_SCHEMES = ("http", "https", "socks5", "socks5h")


@dataclass
class Connection:
    host: str = ""
    namespace: str = "default"
    verify: bool = True
    server_name: str | None = None
    proxy: str | None = None
    ca_cert: bytes | None = None
    client_cert: bytes | None = None
    client_key: bytes | None = field(default=None, repr=False)
    authorization: Callable[[], str | None] = lambda: None
    """Gives the Authorization header. It is a function because a token in a file may be rotated."""
    as_user: str | None = None
    as_groups: tuple[str, ...] = ()
    as_uid: str | None = None
    as_extra: tuple[tuple[str, str], ...] = ()
    needs_plugin: bool = False
    """The kubeconfig's user has no token or password, and names a credential plugin."""

    @property
    def url(self) -> str:
        return (self.host if "://" in self.host else f"https://{self.host}").rstrip("/")

    def identity_headers(self) -> list[tuple[str, str]]:
        """Pairs and not a mapping, since Impersonate-Group is sent once for each group."""
        headers = []
        if authorization := self.authorization():
            if not (authorization.isascii() and authorization.isprintable()):
                raise InvalidError("api_key", "the token holds a line break or other character that no token has")
            headers.append(("Authorization", authorization))
        if self.as_user:
            headers.append(("Impersonate-User", self.as_user))
        if self.as_uid:
            headers.append(("Impersonate-Uid", self.as_uid))
        headers += [("Impersonate-Group", group) for group in self.as_groups]
        return headers + [(f"Impersonate-Extra-{quote(key, safe='')}", value) for key, value in self.as_extra]


def checked_scheme(url: str, field: str, schemes: tuple[str, ...]) -> str:
    try:
        parts = urlsplit(str(url))
        if parts.scheme in schemes and parts.hostname and parts.port != 0:
            return parts.scheme
    except ValueError:
        pass
    example = f"{schemes[1]}://example.com:6443"
    raise InvalidError(field, f"must be a URL such as {example}, with the scheme {' or '.join(schemes)}")


def basic_login(username: str, password: str) -> str:
    return "Basic " + base64.b64encode(f"{username}:{password}".encode()).decode()


def token_login(file: Path, field: str) -> str:
    return f"Bearer {read_file(file, field).decode('latin-1').strip()}"


def read_file(path: str | Path, field: str) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise InvalidError(field, f"cannot read {path}: {error.strerror}") from None
