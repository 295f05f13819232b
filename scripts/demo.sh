#!/bin/sh
# Plays two agents in a scratch repository, with the real binaries and a throw-away home.
#
# usage: scripts/demo.sh BIN_DIR
set -eu

scratch=$(mktemp -d)
trap 'rm -rf "$scratch" 2>/dev/null || { sleep 1; rm -rf "$scratch"; }' EXIT
mkdir "$scratch/home" "$scratch/project"
# The stand-ins keep `msg init` from running the real client.
path=$1:$(cd "$(dirname "$0")/../tests/stand-ins" && pwd):$PATH
cd "$scratch/project"

clean() { env -i HOME="$scratch/home" PATH="$path" "$@"; }

step() { printf '\n== %s\n' "$1"; }

# Runs a command as an agent's shell tool would: in its session, with no terminal.
agent() {
    session=$1
    shift
    printf '%s$ %s\n' "$session" "$*"
    clean CLAUDE_CODE_SESSION_ID="$session" "$@" </dev/null 2>&1 | cat
}

# Gives the hook an event, as Claude Code would, and prints the context that the model would get.
hook() {
    printf '{"hook_event_name":"%s","session_id":"%s","session_title":"%s"}' "$2" "$1" "$1" |
        clean hook-prompt |
        sed -e 's/.*"additionalContext":"//' -e 's/"}}$//' -e 's/\\"/"/g' |
        awk '{ gsub(/\\n/, "\n"); print }'
}

step "A new project"
clean git init -q
clean msg init
hook alice SessionStart >/dev/null
hook bob SessionStart >/dev/null

step "Two sessions start, and alice writes to bob"
agent alice msg send bob --type request "Please review src/auth.rs"

step "bob's next prompt has it, without asking"
context=$(hook bob UserPromptSubmit)
echo "$context"

step "bob answers"
id=$(echo "$context" | sed -n 's/^<agent-mail id="\([^"]*\)".*/\1/p')
agent bob msg reply "$id" "One bug: tokens never expire"

step "alice gets the answer between two tool calls"
hook alice PostToolBatch
agent alice msg sent

step "git -C .agent-mail log"
clean git --no-pager -C .agent-mail log --format='%h %<(10)%an %s'
