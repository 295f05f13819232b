//! A project with a stand-in for Claude Code that `msg start` can run.

use crate::sandbox::{Shell, wait_until};

/// The stand-in begins a turn, logs its run, and then does as its name's script says. That script
/// may use `hook EVENT [MEMBERS]`, `$task` for the id of the last request that it was shown, `$run`
/// for the number of this run, and `stay`, which lasts until the sandbox has gone.
pub const CLIENT: &str = r#"
if test "$1" = --version; then echo "no version"; exit; fi
export CLAUDECODE=1 CLAUDE_PID=$$ CLAUDE_CODE_SESSION_ID=run-$$ CLAUDE_CODE_SESSION_ATTENDED=0
hook() {
    printf '{"session_id":"run-%s","cwd":"%s","hook_event_name":"%s","prompt":"go"%s}' \
        $$ "$(pwd -P)" "$1" "${2:+,$2}" | hook-prompt
}
stay() { while test -d "$HOME"; do sleep 0.3; done; }
own=$HOME/$AGENT_MAIL_NAME
echo $$ >"$own.pid"
echo $PPID >"$own-starter.pid"
echo "$*" >"$own.arguments"
task=$( (hook SessionStart; hook UserPromptSubmit) | grep -o 'msg reply [0-9a-z]\{8\}' | tail -1)
task=${task##* }
pwd -P >>"$own.runs"
run=$(grep -c '' "$own.runs")
. "$own.sh"
"#;

/// A project in which commands act as `boss`, and find the stand-in on their `PATH`.
pub fn with_client() -> Shell {
    let project = Shell::project();
    project.write_script("../bin/claude", CLIENT);
    project.ok("msg join boss");
    project.with_programs(&project.path("../bin")).named("boss")
}

/// Sets what the name's agent does in each of its runs.
pub fn script(shell: &Shell, name: &str, script: &str) {
    std::fs::write(shell.home().join(format!("{name}.sh")), script).unwrap();
}

/// A file that the name's stand-in or its script has written, or nothing.
pub fn written(shell: &Shell, name: &str, extension: &str) -> String {
    let path = shell.home().join(format!("{name}.{extension}"));
    std::fs::read_to_string(path).unwrap_or_default()
}

/// The folder of each run that has begun its turn.
pub fn runs(shell: &Shell, name: &str) -> Vec<String> {
    let log = written(shell, name, "runs");
    log.lines().map(str::to_owned).collect()
}

#[track_caller]
pub fn wait_for_runs(shell: &Shell, name: &str, count: usize) {
    wait_until(&format!("{name} has run {count} times"), || {
        runs(shell, name).len() == count
    });
}

/// Whether the name's last process still runs.
pub fn is_running(shell: &Shell, name: &str) -> bool {
    let pid = written(shell, name, "pid");
    let state = shell.run(&format!("ps -o stat= -p {pid}")).stdout;
    !state.trim().is_empty() && !state.contains('Z')
}

pub fn state_of(shell: &Shell, name: &str) -> String {
    let agents = shell.json("who");
    let mut agents = agents.as_array().unwrap().iter();
    let agent = agents.find(|agent| agent["name"] == name).unwrap();
    agent["state"].as_str().unwrap().to_owned()
}

#[track_caller]
pub fn wait_for_state(shell: &Shell, name: &str, state: &str) {
    wait_until(&format!("{name} is {state}"), || {
        state_of(shell, name) == state
    });
}

pub fn alerts(shell: &Shell) -> String {
    shell.ok("cat .git/agent-mail/local/alerts/* 2>/dev/null || true")
}

pub fn wait_for_alert(shell: &Shell, text: &str) {
    wait_until(text, || alerts(shell).contains(text));
}
