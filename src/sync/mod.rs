//! Carrying mail between machines with the user's own git. See `docs/sharing.md`.

mod branch;
mod code;
mod files_in_git;
mod first_import;
mod pulled;
mod purge;
mod remote;

use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

pub use code::Committed;
pub use pulled::Pulls;
pub use remote::{Prompts, Remote};

use crate::context::Context;
use crate::error::one_line;
use crate::files::{self, Survive};
use crate::model::Time;
use crate::store::Alert;

/// The run of failed syncs that we are in.
#[derive(Serialize, Deserialize)]
pub struct Trouble {
    pub why: String,
    pub failures: u32,
    pub at: Time,
}

impl Trouble {
    /// Retries come after 2 s, then twice as late each time, up to five minutes.
    pub fn is_due(&self) -> bool {
        let (now, wait) = (Time::now(), Duration::from_secs((1 << self.failures.min(9)).min(300)));
        now < self.at || now.since(self.at) >= wait
    }
}

impl Context {
    pub fn is_shared(&self) -> bool {
        self.config().text("sync.remote").is_some()
    }

    pub fn pushes_mail_branch(&self) -> bool {
        self.is_shared() && self.config().is_on("sync.push")
    }

    pub fn syncs_by_itself(&self) -> bool {
        self.pushes_mail_branch() && self.config().is_on("sync.auto")
    }

    /// As [`Self::syncs_by_itself`], unless it is too soon after a failure.
    pub fn may_sync_now(&self) -> bool {
        self.syncs_by_itself() && self.sync_trouble().is_none_or(|trouble| trouble.is_due())
    }

    /// What follows a send: a commit on the code branch, and outside a session a push.
    /// Returns remarks, and why the push failed.
    pub fn publish(&self, in_session: bool) -> (Vec<String>, Option<anyhow::Error>) {
        let mut remarks = Vec::new();
        if self.config().is_on("sync.track") {
            let later = "the next send or `msg commit` commits it";
            match self.commit_on_code_branch() {
                Ok(Committed::Waiting(why)) => {
                    remarks.push(format!("not on the code branch yet, since {why}; {later}"))
                }
                Err(error) => remarks.push(format!("not on the code branch yet: {error:#}; {later}")),
                Ok(_) => {}
            }
        }
        if self.is_shared() && !self.pushes_mail_branch() && !self.config().is_on("sync.track") {
            remarks.push("other machines get this after `msg commit` and `git push`".to_owned());
        }
        let pushed = (!in_session && self.syncs_by_itself()).then(|| self.push_if_behind(self.prompts()));
        (remarks, pushed.and_then(Result::err))
    }

    /// Looks at the remote. Returns whether that worked.
    pub fn fetch_quietly(&self) -> bool {
        self.exchange(Prompts::Never, false).is_ok()
    }

    /// Git may ask for a password only where a person can type one.
    pub fn prompts(&self) -> Prompts {
        if self.env.is_our_binary && self.env.is_person() { Prompts::Allowed } else { Prompts::Never }
    }

    pub fn sync_trouble(&self) -> Option<Trouble> {
        files::read_json(&self.store.local("sync-trouble.json")).ok().flatten()
    }

    /// The human hears of the first failure in a run, and not of each retry.
    fn note_sync(&self, failure: Option<&anyhow::Error>) -> Result<()> {
        let path = self.store.local("sync-trouble.json");
        let Some(error) = failure else {
            return if files::remove(&path)? { self.store.alerts.withdraw("sync") } else { Ok(()) };
        };
        let failures = self.sync_trouble().map_or(1, |trouble| trouble.failures + 1);
        let trouble = Trouble { why: one_line(error), failures, at: Time::now() };
        if failures == 1 {
            let text = format!("mail is kept here, but cannot be synced: {}", trouble.why);
            self.store.alerts.raise("sync", &Alert { text, message: None })?;
        }
        files::write_json(&path, &trouble, Survive::Kill)
    }
}
