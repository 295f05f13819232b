//! The situations in which a command is crashed.
//!
//! Each scene lies in one folder that can be copied anywhere. It holds `project/`, the project's
//! `remote.git/`, and the command's `stdout`. All messages go to bob, and each is known by the
//! first word of its body.

use std::fs::{self, File};
use std::path::Path;

use super::disk::{Disk, Loss};
use super::snapshot::Snapshot;
use super::step::{Operation, Step};
use super::tracer::{Verdict, trace};
use crate::sandbox::{NO_WORKER_VARIABLE, Output, Shell, bin_dir, random_bytes};

pub const PROMPT_PAYLOAD: &str =
    r#"{"hook_event_name":"UserPromptSubmit","session_id":"one","prompt":"go on"}"#;

pub const ATTACHMENT_SIZE: usize = 9000;

/// The message that the scenes of a send are sending when they crash.
const FRESH: &str = "fresh";

/// The body of the message with this first word. The fresh message is longer than a disk block, so
/// that its write can be torn.
pub fn body(word: &str) -> String {
    let filler = if word == FRESH { 5000 } else { 20 };
    format!("{word} {} end", "x".repeat(filler))
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Send,
    Attach,
    Delivery,
    Commit,
    Sync,
    ChangeOfKey,
    Pull,
    Repack,
    Healing,
    Landing,
    SharedLanding,
}

pub struct Scene {
    pub kind: Kind,
    pub project: Shell,
    /// The program to crash, and its arguments.
    pub command: Vec<String>,
    /// What is synced of `project/`. The set-up leaves its last send as the product left it.
    pub disk: Disk,
    /// The messages that the set-up has sent on this machine.
    pub sent: Vec<&'static str>,
    /// The messages that the set-up has sent on another machine, and pushed.
    pub sent_elsewhere: Vec<&'static str>,
    /// The user's `git status`, which no crash may change.
    pub users_status: String,
    /// The user's last commit. Only mail may be committed after it.
    pub users_head: String,
}

impl Scene {
    /// The start of every scene. Two messages wait for bob: one is packed and pushed, and the other
    /// is neither. The user has staged one change, and has not staged another.
    fn new(kind: Kind, command: &[&str]) -> Self {
        let root = Shell::empty().without_worker().at("scene");
        root.ok(
            "git init -q --template= project && git init -q --template= --bare remote.git && \
             : > stdout",
        );

        let project = root.at("project");
        project.ok("echo hello > README && git add README && git commit -qm start");
        project.ok("git remote add origin ../remote.git && git push -q origin main");
        project.ok("echo staged > plan && git add plan && echo edited >> README");

        let mut scene = Self {
            kind,
            command: command.iter().map(|word| word.to_string()).collect(),
            disk: Disk::default(),
            sent: Vec::new(),
            sent_elsewhere: Vec::new(),
            users_status: project.ok("git status --porcelain"),
            users_head: project.ok("git rev-parse HEAD").trim().to_owned(),
            project,
        };
        scene.run_and_sync_disk(
            "msg init --remote origin && msg config sync.auto false && msg join alice && \
             msg join bob",
        );
        scene.run_and_sync_disk(&format!(
            "msg send bob --as alice {} && msg sync && msg gc",
            body("packed")
        ));
        scene.sent.push("packed");
        scene.send_just_now("recent");
        scene
    }

    /// Runs a script as if long ago: all that it writes is safe on the disk.
    fn run_and_sync_disk(&mut self, script: &str) {
        self.project.ok(script);
        self.sync_disk();
    }

    fn sync_disk(&mut self) {
        self.disk.observe(&Snapshot::take(&self.project.dir));
        self.disk.sync_all();
    }

    /// Sends a message, of which only what the product itself syncs is safe on the disk.
    fn send_just_now(&mut self, word: &'static str) {
        let script = format!("msg send bob --as alice {}", body(word));
        let dir = &self.project.dir;
        let output = trace(self.project.script_command(&script), "", dir, |step| {
            if step.changes_the_disk() {
                let snapshot = Snapshot::take(dir);
                self.disk.observe(&snapshot);
                if step.operation == Operation::Sync {
                    self.disk.sync(&snapshot, &step.path);
                }
            }
            Verdict::Proceed
        });
        output.ok();

        self.disk.observe(&Snapshot::take(dir));
        self.sent.push(word);
    }

    fn send_elsewhere(&mut self, word: &'static str) {
        self.project
            .ok("git clone -q -b main ../remote.git ../../other");
        let other = self.project.at("../../other");
        other.ok(&format!(
            "msg init && msg send bob --as carol --sync {}",
            body(word)
        ));
        self.sent_elsewhere.push(word);
    }

    pub fn send() -> Self {
        Self::new(
            Kind::Send,
            &["msg", "send", "bob", "--as", "alice", &body(FRESH)],
        )
    }

    pub fn attach() -> Self {
        let body = body(FRESH);
        let command = [
            "msg", "send", "bob", "--as", "alice", &body, "--attach", "../shot",
        ];
        let scene = Self::new(Kind::Attach, &command);
        scene
            .project
            .write("../shot", random_bytes(ATTACHMENT_SIZE));
        scene
    }

    /// A session's first prompt, and the worker that commits its receipt.
    pub fn delivery() -> Self {
        Self::new(Kind::Delivery, &["hook-prompt"])
    }

    pub fn commit() -> Self {
        Self::new(Kind::Commit, &["msg", "commit"])
    }

    /// Both sides have new mail, so the sync fetches, merges and pushes.
    pub fn sync() -> Self {
        let mut scene = Self::new(Kind::Sync, &["msg", "sync"]);
        scene.send_elsewhere("remote");
        scene
    }

    /// The mail is encrypted, and the command blocks another member, which changes the key.
    pub fn change_of_key() -> Self {
        let mut scene = Self::new(Kind::ChangeOfKey, &["msg", "trust", "block"]);
        scene.run_and_sync_disk(
            "msg init --encrypt && git clone -q -b main ../remote.git ../../other",
        );

        let other = scene.project.at("../../other").with_data_of("other");
        other.ok("msg init");
        let machines = other.json("trust");
        let fingerprint = machines[0]["fingerprint"].as_str().unwrap();

        scene.run_and_sync_disk(&format!("msg trust approve {fingerprint}"));
        scene.send_just_now("later");
        scene.command.push(fingerprint.to_owned());
        scene
    }

    /// The user's own `git fetch` has brought mail, and the next command imports it.
    pub fn pull() -> Self {
        let mut scene = Self::new(Kind::Pull, &["msg", "whoami"]);
        scene.send_elsewhere("remote");
        scene.run_and_sync_disk("git fetch -q");
        scene
    }

    /// The new pack is about as large as the last one, so the repack merges the two.
    pub fn repack() -> Self {
        let mut scene = Self::new(Kind::Repack, &["msg", "gc"]);
        // Make the first pack so large that the second stays separate from it.
        scene.run_and_sync_disk(
            "for n in 1 2 3 4 5 6 7 8; do msg status $n --as alice; done && msg gc",
        );
        scene.run_and_sync_disk("msg status done --as alice && msg gc");
        scene.send_just_now("later");
        scene
    }

    /// The first command after a power cut, which must heal the store.
    pub fn healing() -> Self {
        let mut scene = Self::new(Kind::Healing, &["msg", "who"]);
        let damaged = scene.disk.after_power_cut(Loss::Emptied);
        fs::remove_dir_all(&scene.project.dir).unwrap();
        damaged.write_to(&scene.project.dir);
        reboot(&scene.project);

        scene.disk = Disk::default();
        scene.sync_disk();
        scene
    }

    /// Bob has answered a task, and the lander must merge his work with a branch that has moved on.
    pub fn landing() -> Self {
        Self::with_submitted_work(Kind::Landing, "night")
    }

    pub fn shared_landing() -> Self {
        Self::with_submitted_work(Kind::SharedLanding, "origin/night")
    }

    fn with_submitted_work(kind: Kind, branch: &str) -> Self {
        let mut scene = Self::new(kind, &["msg", "--land", "."]);
        scene.run_and_sync_disk(&format!(
            "msg config task.branch {branch} && msg config task.check 'test -e a -a -e b' && \
             msg assign bob --as alice --task T1 build && git worktree add -q ../../work night && \
             (cd ../../work && touch a && git add a && git commit -qm a && \
              git checkout -qb bob main && touch b && git add b && git commit -qm b && \
              msg reply T1 built --as bob) && git worktree remove ../../work"
        ));
        scene
    }

    /// The folder that holds the whole scene.
    pub fn root(&self) -> &Path {
        self.project.dir.parent().unwrap()
    }

    /// The message that the crashed command sends, if it sends one.
    pub fn message_being_sent(&self) -> Option<&'static str> {
        match self.kind {
            Kind::Send | Kind::Attach => Some(FRESH),
            _ => None,
        }
    }

    /// Runs the command under the tracer, in `project`: the scene's own, or that of a copy. The
    /// command's stdout goes to the scene's file, so that printing is a step too.
    pub fn run(&self, project: &Shell, mut judge: impl FnMut(&Step) -> Verdict) -> Output {
        let root = project.dir.parent().unwrap();
        let mut command = project.command(bin_dir().join(&self.command[0]));
        command
            .args(&self.command[1..])
            .stdout(File::create(root.join("stdout")).unwrap());

        let mut input = "";
        if self.kind == Kind::Delivery {
            command
                .env("AGENT_MAIL_NAME", "bob")
                .env_remove(NO_WORKER_VARIABLE);
            input = PROMPT_PAYLOAD;
        }

        trace(command, input, root, |step| {
            if is_on_remote(step) {
                Verdict::Proceed
            } else {
                judge(step)
            }
        })
    }
}

/// The remote stands for another machine, which does not crash with this one.
fn is_on_remote(step: &Step) -> bool {
    step.path.starts_with("remote.git") || step.path.starts_with("project/..")
}

/// Makes the store see a new boot, by changing its record of the last boot. A record that the power
/// cut has removed or emptied is left so.
pub fn reboot(project: &Shell) {
    let path = project.store_path("local/inbox/.boot");
    if fs::metadata(&path).is_ok_and(|record| record.len() > 0) {
        fs::write(path, "an earlier boot").unwrap();
    }
}
