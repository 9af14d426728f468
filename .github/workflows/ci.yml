name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  linux:
    runs-on: ubuntu-24.04
    # The scripts for other targets need Debian's packages.
    container:
      image: rust:1-bookworm
      options: --cap-add=SYS_PTRACE --security-opt seccomp=unconfined --init
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - run: rustup component add clippy rustfmt
      - uses: mamba-org/setup-micromamba@v2
      - run: bash .ci/run

  linux-arm64:
    runs-on: ubuntu-24.04-arm
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - name: Allow attaching to processes that the tests start
        run: sudo sysctl kernel.yama.ptrace_scope=0
      - uses: mamba-org/setup-micromamba@v2
      - run: bash scripts/test

  macos:
    runs-on: macos-15
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - run: sudo DevToolsSecurity -enable
      - run: cargo test --locked --lib
      - run: cargo run --locked --bin cpp-debugger-mcp -- doctor
      - run: cargo test --locked --test scenarios
        if: ${{ !cancelled() }}

  windows:
    runs-on: windows-2025
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: msys2/setup-msys2@v2
        id: msys2
        with:
          msystem: UCRT64
          install: >-
            mingw-w64-ucrt-x86_64-gcc mingw-w64-ucrt-x86_64-gdb mingw-w64-ucrt-x86_64-clang mingw-w64-ucrt-x86_64-lld
            mingw-w64-ucrt-x86_64-lldb mingw-w64-ucrt-x86_64-llvm
      - name: Put MinGW on PATH
        env:
          MSYS2: ${{ steps.msys2.outputs.msys2-location }}
        run: Add-Content $env:GITHUB_PATH "$env:MSYS2\ucrt64\bin"
      - run: cargo test --locked --lib
      - run: cargo run --locked --bin cpp-debugger-mcp -- doctor
      - run: cargo test --locked --test scenarios
        if: ${{ !cancelled() }}

  # The files are kept with the run. Nothing is published.
  release-files:
    strategy:
      fail-fast: false
      matrix:
        include:
          - runner: ubuntu-24.04
            target: x86_64-unknown-linux-gnu
            options: --zig --compatibility manylinux2014
          - runner: ubuntu-24.04
            target: aarch64-unknown-linux-gnu
            options: --zig --compatibility manylinux2014
          - runner: macos-15
            target: aarch64-apple-darwin
          - runner: macos-15
            target: x86_64-apple-darwin
          - runner: windows-2025
            target: x86_64-pc-windows-msvc
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    defaults:
      run:
        shell: bash
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: rustup target add "$TARGET"
      - run: pip install "maturin[zig]>=1.9,<2"
      - name: Build the wheel
        run: maturin build --release --target "$TARGET" --out dist ${{ matrix.options }}
      - name: Pack the program with its licences
        run: |
          program=cpp-debugger-mcp
          if [[ $RUNNER_OS == Windows ]]; then program+=.exe; fi
          tar -czf "dist/cpp-debugger-mcp-$TARGET.tar.gz" README.md LICENSE-APACHE LICENSE-MIT \
            -C "target/$TARGET/release" "$program"
      - uses: actions/upload-artifact@v4
        with:
          name: cpp-debugger-mcp-${{ matrix.target }}
          path: dist
          if-no-files-found: error
