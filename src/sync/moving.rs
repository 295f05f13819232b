//! Leaving a redirect at the remote location that the mail has moved from.
//!
//! The last mail is fetched from the old location, but none of ours is pushed there, because too
//! many people may be able to read it. Only the redirect goes on top of the old branch.

use anyhow::{Error, Result};

use super::branch::{Push, exchange_locked};
use super::location::{RemoteLocation, chosen_remote};
use super::receive::fetch_and_merge;
use super::remote::Remote;
use super::retry::{self, Attempt, RetriedPush};
use super::sharing::Sharing;
use super::transport::{self, PushMode, RefStatus, RefUpdate};
use super::{channel, directory, machines, urls};
use crate::error::ErrorKind;
use crate::format::SignedEvent;
use crate::model::{Event, EventKind, Move, Presence};
use crate::store::Database;
use crate::store::database::replay::{commit_on_top, has_event};
use crate::store::database::{commit, merge};
use crate::store::history::Source;

/// The events that announce a move.
pub struct MoveEvents {
    pub for_old_place: Vec<SignedEvent>,
    /// Says that the mail is here. It has the latest clock, and goes only to the new location.
    pub arrival: SignedEvent,
}

/// What a move has made of the branch at the old location.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OldBranch {
    /// It has been given a redirect, and is of no other use.
    Redirects,
    /// It has gone, has another clone's redirect, or is the live branch under an older URL.
    Unchanged,
}

/// An event which says that the mail has left a location.
pub struct Departure {
    pub event: Event,
    pub destination: Move,
}

impl Departure {
    fn from_event(event: Event) -> Option<Self> {
        let destination = match &event.kind {
            EventKind::Moved(destination) if destination.to.is_some() => destination.clone(),
            _ => return None,
        };
        Some(Self { event, destination })
    }
}

/// Returns the latest move, if that says that the mail has left the location that this clone uses.
pub fn find_departure(db: &Database) -> Result<Option<Departure>> {
    let latest_move = db.names()?.moves()?.into_iter().next();
    Ok(latest_move.and_then(Departure::from_event))
}

/// Takes the last mail from `old_location`, leaves a redirect there unless it has one, and syncs
/// with the new location.
pub fn write_redirect(
    sharing: Sharing,
    old_location: &RemoteLocation,
    presence: &Presence,
    sign_redirect: impl FnOnce(Move) -> Result<MoveEvents>,
) -> Result<OldBranch> {
    let db = sharing.db;
    let old_remote = old_location.read_remote(sharing)?;
    let new_remote = chosen_remote(sharing)?;

    sharing.with_sync_lock(|| {
        let old_location_result = match fetch_and_merge(&old_remote)?.head {
            Some(old_head) if !has_redirect(db, &old_head)? => {
                let redirect = sign_redirect(describe_move(&old_remote, &new_remote))?;
                commit::record_if(db, || Ok(redirect.arrival.clone()))?;
                push_arrival_and_redirect(&old_remote, &redirect, presence)
            }
            _ => delete_own_ref(&old_remote),
        };

        // The new location gets the last mail even if the old location could not be changed.
        exchange_locked(sharing, Push::Now(presence))?;
        old_location_result
    })
}

/// Whether the latest move that the branch at `head` knows of leads away from that branch.
fn has_redirect(db: &Database, head: &str) -> Result<bool> {
    for event in db.names()?.moves()? {
        if has_event(db, head, &event.id)? {
            return Ok(Departure::from_event(event).is_some());
        }
    }
    Ok(false)
}

fn describe_move(old_remote: &Remote, new_remote: &Remote) -> Move {
    let sharing = new_remote.sharing;
    let url = urls::for_other_clones(&sharing.db.project.main, new_remote.fetch_url());
    let branch = if new_remote.base_branch() == old_remote.base_branch() {
        None
    } else {
        Some(sharing.settings.sync_branch.clone())
    };
    Move {
        to: Some(url),
        branch,
    }
}

fn push_arrival_and_redirect(
    old_remote: &Remote,
    redirect: &MoveEvents,
    presence: &Presence,
) -> Result<OldBranch> {
    exchange_locked(old_remote.sharing, Push::Now(presence))?;

    let mut push = RedirectPush {
        redirect,
        old_branch: OldBranch::Unchanged,
    };
    retry::fetch_and_push(old_remote, &mut push)?;
    Ok(push.old_branch)
}

/// No host shows a machine's ref. So whoever deletes the old branch would not know that our ref
/// still keeps all the mail there.
fn delete_own_ref(old_remote: &Remote) -> Result<OldBranch> {
    let own_name = machines::own_name(old_remote.sharing.db)?;
    let deletions = machines::deletions(old_remote, |name, _| Ok(name == own_name))?;
    if !deletions.is_empty() {
        channel::push(old_remote, &deletions, PushMode::Normal)?;
    }
    Ok(OldBranch::Unchanged)
}

/// Adds the redirect to the old branch, and deletes the directory and all the machines' refs.
struct RedirectPush<'a> {
    redirect: &'a MoveEvents,
    old_branch: OldBranch,
}

impl RetriedPush for RedirectPush<'_> {
    const MAX_ROUNDS: u32 = retry::FEW_ROUNDS;

    fn attempt(&mut self, remote: &Remote, remote_head: Option<&str>) -> Result<Attempt> {
        let db = remote.sharing.db;
        let Some(old_head) = remote_head else {
            return Ok(Attempt::Done);
        };
        // The arrival is there if both URLs lead to one repository, as they do after a rename.
        if has_event(db, old_head, &self.redirect.arrival.id)? {
            return Ok(Attempt::Done);
        }

        let commit = commit_on_top(db, old_head, &self.redirect.for_old_place)?;
        let mut updates = vec![RefUpdate::fast_forward(&remote.branch, &commit)];
        updates.extend(machines::deletions(remote, |_, _| Ok(true))?);
        updates.extend(directory::deletion(remote)?);

        let report = channel::push_to_former(remote, &updates)?;
        match report.status_of(&remote.branch) {
            RefStatus::Accepted => {
                merge::merge(db, &commit, Source::Remote)?;
                self.old_branch = OldBranch::Redirects;
                Ok(Attempt::Done)
            }
            RefStatus::Refused(reason) => {
                let error = transport::push_error(remote, &reason);
                Ok(Attempt::retry_at_once(Some(error)))
            }
            RefStatus::Stale => Ok(Attempt::retry_at_once(None)),
        }
    }

    fn out_of_rounds_error(&self, _remote: &Remote) -> Error {
        ErrorKind::Failed.error("other machines kept pushing there", "nothing is lost")
    }
}
