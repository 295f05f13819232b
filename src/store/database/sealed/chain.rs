//! What anyone can read of a sealed branch: the changes of its roster, and who has asked to join.
//!
//! A [`Chain`] is saved after each fetch, so that the next fetch reads only the new commits. Anyone
//! who can push can add commits, so a commit that is not valid is passed over. A branch that was
//! started with another key is refused as a whole.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, ensure};
use git2::{Commit, Oid};
use serde::{Deserialize, Serialize};

use super::layout::{ASK_FILE, CHANGE_FILE};
use crate::error::ErrorKind::Refused;
use crate::files::{self, Survive};
use crate::format::{Key, Member, Roster, Statement};
use crate::store::database::replay::first_parents;
use crate::store::history::SEALED_BRANCH;
use crate::store::history::repo::Repo;
use crate::store::{Database, SealingState};

/// Anyone who can push can ask to join, so only this many of the latest requests are kept.
const MAX_ASKS: usize = 100;

const FILE: &str = "sealed-chain.json";

/// The sealed remote as of the last fetch. Losing this state costs one reading of the branch.
#[derive(Default, Serialize, Deserialize)]
pub struct Chain {
    /// The branch's last commit, whatever that commit holds.
    pub tip: Option<String>,
    /// How many of our roster's changes the branch has.
    pub changes: usize,
    /// The machines that have asked to join, and are not members yet.
    pub asks: Vec<Member>,
    /// The newest batch that a member has signed.
    pub batch: Option<Batch>,
    /// The machines' refs, by the last part of their names.
    pub machines: BTreeMap<String, SealedRef>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Batch {
    /// The commit on the sealed branch.
    pub sealed: String,
    /// The plain commit that opening the batch gives.
    pub head: String,
}

/// A machine's ref on a sealed remote.
#[derive(Clone, Serialize, Deserialize)]
#[serde(from = "StoredRef", into = "StoredRef")]
pub struct SealedRef {
    /// The commit that the remote has.
    pub sealed: String,
    /// The plain commit, or `None` if the ref is not a batch that a member has signed.
    pub head: Option<String>,
}

/// In the file, a [`SealedRef`] is an array of its two fields.
type StoredRef = (String, Option<String>);

impl From<StoredRef> for SealedRef {
    fn from((sealed, head): StoredRef) -> Self {
        Self { sealed, head }
    }
}

impl From<SealedRef> for StoredRef {
    fn from(sealed_ref: SealedRef) -> Self {
        (sealed_ref.sealed, sealed_ref.head)
    }
}

impl Chain {
    pub fn load(db: &Database) -> Result<Self> {
        Ok(files::read_json(&db.local_file(FILE))?.unwrap_or_default())
    }

    pub fn save(&self, db: &Database) -> Result<()> {
        write_if_changed(&db.local_file(FILE), &serde_json::to_vec(self)?)
    }

    pub fn forget(db: &Database) -> Result<()> {
        files::remove(&db.local_file(FILE))?;
        Ok(())
    }

    /// Reads the commits that a fetch has brought, and adds their changes to the roster in `sealed`.
    /// The roster only ever grows, whatever the remote shows.
    pub fn read(db: &Database, sealed: &mut SealingState, has_branch: bool) -> Result<Self> {
        let repo = db.repo()?;
        let mut chain = Self::load(db)?;
        let saved_changes = sealed.roster.changes().len();
        let tip = if has_branch {
            Some(repo.git.find_reference(SEALED_BRANCH)?.peel_to_commit()?)
        } else {
            None
        };
        let unread = chain.find_unread_commits(tip.clone(), saved_changes);

        // A machine that joins with a pinned id takes only the changes that lead to that id.
        if saved_changes == 0
            && let Some(pinned) = &sealed.pinned
        {
            let changes = unread
                .iter()
                .filter_map(|id| find_change(&repo, *id))
                .collect();
            let Some(roster) = Roster::leading_to(pinned, changes) else {
                return Ok(Self::default());
            };
            sealed.roster = roster;
        }

        let key = db.keys.key()?;
        let accepted_changes = sealed.roster.changes().len();
        for id in unread {
            let commit = repo.git.find_commit(id)?;
            let Err(why) = chain.apply_commit(&repo, &commit, &mut sealed.roster, key) else {
                continue;
            };
            if let Some(change) = find_change(&repo, id) {
                // A machine that was removed can still sign a change that follows an earlier one.
                if sealed.roster.has_rival(&change, accepted_changes) {
                    return Err(rival_keys_error());
                }
                // Our changes could be pushed on top, but that key's members would never read them.
                if chain.changes == 0 && is_first_change(change, key) {
                    return Err(restarted_error());
                }
            }
            db.damage.report_skipped(
                "a commit on the sealed branch",
                &id.to_string(),
                &format!("{why:#}"),
            )?;
        }

        if sealed.roster.changes().len() > saved_changes {
            db.keys.save_sealing_state(sealed)?;
        }
        chain.tip = tip.map(|commit| commit.id().to_string());
        Ok(chain)
    }

    /// The commits after this chain's tip, oldest first.
    ///
    /// If the branch does not continue this chain, or the chain counts more changes than the roster
    /// has, the chain is reset and all commits are returned.
    fn find_unread_commits(&mut self, tip: Option<Commit>, roster_changes: usize) -> Vec<Oid> {
        let mut unread = Vec::new();
        let mut continues_chain = false;
        for commit in first_parents(tip) {
            if self.tip == Some(commit.id().to_string()) && self.changes <= roster_changes {
                continues_chain = true;
                break;
            }
            unread.push(commit.id());
        }

        if !continues_chain {
            *self = Self::default();
        }
        unread.reverse();
        unread
    }

    /// Takes in the commit's request to join and its change of the roster, if it has either.
    fn apply_commit(
        &mut self,
        repo: &Repo,
        commit: &Commit,
        roster: &mut Roster,
        key: &Key,
    ) -> Result<()> {
        if let Some(ask) = read_statement(repo, commit, ASK_FILE)? {
            self.add_ask(Member::from_join_request(&ask)?);
        }
        if let Some(change) = read_statement(repo, commit, CHANGE_FILE)? {
            self.apply_change(change, roster, key)?;
        }
        Ok(())
    }

    fn add_ask(&mut self, member: Member) {
        self.asks.retain(|ask| ask.machine != member.machine);
        self.asks.push(member);
        let excess = self.asks.len().saturating_sub(MAX_ASKS);
        self.asks.drain(..excess);
    }

    fn apply_change(&mut self, change: Statement, roster: &mut Roster, key: &Key) -> Result<()> {
        if let Some(known) = roster.changes().get(self.changes) {
            ensure!(
                *known == change,
                "it is another change of key than the one that this machine knows"
            );
        } else {
            roster.add_if_usable(change, key)?;
        }
        self.changes += 1;

        // Only a member's ref counts, so every ref must be judged again.
        self.machines.clear();
        let members = roster.members_after(self.changes)?;
        self.asks.retain(|ask| !members.contains(ask));
        Ok(())
    }
}

fn rival_keys_error() -> anyhow::Error {
    Refused.error(
        "the branch has two rival lines of keys, so nothing is exchanged",
        "run `msg init --encrypt=ID`, with the id that `msg trust` shows on a member that you trust",
    )
}

/// The error leaves out the id of the branch's key, since a stranger may have made that key.
fn restarted_error() -> anyhow::Error {
    Refused.error(
        "the sealed branch was started again with another key, so nothing is exchanged",
        "if a teammate did that, run `msg init --encrypt=ID`, with the id that `msg trust` shows \
         them. If not, delete that branch on the remote, and `msg sync` puts ours back",
    )
}

/// Whether a roster could begin with this change.
fn is_first_change(change: Statement, key: &Key) -> bool {
    Roster::default().add_if_usable(change, key).is_ok()
}

/// The commit's change of the roster, if it has one that can be read.
fn find_change(repo: &Repo, commit: Oid) -> Option<Statement> {
    let commit = repo.git.find_commit(commit).ok()?;
    read_statement(repo, &commit, CHANGE_FILE).ok()?
}

fn read_statement(repo: &Repo, commit: &Commit, file: &str) -> Result<Option<Statement>> {
    let tree = commit.tree()?;
    let Some(entry) = tree.get_name(file) else {
        return Ok(None);
    };
    let bytes = repo.read(entry.id())?;
    Ok(Some(serde_json::from_slice(&bytes)?))
}

/// Writes a file unless it has these bytes already, so that an idle fetch writes nothing.
pub(super) fn write_if_changed(path: &Path, bytes: &[u8]) -> Result<()> {
    if files::read(path)?.as_deref() != Some(bytes) {
        files::write(path, bytes, Survive::Kill)?;
    }
    Ok(())
}
