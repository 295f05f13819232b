#!/bin/sh
# Installs agent-mail's binaries. In a release archive it copies them. In the source it builds them, with Rust and a C compiler.
set -eu

usage() {
    cat <<'END'
usage: ./install.sh [--prefix DIR] [--demo] [PROJECT]

  --prefix DIR  install into DIR/bin (default: ~/.local)
  --demo        afterwards, run `msg demo`
  PROJECT       afterwards, run `msg init` there
END
}

fail() {
    printf 'error: %s\nhint: %s\n' "$1" "$2" >&2
    exit "${3:-1}"
}

explain_why_msg_does_not_run() {
    # A browser on macOS marks what it downloads, and the system then refuses to run it.
    if xattr -p com.apple.quarantine "$built/msg" >/dev/null 2>&1; then
        fail "macOS has quarantined these binaries, because they were downloaded" \
            "if you trust the archive, run \`xattr -dr com.apple.quarantine .\` in $source, and try again"
    fi
    fail "these binaries do not run here" "use the archive for $(uname -sm), unpacked where programs may run"
}

prefix=${HOME:+$HOME/.local}
demo=
project=
while [ $# -gt 0 ]; do
    case $1 in
    --prefix)
        [ $# -gt 1 ] || fail "--prefix needs a directory" "see ./install.sh --help" 2
        prefix=$2
        shift
        ;;
    --prefix=*) prefix=${1#*=} ;;
    --demo) demo=yes ;;
    -h | --help)
        usage
        exit 0
        ;;
    -*) fail "there is no option $1" "see ./install.sh --help" 2 ;;
    *)
        [ -z "$project" ] || fail "more than one project is given" "run \`msg init\` in the others" 2
        project=$1
        ;;
    esac
    shift
done

[ -n "$prefix" ] || fail "HOME is not set" "give a directory with --prefix"
[ -z "$project" ] || [ -d "$project" ] || fail "$project is not a directory" "name the project's checkout"
command -v git >/dev/null || fail "git is not on PATH" "install git"

source=$(CDPATH='' cd -- "$(dirname -- "$0")" && pwd)
if [ -f "$source/Cargo.toml" ]; then
    command -v cargo >/dev/null || fail "cargo is not on PATH" "install Rust, or use a release archive or wheel"
    command -v "${CC:-cc}" >/dev/null || fail "there is no C compiler" "install gcc or clang"
    host=$(rustc -vV | sed -n 's/^host: //p')
    target=${CARGO_TARGET_DIR:-$source/target}
    # With --target, the flags reach our binaries but not the compiler's own plugins.
    RUSTFLAGS=$(sh "$source/scripts/rustflags.sh") cargo build --release --locked --bins --config "$source/.cargo/config.toml" \
        --manifest-path "$source/Cargo.toml" --target "$host" --target-dir "$target"
    built=$target/$host/release
else
    built=$source/bin
    [ -f "$built/msg" ] || fail "there is nothing to install beside this script" "run it in an unpacked archive, or in the source"
    "$built/msg" --version >/dev/null 2>&1 || explain_why_msg_does_not_run
fi

mkdir -p -- "$prefix/bin"
bin=$(CDPATH='' cd -- "$prefix/bin" && pwd)
# By rename, since a session may be running the old hook at this moment.
for program in hook-prompt msg-server msg; do
    cp -- "$built/$program" "$bin/.$program.new"
    mv -f -- "$bin/.$program.new" "$bin/$program"
done
"$bin/msg" manual --man "$bin/../share/man/man1"
echo "installed msg, hook-prompt and msg-server in $bin"

[ -z "$project" ] || "$bin/msg" -C "$project" init

case ":$PATH:" in
*":$bin:"* | *":$bin/:"*) ;;
*) printf "note: %s is not on PATH, and agents need it to be. Add to your shell's profile:\n  export PATH=\"%s:\$PATH\"\n" "$bin" "$bin" >&2 ;;
esac

[ -z "$demo" ] || "$bin/msg" demo
