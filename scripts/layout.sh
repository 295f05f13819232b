#!/usr/bin/env bash
# Writes scripts/layout.ld, which has the linker put the code that hooks and everyday commands run in one place.
# A stale list only costs speed. See docs/performance.md. It needs Linux, valgrind and binutils.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
top=$PWD bin=$PWD/target/layout/bin scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export LC_ALL=C

CARGO_PROFILE_RELEASE_STRIP=false PATH=$bin:$PATH ./install.sh --prefix target/layout
cd "$scratch"

clean() { env -i HOME="$scratch" PATH="$bin:$PATH" "$@"; }

# as NAME COMMAND...: runs it in that name's session.
as() { clean CLAUDECODE=1 CLAUDE_PID=$$ CLAUDE_PROJECT_DIR="$PWD" CLAUDE_CODE_SESSION_ID="$1" AGENT_MAIL_NAME="$1" "${@:2}"; }

# trace STAGE NAME COMMAND...: notes the functions that it runs.
trace() {
    as "$2" valgrind -q --tool=callgrind --demangle=no --compress-strings=no --callgrind-out-file=../trace "${@:3}" >/dev/null
    sed -n "s/^fn=\([A-Za-z_][^' ]*\).*/\1/p" ../trace >>"../$1"
}

payload() {
    printf '{"session_id":"%s","transcript_path":"%s/none","cwd":"%s","hook_event_name":"%s","prompt":"go\\non",' "$1" "$PWD" "$PWD" "$2"
    printf '"tool_name":"Edit","tool_input":{"file_path":"a","old_string":"b"},"tool_calls":[{"n":1,"ok":true}]}'
}

quiet_hooks() {
    for event in UserPromptSubmit PreToolUse PostToolBatch Stop; do
        payload bob $event | trace "$1" bob hook-prompt
    done
}

git init -q --bare remote.git
git init -q project
cd project
clean msg init >/dev/null 2>&1
for name in alice bob; do payload $name SessionStart | as $name hook-prompt >/dev/null; done
sleep 1
quiet_hooks 1
clean msg init --remote ../remote.git >/dev/null 2>&1
clean msg config sync.auto false >/dev/null
quiet_hooks 1
for event in UserPromptSubmit PostToolBatch; do
    trace 4 alice msg send bob "Please look at the retry loop" </dev/null
    trace 3 bob msg inbox --peek
    payload bob $event | trace 2 bob hook-prompt
done
quiet_hooks 2
id=$(as alice msg sent | awk 'NR == 2 { print $1 }')
trace 4 bob msg reply "$id" "Done" </dev/null
for command in who sent log "thread $id" "show $id"; do
    read -ra words <<<"$command"
    trace 3 alice msg "${words[@]}" 2>/dev/null
done
trace 4 alice msg inbox 2>/dev/null
cd ..

# The C library has no section for each function, so its files are named instead, in their forms for newer processors too.
nm -A --defined-only "$("${CC:-cc}" -print-file-name=libc.a)" 2>/dev/null |
    awk '$2 ~ /^[TtWi]$/ { split($1, at, ":"); sub(/-(avx|evex|sse).*/, "-[ae]v*", at[2]); print $3, at[2] }' >libc

# patterns LONGEST: a pattern that is cut short takes in a few functions too many.
# What differs from one build to the next becomes a wildcard: crates' hashes, back references, the numbers of impls.
patterns() {
    awk 'NR == FNR { file[$1] = $2; next } { print ($1 in file) ? "*libc.a:" file[$1] "(.text .text.*)" : $1 }' libc - |
        sed -E '/^\*libc/b
            /^_R/!{ s/\..*/.*/; b wrap; }
            s/\.llvm\..*//; s/Cs[0-9a-zA-Z]+_/C*/g; s/B[0-9a-zA-Z]{1,3}_/B*/g; s/([MX])s[0-9a-zA-Z]{0,2}_/\1*/g
            s/^(.{'"$1"'}).*/\1/; s/\*?$/*/
            :wrap
            s/.*/*(.text*.&)/'
}

{
    echo '/* Written by scripts/layout.sh. First comes a hook with no mail, then one that delivers, then reading and sending. */'
    echo 'SECTIONS { .text.hot : {'
    # Valgrind hides how the C library starts, and the code that uses the processor's SHA instructions.
    echo '*crt1.o(.text) *crtbegin*.o(.text) *(.text.startup) *libm*.a:e_log.o(.text) *libc.a:strcmp-[ae]v*(.text*)'
    printf '*libc.a:dl-%s.o(.text)\n' object setup_hash lookup-direct
    for stage in 1 2 3 4; do
        patterns $((stage <= 2 ? 400 : 140)) <$stage | sort
        [ $stage != 2 ] || echo '*(.text._R*4sha[12]*3x86*)'
    done | awk '!seen[$0]++'
    echo '} } INSERT BEFORE .text;'
} >"$top/scripts/layout.ld"
wc -l "$top/scripts/layout.ld"
