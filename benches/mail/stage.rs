//! A scratch project with a home of its own, and sessions in it.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::json;

use crate::Options;

#[derive(Clone)]
pub struct Stage {
    pub title: String,
    pub dir: PathBuf,
    home: PathBuf,
    bin: PathBuf,
}

/// A live process that stands in for a client. It ends when its stdin closes.
pub struct Session {
    stage: Stage,
    name: String,
    client: Child,
}

impl Stage {
    /// The folder as it is, or an empty one.
    pub fn at(options: &Options, name: &str) -> Result<Self> {
        let dir = options.work.join(name);
        let home = options.work.join("home");
        fs::create_dir_all(&dir)?;
        fs::create_dir_all(&home)?;
        fs::write(
            home.join(".gitconfig"),
            "[user]\n\tname = Bench\n\temail = bench@example.com\n",
        )?;
        Ok(Self {
            title: name.to_owned(),
            dir: dir.canonicalize()?,
            home: home.canonicalize()?,
            bin: options.bin.canonicalize()?,
        })
    }

    pub fn emptied(options: &Options, name: &str) -> Result<Self> {
        fs::remove_dir_all(Self::at(options, name)?.dir)?;
        Self::at(options, name)
    }

    pub fn fresh(options: &Options, name: &str) -> Result<Self> {
        let stage = Self::emptied(options, name)?;
        stage.shell("git init -q && git commit -q --allow-empty -m start && msg init")?;
        Ok(stage)
    }

    pub fn program(&self, program: impl AsRef<Path>) -> Command {
        let mut command = self.timed(program);
        command.current_dir(&self.dir);
        command
    }

    /// With no directory of its own, a program is started in the same way as `/bin/true`.
    pub fn timed(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        let stand_ins = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stand-ins");
        let path = format!(
            "{}:{stand_ins}:{}",
            self.bin.display(),
            std::env::var("PATH").unwrap_or_default()
        );
        command
            .env_clear()
            .env("HOME", &self.home)
            .env("PATH", path)
            .stdin(Stdio::null());
        command
    }

    pub fn msg(&self, arguments: &str) -> Command {
        let mut command = self.timed(self.bin.join("msg"));
        command.args(arguments.split(' ')).arg("-C").arg(&self.dir);
        command
    }

    pub fn shell(&self, script: &str) -> Result<String> {
        output(self.program("sh").args(["-c", script]))
    }

    pub fn session(&self, name: &str) -> Result<Session> {
        let client = self.program("cat").stdin(Stdio::piped()).spawn()?;
        let session = Session {
            stage: self.clone(),
            name: name.to_owned(),
            client,
        };
        output(&mut session.hook("SessionStart")?)?;
        Ok(session)
    }

    /// Waits for the worker to finish its jobs and exit, so that it disturbs no measurement.
    pub fn wait_for_worker(&self) -> Result<()> {
        let store = self.dir.join(".git/agent-mail");
        // Receipts from the middle of a turn wait for the next command.
        if has_files(&store.join("spool/new")) {
            output(&mut self.msg("who"))?;
        }

        let start = Instant::now();
        while has_files(&store.join("spool/new"))
            || has_files(&store.join("local/chores"))
            || is_locked(&store.join("local/locks/background"))
        {
            ensure!(
                start.elapsed().as_secs() < 900,
                "the background process does not finish"
            );
            std::thread::sleep(Duration::from_millis(20));
        }
        Ok(())
    }
}

pub fn has_files(folder: &Path) -> bool {
    fs::read_dir(folder).is_ok_and(|mut files| files.next().is_some())
}

fn is_locked(path: &Path) -> bool {
    File::open(path).is_ok_and(|lock| lock.try_lock().is_err())
}

impl Session {
    fn inside(&self, mut command: Command) -> Command {
        command
            .env("CLAUDECODE", "1")
            .env("CLAUDE_CODE_SESSION_ID", self.id())
            .env("AGENT_MAIL_NAME", &self.name);
        command
            .env("CLAUDE_PID", self.client.id().to_string())
            .env("CLAUDE_PROJECT_DIR", &self.stage.dir);
        command
    }

    fn id(&self) -> String {
        format!("{}-{}", self.name, self.client.id())
    }

    pub fn msg(&self, arguments: &str) -> Command {
        self.inside(self.stage.msg(arguments))
    }

    pub fn hook(&self, event: &str) -> Result<Command> {
        let mut command = self.inside(self.stage.timed(self.stage.bin.join("hook-prompt")));
        command.stdin(self.payload(event)?);
        Ok(command)
    }

    /// Has the model answer with a tool call, which confirms the mail that it was given.
    pub fn answer(&self) -> Result<()> {
        output(&mut self.hook("PreToolUse")?)?;
        Ok(())
    }

    pub fn payload(&self, event: &str) -> Result<File> {
        payload(&self.stage, &self.id(), event)
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        drop(self.client.stdin.take());
        let _ = self.client.wait();
    }
}

/// What Claude Code gives a hook.
pub fn payload(stage: &Stage, session: &str, event: &str) -> Result<File> {
    let path = stage.home.join(format!("{session}-{event}.json"));
    if !path.exists() {
        let mut payload = json!({
            "session_id": session, "transcript_path": stage.home.join(format!("{session}.jsonl")),
            "cwd": stage.dir, "permission_mode": "default", "hook_event_name": event,
        });
        let call = json!({
            "tool_name": "Edit", "tool_use_id": "toolu_01",
            "tool_input": { "file_path": stage.dir.join("src/main.rs"), "old_string": "a", "new_string": "b" },
            "tool_response": "one line of a tool's result\n".repeat(40),
        });
        let more = match event {
            "SessionStart" => json!({ "source": "startup" }),
            "UserPromptSubmit" => json!({ "prompt": "Carry on with the next step" }),
            "PostToolBatch" => json!({ "tool_calls": [call] }),
            _ => call,
        };
        for (key, value) in more.as_object().into_iter().flatten() {
            payload[key] = value.clone();
        }
        fs::write(&path, payload.to_string())?;
    }
    Ok(File::open(path)?)
}

pub fn output(command: &mut Command) -> Result<String> {
    let output = command.output()?;
    ensure!(
        output.status.success(),
        "{command:?} failed: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
