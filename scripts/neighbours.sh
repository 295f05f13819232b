#!/usr/bin/env bash
# Runs the tests in tests/suite/sharing/neighbours.rs: beside git-lfs and the hook managers, with other versions of git,
# and with the binaries of format 1's release.
#
# usage: scripts/neighbours.sh [TEST OPTIONS]
#
#   AGENT_MAIL_TEST_TOOLS  where those programs go (default: in the user's cache)
set -euo pipefail

readonly release=b27fc0c
# The oldest that works, the first with each kind of hook that we use, and one that can switch those hooks off.
readonly gits=(2.25.0 2.28.0 2.54.0 2.55.0)

tools=$(realpath -m "${AGENT_MAIL_TEST_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/agent-mail/neighbours}")
cd "$(dirname "${BASH_SOURCE[0]}")/.."
mkdir -p "$tools/git"

missing=() as_root=() skip=()
command -v git-lfs >/dev/null || missing+=(git-lfs)
command -v npm >/dev/null || missing+=(nodejs npm)
python3 -c 'import ensurepip' 2>/dev/null || missing+=(python3-venv)
if ((${#missing[@]})); then
    ((EUID == 0)) || as_root=(sudo -n)
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qqy --no-install-recommends "${missing[@]}"
fi

[[ -x $tools/node_modules/.bin/lefthook ]] ||
    npm install --prefix "$tools" --ignore-scripts --no-audit --no-fund husky@9.1.7 lefthook@2.3.3
if [[ ! -x $tools/venv/bin/pre-commit ]]; then
    python3 -m venv "$tools/venv"
    "$tools/venv/bin/pip" install -q pre-commit==4.7.0
fi

for version in "${gits[@]}"; do
    [[ -x $tools/git/$version/bin/git ]] ||
        micromamba create -qy -p "$tools/git/$version" -c conda-forge "git=$version" || {
        rm -rf "$tools/git/$version"
        echo "note: git $version is left out; it needs micromamba and conda-forge" >&2
    }
done

if [[ ! -x $tools/format-1/bin/msg ]]; then
    if git cat-file -e "$release" 2>/dev/null; then
        mkdir -p "$tools/format-1/bin" target/format-1
        git archive "$release" | tar -x -C target/format-1
        cargo build --locked --bins --manifest-path target/format-1/Cargo.toml --target-dir target/format-1/target
        cp target/format-1/target/debug/{hook-prompt,msg} "$tools/format-1/bin"
    else
        echo "note: format 1's release is left out, since this clone lacks commit $release" >&2
        skip=(--skip the_release)
    fi
fi

AGENT_MAIL_TEST_TOOLS=$tools exec cargo test --locked --test suite sharing::neighbours -- --ignored "${skip[@]}" "$@"
