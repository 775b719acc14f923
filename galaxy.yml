--- # noqa: galaxy[no-repository] galaxy[no-changelog]
# `make dist` adds the address of the repository, and builds the changelog from its fragments.
namespace: muster
name: agones
version: 0.1.0
readme: README.md
description: Operate game server fleets on Kubernetes, under Muster's control plane or Agones'.
authors:
  - The Muster authors
license:
  - GPL-3.0-or-later
tags:
  - cloud
  - infrastructure
  - kubernetes
  - agones
  - gaming
build_ignore:
  - .*
  - dev
  - dist
  # It imports this collection's playbooks by name, which Galaxy's lint cannot resolve.
  - examples/repository
  - extensions
  - loadtest
  - muster
  - reports
  - tests
  - CONTRIBUTING.md
  - Containerfile
  - Makefile
  - pyproject.toml
  - dev-requirements.lock
  - "*.tar.gz"
