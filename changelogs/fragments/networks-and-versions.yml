---
minor_changes:
  - muster sandbox - ``--kubernetes-version`` runs any Kubernetes from 1.32 on that conda-forge has, such as ``1.32`` or ``1.33.4``.
  - muster sandbox - ``--ip-family`` starts an IPv6 or a dual-stack cluster.
  - services - ``--address=::`` now listens in both IP families, and ``localhost`` on both loopback addresses.
  - services - a kubeconfig's ``proxy-url`` may be ``socks5://``.
  - ping - the limit on UDP echoes for one address counts an IPv6 /64 network as one.
bugfixes:
  - The control plane works on IPv6-only and dual-stack clusters. Its Pods used to listen only on IPv4.
  - services - a new cluster authority, token or client certificate is taken up without a restart, by sidecars too.
  - control_plane - services on a host get the kubeconfig's ``proxy-url`` and ``tls-server-name``.
  - modules - as with kubectl, a ``socks5://`` proxy looks up the server's name, and the cluster's authority may vouch for an ``https://`` proxy.
  - allocator - another cluster's endpoint that is an IPv6 address without brackets gets port 443, and no longer loses its last part.
