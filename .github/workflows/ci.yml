name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:
  schedule:
    - cron: "17 3 * * *"

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: actions/setup-node@v5
        with:
          node-version: 20
      # The sandbox's tests need root. CI=true would demand the third-party data
      # of CONTRIBUTING.md, which is not in the repository.
      - run: sudo --preserve-env env "PATH=$PATH" CI= ${{ github.event_name == 'schedule' && 'scripts/nightly' || '.ci/run' }}

  archives:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      - run: scripts/release
      - uses: actions/upload-artifact@v4
        with:
          name: archives
          path: dist
