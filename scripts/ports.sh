#!/usr/bin/env bash
# Checks, from x86-64 Linux, the systems and the compiler that are not this machine's. The toolchains are conda-forge's.
#
# usage: scripts/ports.sh CHECK...
#
#   apple   clippy for macOS on ARM and x86-64, tests included. It links nothing, so it needs no SDK
#   oldest  the unit tests, with the Rust that Cargo.toml claims
#   arm     the core of the suite for ARM Linux, under qemu. It needs Linux 6.7, qemu-user-static and gcc-aarch64-linux-gnu
set -euo pipefail

# The newest that conda-forge has for all three targets.
readonly cross=1.94.0
readonly core=(mail:: store:: fixtures:: setup:: installation:: delivery::hook:: delivery::turn:: tasks::after:: sharing::branch:: sharing::sealed::)
# These send hundreds of messages, which under emulation outlasts the time that a test waits.
readonly too_long=(--skip a_backlog_of_200 --skip history_is_repacked)

tools=${XDG_CACHE_HOME:-$HOME/.cache}/agent-mail/rust
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# usage: use_rust VERSION [TARGET...]
use_rust() {
    local version=$1 packages=("rust=$1") target
    for target in "${@:2}"; do packages+=("rust-std-$target=$version"); done
    [[ -x $tools/$version/bin/cargo ]] || micromamba create -qy -p "$tools/$version" -c conda-forge "${packages[@]}"
    export PATH=$tools/$version/bin:$PATH CARGO_TARGET_DIR=$PWD/target/rust-$version
}

use_cross() { use_rust "$cross" aarch64-apple-darwin x86_64-apple-darwin aarch64-unknown-linux-gnu; }

apple() {
    use_cross
    for target in aarch64-apple-darwin x86_64-apple-darwin; do
        env "CC_$target=$PWD/scripts/no-compiler.sh" "AR_$target=$PWD/scripts/no-compiler.sh" \
            cargo clippy --locked --all-targets --target "$target" -- -D warnings
    done
}

oldest() {
    use_rust "$(sed -n 's/^rust-version = "\(.*\)"$/\1/p' Cargo.toml).0"
    cargo test --locked --lib
}

arm() {
    use_cross
    export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc
    RUSTFLAGS=$(CC=aarch64-linux-gnu-gcc scripts/rustflags.sh)
    export RUSTFLAGS
    # The tests start our binaries by name, so the kernel must know qemu. It is told in a namespace of our own.
    # shellcheck disable=SC2016
    unshare --map-root-user --mount sh -ec '
        mount -t binfmt_misc none /proc/sys/fs/binfmt_misc
        cat /usr/lib/binfmt.d/qemu-aarch64.conf >/proc/sys/fs/binfmt_misc/register
        exec unshare --map-user=1000 --map-group=1000 "$@"' sh \
        cargo test --locked --target aarch64-unknown-linux-gnu --test suite -- "${core[@]}" "${too_long[@]}"
}

for check in "${@:?usage: scripts/ports.sh apple|oldest|arm...}"; do
    case $check in
    apple) (apple) ;;
    oldest) (oldest) ;;
    arm) (arm) ;;
    *) echo "error: there is no check named $check" >&2 && exit 2 ;;
    esac
done
