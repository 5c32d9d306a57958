name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  ci:
    runs-on: ubuntu-latest
    # The lanes expect Debian 12's drivers. The version of Rust is the least that the crates declare.
    container:
      image: rust:1.95-bookworm
      # The MPI job makes network namespaces.
      options: --init --privileged
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: .ci/run

  # These jobs have not run yet, so their failure does not fail the workflow. Windows has only run under Wine, and
  # macOS has only been type-checked.
  native:
    name: ${{ matrix.os }} (not yet run)
    strategy:
      fail-fast: false
      matrix:
        os: [windows-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    continue-on-error: true
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --profile minimal
      - run: cargo +1.95 test --locked --package rhi-core --package rhi-cli
      - run: "cargo +1.95 run --locked --package rhi-conformance --bin rhi-conformance -- --backend cpu --skip wgsl-built:: --skip wgsl-sanitized::"
      - run: cargo +1.95 build --locked --package rhi-c
