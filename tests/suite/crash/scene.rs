//! The situations in which a command is crashed.
//!
//! Each lies in one folder that can be copied anywhere: `project/`, its `remote.git/`, and the command's `stdout`.

use std::fs;
use std::path::Path;
use std::process::Command;

use super::disk::Disk;
use super::image::Image;
use super::step::{Act, Step};
use super::tracer::{Verdict, trace};
use crate::attachments::noise;
use crate::sandbox::{Place, bin_dir};

pub const PROMPT: &str =
    r#"{"hook_event_name":"UserPromptSubmit","session_id":"one","prompt":"go on"}"#;
/// With this, a command starts no background process, and has ended when it exits.
pub const IN_FOREGROUND: (&str, &str) = ("SANDBOX_RUNTIME", "1");

/// Bytes in the attachment.
pub const ATTACHED: usize = 9000;

/// A body that is longer than a disk block, so that it can be torn.
pub fn body(word: &str) -> String {
    let filler = if word == "fresh" { 5000 } else { 20 };
    format!("{word} {} end", "x".repeat(filler))
}

pub struct Scene {
    pub name: &'static str,
    pub project: Place,
    /// What a power cut would leave of `project/`, where the set-up has left much unsynced.
    pub disk: Disk,
    /// The first word of each message to bob that was acknowledged, here or on the other machine.
    pub sent: Vec<&'static str>,
    pub sent_elsewhere: Vec<&'static str>,
    /// The message that the command sends.
    pub sends: Option<&'static str>,
    /// `git status` and the user's own last commit, which must stay as they are.
    pub status: String,
    pub head: String,
    pub arguments: Vec<String>,
}

impl Scene {
    /// Two messages wait for bob: one is packed and pushed, and the other neither. The user has work staged.
    fn new(name: &'static str, arguments: &[&str]) -> Self {
        let root = Place::empty()
            .with_env(IN_FOREGROUND.0, IN_FOREGROUND.1)
            .at("scene");
        root.ok("git init -q --template= project && git init -q --template= --bare remote.git && : > stdout");
        let project = root.at("project");
        project.ok("echo hello > README && git add README && git commit -qm start");
        project.ok("git remote add origin ../remote.git && git push -q origin main");
        project.ok("echo staged > plan && git add plan && echo edited >> README");
        let mut scene = Self {
            name,
            disk: Disk::default(),
            sent: Vec::new(),
            sent_elsewhere: Vec::new(),
            sends: None,
            status: project.ok("git status --porcelain"),
            head: project.ok("git rev-parse HEAD").trim().to_owned(),
            arguments: arguments.iter().map(|it| it.to_string()).collect(),
            project,
        };
        scene.long_ago("msg init --remote origin && msg config sync.auto false && msg join alice && msg join bob");
        scene.long_ago(&format!(
            "msg send bob --as alice {} && msg sync && msg gc",
            body("packed")
        ));
        scene.just_now(&format!("msg send bob --as alice {}", body("recent")));
        scene.sent = vec!["packed", "recent"];
        scene
    }

    fn long_ago(&mut self, script: &str) {
        self.project.ok(script);
        self.disk.observe(&Image::of(&self.project.dir));
        self.disk.sync_all();
    }

    fn just_now(&mut self, script: &str) {
        let mut command = self.project.command("sh");
        command.args(["-c", script]);
        let dir = &self.project.dir;
        trace(command, "", dir, |step| {
            if step.changes_the_disk() {
                let image = Image::of(dir);
                self.disk.observe(&image);
                if step.act == Act::Sync {
                    self.disk.sync(&image, &step.path);
                }
            }
            Verdict::Proceed
        })
        .ok();
        self.disk.observe(&Image::of(dir));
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
        Self {
            sends: Some("fresh"),
            ..Self::new(
                "send",
                &["msg", "send", "bob", "--as", "alice", &body("fresh")],
            )
        }
    }

    pub fn attach() -> Self {
        let arguments = [
            "msg",
            "send",
            "bob",
            "--as",
            "alice",
            &body("fresh"),
            "--attach",
            "../shot",
        ];
        let scene = Self {
            sends: Some("fresh"),
            ..Self::new("attach", &arguments)
        };
        scene.project.write("../shot", noise(ATTACHED));
        scene
    }

    /// A session's first prompt, and the background process that commits its receipt.
    pub fn delivery() -> Self {
        Self::new("delivery", &["hook-prompt"])
    }

    pub fn commit() -> Self {
        Self::new("commit", &["msg", "commit"])
    }

    /// Both sides have news, so it fetches, merges and pushes.
    pub fn sync() -> Self {
        let mut scene = Self::new("sync", &["msg", "sync"]);
        scene.send_elsewhere("remote");
        scene
    }

    /// The mail is encrypted, and a machine that has sent some is removed.
    pub fn change_of_key() -> Self {
        let mut scene = Self::new("key", &["msg", "trust", "block"]);
        scene.long_ago("msg init --encrypt && git clone -q -b main ../remote.git ../../other");
        let other = scene.project.at("../../other");
        other.ok("msg init");
        let fingerprint = other.json("trust")[0]["fingerprint"]
            .as_str()
            .unwrap()
            .to_owned();
        scene.long_ago(&format!("msg trust approve {fingerprint}"));
        scene.just_now(&format!("msg send bob --as alice {}", body("later")));
        scene.sent.push("later");
        scene.arguments.push(fingerprint);
        scene
    }

    /// The user's own `git fetch` has brought mail, and the next command takes it in.
    pub fn pull() -> Self {
        let mut scene = Self::new("pull", &["msg", "whoami"]);
        scene.send_elsewhere("remote");
        scene.long_ago("git fetch -q");
        scene
    }

    /// The new pack is of a size with the last one, so the two are merged.
    pub fn repack() -> Self {
        let mut scene = Self::new("repack", &["msg", "gc"]);
        // The first pack is made too large to take in the second.
        scene.long_ago("for n in 1 2 3 4 5 6 7 8; do msg status $n --as alice; done && msg gc");
        scene.long_ago("msg status done --as alice && msg gc");
        scene.just_now(&format!("msg send bob --as alice {}", body("later")));
        scene.sent.push("later");
        scene
    }

    /// The first command after a power cut, which has the store to heal.
    pub fn healing() -> Self {
        let mut scene = Self::new("healing", &["msg", "who"]);
        let image = scene.disk.after_power_cut(super::disk::Loss::Emptied);
        fs::remove_dir_all(&scene.project.dir).unwrap();
        image.write_to(&scene.project.dir);
        reboot(&scene.project);
        scene.disk = Disk::default();
        scene.long_ago("true");
        scene
    }

    pub fn root(&self) -> &Path {
        self.project.dir.parent().unwrap()
    }

    /// Runs the command in a copy of the scene, or in the scene itself. Returns its exit code and stderr.
    pub fn play(&self, project: &Place, mut judge: impl FnMut(&Step) -> Verdict) -> (i32, String) {
        let root = project.dir.parent().unwrap();
        let mut command: Command = project.command(bin_dir().join(&self.arguments[0]));
        command
            .args(&self.arguments[1..])
            .stdout(fs::File::create(root.join("stdout")).unwrap());
        if self.arguments[0] == "hook-prompt" {
            command
                .env("AGENT_MAIL_NAME", "bob")
                .env_remove(IN_FOREGROUND.0);
        }
        let input = if self.arguments[0] == "hook-prompt" {
            PROMPT
        } else {
            ""
        };
        // The remote is another machine, and does not share our bad luck.
        let is_ours = |step: &Step| {
            !step.path.starts_with("remote.git") && !step.path.starts_with("project/..")
        };
        let ran = trace(command, input, root, |step| {
            if is_ours(step) {
                judge(step)
            } else {
                Verdict::Proceed
            }
        });
        (ran.code, ran.stderr)
    }
}

/// Makes the store see that the machine has started anew, as far as its note of the last boot survived.
pub fn reboot(project: &Place) {
    let path = project.store("local/inbox/.boot");
    if fs::metadata(&path).is_ok_and(|note| note.len() > 0) {
        fs::write(path, "an earlier boot").unwrap();
    }
}
