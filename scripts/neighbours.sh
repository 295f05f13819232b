#!/usr/bin/env bash
# Runs the tests in tests/suite/sharing/neighbours.rs: beside git-lfs and the hook managers,
# and with other versions of git.
#
# usage: scripts/neighbours.sh [TEST OPTIONS]
#
#   AGENT_MAIL_TEST_TOOLS  where those programs go (default: in the user's cache)
set -euo pipefail

# The oldest that works, the first with each kind of hook that we use, and one that can switch those hooks off.
readonly gits=(2.25.0 2.28.0 2.54.0 2.55.0)

tools=$(realpath -m "${AGENT_MAIL_TEST_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/agent-mail/neighbours}")
cd "$(dirname "${BASH_SOURCE[0]}")/.."
mkdir -p "$tools/git"

missing=() as_root=()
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

AGENT_MAIL_TEST_TOOLS=$tools exec cargo test --locked --test suite sharing::neighbours -- --ignored "$@"
