"""Further allocators, and the certificates for them."""

import ssl
from contextlib import contextmanager

from ansible_collections.muster.agones.plugins.module_utils._install import x509
from tests.support.services import free_port, service


@contextmanager
def allocator(sandbox, *flags, group=None, port=None, **options):
    """Start an allocator that follows the sandbox's leader. With `group`, it joins an election in that namespace."""
    port = port or free_port()
    if group:
        flags, options = (*flags, f"--system-namespace={group}"), options | {"kubeconfig": sandbox.kubeconfig}
    secure = any(flag.startswith("--tls-cert") for flag in flags)
    with service(
        sandbox, "allocator", f"--http-port={port}", *flags, *([] if secure else ["--disable-tls"]), **options
    ) as it:
        it.port, it.url = port, f"{'https' if secure else 'http'}://127.0.0.1:{port}"
        yield it


class Pki:
    """An issuer with a server's and a client's certificate, as ca.*, server.* and client.* in `folder`."""

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir(exist_ok=True)
        issuer = x509.authority(folder.name)
        issuer.save(folder / "ca")
        x509.issue(issuer, "allocator", ("127.0.0.1",)).save(folder / "server")
        x509.issue(issuer, "matchmaker").save(folder / "client")
        self.flags = [
            f"--tls-cert={folder}/server.crt",
            f"--tls-key={folder}/server.key",
            f"--client-ca={folder}/ca.crt",
        ]

    def context(self, identity=None, alpn=None):
        """For a client that trusts this issuer, and shows the client certificate of the Pki `identity`."""
        context = ssl.create_default_context(cafile=self.folder / "ca.crt")
        if identity:
            context.load_cert_chain(identity.folder / "client.crt", identity.folder / "client.key")
        if alpn:
            context.set_alpn_protocols(alpn)
        return context
