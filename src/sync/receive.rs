//! The receiving half of a sync: fetch, merge, and record what the remote still lacks.
//!
//! Events arrive on the mail branch and in the other machines' refs, and both are merged. The
//! caller holds the sync lock.

use anyhow::{Error, Result};

use super::failure::refusal_alert_key;
use super::pace::Pace;
use super::remote::Remote;
use super::sharing::Sharing;
use super::transport::RemoteBranch;
use super::{channel, machines, project};
use crate::error::ErrorKind;
use crate::model::Id;
use crate::store::Database;
use crate::store::database::ingest::Received;
use crate::store::database::{machine_refs, merge, replay};
use crate::store::history::{Source, is_malformed};

/// The key under which the index has a digest of the mail for which the landing branch was fetched.
const CODE_FETCHED_KEY: &str = "remote code fetched";

pub(super) struct Fetched {
    /// The plain commit of the remote's mail branch, if the remote has that branch.
    pub head: Option<String>,
    pub received: Received,
}

pub(super) fn fetch_and_merge(remote: &Remote) -> Result<Fetched> {
    let head = channel::fetch(remote)?;
    // The rest of the mail must not wait for code, so the next fetch tries this again.
    if let Err(error) = fetch_landing_branch(remote, head.as_deref()) {
        remote
            .sharing
            .db
            .failures
            .log("landing", &format!("{error:#}"));
    }
    let received = merge_fetched(remote, head.as_deref())?;
    Ok(Fetched { head, received })
}

/// New mail may say that work has landed, and so let the next task through. Work is pushed before
/// that is written, so fetching between the mail's fetch and its merge gives each holder its code.
fn fetch_landing_branch(remote: &Remote, remote_head: Option<&str>) -> Result<()> {
    let Sharing { db, settings, .. } = remote.sharing;
    if !settings.task_branch.contains('/') {
        return Ok(());
    }

    let machine_refs = machine_refs::read_fetched_refs(db)?;
    let fetched = format!("{} {remote_head:?} {machine_refs:?}", settings.task_branch);
    let fetched = Id::of(fetched.as_bytes());
    if db.index()?.meta(CODE_FETCHED_KEY)?.as_ref() == Some(&fetched) {
        return Ok(());
    }

    if let Some(branch) = RemoteBranch::for_landing(&db.project, settings, &settings.task_branch)? {
        branch.fetch(&db.project)?;
    }
    db.index()?.set_meta(CODE_FETCHED_KEY, fetched)
}

/// Merges the branch and the machines' refs that the last fetch brought.
pub(super) fn merge_fetched(remote: &Remote, remote_head: Option<&str>) -> Result<Received> {
    let db = remote.sharing.db;
    if let Some(head) = remote_head {
        project::check_mail_branch(remote, head)?;
    }

    let mut received = match remote_head {
        Some(head) => merge::merge(db, head, Source::Remote)
            .map_err(|error| explain_malformed_commit(error, remote))?,
        None => Received::default(),
    };
    received += machine_refs::ingest_changed(db)?;
    Ok(received)
}

/// A bad file can be skipped, but every push must descend from a bad commit. So the user is told
/// how to start the branch again.
fn explain_malformed_commit(error: Error, remote: &Remote) -> Error {
    if !is_malformed(&error) {
        return error;
    }
    ErrorKind::Failed.error(
        format!("the remote's mail branch has a commit that cannot be read: {error}"),
        format!(
            "nothing is lost: delete that branch with `git push {} :{}`, and each clone's next \
             sync puts its mail back",
            remote.shown(),
            remote.branch
        ),
    )
}

/// Records which of our events the branch at `remote_head` lacks, so that they are pushed.
pub(super) fn record_what_remote_lacks(remote: &Remote, remote_head: Option<&str>) -> Result<()> {
    let db = remote.sharing.db;
    // The sequence number is read before the comparison. An event that arrives between the two is
    // then pushed twice, and not missed.
    let seq = db.index()?.last_seq()?;
    let mut lacking = Vec::new();
    if let Some(head) = remote_head {
        lacking = replay::events_missing_from(db, head)?;
        forget_settled_refusals(db, &lacking)?;

        let left_out = db.refusals()?.left_out()?;
        lacking.retain(|id| !left_out.contains(id));
        db.pushed()?.set_pushed(seq, &lacking)?;
    } else {
        db.pushed()?.set_branch_missing()?;
    }

    let backlog = find_backlog(db, &lacking)?;
    Pace::update(db, |pace| {
        pace.record_fetch(remote_head, backlog, (db.clock)())
    })
}

/// A refused event that the branch does not lack has been accepted after all.
fn forget_settled_refusals(db: &Database, lacking: &[Id]) -> Result<()> {
    let refusals = db.refusals()?;
    for id in refusals.all()?.keys() {
        if !lacking.contains(id) {
            refusals.record_accepted(id)?;
            db.alerts.withdraw(&refusal_alert_key(id))?;
        }
    }
    Ok(())
}

/// Names one piece of work that other machines have left undone: a ref from before a purge, or an
/// event of theirs that the branch lacks. Our own receipts that wait for a push do not count.
fn find_backlog(db: &Database, lacking: &[Id]) -> Result<Option<String>> {
    if let Some(commit) = machines::stale_commits(db)?.pop() {
        return Ok(Some(commit));
    }
    for id in lacking {
        if db.pushed()?.is_for_others_to_push(id)? {
            return Ok(Some(id.to_string()));
        }
    }
    Ok(None)
}
