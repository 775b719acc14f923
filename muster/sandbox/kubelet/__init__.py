"""Real nodes: kubelet, containerd and kube-proxy, in namespaces and cgroups of their own."""
