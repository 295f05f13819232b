#!/usr/bin/env bash
# Runs the tests in tests/real_client: real agent clients, a scripted API, no network.
#
# usage: scripts/real-client.sh [FILTER] [TEST OPTIONS]
#
#   AGENT_MAIL_TEST_BIN      test the binaries in this directory, and skip install.sh
#   AGENT_MAIL_TEST_CLIENTS  the npm prefix for the clients (default: in the user's cache)
#   AGENT_MAIL_TEST_WAKES    how many wakes `series --nocapture` times (default: 3)
set -euo pipefail

readonly pinned_clients=(
    @anthropic-ai/claude-code@2.1.358
    @openai/codex@0.177.3
    @google/gemini-cli@0.72.0
    @github/copilot@1.0.102
    opencode-ai@1.19.5
    @opencode/cli@2.2.5
    @earendil-works/pi-coding-agent@1.10.0
    @qwen-code/qwen-code@0.24.4
    old-claude-code@npm:@anthropic-ai/claude-code@2.1.112
)

# Each command, and the Debian package that has it.
readonly tools=(
    bwrap:bubblewrap chromium:chromium git:git ip:iproute2 node:nodejs npm:npm
    socat:socat tmux:tmux unshare:util-linux
)

fail() {
    printf 'error: %s\nhint: %s\n' "$1" "$2" >&2
    exit 1
}

install_tools() {
    local tool missing=() as_root=()
    for tool in "${tools[@]}"; do
        command -v "${tool%:*}" >/dev/null || missing+=("${tool#*:}")
    done
    ((${#missing[@]})) || return 0

    ((EUID == 0)) || as_root=(sudo -n)
    if ! "${as_root[@]}" apt-get update -qq ||
        ! "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
            apt-get install -qqy --no-install-recommends "${missing[@]}"; then
        fail "some tools are missing" "install these packages: ${missing[*]}"
    fi
}

# Pi and Qwen Code need Node 22.19 or later.
use_new_node() {
    local prefix=$1/node
    node -e 'process.exit(+(process.versions.node.localeCompare("22.19", "en", { numeric: true }) < 0))' && return
    [[ -x $prefix/bin/node ]] || micromamba create -qy -p "$prefix" -c conda-forge nodejs=24 ||
        fail "Node is older than 22.19" "install a newer one, or micromamba"
    PATH=$prefix/bin:$PATH
}

install_clients() {
    local prefix=$1 client name manifest
    for client in "${pinned_clients[@]}"; do
        name=${client%@*}
        manifest=$prefix/node_modules/${name%@npm:*}/package.json
        if ! grep -qsF "\"version\": \"${client##*@}\"" "$manifest"; then
            npm install --prefix "$prefix" --save-exact --ignore-scripts \
                --no-audit --no-fund "${pinned_clients[@]}"
            return
        fi
    done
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

install_tools
isolate=(unshare --net)
"${isolate[@]}" true 2>/dev/null || isolate+=(--map-root-user)
"${isolate[@]}" true ||
    fail "cannot create a network namespace" "allow unprivileged user namespaces, or run as root"

use_new_node "$clients"
install_clients "$clients"
[[ node_modules/.package-lock.json -nt package-lock.json ]] || npm ci --ignore-scripts --no-audit --no-fund
if [[ -z $bin ]]; then
    ./install.sh --prefix target/real-client
    bin=$PWD/target/real-client/bin
fi
tests=$(build_tests)

exec env -i PATH="$PATH" AGENT_MAIL_TEST_BIN="$bin" AGENT_MAIL_TEST_CLIENTS="$clients" \
    RUST_TEST_THREADS=$(($(nproc) + 1)) AGENT_MAIL_TEST_WAKES="${AGENT_MAIL_TEST_WAKES:-3}" \
    "${isolate[@]}" sh -c 'ip link set lo up && exec "$@"' sh "$tests" --ignored "$@"
