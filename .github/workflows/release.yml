# Tests on Linux and macOS, on x86-64 and ARM. For a tag such as v1.2.3, it attaches the wheels and archives to a release.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    env:
      MACOSX_DEPLOYMENT_TARGET: "11.0"
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup update stable --no-self-update && rustup default stable
      - run: cargo test --locked
      - if: runner.os == 'Linux'
        run: scripts/tools.sh musl
      - run: scripts/package.sh dist
      - run: scripts/try-packages.sh dist
      - run: scripts/try-source.sh
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.os }}
          path: dist
          if-no-files-found: error

  publish:
    # A system whose build has failed uploads nothing. The others are still published.
    if: ${{ !cancelled() && github.ref_type == 'tag' }}
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - name: Check that the packages are whole, and of this version
        run: |
          sha256sum --check ./*.sha256
          ls "agent-mail-${GITHUB_REF_NAME#v}"-*.tar.gz
      - run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes ./*.whl ./*.tar.gz ./*.sha256
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
