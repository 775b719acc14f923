"""Judges a run by what etcd stored."""
