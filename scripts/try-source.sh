#!/bin/sh
# Installs the crate, and the repository by a git URL, each into a throw-away folder, and runs the
# demo from it. Both take what is committed, and are built without optimisation, to save time.
#
# usage: scripts/try-source.sh
set -eu

source=$(cd -- "$(dirname -- "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export CARGO_TARGET_DIR="$scratch/target"

git clone -q "$source" "$scratch/clone"
cd "$scratch/clone"
cargo package --quiet --locked --no-verify
cd "$scratch"
tar -xzf target/package/agent-mail-*.crate

# usage: try NAME CARGO_INSTALL_OPTION...
try() {
    home=$scratch/$1
    shift
    cargo install --quiet --locked --debug --root "$home" "$@"
    env -i HOME="$home" PATH="$home/bin:$(dirname "$(command -v git)"):/usr/bin:/bin" msg demo >demo.txt
    grep -F 'Done (' demo.txt
}

try crate --path agent-mail-*
try git --git "file://$scratch/clone" agent-mail
