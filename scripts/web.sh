#!/usr/bin/env bash
# Checks all JavaScript, and runs the tests in tests/web: the official MCP client, Chromium and Firefox.
#
# usage: scripts/web.sh [NODE TEST OPTIONS]
#
#   AGENT_MAIL_TEST_BIN      test the binaries in this directory, and build none
#   AGENT_MAIL_TEST_BROWSER  the Chromium to use (default: the one on PATH)
#   AGENT_MAIL_TEST_FIREFOX  the Firefox to use (default: the one on PATH)
set -euo pipefail

bin=${AGENT_MAIL_TEST_BIN:+$(realpath -e "$AGENT_MAIL_TEST_BIN")}
cd "$(dirname "${BASH_SOURCE[0]}")/.."

scripts/tools.sh web
PATH=$PWD/node_modules/.bin:$PATH
sources=(src/http/page hooks/js tests/web eslint.config.js)
prettier --check "${sources[@]}"
eslint --max-warnings 0 "${sources[@]}"
tsc
tsc -p hooks/js

if [[ -z $bin ]]; then
    cargo build --locked --bins
    bin=${CARGO_TARGET_DIR:-target}/debug
fi
export AGENT_MAIL_TEST_BIN=$bin

# Much of a browser test is waiting, so the two browsers run side by side.
log=$(mktemp)
trap 'rm -f "$log"' EXIT
AGENT_MAIL_TEST_ENGINE=firefox node --test "$@" tests/web/page.test.js >"$log" 2>&1 &
firefox=$! status=0
AGENT_MAIL_TEST_ENGINE=chromium node --test "$@" tests/web/*.test.js || status=$?
wait "$firefox" || status=$?
printf '\n# The same tests of the page, in Firefox\n'
cat "$log"
exit "$status"
