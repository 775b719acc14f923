"""Fault runs: load on a sandbox while its parts fail, then an audit of what etcd stored."""
