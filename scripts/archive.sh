#!/bin/sh
# Builds the release archive for this platform, with its checksum.
#
# usage: scripts/archive.sh OUT_DIR
set -eu

mkdir -p -- "${1:?usage: scripts/archive.sh OUT_DIR}"
out=$(cd -- "$1" && pwd)
cd -- "$(dirname -- "$0")/.."
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

name=agent-mail-$(sed -n 's/^version = "\(.*\)"$/\1/p' Cargo.toml)-$(rustc -vV | sed -n 's/^host: //p')
PATH=$scratch/$name/bin:$PATH ./install.sh --prefix "$scratch/$name" --demo
cp -R README.md LICENSE-APACHE LICENSE-MIT docs "$scratch/$name/"
tar -C "$scratch" -czf "$out/$name.tar.gz" "$name"
cd "$out"
shasum -a 256 "$name.tar.gz" >"$name.tar.gz.sha256"
echo "wrote $out/$name.tar.gz"
