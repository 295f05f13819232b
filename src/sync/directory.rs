//! Keeping the team's directory on the remote true, for senders that fetch no history.
//!
//! Every fetch brings the directory with the mail. A machine that has merged that mail knows at
//! least as much as the directory's writer did, so it replaces the directory if its own differs.
//! The push fails if another machine has replaced the directory since the fetch.
//!
//! Mail does not depend on the directory, so a refusal is no error here. The next push tries again.

use anyhow::Result;

use super::channel;
use super::remote::Remote;
use super::transport::{PushMode, PushReport, RefStatus, RefUpdate, Replaces};
use crate::model::{EventKind, Id};
use crate::rules::directory::Directory;
use crate::store::Database;
use crate::store::database::directory::{
    StoredDirectory, commit_plain, commit_sealed, known_commit, record_pushed,
};

/// The remote's directory, as this machine reads it.
struct Published {
    directory: Directory,
    /// The id of the key that it is sealed with.
    key: Option<Id>,
}

/// The update that makes the remote's directory true, if it needs one. The caller has just fetched
/// and merged. For encrypted mail, the commit is sealed already.
pub(super) fn prepare_update(remote: &Remote) -> Result<Option<RefUpdate>> {
    let db = remote.sharing.db;
    if remote.pushes_elsewhere() || has_team_moved_away(db)? {
        return Ok(None);
    }

    let mut sealing = None;
    if remote.is_sealed {
        let roster = db.keys.sealing_state()?.roster;
        let Some(secrets) = roster.secrets(db.keys.key()?)? else {
            // The first push has yet to create the key.
            return Ok(None);
        };
        sealing = Some((roster, secrets));
    }

    let mut directory = Directory::of(&db.names()?.records()?);
    directory.roots.extend(db.project_mark()?.root);

    let old_commit = known_commit(db)?.unwrap_or_default();
    if let Some(published) = read_published(db, &old_commit) {
        // Each clone knows only the first commit of its own code.
        directory.roots.extend(published.directory.roots.clone());

        let our_key = sealing.as_ref().and_then(|(roster, _)| roster.id());
        if published.directory == directory && published.key == our_key {
            return Ok(None);
        }
    }

    let commit = match &sealing {
        Some((roster, secrets)) => commit_sealed(db, &directory, roster, secrets)?,
        None => commit_plain(db, &directory)?,
    };
    let replaces = Replaces::Only(old_commit);
    Ok(Some(RefUpdate::new(
        &remote.directory_ref(),
        &commit,
        replaces,
    )))
}

/// A directory that cannot be read counts as missing, and so is replaced.
fn read_published(db: &Database, commit: &str) -> Option<Published> {
    let stored = StoredDirectory::read(db, commit).ok()?;
    Some(Published {
        directory: stored.open(db).ok()??,
        key: stored.roster.and_then(|roster| roster.id()),
    })
}

/// A location that the team has left must have no directory, so that no job leaves mail there.
fn has_team_moved_away(db: &Database) -> Result<bool> {
    let moves = db.names()?.moves()?;
    Ok(match moves.first().map(|event| &event.kind) {
        Some(EventKind::Moved(destination)) => destination.to.is_some(),
        _ => false,
    })
}

/// Records what became of an update that went along with a push.
pub(super) fn record(db: &Database, update: &RefUpdate, report: &PushReport) -> Result<()> {
    if let RefStatus::Accepted = report.status_of(&update.reference)
        && let Some(commit) = &update.commit
    {
        record_pushed(db, commit)?;
    }
    Ok(())
}

/// Updates the directory with a push of its own, if it needs that.
pub(super) fn publish(remote: &Remote) -> Result<()> {
    let Some(update) = prepare_update(remote)? else {
        return Ok(());
    };
    let report = channel::push(remote, std::slice::from_ref(&update), PushMode::Normal)?;
    record(remote.sharing.db, &update, &report)
}

/// The update that deletes the directory, if the last fetch found one.
pub(super) fn deletion(remote: &Remote) -> Result<Option<RefUpdate>> {
    let commit = known_commit(remote.sharing.db)?;
    Ok(commit.map(|commit| RefUpdate::delete(remote.directory_ref(), commit)))
}
