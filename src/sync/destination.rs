//! Checks before a push to the mail branch, that it does no harm and goes where teammates look.
//!
//! The checks use the network only when the branch is about to be created, or at the first push to
//! a remote whose push URL differs from its fetch URL. None of them sends mail.

use std::slice;

use anyhow::{Error, Result};

use super::pace::Pace;
use super::remote::Remote;
use super::transport::{self, PushMode, RefStatus, RefUpdate, Replaces};
use super::{channel, machines, urls};
use crate::error::ErrorKind;
use crate::store::database::replay::first_commit;

/// Fails if `branch_update` must not be pushed. `remote_head` is the branch as just fetched.
pub(super) fn check_destination(
    remote: &Remote,
    remote_head: Option<&str>,
    branch_update: &RefUpdate,
    pace: &Pace,
) -> Result<()> {
    if remote_head.is_none() {
        check_not_first_branch(remote)?;
    }

    let is_first_push = pace.pushed_at.is_none();
    if is_first_push
        && remote.pushes_elsewhere()
        && !are_pushes_seen(remote, remote_head, branch_update)?
    {
        return Err(pushes_not_seen_error(remote));
    }
    Ok(())
}

/// Hosts make a repository's first branch its default, which must not be the mail branch.
fn check_not_first_branch(remote: &Remote) -> Result<()> {
    // A repository that the project knows by no name is not where the project's code goes.
    let is_branch_beside_code = remote.branch.starts_with("refs/heads/")
        && remote.find_name_for(remote.fetch_url()).is_some();
    if is_branch_beside_code && transport::list_refs(remote, "refs/heads/*")?.is_empty() {
        let name = remote.shown();
        return Err(ErrorKind::Refused.error(
            format!("{name} has no branch yet, and hosts make the first one the default"),
            "push your code, and mail follows with the next push or `msg sync`; a repository for \
             mail alone is given by its URL, and is not among `git remote`",
        ));
    }
    Ok(())
}

/// Whether what goes to the push URL can be seen at the fetch URL.
fn are_pushes_seen(
    remote: &Remote,
    remote_head: Option<&str>,
    branch_update: &RefUpdate,
) -> Result<bool> {
    let fetch_url_has_branch = remote_head.is_some();
    if fetch_url_has_branch {
        let dry_run = channel::push(remote, slice::from_ref(branch_update), PushMode::DryRun)?;
        if dry_run.creates(&branch_update.reference) {
            return Ok(false);
        }
    }

    // Push a ref with no mail in it, and look for that ref at the fetch URL.
    let own_ref = machines::own_ref(remote)?;
    let empty_commit = first_commit(remote.sharing.db)?;
    let probe = RefUpdate::new(&own_ref, &empty_commit, Replaces::Anything);
    let report = channel::push(remote, &[probe], PushMode::Normal)?;
    match report.status_of(&own_ref) {
        RefStatus::Accepted => transport::has_ref(remote, &own_ref),
        RefStatus::Refused(reason) if !report.reached_remote() => {
            Err(transport::push_error(remote, &reason))
        }
        // The host takes no such ref, so the only evidence is that both URLs have the branch.
        RefStatus::Refused(_) | RefStatus::Stale => Ok(fetch_url_has_branch),
    }
}

pub(super) fn pushes_not_seen_error(remote: &Remote) -> Error {
    let name = remote.shown();
    let fetch_url = remote.shown_url();
    let push_url = urls::display(remote.push_url());
    ErrorKind::Refused.error(
        format!(
            "pushes to {name} go to {push_url}, and mail that goes there is not seen at \
             {fetch_url}, where teammates fetch it"
        ),
        format!(
            "if that is a mirror, the next sync will find it; otherwise \
             `msg init --remote {fetch_url}` pushes there directly"
        ),
    )
}
