//! Changing which machines can read encrypted mail.
//!
//! Every change of members starts a new key, and counts only once the remote has accepted it. If
//! another machine changes the roster first, the change is made again on top of that roster.

use anyhow::{Error, Result};

use super::location::chosen_remote;
use super::receive::{fetch_and_merge, record_what_remote_lacks};
use super::remote::Remote;
use super::retry::{self, Attempt, RetriedPush};

use super::sharing::Sharing;
use super::transport::{self, PushMode, RefStatus, RefUpdate};
use super::{directory, sealed};
use crate::error::ErrorKind;
use crate::format::{Member, Roster};
use crate::rules::trust::removal::{self, Removal};
use crate::store::Database;
use crate::store::database::replay::prepare_outgoing;
use crate::store::database::sealed::Chain;

pub enum Change<'a> {
    /// Adds the machine with this whole fingerprint, which must have asked to join.
    Admit(&'a str),
    Add(Member),
    /// Removes the machine with this whole fingerprint, and the keys that it holds.
    Remove(&'a str),
}

/// Makes the change on the remote, and returns which members that has removed.
pub fn change_members(sharing: Sharing, change: &Change) -> Result<Removal> {
    let remote = chosen_remote(sharing)?;
    let mut push = MembershipPush {
        change,
        removal: Removal::default(),
    };
    sharing.with_sync_lock(|| retry::fetch_and_push(&remote, &mut push))?;
    Ok(push.removal)
}

/// The fingerprints of the machines that have asked to join, as of the last fetch.
pub fn join_requests(db: &Database) -> Result<Vec<String>> {
    let applicants = Chain::load(db)?.asks;
    Ok(applicants
        .iter()
        .map(|applicant| applicant.machine.fingerprint())
        .collect())
}

struct MembershipPush<'a> {
    change: &'a Change<'a>,
    removal: Removal,
}

impl RetriedPush for MembershipPush<'_> {
    const MAX_ROUNDS: u32 = retry::MANY_ROUNDS;

    fn attempt(&mut self, remote: &Remote, remote_head: Option<&str>) -> Result<Attempt> {
        let db = remote.sharing.db;
        let applicants = Chain::load(db)?.asks;
        let roster = db.keys.sealing_state()?.roster;
        let old_members = roster.members()?;
        let removal = plan_removal(db, &roster, self.change)?;
        let mut new_members = apply_addition(self.change, &old_members, &applicants)?;
        new_members.retain(|member| !removal.ended.contains(&member.machine));
        if new_members == old_members {
            return Ok(Attempt::Done);
        }

        // The mail goes along in a new batch, which vouches for what a removed machine had pushed.
        let head = prepare_outgoing(db, remote_head)?.head;
        let update = RefUpdate::fast_forward(&remote.branch, &head);
        let new_roster = sealed::recovery::change_roster(remote.sharing, &roster, new_members)?;
        let report = sealed::push_with_roster(remote, new_roster, &[update], PushMode::Normal)?;

        let error = match report.status_of(&remote.branch) {
            RefStatus::Accepted => {
                let fetched = fetch_and_merge(remote)?;
                record_what_remote_lacks(remote, fetched.head.as_deref())?;
                directory::publish(remote)?;
                self.removal = removal;
                return Ok(Attempt::Done);
            }
            RefStatus::Refused(reason) => transport::push_error(remote, &reason),
            RefStatus::Stale => retry::false_race_error(remote),
        };
        Ok(Attempt::retry_at_once(Some(error)))
    }

    fn out_of_rounds_error(&self, _remote: &Remote) -> Error {
        ErrorKind::Failed.error(
            "other machines kept pushing",
            "the key is as it was; try again",
        )
    }
}

fn plan_removal(db: &Database, roster: &Roster, change: &Change) -> Result<Removal> {
    let Change::Remove(fingerprint) = change else {
        return Ok(Removal::default());
    };

    let removal = removal::plan(&roster.admissions()?, fingerprint);
    if removal.ended.contains(&db.keys.key()?.machine()) {
        return Err(ErrorKind::Refused.error(
            format!("the key that this command signs with would end with {fingerprint}"),
            "run it on another member, without AGENT_MAIL_KEY",
        ));
    }
    Ok(removal)
}

/// Returns the members, with the one that the change adds, if it adds any.
fn apply_addition(
    change: &Change,
    members: &[Member],
    applicants: &[Member],
) -> Result<Vec<Member>> {
    if members.is_empty() {
        return Err(
            ErrorKind::Refused.error("this project has no key yet", "`msg sync` makes the first")
        );
    }

    let mut members = members.to_vec();
    match change {
        Change::Remove(_) => {}
        Change::Add(member) if members.contains(member) => {}
        Change::Add(member) => members.push(member.clone()),
        Change::Admit(fingerprint) if find_member(&members, fingerprint).is_some() => {}
        Change::Admit(fingerprint) => {
            let Some(applicant) = find_member(applicants, fingerprint) else {
                return Err(ErrorKind::NotFound.error(
                    format!("{fingerprint} has not asked to join"),
                    "run `msg init` there first, and compare the fingerprint that it prints",
                ));
            };
            members.push(applicant.clone());
        }
    }
    Ok(members)
}

fn find_member<'a>(members: &'a [Member], fingerprint: &str) -> Option<&'a Member> {
    members
        .iter()
        .find(|member| member.machine.fingerprint() == fingerprint)
}
