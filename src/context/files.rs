//! The context that needs only plain files.

use std::cell::{OnceCell, RefCell};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;

use crate::env::Env;
use crate::error::FaultKind::Invalid;
use crate::format::{FORMAT, Key, SignedEvent};
use crate::model::{Author, EventKind, Header, LAST_CLOCK, Name, SessionId, Site, Time};
use crate::platform::{self, random_token};
use crate::settings::{self, Settings};
use crate::store::{GitDirs, Lock, Project, Store, access};

/// The part that needs only plain files. A function that takes this cannot reach git's objects or SQLite.
pub struct FileContext {
    pub store: Arc<Store>,
    pub env: Env,
    /// When this command or call began.
    pub started: Time,
    /// The session that a hook is called for.
    pub hooked: OnceCell<SessionId>,
    settings: OnceCell<Settings>,
    remarks: RefCell<Vec<String>>,
}

impl FileContext {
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
    pub fn use_env_key(&self) -> Result<()> {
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
    pub fn remark(&self, remark: String) {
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
    pub fn label(&self) -> String {
        let host =
            || Name::slug(platform::host_name().split('.').next()?).map(|name| name.to_string());
        self.settings()
            .machine_label
            .clone()
            .or_else(host)
            .unwrap_or_else(|| "machine".to_owned())
    }

    /// Signs an event whose clock comes after `after`.
    pub fn sign(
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

    pub fn sign_at(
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

/// Where something is done: in which session, and on which branch and commit of the worktree.
pub fn site(worktree: &Project, session: Option<&SessionId>) -> Option<Site> {
    let head = worktree.git.as_ref().map(GitDirs::head).unwrap_or_default();
    Some(Site {
        session: session.map(|id| id.as_str().to_owned()),
        branch: head.branch,
        commit: head.commit,
    })
    .filter(|it| *it != Site::default())
}
