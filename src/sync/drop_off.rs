//! Leaving mail at a remote without fetching its history, as a CI job does.
//!
//! Only the team's directory is fetched, which has the names and, for encrypted mail, the key. The
//! mail goes into a ref of its own among the machines' refs, and the next machine to sync merges
//! it. So the work does not depend on the length of the history.

use anyhow::{Error, Result};

use super::gate::{self, Route};
use super::remote::Remote;
use super::sharing::Sharing;
use super::transport::{self, PushMode, RefStatus, RefUpdate};
use super::{channel, committer, machines, project};
use crate::error::ErrorKind;
use crate::model::{Id, Presence};
use crate::rules::directory::Directory;
use crate::store::SealingState;
use crate::store::database::directory::{StoredDirectory, known_commit};
use crate::store::database::machine_refs::commit_without_parent;

pub const USE_INIT_HINT: &str = "nothing was sent; use `msg init`, and then `msg send --sync`";

/// A remote at which this store may leave mail.
pub struct Team<'a> {
    pub remote: Remote<'a>,
    pub directory: Directory,
}

/// Fails unless this project's machines look for mail at the remote, and ours may go there. If
/// their mail is encrypted, the store takes their key, and seals whatever it pushes.
pub fn find_team<'a>(
    sharing: Sharing<'a>,
    name_or_url: &str,
    is_plain_chosen: bool,
) -> Result<Team<'a>> {
    let db = sharing.db;
    let mut remote = Remote::named(sharing, name_or_url)?;
    let branches = transport::list_branches(&remote)?;
    gate::record_branches(&remote, branches)?;

    let is_sealed = branches.has_sealed_twin;
    if !branches.has_mail && !is_sealed {
        return Err(no_branch_error(&remote));
    }
    if remote.pushes_elsewhere() {
        let name = remote.shown();
        return Err(ErrorKind::Refused.error(
            format!("pushes to {name} do not go where it is fetched from"),
            USE_INIT_HINT,
        ));
    }
    if !is_sealed {
        if is_plain_chosen {
            gate::choose_plain(&remote)?;
        }
        gate::check(&remote, Route::DropOff)?;
    }

    let stored = match fetch_directory(&remote)? {
        Some(stored) if stored.roster.is_some() == is_sealed => stored,
        _ => return Err(no_directory_error(&remote)),
    };
    let directory = match stored.open(db) {
        Ok(Some(directory)) => directory,
        Ok(None) => return Err(not_a_member_error(&remote)),
        Err(_) => return Err(no_directory_error(&remote)),
    };

    project::follow_remote(&remote)?;
    if !project::is_our_code(db, &directory.roots)? {
        return Err(other_project_error(&remote));
    }

    if let Some(roster) = stored.roster {
        db.keys.save_sealing_state(&SealingState {
            roster,
            ..SealingState::default()
        })?;
        remote = Remote::named(sharing, name_or_url)?;
    }
    Ok(Team { remote, directory })
}

/// A directory that cannot be read counts as missing, since the same sync mends both.
fn fetch_directory(remote: &Remote) -> Result<Option<StoredDirectory>> {
    let db = remote.sharing.db;
    transport::fetch_directory(remote)?;
    let Some(commit) = known_commit(db)? else {
        return Ok(None);
    };
    Ok(StoredDirectory::read(db, &commit).ok())
}

fn no_branch_error(remote: &Remote) -> Error {
    let name = remote.shown();
    let branch = &remote.branch;
    ErrorKind::NotFound.error(
        format!("{name} has no mail branch {branch}, so nothing was sent"),
        "`msg init --remote` in a clone that stays makes it, and \
         `msg config --user sync.branch` names another",
    )
}

fn no_directory_error(remote: &Remote) -> Error {
    let name = remote.shown();
    ErrorKind::NotFound.error(
        format!("{name} has no directory of the team's names, so nothing was sent"),
        "`msg sync` in a teammate's clone, with this version of msg, writes it or says where the \
         team has moved. If the host allows only branches, use `msg init` and `msg send --sync`",
    )
}

fn not_a_member_error(remote: &Remote) -> Error {
    let name = remote.shown();
    ErrorKind::Refused.error(
        format!("the mail on {name} is encrypted, and this job's key is not a member"),
        "nothing was sent; run `msg trust new-key --approve` on a member, and give the job that \
         key as AGENT_MAIL_KEY",
    )
}

fn other_project_error(remote: &Remote) -> Error {
    let name = remote.shown();
    ErrorKind::Refused.error(
        format!("{name} holds another project's mail, so nothing was sent"),
        "`msg config --user sync.branch NAME` names this project's branch; to write to that other \
         team, send from a folder outside this checkout",
    )
}

/// Pushes every event in the store. The ref is named after the message, so no other job can
/// replace it.
pub fn drop_off(remote: &Remote, message: &Id, presence: &Presence) -> Result<()> {
    // A sealed remote must not learn the message's id.
    let hidden_id = Id::of(message.as_str().as_bytes());
    let reference = machines::ref_prefix(remote) + machines::name_from(&hidden_id);
    committer::renew(remote.sharing.db)?;
    let commit = commit_without_parent(remote.sharing.db, presence)?;
    let update = RefUpdate::fast_forward(&reference, &commit);

    let report = channel::push(remote, &[update], PushMode::Normal)?;
    match report.status_of(&reference) {
        RefStatus::Accepted => Ok(()),
        RefStatus::Refused(reason) if transport::is_rejection_by_remote(&reason) => {
            Err(ErrorKind::Refused.error(
                format!("{} takes no ref for this: {reason}", remote.shown()),
                USE_INIT_HINT,
            ))
        }
        RefStatus::Refused(reason) => Err(transport::push_error(remote, &reason)),
        RefStatus::Stale => Err(ErrorKind::Failed.error(
            "the remote has another ref of that name",
            "nothing was sent; send it again",
        )),
    }
}
