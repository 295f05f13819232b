#!/bin/sh
# Prints the licence notices of all that is linked into the binaries.
#
# usage: scripts/notices.sh TARGET HOOK_TARGET
set -eu

target=${1:?usage: scripts/notices.sh TARGET HOOK_TARGET}
hook_target=${2:?usage: scripts/notices.sh TARGET HOOK_TARGET}
cd -- "$(dirname -- "$0")/.."

# usage: print_file TITLE FILE
print_file() {
    printf '\n======== %s ========\n\n' "$1"
    cat -- "$2"
}

# Prints "NAME vVERSION LICENCE" for each crate of others that is linked. Build tools and macros are not.
linked_crates() {
    cargo tree --locked --target "$target" --target "$hook_target" \
        --edges normal,no-proc-macro --prefix none --no-dedupe --format '{p} {l}' |
        grep -v -e '^agent-mail ' -e '^$' | LC_ALL=C sort -u
}

# Lists the notices in a crate's source, with those of the C libraries that it bundles.
notice_files() {
    find "$1" -type f \( -iname 'licen[cs]e*' -o -iname 'copying*' -o -iname 'copyright*' -o -iname 'notice*' \) |
        grep -vE '\.(rs|c|h)$' | LC_ALL=C sort
}

# usage: print_crate NAME VERSION LICENCE
print_crate() {
    printf '\n######## %s %s: %s\n' "$1" "$2" "$3"
    printf 'Its source is the crate of that name and version.\n'

    for folder in "${CARGO_HOME:-$HOME/.cargo}"/registry/src/*/"$1-$2"; do
        [ -d "$folder" ] || { echo "error: the source of $1 $2 is not in cargo's cache" >&2 && exit 1; }
        notice_files "$folder" | while IFS= read -r file; do
            print_file "$1: ${file#"$folder"/}" "$file"
        done
        # Each registry in the cache has the same files.
        break
    done
}

echo "The binaries of agent-mail contain the following software of others."

linked_crates | while read -r name version licence; do
    print_crate "$name" "${version#v}" "$licence"
done

print_file "the Rust standard library" "$(rustc --print sysroot)/share/doc/rust/COPYRIGHT-library.html"

case $hook_target in
*-linux-musl) print_file "musl" /usr/share/doc/musl/copyright ;;
esac

case $target in
*-linux-gnu)
    print_file "the GNU C library" /usr/share/doc/libc6/copyright
    print_file "the licence of the GNU C library" /usr/share/common-licenses/LGPL-2.1
    ;;
esac
