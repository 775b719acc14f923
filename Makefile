PYTHON ?= python3
DIST ?= dist
BIN := $(CURDIR)/.venv/bin
COLLECTION := .links/ansible_collections/muster/agones
PARALLEL_PYTEST := pytest -n 4 --dist worksteal -rfEs
export PATH := $(BIN):$(PATH)

.PHONY: chaos chaos-short dist sanity test-package test-systemd test-containerfile docs setup lock protos demo test lint unit pytest molecule molecule-cluster test-cluster bench
.NOTPARALLEL:

setup: .venv/.installed

.venv/.installed: pyproject.toml dev-requirements.lock
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Muster needs Python 3.11+: make PYTHON=/path/to/python")'
	test -x $(BIN)/uv || { $(PYTHON) -m venv .venv && $(BIN)/python -m pip install --quiet uv; }
	mkdir -p $(COLLECTION)
	for part in galaxy.yml loadtest meta playbooks plugins roles; do ln -sfn ../../../../$$part $(COLLECTION)/$$part; done
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --require-hashes -r dev-requirements.lock
	$(BIN)/uv pip install --quiet --python $(BIN)/python --no-deps --editable .
	touch $@

lock:
	$(BIN)/uv pip compile --quiet pyproject.toml --all-extras --group dev --universal --python-version 3.11 \
		--generate-hashes --no-annotate --custom-compile-command "make lock" --output-file dev-requirements.lock

protos: setup
	python -m tools.protos

docs: setup
	python -m tools.sdk_table
	python -m tools.reference
	python -m tools.dashboard

# The wheel, by way of the source archive, and the tarball. Galaxy takes it only with: make dist REPOSITORY=ADDRESS
dist: setup
	uv build --quiet --out-dir "$(DIST)"
	@python -m tools.tarball "$(DIST)" "$$REPOSITORY"

demo: setup
	@muster sandbox run -- python -m demo.fleet_under_load
	@muster sandbox run --nodes process --node-count 2 -- python -m demo.real_game

# make bench BENCH="allocation --size servers=200"
bench: setup
	@python -m benchmarks $(BENCH)

# make chaos CHAOS="--seed 7"
chaos: setup
	@python -m chaos $(CHAOS)

chaos-short: setup
	@python -m chaos --allocations 2000 --rounds 1 --max-seconds 480 $(CHAOS)

test: lint pytest molecule

lint: setup
	ruff check .
	ruff format --check .
	mypy -p muster -p ansible_collections.muster.agones -p benchmarks -p chaos -p demo -p tools
	lint-imports
	ansible-lint
	antsibull-docs lint-collection-docs --plugin-docs --skip-rstcheck .

# These need no sandbox and no network. `make test` runs them too.
unit: setup
	pytest -n 2 --dist worksteal -q -rfEs tests/unit

# make pytest TESTS=tests/integration/allocator
pytest: setup
ifdef TESTS
	muster sandbox run -- $(PARALLEL_PYTEST) -m "not cluster" $(TESTS)
else
	muster sandbox run -- $(PARALLEL_PYTEST) -m "not cluster and not exclusive"
	muster sandbox run -- pytest -rfEs -m exclusive
endif

molecule: setup
	molecule test --no-command-borders -s default -s newer_release -s rollout

# Installs what users get, and upgrades to it from each commit in tests/package/released-commits.txt.
test-package: setup
	pytest -n 2 --dist loadfile -rfEs tests/package

# Needs root, and Debian's systemd, dbus and bubblewrap. It runs a systemd of its own, and leaves this machine's alone.
test-systemd: setup
	pytest -rfEs tests/package/as_root/test_systemd.py

# Needs root, and Debian's buildah, debootstrap and bubblewrap. It makes its own base image, and so needs no registry.
test-containerfile: setup
	pytest -rfEsP tests/package/as_root/test_containerfile.py

# make sanity SANITY="--test pylint"
sanity: setup
	python -m tools.sanity $(SANITY)

# Needs root and the Debian packages in docs/reference/sandbox.md.
test-cluster: molecule-cluster
	pytest -n 2 -rfEs -m cluster tests/integration

molecule-cluster: setup
	kubectl=$$(python -m tools.kubectl) && PATH="$$kubectl:$$PATH" \
		muster sandbox run --nodes kubelet --no-install --logs reports/cluster-logs -- molecule test --no-command-borders --destroy never -s cluster
