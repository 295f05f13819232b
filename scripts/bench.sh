#!/usr/bin/env bash
# Builds the wheel, and measures its binaries. See docs/performance.md.
#
# usage: scripts/bench.sh [--messages N] [--import] [--rounds N] [--clones N,...] [--earlier-bin DIR] [--only PART,...]
#
#   AGENT_MAIL_BENCH_DIR  where the scratch projects go (default: target/bench)
set -euo pipefail
work=${AGENT_MAIL_BENCH_DIR:-$(dirname "${BASH_SOURCE[0]}")/../target/bench}
mkdir -p "$work"
work=$(cd "$work" && pwd)
cd "$(dirname "${BASH_SOURCE[0]}")/.."
PATH=$PATH:/usr/sbin:/sbin

rm -rf "$work/dist"
scripts/package.sh "$work/dist" >&2
python3 -m venv "$work/venv"
"$work/venv/bin/pip" install -q --force-reinstall "$work"/dist/*.whl
# With the same flags, so that the library is not compiled again.
bench=$(RUSTFLAGS=$(scripts/rustflags.sh) cargo build --release --locked --bench mail \
    --target "$(rustc -vV | sed -n 's/^host: //p')" --message-format json-render-diagnostics |
    sed -n '/"name":"mail"/s/.*"executable":"\([^"]*\)".*/\1/p')
run=("$bench" --bin "$work/venv/bin" --work "$work" "$@")

# hcom is another project's program, so it runs with no network.
isolate=(unshare --net)
"${isolate[@]}" true 2>/dev/null || isolate+=(--map-root-user)
if "${isolate[@]}" ip link set lo up 2>/dev/null && command -v script >/dev/null &&
    "$work/venv/bin/pip" install -q hcom==0.7.31; then
    run=("${isolate[@]}" sh -c 'ip link set lo up && exec "$@"' sh "${run[@]}" --hcom "$work/venv/bin/hcom")
else
    echo "note: hcom is left out; it needs Linux, unshare, ip and script" >&2
fi
exec env -i PATH="$PATH" "${run[@]}"
