//! A throw-away home, scratch repositories, and commands that inherit nothing but PATH.
#![allow(dead_code)]

mod clock;
mod ran;
mod session;
mod tasks;
mod terminal;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::Value;

pub use clock::{DAY, HOUR, MINUTE, REMINDER_GAP};
pub use ran::{Ran, Running};
pub use session::{Answer, Session};

/// Generous, since it only bounds a test that is failing.
pub const PATIENCE: Duration = Duration::from_secs(90);

const GITCONFIG: &str = "[user]\n\tname = Pat\n\temail = pat@example.com\n[init]\n\tdefaultBranch = main\n\
                         [pull]\n\trebase = false\n[advice]\n\tdetachedHead = false\n";

/// Waits for a condition, and returns what it yields.
#[track_caller]
pub fn eventually<T>(what: &str, mut check: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = check() {
            return found;
        }
        assert!(start.elapsed() < PATIENCE, "it never happened: {what}");
        // Most checks start a process, which takes the cores from what they wait for.
        let pause = start.elapsed() / 10;
        std::thread::sleep(pause.clamp(Duration::from_millis(20), Duration::from_millis(100)));
    }
}

#[track_caller]
pub fn until(what: &str, mut check: impl FnMut() -> bool) {
    eventually(what, || check().then_some(()));
}

/// One member of each object in a JSON array, as text.
#[track_caller]
pub fn each(list: &Value, key: &str) -> Vec<String> {
    let items = list
        .as_array()
        .unwrap_or_else(|| panic!("not an array: {list}"));
    items
        .iter()
        .map(|item| {
            item[key]
                .as_str()
                .map_or_else(|| item[key].to_string(), str::to_owned)
        })
        .collect()
}

/// For showing that a short word is absent. A plain search would now and then find it inside an id or a signature.
pub fn has_word(text: &str, word: &str) -> bool {
    text.split(|letter: char| !letter.is_ascii_alphanumeric())
        .any(|it| it == word)
}

pub fn bin_dir() -> &'static Path {
    Path::new(env!("CARGO_BIN_EXE_msg")).parent().unwrap()
}

struct Root(PathBuf);

impl Drop for Root {
    fn drop(&mut self) {
        // A background process may write once more before it sees that its store has gone.
        for _ in 0..50 {
            if fs::remove_dir_all(&self.0).is_ok() {
                return;
            }
            std::thread::sleep(Duration::from_millis(50));
        }
    }
}

/// A directory in a sandbox, and the environment that commands get there.
#[derive(Clone)]
pub struct Place {
    pub dir: PathBuf,
    root: Arc<Root>,
    env: Vec<(String, String)>,
}

impl Place {
    /// A new sandbox, with a home, a clock and nothing else.
    pub fn empty() -> Self {
        let dir = tempfile::Builder::new()
            .prefix("agent-mail-")
            .tempdir()
            .unwrap()
            .keep()
            .canonicalize()
            .unwrap();
        let place = Self {
            root: Arc::new(Root(dir.clone())),
            dir,
            env: Vec::new(),
        };
        place.write("home/.gitconfig", GITCONFIG);
        fs::create_dir(place.path("tmp")).unwrap();
        place.with_own_clock()
    }

    /// A repository with one commit, in a new sandbox.
    pub fn repository() -> Self {
        let place = Self::empty().at("project");
        place.write("README", "hello\n");
        place.ok("git init -q && git add README && git commit -qm start");
        place
    }

    /// As [`Self::repository`], after `msg init`, with the addresses alice and bob.
    pub fn project() -> Self {
        let place = Self::repository();
        place.ok("msg init && msg join alice && msg join bob");
        place
    }

    /// A bare repository with one commit, in a new sandbox.
    pub fn remote() -> Self {
        let seed = Self::repository();
        seed.ok("git clone -q --bare . ../remote.git");
        seed.at("../remote.git")
    }

    /// A clone of this repository beside it, before `msg init`.
    pub fn clone_as(&self, name: &str) -> Self {
        self.ok(&format!("git clone -q . ../{name}"));
        self.at(&format!("../{name}"))
    }

    /// Another directory in the same sandbox, which is made if need be.
    pub fn at(&self, path: &str) -> Self {
        fs::create_dir_all(self.path(path)).unwrap();
        Self {
            dir: self.path(path).canonicalize().unwrap(),
            ..self.clone()
        }
    }

    pub fn with_env(&self, name: &str, value: &str) -> Self {
        let mut place = self.clone();
        place.env.push((name.to_owned(), value.to_owned()));
        place
    }

    /// The same place, where the programs in this folder come first.
    pub fn with_programs(&self, folder: &Path) -> Self {
        self.with_env(
            "PATH",
            &format!("{}:{}", folder.display(), self.ok("printf %s \"$PATH\"")),
        )
    }

    /// The same place, where commands act under a name.
    pub fn named(&self, name: &str) -> Self {
        self.with_env("AGENT_MAIL_NAME", name)
    }

    pub fn home(&self) -> PathBuf {
        self.root.0.join("home")
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.dir.join(path)
    }

    /// A path in the store. This place must be the main checkout's root.
    pub fn store(&self, path: &str) -> PathBuf {
        self.path(".git/agent-mail").join(path)
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), content).unwrap();
    }

    #[track_caller]
    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap_or_else(|error| panic!("{path}: {error}"))
    }

    /// A program with the sandbox's environment, no input, and its output captured.
    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().current_dir(&self.dir);
        let stand_ins = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stand-ins");
        command.env(
            "PATH",
            format!(
                "{}:{stand_ins}:{}",
                bin_dir().display(),
                std::env::var("PATH").unwrap()
            ),
        );
        command
            .env("HOME", self.home())
            .env("TMPDIR", self.root.0.join("tmp"));
        command
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .env("GIT_CEILING_DIRECTORIES", &self.root.0)
            .env("TZ", "UTC");
        command.envs(self.env.iter().cloned());
        command
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    fn shell(&self, script: &str) -> Command {
        let mut command = self.command("sh");
        command.args(["-c", script]);
        command
    }

    /// Starts a shell script, which is killed if it is dropped.
    pub fn start(&self, script: &str) -> Running {
        Running::start(self.shell(script), None)
    }

    #[track_caller]
    pub fn run(&self, script: &str) -> Ran {
        self.start(script).finish()
    }

    #[track_caller]
    pub fn feed(&self, script: &str, input: impl Into<Vec<u8>>) -> Ran {
        Running::start(self.shell(script), Some(input.into())).finish()
    }

    /// The output of a script that must succeed.
    #[track_caller]
    pub fn ok(&self, script: &str) -> String {
        self.run(script).ok().stdout
    }

    /// The output of `msg ARGUMENTS --json`.
    #[track_caller]
    pub fn json(&self, arguments: &str) -> Value {
        self.run(&format!("msg --json {arguments}")).ok().json()
    }

    /// The id that `msg send ARGUMENTS` gives.
    #[track_caller]
    pub fn send(&self, arguments: &str) -> String {
        self.json(&format!("send {arguments}"))["id"]
            .as_str()
            .unwrap()
            .to_owned()
    }

    /// The bodies that wait for a name. It marks nothing.
    #[track_caller]
    pub fn pending(&self, name: &str) -> Vec<String> {
        each(&self.json(&format!("inbox --peek --as {name}")), "body")
    }

    /// What became of each copy of a message.
    #[track_caller]
    pub fn statuses(&self, id: &str) -> Vec<String> {
        each(
            &self.json(&format!("show {id} --as onlooker"))["recipients"],
            "status",
        )
    }

    /// Asserts that the doctor finds no fault, and that no hook has failed.
    #[track_caller]
    pub fn assert_healthy(&self) {
        let findings = self.json("doctor");
        let failures = findings
            .as_array()
            .unwrap()
            .iter()
            .find(|it| it["check"] == "failures")
            .unwrap();
        assert_eq!(failures["level"], "ok", "{failures}");
    }
}
