//! Fetching a sealed branch, and opening it into plain commits.
//!
//! A machine that is no member cannot open anything. If the branch is there, the machine tries to
//! join. If it is not, the machine may start encryption anew, but only when the user has asked.

use anyhow::Result;

use super::join::{join, lost_race_error};
use super::mode::missing_key_error;
use crate::error::ErrorKind;
use crate::format::Roster;
use crate::store::SealingState;
use crate::store::database::sealed::{Chain, open};
use crate::store::history::{SEALED_BRANCH, SEALED_MACHINES};
use crate::sync::remote::Remote;
use crate::sync::transport::{self, FetchTarget};
use crate::sync::{gate, machines};

const TARGET: FetchTarget = FetchTarget {
    branch: SEALED_BRANCH,
    machines_prefix: SEALED_MACHINES,
    // Otherwise git would tell the remote the ids of our plain commits.
    negotiation_tips: Some("refs/incoming/sealed/*"),
};

/// A machine that lets itself in fetches again after each push, which may have lost a race.
const MAX_FETCHES: usize = 6;

/// Fetches and opens the mail branch and the machines' refs. Returns the branch's plain commit.
pub fn fetch(remote: &Remote) -> Result<Option<String>> {
    let db = remote.sharing.db;
    for _ in 0..MAX_FETCHES {
        let branches = transport::fetch(remote, &machines::ref_prefix(remote), &TARGET)?;
        gate::record_branches(remote, branches)?;

        let has_branch = branches.has_mail;
        let mut state = db.keys.sealing_state()?;
        let mut chain = Chain::read(db, &mut state, has_branch)?;
        let project_has_key = state.roster.project().is_some();

        // Otherwise the loss of the branch, long after, would make a removed machine start anew.
        if state.may_found && has_branch && project_has_key {
            state.may_found = false;
            db.keys.save_sealing_state(&state)?;
        }

        if let Some(secrets) = state.roster.secrets(db.keys.key()?)? {
            open(db, &mut chain, &secrets, &state.roster.members()?)?;
            chain.save(db)?;
            return Ok(chain.batch.map(|batch| batch.head));
        }

        chain.batch = None;
        chain.save(db)?;
        if !has_branch {
            prepare_first_key(remote, state)?;
            return Ok(None);
        }
        if !project_has_key {
            return Err(missing_key_error(remote, &state));
        }
        join(remote, &state.roster, chain)?;
    }
    Err(lost_race_error(remote))
}

/// Leaves this clone ready to create a key with its first push, or fails if it may not.
fn prepare_first_key(remote: &Remote, mut state: SealingState) -> Result<()> {
    let knows_earlier_key = state.roster.project().is_some();
    match (state.may_found, knows_earlier_key) {
        (true, false) => Ok(()),
        (true, true) => {
            state.roster = Roster::default();
            remote.sharing.db.keys.save_sealing_state(&state)
        }
        (false, false) => Err(missing_key_error(remote, &state)),
        (false, true) => Err(ErrorKind::Refused.error(
            format!(
                "{} has gone from {}, and this machine is not a member",
                remote.branch,
                remote.shown()
            ),
            "a member's next sync puts it back; if every key is lost, `msg init --encrypt` in a \
             new clone starts again",
        )),
    }
}

/// The last commit of the sealed branch itself, as of the last fetch.
pub fn fetched_head(remote: &Remote) -> Result<Option<String>> {
    Ok(Chain::load(remote.sharing.db)?.tip)
}
