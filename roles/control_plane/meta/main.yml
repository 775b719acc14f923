---
galaxy_info:
  author: The Muster authors
  description: Install Muster's control plane on a Kubernetes cluster.
  license: GPL-3.0-or-later
  min_ansible_version: "2.19"
  galaxy_tags: [kubernetes, agones, gaming]
dependencies: []
