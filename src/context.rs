//! One project's store, settings and surroundings: what every other layer is handed.

use std::cell::OnceCell;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use anyhow::{Context as _, Result};

use crate::config::Config;
use crate::env::{Env, resolve};
use crate::error::FaultKind::{Invalid, NotFound, Refused};
use crate::format::{FORMAT, Key, SignedEvent};
use crate::model::{Author, EventKind, Header, LAST_CLOCK, Name, Time};
use crate::platform::{self, random_token};
use crate::store::{Database, Lock, Project, Store};

pub struct Context {
    pub store: Database,
    pub env: Env,
    config: OnceCell<Config>,
}

impl Context {
    /// The office of the project around `dir`, with its settings checked.
    pub fn open(dir: &Path, env: Env) -> Result<Self> {
        if env.off {
            return Err(Refused.error("agent-mail is off in this run", "unset AGENT_MAIL to use it"));
        }
        let cx = Self::find(dir, env)?;
        cx.config().check()?;
        Ok(cx)
    }

    /// As [`Self::open`], for the commands that must work while the settings are wrong.
    pub fn find(dir: &Path, env: Env) -> Result<Self> {
        let dir = resolve(dir)?;
        let project = Project::find(&dir, env.data_dir.as_deref()).ok_or_else(|| {
            NotFound.error(format!("there is no mail store for {}", dir.display()), "run `msg init` in the project")
        })?;
        Self::of(project, env)
    }

    /// Touches no file, unless the environment brings a key.
    pub fn of(project: Project, env: Env) -> Result<Self> {
        let store = Database::new(Store::open(project, Time::now).into(), None);
        if let Some(text) = &env.key {
            let key = Key::decode(text)
                .ok_or_else(|| Invalid.error("AGENT_MAIL_KEY is not a key", "make one with `msg trust new-key`"))?;
            if !store.keys.trust()?.own.contains(&key.machine()) {
                store.locks.holding(Lock::Store, || store.keys.add_own(&key))?;
            }
            store.keys.use_key(key);
        }
        Ok(Self { store, env, config: OnceCell::new() })
    }

    /// The same office with nothing remembered: for another thread, or after a change of settings.
    pub fn reopen(&self) -> Result<Self> {
        let mut cx = Self::of(self.store.project.clone(), self.env.clone())?;
        cx.store.on_progress = self.store.on_progress;
        Ok(cx)
    }

    pub fn settings_file(&self) -> PathBuf {
        self.store.project.settings_dir().join("config.toml")
    }

    pub fn config(&self) -> &Config {
        self.config.get_or_init(|| Config::load(self.env.user_settings.as_deref(), Some(&self.settings_file())))
    }

    /// What this machine calls itself in the events that it writes.
    pub fn label(&self) -> String {
        let host = || Name::slug(platform::host_name().split('.').next()?).map(|name| name.to_string());
        self.config().text("machine.label").map(str::to_owned).or_else(host).unwrap_or_else(|| "machine".to_owned())
    }

    /// Signs an event whose clock comes after `after`.
    pub fn sign(&self, actor: &Name, by: Author, time: Time, after: i64, what: EventKind) -> Result<SignedEvent> {
        let key = self.store.keys.key()?;
        let head = Header {
            format: FORMAT,
            requires: Vec::new(),
            time,
            clock: (time.millis() * 1000).max(after + 1).min(LAST_CLOCK),
            actor: actor.clone(),
            by,
            machine: key.machine(),
            label: self.label(),
            nonce: random_token::<5>()?,
        };
        SignedEvent::new(head, what, key)
    }

    /// Signs an event that comes after all that this machine has seen.
    pub fn sign_next(&self, actor: &Name, by: Author, what: EventKind) -> Result<SignedEvent> {
        let after = self.store.index()?.clock()?;
        self.sign(actor, by, Time::now(), after, what)
    }

    /// The start of a job that [`Self::spawn_self`] asked for.
    pub fn for_job(dir: Option<&OsString>) -> Option<Self> {
        platform::detach();
        std::env::set_current_dir(dir?).ok()?;
        Self::find(Path::new("."), Env::of_our_binary()).ok()
    }

    /// Starts this program again for a job that may outlast us.
    pub fn spawn_self(&self, job: &str) -> Result<Child> {
        let mut command = Command::new(std::env::current_exe()?);
        // The directory is an argument: given to `Command`, it makes a static binary fork, which is slower.
        command.arg(job).arg(&self.store.project.top);
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        command.spawn().context("cannot start the background process")
    }
}
