---
name: Test
"on":
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}
jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v4
        with:
          # The upgrade test installs earlier releases from the history.
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      # Real nodes need root, and sudo would otherwise reset PATH to the system's Python.
      - run: sudo env "PATH=$PATH" .ci/run
      - name: Make the logs readable
        if: failure()
        run: if [[ -d reports ]]; then sudo chown -R "$USER" reports; fi
      - uses: actions/upload-artifact@v4
        if: failure()
        with:
          name: reports
          path: reports
          if-no-files-found: ignore
