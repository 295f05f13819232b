//! Fetching and pushing mail, in the clear or sealed.
//!
//! This is the one file that chooses between the two forms. Callers give and get plain commits
//! either way: for an encrypted remote, `sealed/` opens what is fetched and seals what is pushed.
//! A plain push must pass the gate.

use anyhow::Result;

use super::gate::{self, Route};
use super::remote::Remote;
use super::transport::{self, Branches, FetchTarget, PushMode, PushReport, RefStatus, RefUpdate};
use super::{machines, sealed};
use crate::store::database::merge;
use crate::store::history::Source;

/// Fetches the mail branch and the machines' refs into the store. Returns the branch's plain
/// commit, or `None` if the remote has no mail branch.
pub(super) fn fetch(remote: &Remote) -> Result<Option<String>> {
    if remote.is_sealed {
        return sealed::fetch(remote);
    }

    let target = FetchTarget {
        branch: Source::Remote.reference(),
        machines_prefix: Source::Machines.reference(),
        negotiation_tips: None,
    };
    let branches = transport::fetch(remote, &machines::ref_prefix(remote), &target)?;
    gate::record_branches(remote, branches)?;
    if !branches.has_mail {
        return Ok(None);
    }
    merge::fetched_commit(remote.sharing.db, Source::Remote)
}

/// Pushes updates that name plain commits.
pub(super) fn push(remote: &Remote, updates: &[RefUpdate], mode: PushMode) -> Result<PushReport> {
    let sends_commits = updates.iter().any(|update| update.commit.is_some());
    if sends_commits && !remote.is_sealed {
        gate::check(remote, Route::MailBranch)?;
    }

    let report = if remote.is_sealed {
        sealed::push(remote, updates, mode)?
    } else {
        transport::push(remote, updates, mode)?
    };

    let branches = Branches {
        has_mail: mode != PushMode::DryRun
            && matches!(report.status_of(&remote.branch), RefStatus::Accepted),
        has_sealed_twin: false,
    };
    gate::record_branches(remote, branches)?;
    Ok(report)
}

/// Pushes to a location that the mail has left, or that the gate is closed to. The commits must hold
/// only the mail that is there already, a redirect, and tombstones for that mail.
pub(super) fn push_to_former(remote: &Remote, updates: &[RefUpdate]) -> Result<PushReport> {
    if remote.is_sealed {
        return sealed::push(remote, updates, PushMode::Normal);
    }
    transport::push(remote, updates, PushMode::Normal)
}

/// Where the remote's mail branch stood at a fetch. Two positions are only ever compared.
#[derive(PartialEq)]
pub(super) struct BranchPosition {
    plain_head: Option<String>,
    /// A sealed branch can move while its plain commit stays, as when a machine asks to join.
    sealed_head: Option<String>,
}

/// The position as of the last fetch, which returned `plain_head`.
pub(super) fn branch_position(remote: &Remote, plain_head: Option<&str>) -> Result<BranchPosition> {
    let sealed_head = if remote.is_sealed {
        sealed::fetched_head(remote)?
    } else {
        None
    };
    Ok(BranchPosition {
        plain_head: plain_head.map(str::to_owned),
        sealed_head,
    })
}
