//! What every operation is given: one project's store, settings and environment.

use std::cell::{OnceCell, RefCell};
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use super::identity::person;
use super::session_project;
use crate::env::{Env, resolve};
use crate::error::FaultKind::{Failed, Invalid, NotFound, Refused};
use crate::error::one_line;
use crate::files::Survive;
use crate::format::{FORMAT, Key, SignedEvent};
use crate::model::{Author, EventKind, Header, LAST_CLOCK, Name, SessionId, Site, Time};
use crate::platform::{self, random_token};
use crate::settings::{self, Settings};
use crate::store::database::{OnProgress, settle};
use crate::store::{Database, GitDirs, Lock, Project, Store, Stuck, access};
use crate::sync::{Asks, Sharing};

/// The part that needs only plain files. A function that takes this cannot reach git's objects or SQLite.
pub struct Light {
    pub store: Arc<Store>,
    pub env: Env,
    /// When this command or call began.
    pub started: Time,
    /// The session that a hook is called for.
    pub(super) hooked: OnceCell<SessionId>,
    settings: OnceCell<Settings>,
    remarks: RefCell<Vec<String>>,
}

pub struct Context {
    light: Light,
    pub db: Database,
}

/// What `hook-prompt` has.
pub struct WithoutDatabase(pub Light);

/// Either context. Hooks are generic over it, so their copy in `hook-prompt` has no code that opens the database.
pub trait AnyContext: Deref<Target = Light> {
    /// Fails with [`NeedsDatabase`] in `hook-prompt`, which then has `msg` handle the same call from its start.
    /// So ask before printing or recording anything that must not happen twice.
    fn full(&self) -> Result<&Context>;
}

#[derive(Debug)]
pub struct NeedsDatabase;

impl std::fmt::Display for NeedsDatabase {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("this needs the database")
    }
}

impl AnyContext for Context {
    fn full(&self) -> Result<&Context> {
        Ok(self)
    }
}

impl AnyContext for WithoutDatabase {
    #[inline(always)]
    fn full(&self) -> Result<&Context> {
        Err(anyhow::Error::msg(NeedsDatabase))
    }
}

impl Deref for Context {
    type Target = Light;

    fn deref(&self) -> &Light {
        &self.light
    }
}

impl Deref for WithoutDatabase {
    type Target = Light;

    fn deref(&self) -> &Light {
        &self.0
    }
}

impl Light {
    /// Touches no file.
    pub fn of(project: Project, env: Env) -> Self {
        Self {
            store: Arc::new(Store::open(project, env.clock)),
            started: (env.clock)(),
            env,
            hooked: OnceCell::new(),
            settings: OnceCell::new(),
            remarks: RefCell::default(),
        }
    }

    /// Signs with `AGENT_MAIL_KEY` from now on, if that is set.
    pub(super) fn use_env_key(&self) -> Result<()> {
        let (Some(text), keys) = (&self.env.key, &self.store.keys) else {
            return Ok(());
        };
        let key = Key::decode(text).ok_or_else(|| {
            Invalid.error(
                "AGENT_MAIL_KEY is not a key",
                "make one with `msg trust new-key`",
            )
        })?;
        if !keys.trust()?.own.contains(&key.machine()) {
            self.store
                .locks
                .holding(Lock::Store, || keys.add_own(&key))?;
        }
        keys.use_key(key);
        Ok(())
    }

    /// Comes before any write.
    pub fn check_owner(&self) -> Result<()> {
        access::check_owner(&self.store)
    }

    pub fn now(&self) -> Time {
        (self.env.clock)()
    }

    pub fn settings_file(&self) -> PathBuf {
        self.store.project.settings_file()
    }

    pub fn settings(&self) -> &Settings {
        self.settings.get_or_init(|| {
            settings::file::load(
                self.env.user_settings.as_deref(),
                Some(&self.settings_file()),
            )
        })
    }

    /// Notes something for the end of the command, once.
    pub(super) fn remark(&self, remark: String) {
        let mut remarks = self.remarks.borrow_mut();
        remarks.retain(|known| *known != remark);
        remarks.push(remark);
    }

    pub fn take_remarks(&self) -> Vec<String> {
        self.remarks.take()
    }

    /// Notes a failure that has no terminal to go to, for `msg doctor`.
    pub fn log(&self, place: &str, error: &anyhow::Error) {
        self.logger(place)(error);
    }

    /// As [`Self::log`], for use after this context has been given away.
    pub fn logger(&self, place: &str) -> impl Fn(&anyhow::Error) + use<> {
        let (store, place) = (self.store.clone(), place.to_owned());
        move |error| store.failures.log(&place, &format!("{error:#}"))
    }

    /// What this machine calls itself in the events that it writes.
    pub(super) fn label(&self) -> String {
        let host =
            || Name::slug(platform::host_name().split('.').next()?).map(|name| name.to_string());
        self.settings()
            .machine_label
            .clone()
            .or_else(host)
            .unwrap_or_else(|| "machine".to_owned())
    }

    /// Signs an event whose clock comes after `after`.
    pub(super) fn sign(
        &self,
        actor: &Name,
        by: Author,
        time: Time,
        after: i64,
        kind: EventKind,
    ) -> Result<SignedEvent> {
        let is_receipt = matches!(
            kind,
            EventKind::Delivered { .. } | EventKind::Read { .. } | EventKind::Acked { .. }
        );
        let is_answer = matches!(&kind, EventKind::Sent(content) if !content.answers.is_empty());
        let session = || {
            self.hooked.get().or(self
                .env
                .clients
                .iter()
                .find_map(|outer| outer.session.as_ref()))
        };
        let site = (is_receipt || is_answer)
            .then(|| site(&self.store.project, session()))
            .flatten();
        self.sign_at(site, (actor, by), time, after, kind)
    }

    pub(super) fn sign_at(
        &self,
        site: Option<Site>,
        (actor, by): (&Name, Author),
        time: Time,
        after: i64,
        kind: EventKind,
    ) -> Result<SignedEvent> {
        let (key, label, nonce) = (self.store.keys.key()?, self.label(), random_token::<5>()?);
        let (actor, clock) = (
            actor.clone(),
            (time.millis() * 1000).max(after + 1).min(LAST_CLOCK),
        );
        let head = Header {
            format: FORMAT,
            requires: kind.requires(),
            time,
            clock,
            actor,
            by,
            machine: key.machine(),
            label,
            nonce,
            site,
            origin: None,
        };
        SignedEvent::new(head, kind, key)
    }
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
        let cx = Self::of(Light::of(project, env))?;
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
        Self::of(Light::of(project, env))
    }

    pub fn of(light: Light) -> Result<Self> {
        light.check_owner()?;
        light.use_env_key().map(|()| Self {
            db: Database::new(light.store.clone(), None),
            light,
        })
    }

    pub fn with_progress(mut self, on_progress: Option<OnProgress>) -> Self {
        self.db.on_progress = on_progress;
        self
    }

    /// The same with nothing remembered: for another thread, or after a change of settings.
    pub fn reopen(&self) -> Result<Self> {
        Ok(
            Self::of(Light::of(self.store.project.clone(), self.env.clone()))?
                .with_progress(self.db.on_progress),
        )
    }

    /// As [`Self::reopen`], for one of a server's callers. Git may not prompt on the terminal that the server inherited.
    pub fn for_caller(&self) -> Result<Self> {
        if !self.store.project.has_store() {
            return Err(store_has_gone());
        }
        let mut cx = self.reopen()?;
        cx.light.env.unattended = true;
        Ok(cx)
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
    pub(super) fn refresh(&self) -> Result<()> {
        let refreshed =
            settle::refresh(&self.db).and_then(|()| settle::set_person(&self.db, &person(self)?));
        self.unless_stuck(refreshed, "the newest mail may be missing")
    }

    /// Turns giving up on a lock into a remark, for a step that the operation can do without.
    pub(super) fn unless_stuck(&self, step: Result<()>, consequence: &str) -> Result<()> {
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
    pub(super) fn sign_next(
        &self,
        actor: &Name,
        by: Author,
        kind: EventKind,
    ) -> Result<SignedEvent> {
        self.sign(actor, by, self.now(), self.db.index()?.clock()?, kind)
    }

    /// Puts an event in the spool, and leaves committing it to the next process.
    pub(super) fn spool(
        &self,
        actor: &Name,
        by: Author,
        kind: EventKind,
        survive: Survive,
    ) -> Result<()> {
        self.store
            .spool
            .add(&self.sign_next(actor, by, kind)?, survive)
    }
}

/// Where something is done: in which session, and on which branch and commit of the worktree.
pub(super) fn site(worktree: &Project, session: Option<&SessionId>) -> Option<Site> {
    let (branch, commit) = worktree.git.as_ref().map(GitDirs::head).unwrap_or_default();
    Some(Site {
        session: session.map(|id| id.as_str().to_owned()),
        branch,
        commit,
    })
    .filter(|it| *it != Site::default())
}

pub(super) fn refuse_if_off(env: &Env) -> Result<()> {
    if env.off {
        Err(Refused.error(
            "agent-mail is off in this run",
            "unset AGENT_MAIL to use it",
        ))
    } else {
        Ok(())
    }
}

pub(super) fn store_has_gone() -> anyhow::Error {
    Failed.error(
        "the mail store has gone",
        "start again where the project is now",
    )
}
