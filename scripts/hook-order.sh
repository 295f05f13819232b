#!/bin/sh
# Writes scripts/hook-order.ld, which has the linker put the code of a usual hook call in one place.
# Run it when the hook or the compiler has changed much. A stale list costs some speed, and nothing else.
#
# usage: scripts/hook-order.sh        It needs Linux and valgrind.
set -eu

cd -- "$(dirname -- "$0")/.."
source=$PWD
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

host=$(rustc -vV | sed -n 's/^host: //p')
for program in hook-prompt msg; do
    RUSTFLAGS=$(scripts/rustflags.sh) cargo rustc --release --locked --target "$host" --bin $program -- -C strip=none
done
bin=$(cd -- "${CARGO_TARGET_DIR:-target}/$host/release" && pwd)

apart() { env -i HOME="$scratch" PATH="$bin:$source/tests/stand-ins:$PATH" "$@"; }

# usage: hook EVENT [WRAPPER...]
hook() {
    event=$1
    shift
    printf '{"hook_event_name": "%s", "session_id": "one", "cwd": "%s", "permission_mode": "default", "prompt": "Go",
        "transcript_path": "/none", "tool_name": "Edit", "tool_input": {"file_path": "a"},
        "tool_calls": [{"tool_name": "Edit", "tool_response": "a\\nb"}]}' "$event" "$PWD" |
        apart CLAUDECODE=1 CLAUDE_PID=$$ CLAUDE_PROJECT_DIR="$PWD" AGENT_MAIL_NAME=bob "$@" hook-prompt >/dev/null
}

# Prints each function that the hook runs for an event.
functions() {
    hook "$1" valgrind -q --tool=callgrind --demangle=no --callgrind-out-file="$scratch/calls"
    sed -nE "s/^c?fn=\([0-9]+\) ([_a-zA-Z][^']*).*/\1/p" "$scratch/calls" | LC_ALL=C sort
}

apart git init -q "$scratch/project"
cd "$scratch/project"
apart msg init >/dev/null
hook SessionStart
for event in UserPromptSubmit PreToolUse PostToolBatch; do
    functions $event
done >../functions
apart msg send bob hello --as alice >/dev/null
functions UserPromptSubmit >>../functions
apart msg uninstall >/dev/null

# The C library has a section for each file, and not for each function.
nm -A --defined-only "$("${CC:-cc}" -print-file-name=libc.a)" 2>/dev/null | awk -F '[: ]' '{ print $NF, $2 }' >../libc
{
    echo '/* Written by scripts/hook-order.sh. */'
    echo 'SECTIONS { .text.early : {'
    echo '*crt*.o(.text*)'
    # Wildcards stand for what differs between processors, and between builds: hashes, and references within a name.
    awk 'NR == FNR { file[$1] = $2; next } { print ($1 in file) ? "*libc.a:" file[$1] "(.text*)" : $1 }' ../libc ../functions |
        sed -E '/^\*libc/ { s/-(sse|avx|evex).*\.o/-*.o/; b; }
                s/17h[0-9a-f]{16}E.*/17h*/
                /^_R/ { s/(Cs|B)[0-9a-zA-Z]*_/\1*/g; s/\*?(\.[0-9]+)?$/*/; }
                s/.*/*(.text.&)/' |
        awk '!seen[$0]++'
    echo '} } INSERT BEFORE .text;'
} >"$source/scripts/hook-order.ld"
