#!/usr/bin/env bash
# Crashes the real binaries at every I/O step; scripts/slow-tests.sh tries a sample. See docs/durability.md.
#
# usage: scripts/crash.sh [send|a_send|a_change|delivery|commit|sync|pull|repack|healing|landing]
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

cargo test --locked --test suite --no-run

# The tests work out for themselves what a disk would keep, so a real one only slows them.
[[ -w /dev/shm ]] && export TMPDIR=/dev/shm
# More than one a core, since a background process lingers before it exits.
export CRASH_EVERY=${CRASH_EVERY:-1} CRASH_JOBS=${CRASH_JOBS:-$(($(nproc) * 2))}
cargo test --locked --test suite "crash::promises::${1:-}" -- --include-ignored --test-threads 1 --nocapture
