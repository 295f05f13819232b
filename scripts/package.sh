#!/bin/sh
# Builds the wheel and the release archive for this system, with their checksums. Both hold the same binaries.
# On Linux the hook is built with musl, once `scripts/tools.sh musl` has installed that.
#
# usage: scripts/package.sh OUT_DIR
set -eu

mkdir -p -- "${1:?usage: scripts/package.sh OUT_DIR}"
out=$(cd -- "$1" && pwd)
cd -- "$(dirname -- "$0")/.."
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

host=$(rustc -vV | sed -n 's/^host: //p')
name=agent-mail-$(sed -n 's/^version = "\(.*\)"$/\1/p' Cargo.toml)-$host
musl=${host%%-*}-unknown-linux-musl
target=${CARGO_TARGET_DIR:-target}
tools=$target/maturin
flags=$(scripts/rustflags.sh)

# With musl the hook is smaller, and starts sooner. The other two programs would be slower.
# The hook links none of the bundled C libraries, so they are not compiled.
build_hook_with_musl() {
    no_compiler=$PWD/scripts/no-compiler.sh
    env "CC_$musl=$no_compiler" "AR_$musl=$no_compiler" RUSTFLAGS="-C relocation-model=static" \
        cargo build --release --locked --bin hook-prompt --target "$musl"
    cp "$target/$musl/release/hook-prompt" "$scratch/$name/bin/"
}

case $host:$flags in
*linux*:*crt-static*) set -- --compatibility manylinux2014 ;;
*linux*) echo "error: there is no libc.a, so the binaries would not run on other distributions" >&2 && exit 1 ;;
*) set -- ;;
esac
[ -x "$tools/bin/wheel" ] || { python3 -m venv "$tools" && "$tools/bin/pip" install -q maturin==1.17.1 wheel==0.45.1; }

# This links the three side by side, and maturin then finds them built.
PATH=$scratch/$name/bin:$PATH ./install.sh --prefix "$scratch/$name"
RUSTFLAGS=$flags "$tools/bin/maturin" build --release --locked --target "$host" --out "$scratch" "$@"
# A static binary needs no C library, so it fits Alpine too.
[ $# = 0 ] || "$tools/bin/wheel" tags --remove --platform-tag "+musllinux_1_1_${host%%-*}" "$scratch"/*.whl

hook_target=$host
if [ "$(uname -s)" = Linux ]; then
    if [ -d "$(rustc --print target-libdir --target "$musl")" ] && [ -f /usr/share/doc/musl/copyright ]; then
        build_hook_with_musl
        hook_target=$musl
    else
        echo "note: the hook is built with glibc, since \`scripts/tools.sh musl\` has not installed musl" >&2
    fi
fi

# The wheel gets the archive's hook, and both carry the notices of what is linked in.
notices=$scratch/$name/THIRD-PARTY-NOTICES.txt
scripts/notices.sh "$host" "$hook_target" >"$notices"
"$tools/bin/wheel" unpack --dest "$scratch/wheel" "$scratch"/*.whl
cp "$scratch/$name/bin/hook-prompt" "$scratch"/wheel/*/*.data/scripts/
cp "$notices" "$scratch"/wheel/*/*.dist-info/licenses/
rm "$scratch"/*.whl
"$tools/bin/wheel" pack --dest-dir "$scratch" "$scratch"/wheel/*

if grep -q AGENT_MAIL_TEST_CLOCK "$scratch/$name"/bin/*; then
    echo "error: the binaries have the clock that only test builds may have" >&2
    exit 1
fi

rm -r "${scratch:?}/$name/share"
cp -R install.sh README.md CHANGELOG.md LICENSE-APACHE LICENSE-MIT docs "$scratch/$name/"
cd "$scratch"
tar -czf "$name.tar.gz" "$name"
for file in *.whl *.tar.gz; do
    shasum -a 256 "$file" >"$out/$file.sha256"
    mv "$file" "$out/"
    echo "wrote $out/$file"
done
