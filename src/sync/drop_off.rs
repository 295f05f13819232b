//! Leaving mail at a remote without fetching anything, as a CI job does.
//!
//! The mail goes into a ref of its own among the machines' refs, and the next machine to sync
//! merges it. This cannot work for encrypted mail, whose keys come only with a fetch.

use anyhow::Result;

use super::gate::{self, Route};
use super::remote::Remote;
use super::transport::{self, PushMode, RefStatus, RefUpdate};
use super::{channel, committer, machines};
use crate::error::ErrorKind;
use crate::model::{Id, Presence};
use crate::store::database::machine_refs::commit_without_parent;

const USE_INIT_HINT: &str = "nothing was sent; use `msg init`, and then `msg send --sync`";

/// Fails unless other machines look for plain mail at the remote, and the gate lets it go there.
pub fn check(remote: &Remote, is_plain_chosen: bool) -> Result<()> {
    let branch = &remote.branch;
    let branches = transport::list_branches(remote)?;
    gate::record_branches(remote, branches)?;
    let name = remote.shown();

    if branches.has_sealed_twin {
        return Err(ErrorKind::Refused.error(
            format!("the mail on {name} is encrypted, and its keys come with its history"),
            USE_INIT_HINT,
        ));
    }
    if !branches.has_mail {
        return Err(ErrorKind::NotFound.error(
            format!("{name} has no mail branch {branch}, so nothing was sent"),
            "`msg init --remote` in a clone that stays makes it, and \
             `msg config --user sync.branch` names another",
        ));
    }
    if remote.pushes_elsewhere() {
        return Err(ErrorKind::Refused.error(
            format!("pushes to {name} do not go where it is fetched from"),
            USE_INIT_HINT,
        ));
    }

    if is_plain_chosen {
        gate::choose_plain(remote)?;
    }
    gate::check(remote, Route::DropOff)
}

/// Pushes every event in the store. The ref is named after the message, so no other job can
/// replace it.
pub fn drop_off(remote: &Remote, message: &Id, presence: &Presence) -> Result<()> {
    let reference = machines::ref_prefix(remote) + machines::name_from(message);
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
