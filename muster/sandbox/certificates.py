"""Throwaway keys and certificates, made as the role makes its own."""

from ansible_collections.muster.agones.plugins.module_utils._install.x509 import Identity, authority, issue

__all__ = ["Identity", "authority", "issue"]
