name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

defaults:
  run:
    shell: bash

env:
  CARGO_INCREMENTAL: "0"

jobs:
  test:
    name: Test on ${{ matrix.os }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        # Most integration tests are Linux's. The others run the portable crates' here, and the smoke test in `build`.
        include:
          - os: ubuntu-24.04
            toolchain: "1.95"
            tests: --workspace
          - os: macos-15
            toolchain: "1.95"
            tests: -p runward-protocol -p runward-mcp -p runward-output -p runward-policy -p runward-sandbox -p runward-workspace
          - os: windows-2025
            toolchain: 1.95-x86_64-pc-windows-gnu
            tests: -p runward-protocol -p runward-mcp -p runward-workspace
    env:
      RUSTUP_TOOLCHAIN: ${{ matrix.toolchain }}
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --no-self-update
      - name: Allow user namespaces
        if: runner.os == 'Linux'
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: cargo test --locked ${{ matrix.tests }}
      - name: Test junctions
        if: runner.os == 'Windows'
        run: cargo test --locked -p runward-workspace -- --ignored junction
      - name: Test Seatbelt
        if: runner.os == 'macOS'
        run: cargo test --locked -p runward --test it

  build:
    name: Build and try ${{ matrix.platform }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        include:
          - { platform: linux-x64, os: ubuntu-24.04, program: runward, sandbox: full }
          - { platform: linux-arm64, os: ubuntu-24.04-arm, program: runward, sandbox: full }
          - { platform: macos-arm64, os: macos-15, program: runward, sandbox: seatbelt, toolchain: 1.95-aarch64-apple-darwin }
          - { platform: windows-x64, os: windows-2025, program: runward.exe, sandbox: none, toolchain: 1.95-x86_64-pc-windows-gnu }
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - name: Build with the Dockerfile, for its older glibc
        if: runner.os == 'Linux'
        run: |
          docker build --build-arg "RUNWARD_BUILD_COMMIT=$GITHUB_SHA" --target binary --output target/release .
          docker build --build-arg "RUNWARD_BUILD_COMMIT=$GITHUB_SHA" --tag runward .
          docker run --rm runward doctor
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - name: Build
        if: runner.os != 'Linux'
        env:
          RUSTUP_TOOLCHAIN: ${{ matrix.toolchain }}
        run: |
          rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --no-self-update
          cargo build --release --locked --package runward --bin runward
      - run: python packaging/smoke.py --sandbox ${{ matrix.sandbox }} target/release/${{ matrix.program }}
      - uses: actions/upload-artifact@v5
        with:
          name: ${{ matrix.platform }}
          path: target/release/${{ matrix.program }}
          if-no-files-found: error
          retention-days: 1

  package:
    name: Make the packages
    needs: [test, build]
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    env:
      RUSTUP_TOOLCHAIN: "1.95"
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v6
        with:
          path: target/binaries
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --no-self-update
      - name: Pack
        working-directory: target/binaries
        run: |
          chmod +x linux-x64/runward
          ../../scripts/release linux-x64=linux-x64/runward linux-arm64=linux-arm64/runward \
            macos-arm64=macos-arm64/runward windows-x64=windows-x64/runward.exe
      - uses: actions/upload-artifact@v5
        with:
          name: packages
          path: target/dist
          if-no-files-found: error
          compression-level: 0
