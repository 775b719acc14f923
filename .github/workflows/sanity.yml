---
# A workflow of its own, so that its result comes within minutes.
name: Sanity
"on":
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
jobs:
  sanity:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: make sanity
