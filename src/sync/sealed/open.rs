//! Fetching a sealed branch, and opening it into plain commits.
//!
//! A machine that is no member cannot open anything. Its fetch pushes a request to join instead,
//! and fails with an error that tells the user how to have the request approved.

use anyhow::Result;

use super::mode::missing_key_error;
use crate::error::ErrorKind;
use crate::format::Member;
use crate::store::database::sealed::{Chain, Writer, open};
use crate::store::history::{SEALED_BRANCH, SEALED_MACHINES};
use crate::sync::remote::Remote;
use crate::sync::transport::{self, FetchTarget, PushMode, RefStatus, RefUpdate};
use crate::sync::{gate, machines};

const TARGET: FetchTarget = FetchTarget {
    branch: SEALED_BRANCH,
    machines_prefix: SEALED_MACHINES,
    // Otherwise git would tell the remote the ids of our plain commits.
    negotiation_tips: Some("refs/incoming/sealed/*"),
};

/// Fetches and opens the mail branch and the machines' refs. Returns the branch's plain commit.
pub fn fetch(remote: &Remote) -> Result<Option<String>> {
    let db = remote.sharing.db;
    let branches = transport::fetch(remote, &machines::ref_prefix(remote), &TARGET)?;
    gate::record_branches(remote, branches)?;

    let has_branch = branches.has_mail;
    let mut state = db.keys.sealing_state()?;
    let mut chain = Chain::read(db, &mut state, has_branch)?;

    if let Some(secrets) = state.roster.secrets(db.keys.key()?)? {
        open(db, &mut chain, &secrets, &state.roster.members()?)?;
        chain.save(db)?;
        return Ok(chain.batch.map(|batch| batch.head));
    }

    chain.batch = None;
    chain.save(db)?;
    let project_has_key = state.roster.project().is_some();
    if project_has_key {
        ask_to_join(remote, &chain)?;
        let fingerprint = db.keys.key()?.machine().fingerprint();
        return Err(ErrorKind::Refused.error(
            format!("the mail is encrypted, and this machine, {fingerprint}, is not a member"),
            format!(
                "it has asked to join: on a member, run `msg trust approve {fingerprint}`; \
                 afterwards `msg trust` must show the same key on both"
            ),
        ));
    }
    if state.may_found && !has_branch {
        // The first push creates the key.
        return Ok(None);
    }
    Err(missing_key_error(remote, &state))
}

/// The last commit of the sealed branch itself, as of the last fetch.
pub fn fetched_head(remote: &Remote) -> Result<Option<String>> {
    Ok(Chain::load(remote.sharing.db)?.tip)
}

/// Pushes this machine's request to join, unless the branch has it already.
fn ask_to_join(remote: &Remote, chain: &Chain) -> Result<()> {
    let db = remote.sharing.db;
    let key = db.keys.key()?;
    if chain.asks.contains(&Member::of(key)) {
        return Ok(());
    }

    let request = Writer::on(db, chain)?.append_join_request(&Member::sign_join_request(key)?)?;
    let update = RefUpdate::fast_forward(&remote.branch, &request);
    let report = transport::push(remote, &[update], PushMode::Normal)?;
    match report.status_of(&remote.branch) {
        RefStatus::Accepted => Ok(()),
        RefStatus::Stale => Err(transport::push_error(
            remote,
            "another machine was quicker than our request to join",
        )),
        RefStatus::Refused(reason) => Err(transport::push_error(remote, &reason)),
    }
}
