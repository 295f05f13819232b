//! What must hold after any crash, with no `--repair`.

use std::fs;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Result, ensure};
use serde_json::Value;

use super::image::Image;
use super::scene::{ATTACHED, PROMPT, Scene, body};
use crate::attachments::{contents, noise};
use crate::sandbox::{PATIENCE, Place};

pub struct Aftermath<'a> {
    pub scene: &'a Scene,
    pub project: &'a Place,
    /// `None` when the command did not live to exit.
    pub code: Option<i32>,
    pub was_power_cut: bool,
    /// Git cannot remove its lock files when it is killed, or when removing them is what fails.
    pub git_was_hit: bool,
    /// Whichever comes first has to put things right, so both get their turn.
    pub hook_goes_first: bool,
}

impl Aftermath<'_> {
    pub fn check(&self) -> Result<()> {
        let printed = self.project.read("../stdout");
        if !self.hook_goes_first {
            self.doctor()?;
        }
        let mut shown = printed.clone() + &self.prompt()?;
        if self.hook_goes_first {
            self.doctor()?;
        }
        let mut kept = self.scene.sent.clone();
        let is_acknowledged = self.code == Some(0) || printed.starts_with("sent ");
        kept.extend(self.scene.sends.filter(|_| is_acknowledged));
        // An import that fails is logged, and waits for the next pull or sync. One that is lost must be done again.
        let pulled = self
            .scene
            .sent_elsewhere
            .iter()
            .filter(|_| self.scene.name == "pull" && self.was_power_cut);
        for word in kept.iter().chain(pulled) {
            ensure!(
                shown.contains(&body(word)),
                "the {word} message was not delivered: {shown}"
            );
        }
        self.users_repository()?;

        let commit = if self.scene.name == "commit" {
            "msg commit"
        } else {
            "true"
        };
        self.run(&format!(
            "msg send bob --as alice {} && {commit} && msg sync && msg gc",
            body("next")
        ))?;
        kept.extend(self.scene.sent_elsewhere.iter().chain(&["next"]));
        shown += &self.prompt()?;
        let history = self.history()?;
        if let Some(word) = self.scene.sends.filter(|_| !is_acknowledged) {
            let is_there = history.contains(word) || shown.contains(word);
            ensure!(
                !is_there || self.code.is_none(),
                "a send that failed left its message"
            );
            kept.extend(is_there.then_some(word));
        }
        for word in kept {
            ensure!(
                shown.contains(&body(word)),
                "the {word} message was not delivered in the end: {shown}"
            );
            let count = |text: String| history.matches(&text).count();
            let (files, commits) = (
                count(format!("\"{}\"", body(word))),
                count(format!("-> bob: {word} ")),
            );
            // When git fails to hand over a pulled history, its files are taken in as they are from a shallow clone.
            let is_pulled = self.scene.name == "pull" && self.scene.sent_elsewhere.contains(&word);
            let most_commits = if is_pulled && !self.was_power_cut {
                2
            } else {
                1
            };
            ensure!(
                files == 1 && (1..=most_commits).contains(&commits),
                "the {word} message is in {files} files and {commits} commits"
            );
        }
        self.attachments().and_then(|()| self.mirror())
    }

    fn attachments(&self) -> Result<()> {
        if self.scene.name == "attach" {
            let found: Vec<Value> = serde_json::from_str(&self.run("msg search fresh --json")?)?;
            ensure!(
                found.iter().all(|it| contents(it) == [noise(ATTACHED)]),
                "the attachment is not what was sent"
            );
        }
        Ok(())
    }

    fn run(&self, script: &str) -> Result<String> {
        let ran = self.project.run(script);
        ensure!(
            ran.code == 0,
            "`{script}` exits {}: {}{}",
            ran.code,
            ran.stderr,
            ran.stdout
        );
        Ok(ran.stdout)
    }

    fn prompt(&self) -> Result<String> {
        /// On a busy machine a hook stops waiting for the store to heal, and leaves the mail to the next.
        const HOOKS_PATIENCE: Duration = Duration::from_secs(4);
        let (start, mut shown) = (Instant::now(), String::new());
        loop {
            let call = Instant::now();
            shown += &self.run(&format!(
                "echo '{PROMPT}' | AGENT_MAIL_NAME=bob hook-prompt"
            ))?;
            if call.elapsed() < HOOKS_PATIENCE || start.elapsed() > PATIENCE {
                return Ok(shown);
            }
        }
    }

    fn findings(&self) -> Result<Vec<Value>> {
        let ran = self.project.run("msg doctor --json");
        ensure!(!ran.stdout.is_empty(), "the doctor fails: {}", ran.stderr);
        Ok(serde_json::from_str(&ran.stdout)?)
    }

    fn doctor(&self) -> Result<()> {
        for finding in self.findings()? {
            // That one is true, and the next sync clears it.
            let is_failed_sync = finding["detail"]
                .as_str()
                .is_some_and(|it| it.starts_with("the last sync failed"));
            ensure!(
                finding["level"] != "fault" || is_failed_sync,
                "the doctor finds a fault: {finding}"
            );
        }
        Ok(())
    }

    /// The bodies and commit subjects that the remote has, once git has found both histories sound.
    fn history(&self) -> Result<String> {
        if self.scene.name == "key" {
            return self.sealed_history();
        }
        self.run(
            "git -C .agent-mail fsck --no-dangling && cd ../remote.git && \
             git grep -h '\"body\":' agent-mail && git log --format=%s agent-mail",
        )
    }

    /// The same, as a new member reads it. The machine is out if that was reported, and otherwise once it is tried again.
    fn sealed_history(&self) -> Result<String> {
        let fingerprint = &self.scene.arguments[3];
        let again = if self.code == Some(0) {
            "true".to_owned()
        } else {
            format!("msg trust block {fingerprint}")
        };
        let machines = self.run(&format!("{again} >/dev/null && msg trust"))?;
        ensure!(
            machines.matches("has the key").count() == 1,
            "the machine is still a member: {machines}"
        );
        let text =
            self.run("cd ../remote.git && git cat-file --batch-all-objects --batch | grep -ac '\"next x' || true")?;
        ensure!(text == "0\n", "mail went out in the clear");
        self.run(
            "export AGENT_MAIL_KEY=$(msg trust new-key --approve) && git clone -q -b main ../remote.git ../new && cd ../new && \
             msg init >/dev/null && cd .agent-mail && git fsck --no-dangling && \
             git grep -h '\"body\":' agent-mail && git log --format=%s agent-mail",
        )
    }

    fn users_repository(&self) -> Result<()> {
        self.clear_gits_own_locks()?;
        let status = self.run("git fsck --no-dangling && git status --porcelain")?;
        // Mail may be staged and not yet committed. It may not be changed or missing.
        let theirs: Vec<&str> = status
            .lines()
            .filter(|line| !line.starts_with("A  .agent-mail/"))
            .collect();
        ensure!(
            theirs == self.scene.status.lines().collect::<Vec<_>>(),
            "the user's status is now {status}"
        );
        let changed = self.run(&format!("git diff --name-status {}..HEAD", self.scene.head))?;
        ensure!(
            changed
                .lines()
                .all(|line| line.starts_with("A\t.agent-mail/")),
            "HEAD has changed: {changed}"
        );
        Ok(())
    }

    /// We cannot tell those from the locks of the user's own git, so the doctor names them and a person removes them.
    fn clear_gits_own_locks(&self) -> Result<()> {
        for name in [
            ".git/index.lock",
            ".git/HEAD.lock",
            ".git/refs/heads/main.lock",
        ] {
            let Ok(lock) = fs::File::open(self.project.path(name)) else {
                continue;
            };
            ensure!(self.git_was_hit, "{name} is left behind");
            lock.set_modified(SystemTime::now() - Duration::from_secs(3600))?;
            let is_named = self
                .findings()?
                .iter()
                .any(|it| it["detail"].as_str().is_some_and(|it| it.contains(name)));
            ensure!(is_named, "the doctor does not name {name}");
            fs::remove_file(self.project.path(name))?;
        }
        Ok(())
    }

    fn mirror(&self) -> Result<()> {
        for (path, item) in Image::of(&self.project.path(".agent-mail/events")).0 {
            let is_whole = item
                .bytes
                .is_none_or(|bytes| serde_json::from_slice::<Value>(&bytes).is_ok());
            ensure!(
                is_whole || path.extension().is_none_or(|end| end != "json"),
                "{} is torn",
                path.display()
            );
        }
        Ok(())
    }
}
