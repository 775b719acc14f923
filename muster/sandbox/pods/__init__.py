"""A Pod as local processes: the part of a kubelet and a container runtime that game servers need."""
