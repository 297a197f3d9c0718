name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
    - uses: actions/checkout@v5
      with:
        persist-credentials: false
        # The upgrade test builds the earlier releases.
        fetch-depth: 0
    - uses: actions/setup-go@v6
      with:
        go-version: "1.26"
    - uses: mamba-org/setup-micromamba@v2
    - uses: actions/cache@v4
      with:
        path: ~/.cache/secretscluster
        key: tools-${{ runner.os }}-${{ hashFiles('hack/tools.sh') }}
    - run: .ci/run
