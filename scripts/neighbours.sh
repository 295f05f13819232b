#!/usr/bin/env bash
# Runs the tests in the two files named neighbours.rs: beside git-lfs and the hook managers,
# and with other versions of git.
#
# usage: scripts/neighbours.sh [TEST OPTIONS]
#
#   AGENT_MAIL_TEST_TOOLS  where those programs go (default: in the user's cache)
set -euo pipefail

AGENT_MAIL_TEST_TOOLS=$(realpath -m "${AGENT_MAIL_TEST_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/agent-mail/neighbours}")
export AGENT_MAIL_TEST_TOOLS
cd "$(dirname "${BASH_SOURCE[0]}")/.."

scripts/tools.sh neighbours
exec cargo test --locked --test suite ::neighbours:: -- --ignored "$@"
