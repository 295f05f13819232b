//! One test's world: a home, a git project, a scripted API and an environment made from nothing.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{fs, thread};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::api::Api;
use super::process::{Finished, run};
use super::wait::holds_within;
use super::{installed, isolation};

pub struct Lab {
    pub api: Api,
    /// Holds everything else. Kept after a failure, for a look at the transcripts.
    pub root: PathBuf,
    pub home: PathBuf,
    /// A repository with one commit on `main`. Clients start here unless told otherwise.
    pub project: PathBuf,
    env: BTreeMap<String, OsString>,
    scratch: TempDir,
}

impl Lab {
    pub fn new() -> Self {
        isolation::require_loopback_only();
        // A short name, because sockets live below it and their paths are limited to 107 bytes.
        // Not in /tmp, all of which Codex's sandbox leaves writable.
        let scratch = TempDir::with_prefix_in("lab", "/var/tmp").unwrap();
        let root = scratch.path().canonicalize().unwrap();
        for name in ["bin", "home", "project", "run", "tmp"] {
            fs::create_dir(root.join(name)).unwrap();
        }
        let mut lab = Self {
            api: Api::start(),
            home: root.join("home"),
            project: root.join("project"),
            env: BTreeMap::new(),
            root,
            scratch,
        };
        lab.build_environment();
        lab.set_up_claude();
        lab.set_up_codex();
        lab.set_up_chat_clients();
        lab.set_up_gemini();

        let identity = "[user]\n\tname = Lab\n\temail = lab@example.invalid\n";
        lab.write(lab.home.join(".gitconfig"), identity);
        lab.write("README.md", "A scratch project.\n");
        lab.sh("git init -qb main && git add -A && git commit -qm Start")
            .success();
        lab.trust(&lab.project);
        lab
    }

    fn build_environment(&mut self) {
        let bin = self.root.join("bin");
        for (name, target) in installed::clients() {
            symlink(target, bin.join(name)).unwrap();
        }
        let path = [
            installed::product_dir(),
            bin,
            "/usr/bin".into(),
            "/bin".into(),
        ];
        self.set_env("PATH", std::env::join_paths(path).unwrap());
        self.set_env("HOME", self.home.clone());
        self.set_env("TMPDIR", self.root.join("tmp"));
        self.set_env("XDG_RUNTIME_DIR", self.root.join("run"));
        // All labs share this, or Node would compile a client's code anew at each start.
        let compile_cache = installed::clients_dir().join("node-compile-cache");
        self.set_env("NODE_COMPILE_CACHE", compile_cache);
        self.set_env("GIT_CONFIG_NOSYSTEM", "1");
        self.set_env("LANG", "C.UTF-8");
        self.set_env("SHELL", "/bin/bash");
        self.set_env("TERM", "xterm-256color");
    }

    /// Sets a variable for everything started from now on.
    pub fn set_env(&mut self, name: &str, value: impl Into<OsString>) {
        self.env.insert(name.to_owned(), value.into());
    }

    pub fn remove_env(&mut self, name: &str) {
        self.env.remove(name);
    }

    /// A command in the project that sees the lab's environment and no other.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .envs(&self.env)
            .current_dir(&self.project);
        command
    }

    /// A client, by its full path, so that a missing one is never replaced by the system's.
    pub fn client(&self, name: &str) -> Command {
        self.command(self.root.join("bin").join(name))
    }

    #[track_caller]
    pub fn sh(&self, script: &str) -> Finished {
        self.sh_in(&self.project, script)
    }

    #[track_caller]
    pub fn sh_in(&self, dir: &Path, script: &str) -> Finished {
        run(self.command("sh").args(["-c", script]).current_dir(dir))
    }

    /// A trusted worktree of the project, on a new branch called `name`.
    pub fn add_worktree(&self, name: &str) -> PathBuf {
        self.check_out(name, &["worktree", "add", "-qb", name])
    }

    /// A trusted clone of `origin`, which may be the project or a bare repository.
    pub fn add_clone(&self, origin: &Path, name: &str) -> PathBuf {
        self.check_out(name, &["clone", "-q", origin.to_str().unwrap()])
    }

    fn check_out(&self, name: &str, git_args: &[&str]) -> PathBuf {
        let dir = self.root.join(name);
        run(self.command("git").args(git_args).arg(&dir)).success();
        self.trust(&dir);
        dir
    }

    /// Answers every client's question about `dir` in advance.
    pub fn trust(&self, dir: &Path) {
        self.trust_in_claude(dir);
        self.trust_in_codex(dir);
        self.trust_in_gemini(dir);
    }

    /// Writes a file and its parents. A relative path is taken from the project.
    pub fn write(&self, path: impl AsRef<Path>, contents: &str) -> PathBuf {
        let path = self.project.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        path
    }

    /// The processes that were started in this lab. Some detach, so only its home in their environment shows that.
    pub fn processes(&self) -> Vec<libc::pid_t> {
        let home = [b"HOME=", self.home.as_os_str().as_bytes()].concat();
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        entries
            .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
            .filter(|pid| has_variable(*pid, &home))
            .collect()
    }

    /// Kills every process that was started in this lab.
    pub fn end_processes(&self) {
        holds_within(Duration::from_secs(10), || {
            let left = self.processes();
            for pid in &left {
                // SAFETY: `kill` touches no memory.
                unsafe { libc::kill(*pid, libc::SIGKILL) };
            }
            left.is_empty()
        });
    }

    /// Changes a JSON file in place, starting from `{}` if there is none.
    pub fn edit_json(&self, path: impl AsRef<Path>, edit: impl FnOnce(&mut Value)) {
        let path = self.project.join(path);
        let mut value = match fs::read(&path) {
            Ok(bytes) => serde_json::from_slice(&bytes).unwrap(),
            Err(_) => json!({}),
        };
        edit(&mut value);
        self.write(path, &format!("{value:#}\n"));
    }
}

/// Whether a process has this `NAME=value` in its environment.
fn has_variable(pid: libc::pid_t, wanted: &[u8]) -> bool {
    let environment = fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
    environment
        .split(|byte| *byte == 0)
        .any(|variable| variable == wanted)
}

impl Drop for Lab {
    fn drop(&mut self) {
        self.end_processes();
        if thread::panicking() {
            self.scratch.disable_cleanup(true);
            let requests = format!("{:#?}\n", self.api.requests());
            let _ = fs::write(self.root.join("requests.txt"), requests);
            eprintln!("the lab is kept in {}", self.root.display());
        }
    }
}
