"""Nodes that run each Pod as local processes: the part of a kubelet and a container runtime that games need."""
