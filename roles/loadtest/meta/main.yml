---
galaxy_info:
  author: The Muster authors
  description: Load test an Agones-compatible cluster on a fleet of its own, and fetch the report.
  license: GPL-3.0-or-later
  min_ansible_version: "2.19"
  galaxy_tags: [kubernetes, agones, gaming, locust]
dependencies: []
