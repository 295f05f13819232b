//! [`FileContext`], the context that needs only plain files.
//!
//! It has the store's plain files, the environment and the settings. It also signs events, and
//! collects the notes that a front end prints at the end of a command. The settings are read once,
//! when they are first needed, so a later change to their files is not seen.

use std::cell::{OnceCell, RefCell};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;

use crate::env::Env;
use crate::error::ErrorKind::Invalid;
use crate::format::{FORMAT, Key, SignedEvent};
use crate::model::{Author, EventKind, Header, LAST_CLOCK, Name, SessionId, Site, Time};
use crate::platform::{self, random_token};
use crate::settings::{self, Settings};
use crate::store::{GitDirs, Lock, Project, Store, access};

/// A function that takes this context can reach neither git's objects nor SQLite.
pub struct FileContext {
    pub store: Arc<Store>,
    pub env: Env,
    /// When this command or hook call began.
    pub started_at: Time,
    /// The session that a hook is called for. It stays unset outside a hook call.
    pub hook_session: OnceCell<SessionId>,
    settings: OnceCell<Settings>,
    notes: RefCell<Vec<String>>,
}

impl FileContext {
    /// Makes a context without touching any file.
    pub fn new(project: Project, env: Env) -> Self {
        Self {
            store: Arc::new(Store::open(project, env.clock)),
            started_at: (env.clock)(),
            env,
            hook_session: OnceCell::new(),
            settings: OnceCell::new(),
            notes: RefCell::default(),
        }
    }

    /// If `AGENT_MAIL_KEY` is set, makes it the key that signs events, and records it as one of
    /// this clone's own keys.
    pub fn use_env_key(&self) -> Result<()> {
        let Some(encoded) = &self.env.key else {
            return Ok(());
        };
        let Some(key) = Key::decode(encoded) else {
            return Err(Invalid.error(
                "AGENT_MAIL_KEY is not a key",
                "make one with `msg trust new-key`",
            ));
        };

        let keys = &self.store.keys;
        let is_recorded = keys.trust()?.own.contains(&key.machine());
        if !is_recorded {
            self.store
                .locks
                .with_lock(Lock::Store, || keys.add_own(&key))?;
        }
        keys.use_key(key);
        Ok(())
    }

    /// Checks who owns the store. Call this before any write.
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
            let user_file = self.env.user_settings.as_deref();
            let project_file = self.settings_file();
            settings::file::load(user_file, Some(&project_file))
        })
    }

    /// Adds a note for the end of the command. A note that is added twice is printed once.
    pub fn add_note(&self, note: String) {
        let mut notes = self.notes.borrow_mut();
        notes.retain(|earlier| *earlier != note);
        notes.push(note);
    }

    pub fn take_notes(&self) -> Vec<String> {
        self.notes.take()
    }

    /// Logs a failure that has no terminal to go to, for `msg doctor` to show. `source` names the
    /// part of the program that failed.
    pub fn log_failure(&self, source: &str, error: &anyhow::Error) {
        log_failure(&self.store, source, error);
    }

    /// Returns a function that logs failures, for use after this context has been given away.
    pub fn failure_logger(&self, source: &str) -> impl Fn(&anyhow::Error) + use<> {
        let store = self.store.clone();
        let source = source.to_owned();
        move |error| log_failure(&store, &source, error)
    }

    /// What this machine calls itself in the events that it writes.
    pub fn machine_label(&self) -> String {
        if let Some(label) = &self.settings().machine_label {
            return label.clone();
        }
        match short_host_name() {
            Some(host) => host.to_string(),
            None => "machine".to_owned(),
        }
    }

    /// Signs an event whose logical clock is higher than `after_clock`. A receipt or an answer also
    /// records the site at which it was given.
    pub fn sign(
        &self,
        actor: &Name,
        by: Author,
        time: Time,
        after_clock: i64,
        kind: EventKind,
    ) -> Result<SignedEvent> {
        let site = if is_receipt_or_answer(&kind) {
            current_site(&self.store.project, self.session_id())
        } else {
            None
        };
        self.sign_with_site(site, actor, by, time, after_clock, kind)
    }

    /// As [`Self::sign`], but the caller chooses the site.
    pub fn sign_with_site(
        &self,
        site: Option<Site>,
        actor: &Name,
        by: Author,
        time: Time,
        after_clock: i64,
        kind: EventKind,
    ) -> Result<SignedEvent> {
        let key = self.store.keys.key()?;
        let microseconds = time.millis() * 1000;
        let clock = microseconds.max(after_clock + 1).min(LAST_CLOCK);

        let header = Header {
            format: FORMAT,
            requires: kind.requires(),
            time,
            clock,
            actor: actor.clone(),
            by,
            machine: key.machine(),
            label: self.machine_label(),
            nonce: random_token::<5>()?,
            site,
            origin: None,
            project: self.store.project_mark()?,
        };
        SignedEvent::new(header, kind, key)
    }

    /// The session that the hook is called for, or else the session that the environment names.
    fn session_id(&self) -> Option<&SessionId> {
        self.hook_session
            .get()
            .or_else(|| session_id_in_env(&self.env))
    }
}

/// The session id that a client has put in the environment, if any client has.
pub fn session_id_in_env(env: &Env) -> Option<&SessionId> {
    env.clients.iter().find_map(|outer| outer.session.as_ref())
}

/// Where something is done: in which session, and on which branch and commit of the worktree.
/// Returns `None` if none of the three is known.
pub fn current_site(worktree: &Project, session: Option<&SessionId>) -> Option<Site> {
    let head = worktree.git.as_ref().map(GitDirs::head).unwrap_or_default();
    let site = Site {
        session: session.map(|id| id.as_str().to_owned()),
        branch: head.branch,
        commit: head.commit,
    };

    if site == Site::default() {
        return None;
    }
    Some(site)
}

fn is_receipt_or_answer(kind: &EventKind) -> bool {
    match kind {
        EventKind::Delivered { .. } | EventKind::Read { .. } | EventKind::Acked { .. } => true,
        EventKind::Sent(content) => !content.answers.is_empty(),
        _ => false,
    }
}

/// The host's name without its domain.
fn short_host_name() -> Option<Name> {
    let host_name = platform::host_name();
    let first_part = host_name.split('.').next()?;
    Name::slug(first_part)
}

fn log_failure(store: &Store, source: &str, error: &anyhow::Error) {
    store.failures.log(source, &format!("{error:#}"));
}
