#!/bin/sh
# Builds agent-mail and installs its binaries. It needs Rust, a C compiler and git.
set -eu

usage() {
    cat <<'END'
usage: ./install.sh [--prefix DIR] [--demo] [PROJECT]

  --prefix DIR  install into DIR/bin (default: ~/.local)
  --demo        afterwards, play two agents in a scratch repository
  PROJECT       afterwards, run `msg init` there
END
}

fail() {
    printf 'error: %s\nhint: %s\n' "$1" "$2" >&2
    exit "${3:-1}"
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
command -v cargo >/dev/null || fail "cargo is not on PATH" "install Rust: https://rustup.rs"
command -v "${CC:-cc}" >/dev/null || fail "there is no C compiler" "install gcc or clang"
command -v git >/dev/null || fail "git is not on PATH" "install git"

source=$(CDPATH='' cd -- "$(dirname -- "$0")" && pwd)
mkdir -p -- "$prefix/bin"
bin=$(CDPATH='' cd -- "$prefix/bin" && pwd)
host=$(rustc -vV | sed -n 's/^host: //p')
target=${CARGO_TARGET_DIR:-$source/target}

# The hook runs at every tool call, and a static binary starts sooner. In one, getrandom must be told to use the system call.
flags=${RUSTFLAGS:-}
if [ "$(uname -s)" = Linux ] && [ -f "$("${CC:-cc}" -print-file-name=libc.a)" ]; then
    flags="$flags -C target-feature=+crt-static -C relocation-model=static --cfg getrandom_backend=\"linux_getrandom\""
fi
# With --target, the flags reach our binaries but not the compiler's own plugins.
RUSTFLAGS=$flags cargo build --release --locked --bins \
    --manifest-path "$source/Cargo.toml" --target "$host" --target-dir "$target"

# By rename, since a session may be running the old hook at this moment.
for program in msg hook-prompt msg-server; do
    cp -- "$target/$host/release/$program" "$bin/.$program.new"
    mv -f -- "$bin/.$program.new" "$bin/$program"
done
"$bin/msg" manual --man "$bin/../share/man/man1"
echo "installed msg, hook-prompt and msg-server in $bin"

[ -z "$project" ] || "$bin/msg" -C "$project" init

case ":$PATH:" in
*":$bin:"* | *":$bin/:"*) ;;
*) printf "note: %s is not on PATH, and agents need it to be. Add to your shell's profile:\n  export PATH=\"%s:\$PATH\"\n" "$bin" "$bin" >&2 ;;
esac

[ -z "$demo" ] || sh "$source/scripts/demo.sh" "$bin"
