//! What a machine does when it finds sealed mail to which it has no key.
//!
//! If the recovery key is under its home, it lets itself in. Otherwise it pushes a request to join,
//! and fails with an error that tells the user how to have the request approved. Either push goes
//! on top of the branch that was just fetched, so neither brings back a branch that was deleted.

use anyhow::{Error, Result};

use super::recovery;
use crate::error::ErrorKind;
use crate::format::{Key, Member, Roster};
use crate::store::database::sealed::{Chain, Writer, close, open};
use crate::sync::remote::Remote;
use crate::sync::transport::{self, PushMode, RefStatus, RefUpdate};
use crate::sync::{committer, project};

/// Returns `Ok` if the branch has moved, so that another fetch may find this machine a member.
pub(super) fn join(remote: &Remote, roster: &Roster, chain: Chain) -> Result<()> {
    let machine = remote.sharing.db.keys.key()?.machine();

    // A machine that was removed stays out until a person approves it again.
    if let Some(recovery) = recovery::find(remote.sharing, roster)?
        && !roster.has_ever_had(&machine)?
    {
        return admit_self(remote, roster, chain, &recovery.key);
    }

    ask_to_join(remote, &chain)?;
    Err(not_a_member_error(&machine.fingerprint()))
}

fn admit_self(
    remote: &Remote,
    roster: &Roster,
    mut chain: Chain,
    recovery_key: &Key,
) -> Result<()> {
    let db = remote.sharing.db;
    let mut members = roster.members()?;

    // The same person may have founded another project's mail, which this clone must not join.
    if let Some(secrets) = roster.secrets(recovery_key)? {
        open(db, &mut chain, &secrets, &members)?;
        close(db)?;
    }
    if let Some(batch) = &chain.batch {
        project::check_mail_branch(remote, &batch.head)?;
    }

    members.push(Member::of(db.keys.key()?));
    let new_roster = roster.with_members(members, recovery_key)?;
    committer::renew(db)?;
    let commit = Writer::on(db, &chain)?.append_changes(&new_roster)?;
    match push_to_branch(remote, &commit)? {
        RefStatus::Accepted | RefStatus::Stale => Ok(()),
        RefStatus::Refused(reason) => Err(transport::push_error(remote, &reason)),
    }
}

/// Pushes this machine's request to join, unless the branch has it already.
fn ask_to_join(remote: &Remote, chain: &Chain) -> Result<()> {
    let db = remote.sharing.db;
    let key = db.keys.key()?;
    if chain.asks.contains(&Member::of(key)) {
        return Ok(());
    }

    let request = Member::sign_join_request(key)?;
    committer::renew(db)?;
    let commit = Writer::on(db, chain)?.append_join_request(&request)?;
    match push_to_branch(remote, &commit)? {
        RefStatus::Accepted => Ok(()),
        RefStatus::Stale => Err(lost_race_error(remote)),
        RefStatus::Refused(reason) => Err(transport::push_error(remote, &reason)),
    }
}

fn push_to_branch(remote: &Remote, commit: &str) -> Result<RefStatus> {
    let update = RefUpdate::fast_forward(&remote.branch, commit);
    let report = transport::push(remote, &[update], PushMode::Normal)?;
    Ok(report.status_of(&remote.branch))
}

pub(super) fn lost_race_error(remote: &Remote) -> Error {
    transport::push_error(
        remote,
        "another machine was quicker than our request to join",
    )
}

fn not_a_member_error(fingerprint: &str) -> Error {
    ErrorKind::Refused.error(
        format!("the mail is encrypted, and this machine, {fingerprint}, is not a member"),
        format!(
            "it has asked to join: on a member, run `msg trust approve {fingerprint}`; \
             afterwards `msg trust` must show the same key on both. If every key is lost, \
             delete the sealed branch, and `msg init --encrypt` starts again"
        ),
    )
}
