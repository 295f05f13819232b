//! [`Context`], which adds the history and the index to a [`FileContext`].
//!
//! This file has the ways to open a context, and the steps that most operations share: bringing the
//! index up to date, signing the next event, and preparing to talk to the remote. A context belongs
//! to one thread. Another thread gets its own from [`Context::reopen`].

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use super::files::{FileContext, session_id_in_env};
use super::person::person;
use super::session_project;
use crate::env::{Env, resolve};
use crate::error::ErrorKind::{Failed, NotFound, Refused};
use crate::error::one_line;
use crate::files::Survive;
use crate::format::SignedEvent;
use crate::model::{Author, EventKind, Name, Time};
use crate::settings::Settings;
use crate::store::database::{OnProgress, commit};
use crate::store::{Database, LockTimeout, Project, Store, copies};
use crate::sync::{PasswordPrompt, Sharing};

/// A [`FileContext`] together with the history and the index.
pub struct Context {
    pub files: FileContext,
    pub db: Database,
    /// The same store as in `files`.
    pub store: Arc<Store>,
    /// The same environment as in `files`.
    pub env: Env,
    /// Does the worker's jobs in a program that links the library, and so has no `msg` to start.
    pub(super) worker_stand_in: Option<fn(&Context)>,
}

impl Context {
    /// Opens the project around `dir`. Fails if agent-mail is off, or the settings are wrong.
    pub fn open(dir: &Path, env: Env) -> Result<Self> {
        refuse_if_off(&env)?;
        let cx = Self::open_unchecked(dir, env)?;
        cx.settings().check()?;
        Ok(cx)
    }

    /// As [`Self::open`], for a command that is given no folder. In a session, this opens the
    /// session's own project, whichever folder the session's shell has moved to.
    pub fn open_here(env: Env) -> Result<Self> {
        if env.off || env.clients.is_empty() {
            return Self::open(Path::new("."), env);
        }

        let current_dir = std::env::current_dir().ok();
        let session_id = session_id_in_env(&env);
        let Some(project) = session_project::find(current_dir.as_deref(), &env, session_id) else {
            return Self::open(Path::new("."), env);
        };
        let cx = Self::new(FileContext::new(project, env))?;

        if let Some(dir) = &current_dir
            && cx.other_project_at(dir).is_some()
        {
            let own_folder = cx.store.project.main.display();
            cx.add_note(format!(
                "this used the mail of the session's project, {own_folder}; `msg -C .` uses that \
                 of this folder"
            ));
        }

        cx.settings().check()?;
        Ok(cx)
    }

    /// As [`Self::open`], but with neither check. This is for the commands that must work while
    /// the settings are wrong.
    pub fn open_unchecked(dir: &Path, env: Env) -> Result<Self> {
        let dir = resolve(dir)?;
        let Some(project) = Project::find(&dir, env.data_dir.as_deref()) else {
            return Err(NotFound.error(
                format!("there is no mail store for {}", dir.display()),
                "run `msg init` in the project",
            ));
        };
        Self::new(FileContext::new(project, env))
    }

    pub fn new(files: FileContext) -> Result<Self> {
        files.check_owner()?;
        if copies::separate_from_original(&files.store)? {
            let note = "this folder is a copy, so it is a new machine, with a key of its own";
            files.add_note(note.to_owned());
        }
        files.use_env_key()?;

        Ok(Self {
            db: Database::new(files.store.clone(), None),
            store: files.store.clone(),
            env: files.env.clone(),
            files,
            worker_stand_in: None,
        })
    }

    /// Opens any project for the same program, so a stand-in for the worker carries over.
    pub fn open_another(&self, project: Project, env: Env) -> Result<Self> {
        let mut other = Self::new(FileContext::new(project, env))?;
        other.worker_stand_in = self.worker_stand_in;
        Ok(other)
    }

    /// Opens the same project with nothing cached: for another thread, or after a change of
    /// settings.
    pub fn reopen(&self) -> Result<Self> {
        self.reopen_with(self.env.clone())
    }

    /// As [`Self::reopen`], for one request to a server. The context is unattended, since git must
    /// not prompt on the terminal that the server inherited.
    pub fn reopen_for_request(&self) -> Result<Self> {
        if !self.store.project.has_store() {
            return Err(store_gone_error());
        }

        let mut env = self.env.clone();
        env.unattended = true;
        self.reopen_with(env)
    }

    fn reopen_with(&self, env: Env) -> Result<Self> {
        let cx = self.open_another(self.store.project.or_surviving_checkout(), env)?;
        Ok(cx.with_progress(self.db.on_progress))
    }

    pub fn with_worker_stand_in(mut self, stand_in: fn(&Context)) -> Self {
        self.worker_stand_in = Some(stand_in);
        self
    }

    pub fn with_progress(mut self, on_progress: Option<OnProgress>) -> Self {
        self.db.on_progress = on_progress;
        self
    }

    /// The project around `dir`, if there is one and its store is not this context's.
    pub fn other_project_at(&self, dir: &Path) -> Option<Project> {
        let project = Project::find(dir, self.env.data_dir.as_deref());
        project.filter(|project| project.store != self.store.project.store)
    }

    pub fn settings(&self) -> &Settings {
        self.files.settings()
    }

    pub fn now(&self) -> Time {
        self.files.now()
    }

    /// Adds a note for the end of the command. A note that is added twice is printed once.
    pub fn add_note(&self, note: String) {
        self.files.add_note(note);
    }

    /// Logs a failure that has no terminal to go to, for `msg doctor` to show.
    pub fn log_failure(&self, source: &str, error: &anyhow::Error) {
        self.files.log_failure(source, error);
    }

    /// Access to the remote for work that the caller asked for. Git may get a password in the same
    /// ways as for the caller's own `git push`.
    pub fn sharing(&self) -> Sharing<'_> {
        let asks = if self.env.is_our_binary && self.env.is_person() {
            PasswordPrompt::Person
        } else if self.env.unattended {
            PasswordPrompt::Nobody
        } else {
            PasswordPrompt::Askpass
        };
        Sharing {
            asks,
            ..self.sharing_unattended()
        }
    }

    /// Access to the remote for work that nobody asked for. Git never prompts for a password.
    pub fn sharing_unattended(&self) -> Sharing<'_> {
        Sharing {
            db: &self.db,
            settings: self.settings(),
            data_dir: self.env.data_dir.as_deref(),
            asks: PasswordPrompt::Nobody,
        }
    }

    /// Commits and indexes all that is in the spool. If another process keeps the store's lock,
    /// the index stays as it is, and a note says so.
    pub fn refresh(&self) -> Result<()> {
        self.tolerate_lock_timeout(self.update_index(), "the newest mail may be missing")
    }

    fn update_index(&self) -> Result<()> {
        commit::refresh(&self.db)?;
        let person = person(&self.files)?;
        commit::set_person(&self.db, &person)
    }

    /// For a step that the operation can do without: turns a timeout on a lock into a note that
    /// starts with `consequence`. Any other error is passed on.
    pub fn tolerate_lock_timeout(&self, step: Result<()>, consequence: &str) -> Result<()> {
        if let Err(error) = &step
            && error.is::<LockTimeout>()
        {
            self.add_note(format!("{consequence}: {}", one_line(error)));
            return Ok(());
        }
        step
    }

    /// For a command with `--timeout`: no wait for a lock or for git goes much past the timeout.
    pub fn set_timeout(&self, timeout: Duration) {
        self.store.locks.set_deadline(timeout);
    }

    /// Signs an event that comes after every event that this machine has seen.
    pub fn sign_next(&self, actor: &Name, by: Author, kind: EventKind) -> Result<SignedEvent> {
        let now = self.now();
        let last_clock = self.db.index()?.clock()?;
        self.files.sign(actor, by, now, last_clock, kind)
    }

    /// Signs an event and writes it to the spool. Committing the event is left to the next process.
    pub fn spool_event(
        &self,
        actor: &Name,
        by: Author,
        kind: EventKind,
        survive: Survive,
    ) -> Result<()> {
        let signed = self.sign_next(actor, by, kind)?;
        self.store.spool.add(&signed, survive)
    }
}

pub fn refuse_if_off(env: &Env) -> Result<()> {
    if env.off {
        return Err(Refused.error(
            "agent-mail is off in this run",
            "unset AGENT_MAIL to use it",
        ));
    }
    Ok(())
}

/// The error for a long-running process whose project has been moved or removed.
pub fn store_gone_error() -> anyhow::Error {
    Failed.error(
        "the mail store has gone",
        "start again where the project is now",
    )
}
