#!/usr/bin/env bash
# Installs the programs that the checks need and this machine lacks. Debian's packages go into the
# system, and the rest into agent-mail/ in the user's cache. Each script asks for its own set, and
# .ci/run asks for all of them while it compiles.
#
# usage: scripts/tools.sh lint|neighbours|gitea|web|clients|musl|apple|oldest|arm...
#
#   AGENT_MAIL_TEST_TOOLS    another folder for the neighbours
#   AGENT_MAIL_TEST_CLIENTS  another npm prefix for the clients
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

# The oldest git that works, the first with each kind of hook that we use, and a git that can switch
# those hooks off.
readonly gits=(2.25.0 2.28.0 2.54.0 2.55.0)

readonly gitea=1.25.5

# The newest Rust that conda-forge has for all three foreign targets.
readonly cross_rust=1.94.0
readonly apple_targets=(aarch64-apple-darwin x86_64-apple-darwin)

cache=${XDG_CACHE_HOME:-$HOME/.cache}/agent-mail
neighbours=$(realpath -m "${AGENT_MAIL_TEST_TOOLS:-$cache/neighbours}")
clients=$(realpath -m "${AGENT_MAIL_TEST_CLIENTS:-$cache/clients}")
cd "$(dirname "${BASH_SOURCE[0]}")/.."
PATH=$PATH:/usr/sbin:/sbin

fail() {
    printf 'error: %s\nhint: %s\n' "$1" "$2" >&2
    exit 1
}

has() { command -v "$@" >/dev/null; }

# usage: install_packages PACKAGE...
install_packages() {
    local as_root=()
    ((EUID == 0)) || as_root=(sudo -n)
    if ! "${as_root[@]}" apt-get update -qq ||
        ! "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
            apt-get install -qqy --no-install-recommends "$@"; then
        fail "some tools are missing" "install these packages: $*"
    fi
}

# usage: need COMMAND:PACKAGE...
need() {
    local tool missing=()
    for tool in "$@"; do
        has "${tool%:*}" || missing+=("${tool#*:}")
    done
    ((${#missing[@]} == 0)) || install_packages "${missing[@]}"
}

install_node_modules() {
    need node:nodejs npm:npm
    [[ node_modules/.package-lock.json -nt package-lock.json ]] ||
        npm ci --ignore-scripts --no-audit --no-fund
}

install_neighbours() {
    need git-lfs:git-lfs node:nodejs npm:npm
    python3 -c 'import ensurepip' 2>/dev/null || install_packages python3-venv
    mkdir -p "$neighbours/git"

    [[ -x $neighbours/node_modules/.bin/lefthook ]] ||
        npm install --prefix "$neighbours" --ignore-scripts --no-audit --no-fund husky@9.1.7 lefthook@2.3.3
    if [[ ! -x $neighbours/venv/bin/pre-commit ]]; then
        python3 -m venv "$neighbours/venv"
        "$neighbours/venv/bin/pip" install -q pre-commit==4.7.0
    fi

    local version prefix
    for version in "${gits[@]}"; do
        prefix=$neighbours/git/$version
        if [[ ! -x $prefix/bin/git ]] && ! micromamba create -qy -p "$prefix" -c conda-forge "git=$version"; then
            rm -rf "$prefix"
            echo "note: git $version is left out; it needs micromamba and conda-forge" >&2
        fi
    done
}

install_gitea() {
    need curl:curl
    "$cache/gitea/bin/gitea" --version 2>/dev/null | grep -qF " $gitea " ||
        micromamba create -qy -p "$cache/gitea" -c conda-forge "gitea=$gitea" ||
        fail "Gitea is missing" "install micromamba, which gets it from conda-forge"
}

install_web() {
    local browsers=()
    has "${AGENT_MAIL_TEST_BROWSER:-chromium}" chromium-browser google-chrome || browsers+=(chromium)
    has "${AGENT_MAIL_TEST_FIREFOX:-firefox-esr}" firefox || browsers+=(firefox-esr)
    ((${#browsers[@]} == 0)) || install_packages "${browsers[@]}" fonts-dejavu-core
    need script:bsdutils openssl:openssl
    install_node_modules
}

has_pinned_clients() {
    local client name
    for client in "${pinned_clients[@]}"; do
        name=${client%@*}
        grep -qsF "\"version\": \"${client##*@}\"" "$clients/node_modules/${name%@npm:*}/package.json" || return 1
    done
}

install_clients() {
    need bwrap:bubblewrap chromium:chromium git:git ip:iproute2 socat:socat tmux:tmux unshare:util-linux
    install_node_modules

    # Pi and Qwen Code need Node 22.19 or later.
    local PATH=$clients/node/bin:$PATH
    if ! node -e 'process.exit(+(process.versions.node.localeCompare("22.19", "en", { numeric: true }) < 0))'; then
        micromamba create -qy -p "$clients/node" -c conda-forge nodejs=24 ||
            fail "Node is older than 22.19" "install a newer one, or micromamba"
        hash -r
    fi

    has_pinned_clients ||
        npm install --prefix "$clients" --save-exact --ignore-scripts --no-audit --no-fund "${pinned_clients[@]}"
}

# Installs a toolchain from conda-forge, and points the link rust/NAME in the cache at it.
#
# usage: install_rust NAME VERSION [TARGET...]
install_rust() {
    local name=$1 version=$2 packages=("rust=$2") target
    for target in "${@:3}"; do
        packages+=("rust-std-$target=$version")
    done
    [[ -x $cache/rust/$version/bin/cargo ]] ||
        micromamba create -qy -p "$cache/rust/$version" -c conda-forge "${packages[@]}"
    ln -sfn "$version" "$cache/rust/$name"
}

install_cross_rust() { install_rust cross "$cross_rust" "${apple_targets[@]}" aarch64-unknown-linux-gnu; }

# Rust's target has musl in it. Debian's package is for the licence notice.
install_musl() {
    [[ -f /usr/share/doc/musl/copyright ]] || install_packages musl
    rustup target add "$(uname -m)-unknown-linux-musl" 2>/dev/null ||
        echo "note: musl is left out; it needs rustup" >&2
}

install_apple() {
    rustup target add "${apple_targets[@]}" 2>/dev/null || install_cross_rust

    if [[ ! -x $cache/zig/bin/cargo-zigbuild ]]; then
        python3 -c 'import ensurepip' 2>/dev/null || install_packages python3-venv
        python3 -m venv "$cache/zig"
        "$cache/zig/bin/pip" install -q cargo-zigbuild==0.24.1 ziglang==0.17.1
    fi
}

for set in "${@:?usage: scripts/tools.sh lint|neighbours|gitea|web|clients|musl|apple|oldest|arm...}"; do
    case $set in
    lint) need shellcheck:shellcheck ;;
    neighbours) install_neighbours ;;
    gitea) install_gitea ;;
    web) install_web ;;
    clients) install_clients ;;
    musl) install_musl ;;
    apple) install_apple ;;
    oldest) install_rust oldest "$(sed -n 's/^rust-version = "\(.*\)"$/\1/p' Cargo.toml).0" ;;
    arm) install_cross_rust ;;
    *) fail "there is no set named $set" "see the top of scripts/tools.sh" ;;
    esac
done
