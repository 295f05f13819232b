//! Leaving out the mail that other projects have committed beside the code.
//!
//! Event files travel wherever commits do: into a template's copies, and from a fork into its
//! source with a merged pull request. Git cannot say who pushed them, but each event says which
//! repository it was written for.
//!
//! A teammate may know the repository by another name, as after a rename. So a machine is judged as
//! a whole: once it is welcome, so are all its events, and all that were written for the names that
//! it used. This guards against mistakes. Whoever gets a commit merged can write any mark.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::model::{Header, MachineId};
use crate::rules::trust::Trust;
use crate::store::{Alert, Database};
use crate::sync::project::repository_mark;
use crate::sync::remote::Remote;
use crate::text;

/// The key under which the index keeps the [`Verdicts`]. It is dropped when the remote changes.
const VERDICTS_KEY: &str = "remote foreign";

const ALERT: &str = "foreign-mail";
const MAX_NAMED_MACHINES: usize = 3;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Verdicts {
    /// The marks of the other names that this project's repository has had.
    aliases: BTreeSet<String>,
    /// The machines whose events were left out, each with the repository that it wrote for.
    left_out: BTreeMap<MachineId, String>,
}

pub(super) struct ForeignFilter {
    our_repository: String,
    our_root: Option<String>,
    trust: Trust,
    /// The machines of which this store has an event.
    known: BTreeSet<MachineId>,
    saved: Verdicts,
    verdicts: Verdicts,
}

impl ForeignFilter {
    pub fn load(remote: &Remote) -> Result<Self> {
        let db = remote.sharing.db;
        let json = db
            .index()?
            .meta::<String>(VERDICTS_KEY)?
            .unwrap_or_default();
        let saved: Verdicts = serde_json::from_str(&json).unwrap_or_default();
        let machines = db.names()?.machines()?;

        Ok(Self {
            our_repository: repository_mark(remote),
            our_root: db.project_mark()?.root,
            trust: db.keys.trust()?,
            known: machines.into_iter().map(|machine| machine.id).collect(),
            verdicts: saved.clone(),
            saved,
        })
    }

    /// Whether an event on a code branch is this project's.
    pub fn accepts_from_code_branch(&mut self, header: &Header) -> bool {
        if let Some(repository) = &header.project.repository
            && !self.is_welcome(&header.machine, repository)
        {
            self.verdicts
                .left_out
                .insert(header.machine.clone(), repository.clone());
            return false;
        }
        self.known.insert(header.machine.clone());
        true
    }

    /// Whether an event can be taken from a mail branch that is read as files. If it cannot, the
    /// next sync judges the branch as a whole.
    pub fn accepts_from_mail_branch(&self, header: &Header) -> bool {
        match (&self.our_root, &header.project.root) {
            (Some(ours), Some(theirs)) => ours == theirs || self.known.contains(&header.machine),
            _ => true,
        }
    }

    fn is_welcome(&self, machine: &MachineId, repository: &str) -> bool {
        repository == self.our_repository
            || self.verdicts.aliases.contains(repository)
            || self.known.contains(machine)
            || self.trust.is_approved(&machine.fingerprint())
    }

    /// Returns whether a machine that was left out has become welcome. If so, the trees must be
    /// read again from the start.
    pub fn reconsider(&mut self) -> bool {
        let mut has_news = false;
        for (machine, repository) in std::mem::take(&mut self.verdicts.left_out) {
            if self.is_welcome(&machine, &repository) {
                self.verdicts.aliases.insert(repository);
                has_news = true;
            } else {
                self.verdicts.left_out.insert(machine, repository);
            }
        }
        has_news
    }

    /// Saves the verdicts, and alerts the person once to each machine that is left out.
    pub fn save(&self, db: &Database) -> Result<()> {
        if self.verdicts == self.saved {
            return Ok(());
        }

        let mut newly_left_out = Vec::new();
        for machine in self.verdicts.left_out.keys() {
            if !self.saved.left_out.contains_key(machine) {
                newly_left_out.push(machine.fingerprint());
            }
        }
        if !newly_left_out.is_empty() {
            let text = format!(
                "a code branch has mail that was written for another repository, such as a fork or \
                 a template, and it is left out. If it is a teammate's, `msg trust approve` takes \
                 it in: it is from {}",
                text::join(newly_left_out, MAX_NAMED_MACHINES)
            );
            db.alerts.raise(
                ALERT,
                &Alert {
                    text,
                    message: None,
                },
            )?;
        } else if self.verdicts.left_out.is_empty() {
            db.alerts.withdraw(ALERT)?;
        }

        db.index()?
            .set_meta(VERDICTS_KEY, serde_json::to_string(&self.verdicts)?)
    }
}
