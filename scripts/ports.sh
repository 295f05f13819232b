#!/usr/bin/env bash
# Checks, from x86-64 Linux, the systems and the compiler that are not this machine's.
#
# usage: scripts/ports.sh CHECK...
#
#   apple   clippy for macOS on ARM and x86-64, tests included, and that the binaries link for ARM. It needs no SDK
#   oldest  that everything compiles, tests included, with the Rust that Cargo.toml claims
#   arm     the core of the suite for ARM Linux, under qemu. It needs Linux 6.7, qemu-user-static and gcc-aarch64-linux-gnu
set -euo pipefail

readonly core=(mail:: store:: fixtures:: setup:: installation:: delivery::hook:: delivery::turn:: tasks::after:: sharing::routes::branch:: sharing::safety::sealed:: sharing::safety::members::)
# These send hundreds of messages, which under emulation outlasts the time that a test waits.
readonly too_long=(--skip a_backlog_of_200 --skip history_is_repacked)

cache=${XDG_CACHE_HOME:-$HOME/.cache}/agent-mail
toolchains=$cache/rust
cd "$(dirname "${BASH_SOURCE[0]}")/.."
export CARGO_TARGET_DIR=$PWD/target/ports

# Switches to a toolchain that scripts/tools.sh has installed.
use_rust() {
    export PATH=$toolchains/$1/bin:$PATH CARGO_TARGET_DIR=$PWD/target/rust-$1
}

# SQLite, libgit2 and zlib are slow to compile, and a check that links nothing does not need them.
skip_c() {
    export CC=$PWD/scripts/no-compiler.sh AR=$PWD/scripts/no-compiler.sh
}

# Zig has the C headers and the system library of macOS, but none of its frameworks. So
# scripts/apple-frameworks/ names the functions that our dependencies take from those.
link_for_apple() {
    PATH=$cache/zig/bin:$PATH CFLAGS=-O0 RUSTFLAGS="-L framework=$PWD/scripts/apple-frameworks" \
        cargo zigbuild --locked --bins --target aarch64-apple-darwin --target-dir "$CARGO_TARGET_DIR/linked"
}

apple() {
    scripts/tools.sh apple
    [[ -d $(rustc --print target-libdir --target x86_64-apple-darwin) ]] || use_rust cross
    link_for_apple
    skip_c
    cargo clippy --locked --all-targets --target aarch64-apple-darwin --target x86_64-apple-darwin -- -D warnings
}

oldest() {
    scripts/tools.sh oldest
    use_rust oldest
    skip_c
    cargo check --locked --all-targets
}

arm() {
    scripts/tools.sh arm
    use_rust cross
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
