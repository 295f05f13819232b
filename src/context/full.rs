//! The context with the history and the index.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;

use super::files::FileContext;
use super::person::person;
use super::session_project;
use crate::env::{Env, resolve};
use crate::error::FaultKind::{Failed, NotFound, Refused};
use crate::error::one_line;
use crate::files::Survive;
use crate::format::SignedEvent;
use crate::model::Time;
use crate::model::{Author, EventKind, Name};
use crate::settings::Settings;
use crate::store::Store;
use crate::store::database::{OnProgress, settle};
use crate::store::{Database, Project, Stuck};
use crate::sync::{Asks, Sharing};
use std::sync::Arc;

/// A [`FileContext`] together with the history and the index.
pub struct Context {
    pub files: FileContext,
    pub db: Database,
    /// The same store as in `files`.
    pub store: Arc<Store>,
    /// The same environment as in `files`.
    pub env: Env,
    /// Stands in for the worker in a program that links the library, and so has no `msg` to start.
    pub(super) worker_stand_in: Option<fn(&Context)>,
}

impl Context {
    /// For the project around `dir`, with its settings checked.
    pub fn open(dir: &Path, env: Env) -> Result<Self> {
        refuse_if_off(&env)?;
        Self::find(dir, env).and_then(|cx| cx.settings().check().map(|()| cx))
    }

    /// As [`Self::open`], for a command that is given no folder. In a session, that is the session's own project.
    pub fn open_here(env: Env) -> Result<Self> {
        let (here, id) = (
            std::env::current_dir().ok(),
            env.clients.iter().find_map(|outer| outer.session.clone()),
        );
        let found = session_project::find(here.as_deref(), &env, id.as_ref())
            .filter(|_| !env.clients.is_empty() && !env.off);
        let Some(project) = found else {
            return Self::open(Path::new("."), env);
        };
        let cx = Self::of(FileContext::of(project, env))?;
        let is_elsewhere = |dir: &PathBuf| {
            Project::find(dir, cx.env.data_dir.as_deref())
                .is_some_and(|it| it.store != cx.store.project.store)
        };
        if here.as_ref().is_some_and(is_elsewhere) {
            let own = cx.store.project.main.display();
            cx.remark(format!(
                "this used the mail of the session's project, {own}; `msg -C .` uses that of this folder"
            ));
        }
        cx.settings().check().map(|()| cx)
    }

    /// As [`Self::open`], for the commands that must work while the settings are wrong.
    pub fn find(dir: &Path, env: Env) -> Result<Self> {
        let dir = resolve(dir)?;
        let project = Project::find(&dir, env.data_dir.as_deref()).ok_or_else(|| {
            NotFound.error(
                format!("there is no mail store for {}", dir.display()),
                "run `msg init` in the project",
            )
        })?;
        Self::of(FileContext::of(project, env))
    }

    pub fn of(files: FileContext) -> Result<Self> {
        files.check_owner()?;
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
        let mut other = Self::of(FileContext::of(project, env))?;
        other.worker_stand_in = self.worker_stand_in;
        Ok(other)
    }

    pub fn with_worker_stand_in(mut self, stand_in: fn(&Context)) -> Self {
        self.worker_stand_in = Some(stand_in);
        self
    }

    pub fn settings(&self) -> &Settings {
        self.files.settings()
    }

    pub fn now(&self) -> Time {
        self.files.now()
    }

    /// See [`FileContext::remark`].
    pub fn remark(&self, remark: String) {
        self.files.remark(remark);
    }

    /// See [`FileContext::log`].
    pub fn log(&self, place: &str, error: &anyhow::Error) {
        self.files.log(place, error);
    }

    pub fn with_progress(mut self, on_progress: Option<OnProgress>) -> Self {
        self.db.on_progress = on_progress;
        self
    }

    /// The same with nothing remembered: for another thread, or after a change of settings.
    pub fn reopen(&self) -> Result<Self> {
        Ok(self
            .open_another(self.store.project.clone(), self.env.clone())?
            .with_progress(self.db.on_progress))
    }

    /// As [`Self::reopen`], for one of a server's callers. Git may not prompt on the terminal that the server inherited.
    pub fn for_caller(&self) -> Result<Self> {
        if !self.store.project.has_store() {
            return Err(store_has_gone());
        }
        let mut env = self.env.clone();
        env.unattended = true;
        let cx = self.open_another(self.store.project.clone(), env)?;
        Ok(cx.with_progress(self.db.on_progress))
    }

    /// For what a command was asked to do: git may get a password as it would for the caller's own `git push`.
    pub fn sharing(&self) -> Sharing<'_> {
        let asks = match self.env.is_our_binary && self.env.is_person() {
            true => Asks::Person,
            false if self.env.unattended => Asks::Nobody,
            false => Asks::Askpass,
        };
        Sharing {
            asks,
            ..self.sharing_unattended()
        }
    }

    pub fn sharing_unattended(&self) -> Sharing<'_> {
        Sharing {
            db: &self.db,
            settings: self.settings(),
            asks: Asks::Nobody,
        }
    }

    /// Commits and indexes all that is in the spool. If another process is in the way, the index stays as it is.
    pub fn refresh(&self) -> Result<()> {
        let refreshed = settle::refresh(&self.db)
            .and_then(|()| settle::set_person(&self.db, &person(&self.files)?));
        self.unless_stuck(refreshed, "the newest mail may be missing")
    }

    /// Turns giving up on a lock into a remark, for a step that the operation can do without.
    pub fn unless_stuck(&self, step: Result<()>, consequence: &str) -> Result<()> {
        match step {
            Err(error) if error.is::<Stuck>() => {
                self.remark(format!("{consequence}: {}", one_line(&error)))
            }
            other => other?,
        }
        Ok(())
    }

    /// For a command with `--timeout`: no wait for a lock or for git goes much past it.
    pub fn set_timeout(&self, timeout: Duration) {
        self.store.locks.set_deadline(timeout);
    }

    /// Signs an event that comes after all that this machine has seen.
    pub fn sign_next(&self, actor: &Name, by: Author, kind: EventKind) -> Result<SignedEvent> {
        self.files
            .sign(actor, by, self.now(), self.db.index()?.clock()?, kind)
    }

    /// Puts an event in the spool, and leaves committing it to the next process.
    pub fn spool(&self, actor: &Name, by: Author, kind: EventKind, survive: Survive) -> Result<()> {
        self.store
            .spool
            .add(&self.sign_next(actor, by, kind)?, survive)
    }
}

pub fn refuse_if_off(env: &Env) -> Result<()> {
    if env.off {
        Err(Refused.error(
            "agent-mail is off in this run",
            "unset AGENT_MAIL to use it",
        ))
    } else {
        Ok(())
    }
}

pub fn store_has_gone() -> anyhow::Error {
    Failed.error(
        "the mail store has gone",
        "start again where the project is now",
    )
}
