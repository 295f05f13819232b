#!/usr/bin/env bash
# Builds the binaries as install.sh does, and measures them. See docs/performance.md.
#
# usage: scripts/bench.sh [--messages N] [--import] [--rounds N] [--clones N,...] [--only PART,...]
#
#   AGENT_MAIL_BENCH_DIR  where the scratch projects go (default: target/bench)
set -euo pipefail
work=${AGENT_MAIL_BENCH_DIR:-$(dirname "${BASH_SOURCE[0]}")/../target/bench}
mkdir -p "$work"
work=$(cd "$work" && pwd)
cd "$(dirname "${BASH_SOURCE[0]}")/.."
PATH=$PATH:/usr/sbin:/sbin

./install.sh --prefix "$work" >&2
bench=$(cargo bench --locked --bench mail --no-run --message-format json-render-diagnostics |
    sed -n '/"name":"mail"/s/.*"executable":"\([^"]*\)".*/\1/p')
run=("$bench" --bin "$work/bin" --work "$work" "$@")

# hcom is another project's program, so it runs with no network.
isolate=(unshare --net)
"${isolate[@]}" true 2>/dev/null || isolate+=(--map-root-user)
if "${isolate[@]}" ip link set lo up 2>/dev/null && command -v script >/dev/null &&
    python3 -m venv "$work/venv" && "$work/venv/bin/pip" install -q hcom==0.7.31; then
    run=("${isolate[@]}" sh -c 'ip link set lo up && exec "$@"' sh "${run[@]}" --hcom "$work/venv/bin/hcom")
else
    echo "note: hcom is left out; it needs Linux, unshare, ip, script and Python's venv" >&2
fi
exec env -i PATH="$PATH" "${run[@]}"
