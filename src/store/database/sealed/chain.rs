//! What anyone can read of a sealed branch: the changes of its roster, and who has asked to join.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use git2::Commit;
use serde::{Deserialize, Serialize};

use super::{ASK, CHANGE};
use crate::error::FaultKind::Refused;
use crate::files::{self, Survive};
use crate::format::{Member, Roster, Statement};
use crate::store::history::SEALED_BRANCH;
use crate::store::history::repo::Repo;
use crate::store::{Database, Sealed};

/// Anyone who can push can ask, so only the latest so many are kept.
const MOST_ASKS: usize = 100;

const FILE: &str = "sealed-chain.json";

/// The remote as of the last fetch. Losing it costs one reading of the branch.
#[derive(Default, Serialize, Deserialize)]
pub struct Chain {
    /// The branch's last commit, whatever that holds.
    pub tip: Option<String>,
    /// How many of our roster's changes it has.
    pub changes: usize,
    pub asks: Vec<Member>,
    /// The newest that a member has signed.
    pub batch: Option<Batch>,
    /// The machines' refs: each one's sealed commit, and its plain one unless that is no member's.
    pub machines: BTreeMap<String, (String, Option<String>)>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Batch {
    pub sealed: String,
    pub head: String,
}

impl Chain {
    pub fn load(db: &Database) -> Result<Self> {
        Ok(files::read_json(&db.local(FILE))?.unwrap_or_default())
    }

    pub fn save(&self, db: &Database) -> Result<()> {
        let bytes = serde_json::to_vec(self)?;
        let is_new = files::read(&db.local(FILE))?.as_ref() != Some(&bytes);
        if is_new {
            files::write(&db.local(FILE), &bytes, Survive::Kill)
        } else {
            Ok(())
        }
    }

    pub fn forget(db: &Database) -> Result<()> {
        files::remove(&db.local(FILE)).map(drop)
    }

    /// Reads what a fetch has brought. The roster only ever grows, whatever the remote shows.
    pub fn read(db: &Database, sealed: &mut Sealed, has_branch: bool) -> Result<Self> {
        let (repo, mut chain, known) = (db.repo()?, Self::load(db)?, sealed.roster.changes().len());
        let tip = has_branch
            .then(|| repo.git.find_reference(SEALED_BRANCH)?.peel_to_commit())
            .transpose()?;
        let mut ids = Vec::new();
        let is_known = |commit: Commit| {
            let is_known = chain.tip == Some(commit.id().to_string()) && chain.changes <= known;
            ids.extend((!is_known).then(|| commit.id()));
            is_known
        };
        if !line_from(tip.clone()).any(is_known) {
            chain = Self::default();
        }
        let commits = || ids.iter().rev().map(|id| repo.git.find_commit(*id));
        if let Some(pinned) = sealed.pinned.as_ref().filter(|_| known == 0) {
            let changes = commits()
                .filter_map(|commit| statement(&repo, &commit.ok()?, CHANGE).ok()?)
                .collect();
            let Some(roster) = Roster::leading_to(pinned, changes) else {
                return Ok(Self::default());
            };
            sealed.roster = roster;
        }
        let settled = sealed.roster.changes().len();
        for commit in commits() {
            let commit = commit?;
            let Err(why) = chain.take(&repo, &commit, sealed) else {
                continue;
            };
            // A machine that was removed can still sign what follows an earlier change.
            if statement(&repo, &commit, CHANGE)
                .ok()
                .flatten()
                .is_some_and(|it| sealed.roster.has_rival(&it, settled))
            {
                let hint = "run `msg init --encrypt=ID`, with the id that `msg trust` shows on a member that you trust";
                return Err(Refused.error(
                    "the branch has two rival lines of keys, so nothing is exchanged",
                    hint,
                ));
            }
            db.damage.pass_over(
                "a commit on the sealed branch",
                &commit.id().to_string(),
                &format!("{why:#}"),
            )?;
        }
        if sealed.roster.changes().len() > known {
            db.keys.save_sealed(sealed)?;
        }
        Ok(Self {
            tip: tip.map(|it| it.id().to_string()),
            ..chain
        })
    }

    fn take(&mut self, repo: &Repo, commit: &Commit, sealed: &mut Sealed) -> Result<()> {
        let read = |name| statement(repo, commit, name);
        if let Some(member) = read(ASK)?.as_ref().map(Member::asking).transpose()? {
            self.asks.retain(|it| it.machine != member.machine);
            self.asks.push(member);
            self.asks.drain(..self.asks.len().saturating_sub(MOST_ASKS));
        }
        let Some(change) = read(CHANGE)? else {
            return Ok(());
        };
        if let Some(ours) = sealed.roster.changes().get(self.changes) {
            ensure!(
                *ours == change,
                "it is another change of key than the one that this machine knows"
            );
        } else {
            sealed.roster.add(change)?;
        }
        self.changes += 1;
        // Who is a member decides which of them count.
        self.machines.clear();
        let members = sealed.roster.members_after(self.changes)?;
        self.asks.retain(|it| !members.contains(it));
        Ok(())
    }
}

fn statement(repo: &Repo, commit: &Commit, name: &str) -> Result<Option<Statement>> {
    let read = |entry: git2::TreeEntry| Ok(serde_json::from_slice(&repo.read(entry.id())?)?);
    commit.tree()?.get_name(name).map(read).transpose()
}

/// A commit and those before it, by first parents.
pub(super) fn line_from(commit: Option<Commit>) -> impl Iterator<Item = Commit> {
    std::iter::successors(commit, |commit| commit.parent(0).ok())
}
