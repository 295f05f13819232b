#!/bin/sh
# Installs the archive, and the wheel with uv and with pipx, each in a throw-away home, and runs the demo from it.
#
# usage: scripts/try-packages.sh DIR
set -eu

packages=$(cd -- "${1:?usage: scripts/try-packages.sh DIR}" && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
python3 -m venv tools
tools/bin/pip install -q uv==0.13.15 pipx==1.21.8
tar -xzf "$packages"/*.tar.gz

grep -qF libgit2/COPYING agent-mail-*/THIRD-PARTY-NOTICES.txt
python3 -m zipfile --list "$packages"/*.whl | grep -qF THIRD-PARTY-NOTICES.txt

# No Rust is on this PATH.
clean() { env -i HOME="$home" PATH="$home/.local/bin:$scratch/tools/bin:$(dirname "$(command -v git)"):/usr/bin:/bin" "$@"; }

try() {
    home=$(mktemp -d "$scratch/home.XXXXXX")
    clean "$@"
    clean msg demo >demo.txt
    grep -F 'Done (2)' demo.txt
}

try agent-mail-*/install.sh
try uv tool install --offline "$packages"/*.whl
try pipx install "$packages"/*.whl

# Hooks must not come from a cache.
git init -q project
clean uvx --offline --isolated --from "$packages"/*.whl msg -C project init 2>&1 | grep -F 'lies in a cache'
