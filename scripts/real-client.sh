#!/usr/bin/env bash
# Runs the tests in tests/real_client: real agent clients, a scripted API, no network.
#
# usage: scripts/real-client.sh [FILTER] [TEST OPTIONS]
#
#   AGENT_MAIL_TEST_BIN      test the binaries in this directory, and skip install.sh
#   AGENT_MAIL_TEST_CLIENTS  the npm prefix for the clients (default: in the user's cache)
#   AGENT_MAIL_TEST_WAKES    how many wakes `series --nocapture` times (default: 3)
set -euo pipefail

fail() {
    printf 'error: %s\nhint: %s\n' "$1" "$2" >&2
    exit 1
}

# Prints the path of the test binary. Cargo needs the real home and perhaps the
# network, so it cannot be what runs the tests.
build_tests() {
    cargo test --locked --test real_client --no-run --message-format json-render-diagnostics |
        sed -n '/"name":"real_client"/s/.*"executable":"\([^"]*\)".*/\1/p'
}

[[ $(uname -s) == Linux ]] ||
    fail "these tests need Linux network namespaces" "run them in a Linux container or VM"

# Resolved before the `cd`, since they may be relative to the caller's directory.
clients=$(realpath -m "${AGENT_MAIL_TEST_CLIENTS:-${XDG_CACHE_HOME:-$HOME/.cache}/agent-mail/clients}")
bin=${AGENT_MAIL_TEST_BIN:+$(realpath -e "$AGENT_MAIL_TEST_BIN")}
cd "$(dirname "${BASH_SOURCE[0]}")/.."
PATH=$PATH:/usr/sbin:/sbin

AGENT_MAIL_TEST_CLIENTS=$clients scripts/tools.sh clients
# A newer Node lies there, if the system's is too old for the clients.
PATH=$clients/node/bin:$PATH

isolate=(unshare --net)
"${isolate[@]}" true 2>/dev/null || isolate+=(--map-root-user)
"${isolate[@]}" true ||
    fail "cannot create a network namespace" "allow unprivileged user namespaces, or run as root"

if [[ -z $bin ]]; then
    ./install.sh --prefix target/real-client
    bin=$PWD/target/real-client/bin
fi
tests=$(build_tests)

exec env -i PATH="$PATH" AGENT_MAIL_TEST_BIN="$bin" AGENT_MAIL_TEST_CLIENTS="$clients" \
    RUST_TEST_THREADS=$(($(nproc) + 1)) AGENT_MAIL_TEST_WAKES="${AGENT_MAIL_TEST_WAKES:-3}" \
    "${isolate[@]}" sh -c 'ip link set lo up && exec "$@"' sh "$tests" --ignored "$@"
