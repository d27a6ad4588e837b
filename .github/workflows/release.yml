# A tag such as v0.1.0 builds and publishes a release. Started by hand, it only builds.
name: Release

on:
  push:
    tags: ["v[0-9]*"]
  workflow_dispatch:

permissions: {}

defaults:
  run:
    shell: bash

env:
  RUSTUP_TOOLCHAIN: "1.95"
  MATURIN: maturin>=1.9.4,<2

jobs:
  source:
    runs-on: ubuntu-24.04
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - name: Compare the tag with the version and the changelog
        if: github.event_name == 'push'
        run: |
          version=$(cargo metadata --no-deps --format-version 1 | jq -r '.packages[] | select(.name == "skillway").version')
          test "v$version" = "$GITHUB_REF_NAME"
          awk -v version="$version" '/^## / { inside = $2 == version; next } inside' CHANGELOG.md > notes.md
          test -s notes.md
      - name: Build each crate from its package
        run: cargo package --locked --workspace --exclude skillway-py
      - run: pipx run --spec "$MATURIN" maturin sdist --out dist
      - uses: actions/upload-artifact@v7
        with:
          name: dist-source
          path: dist
          if-no-files-found: error
      - uses: actions/upload-artifact@v7
        if: github.event_name == 'push'
        with:
          name: notes
          path: notes.md

  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          # These images have glibc 2.28, so what they build runs on Debian 10, Ubuntu 20.04, RHEL 8 and later.
          - target: x86_64-unknown-linux-gnu
            runner: ubuntu-24.04
            image: quay.io/pypa/manylinux_2_28_x86_64
          - target: aarch64-unknown-linux-gnu
            runner: ubuntu-24.04-arm
            image: quay.io/pypa/manylinux_2_28_aarch64
          - target: x86_64-apple-darwin
            runner: macos-15-intel
            image: ""
          - target: aarch64-apple-darwin
            runner: macos-15
            image: ""
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.image }}
    permissions:
      contents: read
    env:
      MACOSX_DEPLOYMENT_TARGET: "11.0"
      ARCHIVE: skillway-${{ matrix.target }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: dtolnay/rust-toolchain@master
        with:
          toolchain: ${{ env.RUSTUP_TOOLCHAIN }}
      - name: Use the image's Python
        if: runner.os == 'Linux'
        run: echo /opt/python/cp312-cp312/bin >> "$GITHUB_PATH"
      - name: Build the command
        run: |
          cargo build --release --locked
          mkdir -p dist "$ARCHIVE/completions"
          cp target/release/skillway README.md CHANGELOG.md LICENSE-* "$ARCHIVE"
          for shell in bash zsh fish; do
            "$ARCHIVE/skillway" completions "$shell" > "$ARCHIVE/completions/skillway.$shell"
          done
          tar -czf "dist/$ARCHIVE.tar.gz" "$ARCHIVE"
      - name: Build the wheel
        run: |
          python3 -m venv "$RUNNER_TEMP/venv"
          "$RUNNER_TEMP/venv/bin/pip" install "$MATURIN"
          "$RUNNER_TEMP/venv/bin/maturin" build --release --locked --out dist
      - name: Try both
        run: |
          .ci/main-job "$ARCHIVE"
          "$RUNNER_TEMP/venv/bin/pip" install dist/*.whl
          .ci/main-job "$RUNNER_TEMP/venv/bin"
      - uses: actions/upload-artifact@v7
        with:
          name: dist-${{ matrix.target }}
          path: dist
          if-no-files-found: error

  github:
    if: github.event_name == 'push'
    needs: [source, build]
    runs-on: ubuntu-24.04
    environment: release
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          pattern: dist-*
          path: dist
          merge-multiple: true
      - uses: actions/download-artifact@v8
        with:
          name: notes
      - working-directory: dist
        run: sha256sum skillway* > SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" dist/* --verify-tag --notes-file notes.md
        env:
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}

  wheels:
    if: github.event_name == 'push'
    needs: [source, build]
    runs-on: ubuntu-24.04
    environment: release
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          pattern: dist-*
          path: dist
          merge-multiple: true
      - name: Leave out the command's archives
        run: rm dist/*-linux-gnu.tar.gz dist/*-darwin.tar.gz
      - uses: pypa/gh-action-pypi-publish@release/v1
        with:
          skip-existing: true

  crates:
    if: github.event_name == 'push'
    needs: [source, build]
    runs-on: ubuntu-24.04
    environment: release
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      # Cargo puts the crates in dependency order. `source` has built them, so no build script runs beside the token.
      # Crates that are out already are left out, so that this job can be run again after the registry's rate limit.
      - run: |
          crates=()
          for crate in $(cargo metadata --no-deps --format-version 1 | jq -r '.packages[] | select(.publish == null).name'); do
            (cd "$RUNNER_TEMP" && cargo info --quiet "$crate@${GITHUB_REF_NAME#v}") > /dev/null || crates+=(--package "$crate")
          done
          [ ${#crates[@]} = 0 ] || cargo publish --locked --no-verify "${crates[@]}"
        env:
          CARGO_REGISTRY_TOKEN: ${{ secrets.CARGO_REGISTRY_TOKEN }}
