#!/bin/sh
# What `msg demo` runs: three agents in a scratch repository, with the real binaries and a throw-away home.
#
# usage: scripts/demo.sh BIN_DIR
set -eu

scratch=$(mktemp -d)
trap 'rm -rf "$scratch" 2>/dev/null || { sleep 1; rm -rf "$scratch"; }' EXIT
mkdir "$scratch/home" "$scratch/project" "$scratch/bin"
# `msg init` asks the client for its version, and this keeps it from the real one.
printf '#!/bin/sh\n' >"$scratch/bin/claude"
chmod +x "$scratch/bin/claude"
path=$1:$scratch/bin:$PATH
cd "$scratch/project"

clean() { env -i HOME="$scratch/home" PATH="$path" "$@"; }

step() { printf '\n== %s\n' "$1"; }

# Runs a command as an agent's shell tool would: in its session, with no terminal.
agent() {
    session=$1
    shift
    printf '%s$' "$session"
    for word in "$@"; do
        case $word in *' '*) printf ' "%s"' "$word" ;; *) printf ' %s' "$word" ;; esac
    done
    status=0
    printed=$(clean CLAUDE_CODE_SESSION_ID="$session" "$@" </dev/null 2>&1) || status=$?
    printf '\n%s\n' "$printed"
    return "$status"
}

# Gives the hook an event, as Claude Code would, and prints the context that the model would get.
hook() {
    context=$(printf '{"hook_event_name":"%s","session_id":"%s","session_title":"%s"}' "$2" "$1" "$1" |
        clean hook-prompt |
        sed -e 's/.*"additionalContext":"//' -e 's/","hookEventName".*//' -e 's/\\"/"/g')
    printf '%b\n' "$context"
    id=$(printf '%b\n' "$context" | sed -n 's/^<agent-mail id="\([^"]*\)".*/\1/p')
}

commit_login() {
    echo "$1" >login.txt
    clean git add login.txt
    clean git commit -qm "Add the login route"
}

wait_for_check() {
    while clean msg board | grep -q '^Checking'; do sleep 0.1; done
}

step "A scratch project, in which three sessions start"
printf '[user]\nname = Demo\nemail = demo@example.invalid\n' >"$scratch/home/.gitconfig"
echo 'grep -q expires login.txt || { echo "FAILED: a token must expire"; exit 1; }' >test.sh
clean git init -q
clean git add test.sh
clean git commit -qm "Add the test"
clean git worktree add -q ../bob
clean msg init >/dev/null
for name in lead bob carol; do hook $name SessionStart >/dev/null; done
agent lead msg who

step "You set a check. Work counts as done only once it has passed, and has landed"
echo "you\$ msg config task.check 'sh test.sh'"
clean msg config task.check 'sh test.sh' 2>&1

step "The lead gives out two tasks. The second waits for the first"
agent lead msg assign bob --task login "Add the login route"
agent lead msg assign carol --task review --after login "Review the login route"

step "bob finds his in his prompt, without asking"
hook bob UserPromptSubmit
agent lead msg board

step "bob commits in his worktree, and says that he is done"
task=$id
cd ../bob
commit_login "a token"
agent bob msg reply "$task" "Done: see login.txt"
wait_for_check

step "The check is red, so the task comes back to him"
hook bob PostToolBatch

step "He mends it, and this time it lands"
commit_login "a token that expires"
agent bob msg reply "$task" "Done: tokens expire"
wait_for_check
cd ../project

step "Now carol gets hers, with bob's result and the branch to build on"
hook carol UserPromptSubmit
agent carol msg reply "$(printf '%s\n' "$id" | head -n 1)" "Looks right to me"

step "The lead gets both answers between two tool calls"
hook lead PostToolBatch
agent lead msg board

step "It is all in git: git -C .agent-mail log"
clean git --no-pager -C .agent-mail log -n 6 --format='%h %<(6)%an %s'

printf '\nThat project is now removed. To start, run "msg init" in one of yours.\n'
