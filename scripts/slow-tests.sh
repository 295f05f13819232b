#!/usr/bin/env bash
# Runs the tests that are too slow for plain `cargo test`: a sample of each crash sweep, teams of
# real processes that act at random, and a huge file from a remote.
#
# usage: scripts/slow-tests.sh
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

exec cargo test --locked --test suite -- --ignored --test-threads 4 \
    crash::promises:: sharing::state::random_ a_blob_of_a_gibibyte
