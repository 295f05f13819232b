//! What must hold after any crash, with no `msg doctor --repair`.
//!
//! First the hook and the doctor run. The hook must deliver all mail whose send had succeeded, and
//! the user's repository must be as it was. Then a send, a sync and `msg gc` must work, and the
//! remote must have each message once. A check returns an error and does not panic, so that a sweep
//! can list all its failures.

use std::fs::{self, File};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Result, ensure};
use serde_json::Value;

use super::scene::{ATTACHMENT_SIZE, Kind, PROMPT_PAYLOAD, Scene, body};
use super::snapshot::Snapshot;
use crate::sandbox::{HOUR, Shell, TIMEOUT, attachment_contents, random_bytes};

/// A hook call that took this long may have stopped waiting for the store to heal, as happens on a
/// busy machine. It then leaves the mail to the next call.
const SLOW_HOOK_CALL: Duration = Duration::from_secs(4);

const GIT_LOCKS: [&str; 3] = [
    ".git/index.lock",
    ".git/HEAD.lock",
    ".git/refs/heads/main.lock",
];

/// Prints the line of each body on the mail branch, and then the subject of each commit.
const PRINT_HISTORY: &str = "git grep -h '\"body\":' agent-mail && git log --format=%s agent-mail";

/// What one trial did to the command.
pub struct Crash {
    pub description: String,
    /// `None` if the command did not live to exit.
    pub exit_code: Option<i32>,
    pub is_power_cut: bool,
    /// Git cannot remove its lock files if it is killed, or if their removal is the step that
    /// fails.
    pub may_leave_git_locks: bool,
}

/// A copy of a scene after a crash.
pub struct Aftermath<'a> {
    pub scene: &'a Scene,
    pub project: &'a Shell,
    pub crash: &'a Crash,
    /// Whichever of the hook and the doctor runs first must heal the store, so trials take turns.
    pub hook_goes_first: bool,
}

impl Aftermath<'_> {
    pub fn check(&self) -> Result<()> {
        // All that the crashed command and the later hook calls have printed.
        let mut shown = self.project.read("../stdout");
        let reported_success = self.crash.exit_code == Some(0) || shown.starts_with("sent ");

        let mut must_arrive = self.scene.sent.clone();
        if reported_success {
            must_arrive.extend(self.scene.message_being_sent());
        }

        if matches!(self.scene.kind, Kind::Landing | Kind::SharedLanding) {
            self.check_landing()?;
        }
        shown += &self.run_hook_and_doctor()?;
        self.check_first_delivery(&must_arrive, &shown)?;
        self.check_users_repository()?;

        self.send_sync_and_repack()?;
        must_arrive.extend(&self.scene.sent_elsewhere);
        must_arrive.push("next");
        shown += &self.run_hook()?;
        let history = self.remote_history()?;

        // A send that was cut short has happened whole, or not at all.
        if !reported_success
            && let Some(word) = self.scene.message_being_sent()
            && (history.contains(word) || shown.contains(word))
        {
            ensure!(
                self.crash.exit_code.is_none(),
                "a send that failed left its message"
            );
            must_arrive.push(word);
        }

        for word in must_arrive {
            ensure!(
                shown.contains(&body(word)),
                "the {word} message was not delivered in the end: {shown}"
            );
            self.check_stored_once(word, &history)?;
        }
        self.check_attachment()?;
        self.check_event_files_are_whole()
    }

    /// The task is not done unless its work has landed, and the next lander lands it exactly once.
    fn check_landing(&self) -> Result<()> {
        let git = match self.scene.kind {
            Kind::SharedLanding => "git -C ../remote.git",
            _ => "git",
        };
        let task = self.landing_task()?;
        if task["state"] == "done" {
            self.run(&format!("{git} cat-file -e night:b"))?;
        }

        // A lock that a dead git has left on the landing branch is cleared once it is old.
        self.run(
            "find .git/refs -name night.lock -exec touch -t 202001010000 {} + && msg --land .",
        )?;
        let task = self.landing_task()?;
        let tip = self.run(&format!("{git} rev-parse night"))?;
        ensure!(
            task["state"] == "done" && task["landed"] == tip.trim(),
            "the task has not landed: {task}"
        );

        let merges = self.run(&format!("{git} rev-list --count --merges night"))?;
        let records = self.run("msg log --task T1")?.matches("landed on").count();
        ensure!(
            merges == "1\n" && records == 1,
            "the work is in {merges} merges and {records} records"
        );
        Ok(())
    }

    fn landing_task(&self) -> Result<Value> {
        let board: Value = serde_json::from_str(&self.run("msg board T1 --json")?)?;
        Ok(board[0].clone())
    }

    /// Runs a script that must succeed, and returns its stdout.
    fn run(&self, script: &str) -> Result<String> {
        let output = self.project.run(script);
        ensure!(
            output.code == 0,
            "`{script}` exits {}: {}{}",
            output.code,
            output.stderr,
            output.stdout
        );
        Ok(output.stdout)
    }

    /// Returns what the hook printed.
    fn run_hook_and_doctor(&self) -> Result<String> {
        if self.hook_goes_first {
            let shown = self.run_hook()?;
            self.check_no_fault()?;
            Ok(shown)
        } else {
            self.check_no_fault()?;
            self.run_hook()
        }
    }

    /// Submits a prompt of bob's, and another after each slow call. Returns what the hook printed.
    fn run_hook(&self) -> Result<String> {
        let script = format!("echo '{PROMPT_PAYLOAD}' | AGENT_MAIL_NAME=bob hook-prompt");
        let start = Instant::now();
        let mut shown = String::new();
        loop {
            let call_start = Instant::now();
            shown += &self.run(&script)?;
            if call_start.elapsed() < SLOW_HOOK_CALL || start.elapsed() > TIMEOUT {
                return Ok(shown);
            }
        }
    }

    fn doctor_findings(&self) -> Result<Vec<Value>> {
        let output = self.project.run("msg doctor --json");
        ensure!(
            !output.stdout.is_empty(),
            "the doctor fails: {}",
            output.stderr
        );
        Ok(serde_json::from_str(&output.stdout)?)
    }

    fn check_no_fault(&self) -> Result<()> {
        for finding in self.doctor_findings()? {
            // The crashed sync did fail, and the next sync clears that finding.
            let is_failed_sync = detail(&finding).starts_with("the last sync failed");
            ensure!(
                finding["level"] != "fault" || is_failed_sync,
                "the doctor finds a fault: {finding}"
            );
        }
        Ok(())
    }

    fn check_first_delivery(&self, sent_here: &[&str], shown: &str) -> Result<()> {
        let mut words = sent_here.to_vec();
        // An import that fails is logged, and may wait for the next pull or sync. But an import
        // that a power cut has undone must be repeated at once.
        if self.scene.kind == Kind::Pull && self.crash.is_power_cut {
            words.extend(&self.scene.sent_elsewhere);
        }

        for word in words {
            ensure!(
                shown.contains(&body(word)),
                "the {word} message was not delivered: {shown}"
            );
        }
        Ok(())
    }

    fn check_users_repository(&self) -> Result<()> {
        self.remove_git_locks()?;

        // Mail may be staged and not yet committed. It may not be changed or missing.
        let status = self.run("git fsck --no-dangling && git status --porcelain")?;
        let users_lines = status
            .lines()
            .filter(|line| !line.starts_with("A  .agent-mail/"));
        ensure!(
            users_lines.eq(self.scene.users_status.lines()),
            "the user's status is now {status}"
        );

        let changed = self.run(&format!(
            "git diff --name-status {}..HEAD",
            self.scene.users_head
        ))?;
        let only_adds_mail = changed
            .lines()
            .all(|line| line.starts_with("A\t.agent-mail/"));
        ensure!(only_adds_mail, "HEAD has changed: {changed}");
        Ok(())
    }

    /// The product cannot tell a lock that a crash has left from a lock of the user's own git. So
    /// the doctor must name an old lock, and then the test removes it, as a person would.
    fn remove_git_locks(&self) -> Result<()> {
        for name in GIT_LOCKS {
            let Ok(lock) = File::open(self.project.path(name)) else {
                continue;
            };
            ensure!(self.crash.may_leave_git_locks, "{name} is left behind");

            lock.set_modified(SystemTime::now() - HOUR)?;
            let findings = self.doctor_findings()?;
            let is_named = findings
                .iter()
                .any(|finding| detail(finding).contains(name));
            ensure!(is_named, "the doctor does not name {name}");

            fs::remove_file(self.project.path(name))?;
        }
        Ok(())
    }

    fn send_sync_and_repack(&self) -> Result<()> {
        let mut script = format!("msg send bob --as alice {}", body("next"));
        if self.scene.kind == Kind::Commit {
            script += " && msg commit";
        }
        script += " && msg sync && msg gc";

        self.run(&script)?;
        Ok(())
    }

    /// The bodies and commit subjects on the remote, after git has found the local history sound.
    fn remote_history(&self) -> Result<String> {
        if self.scene.kind == Kind::ChangeOfKey {
            self.check_machine_is_blocked()?;
            self.check_nothing_is_in_the_clear()?;
            return self.history_of_new_member();
        }
        self.run(&format!(
            "git -C .agent-mail fsck --no-dangling && cd ../remote.git && {PRINT_HISTORY}"
        ))
    }

    /// The block must be in force if the command reported success, and otherwise after a retry.
    fn check_machine_is_blocked(&self) -> Result<()> {
        if self.crash.exit_code != Some(0) {
            self.run(&self.scene.command.join(" "))?;
        }

        let machines = self.run("msg trust")?;
        ensure!(
            machines.contains("blocked") && !machines.contains("blocked, has the key"),
            "the machine is still a member: {machines}"
        );
        Ok(())
    }

    fn check_nothing_is_in_the_clear(&self) -> Result<()> {
        let count = self.run(
            "cd ../remote.git && \
             git cat-file --batch-all-objects --batch | grep -ac '\"next x' || true",
        )?;
        ensure!(count == "0\n", "mail went out in the clear");
        Ok(())
    }

    /// A sealed remote can be read only through a member, so this makes a new one.
    fn history_of_new_member(&self) -> Result<String> {
        self.run(&format!(
            "export AGENT_MAIL_KEY=$(msg trust new-key --approve) && \
             git clone -q -b main ../remote.git ../new && cd ../new && msg init >/dev/null && \
             cd .agent-mail && git fsck --no-dangling && {PRINT_HISTORY}"
        ))
    }

    fn check_stored_once(&self, word: &str, history: &str) -> Result<()> {
        let files = history.matches(&format!("\"{}\"", body(word))).count();
        let commits = history.matches(&format!("-> bob: {word} ")).count();

        // If git fails to copy a pulled history, the import commits its files anew, as it does for
        // a shallow clone. The message's first commit then arrives with the sync.
        let is_pulled = self.scene.kind == Kind::Pull && self.scene.sent_elsewhere.contains(&word);
        let max_commits = if is_pulled && !self.crash.is_power_cut {
            2
        } else {
            1
        };

        ensure!(
            files == 1 && (1..=max_commits).contains(&commits),
            "the {word} message is in {files} files and {commits} commits"
        );
        Ok(())
    }

    fn check_attachment(&self) -> Result<()> {
        if self.scene.kind != Kind::Attach {
            return Ok(());
        }

        let messages: Vec<Value> = serde_json::from_str(&self.run("msg search fresh --json")?)?;
        for message in &messages {
            let show = format!("msg show {} --json", message["id"]);
            let opened: Value = serde_json::from_str(&self.run(&show)?)?;
            ensure!(
                attachment_contents(&opened) == [random_bytes(ATTACHMENT_SIZE)],
                "the attachment is not what was sent"
            );
        }
        Ok(())
    }

    fn check_event_files_are_whole(&self) -> Result<()> {
        let events = Snapshot::take(&self.project.path(".agent-mail/events"));
        for (path, entry) in events.entries {
            if let Some(bytes) = entry.bytes
                && path
                    .extension()
                    .is_some_and(|extension| extension == "json")
            {
                ensure!(
                    serde_json::from_slice::<Value>(&bytes).is_ok(),
                    "{} is torn",
                    path.display()
                );
            }
        }
        Ok(())
    }
}

fn detail(finding: &Value) -> &str {
    finding["detail"].as_str().unwrap_or_default()
}
