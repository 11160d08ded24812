# A tag such as v0.1.0 builds the programs and the image, and leaves a draft release.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
      - run: rustup update stable
      - name: The tag is the version
        run: test "v$(cargo pkgid -p sqlgate | sed 's/.*[#@]//')" = "$GITHUB_REF_NAME"
      - run: cargo test --locked
      - run: cargo package --locked --workspace

  build:
    needs: check
    timeout-minutes: 45
    strategy:
      matrix:
        include:
          - { runner: ubuntu-22.04, platform: linux-x86_64 }
          - { runner: ubuntu-22.04-arm, platform: linux-aarch64 }
          - { runner: macos-15, platform: macos-aarch64 }
    runs-on: ${{ matrix.runner }}
    env:
      NAME: sqlgate-${{ github.ref_name }}-${{ matrix.platform }}
    steps:
      - uses: actions/checkout@v5
      - run: rustup update stable
      - run: cargo build --profile dist --locked -p sqlgate
      - name: Pack
        run: |
          mkdir -p "$NAME/completions"
          cp -R target/dist/sqlgate LICENSE README.md docs deploy "$NAME"
          for shell in bash zsh fish; do
            "$NAME/sqlgate" completions "$shell" >"$NAME/completions/sqlgate.$shell"
          done
          tar -czf "$NAME.tar.gz" "$NAME"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.platform }}
          path: "*.tar.gz"

  publish:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v5
      - name: Push the image
        run: |
          image=ghcr.io/${GITHUB_REPOSITORY,,}:${GITHUB_REF_NAME#v}
          docker build --tag "$image" .
          docker run --rm "$image" --version
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          docker push "$image"
      - uses: actions/download-artifact@v5
        with:
          merge-multiple: true
      - name: Draft the release
        run: |
          sha256sum -- *.tar.gz >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes -- *.tar.gz SHA256SUMS
