//! Leaving mail at a remote without fetching anything: in a ref of its own, which the next machine to sync takes in.

use anyhow::Result;

use super::transport::{self, Fate, Replaces, Update};
use super::{Remote, machines, sealed};
use crate::error::FaultKind::{Failed, NotFound, Refused};
use crate::model::{Id, Presence};
use crate::store::database::machine_refs::commit_alone;

const OTHER_WAY: &str = "nothing was sent; use `msg init`, and then `msg send --sync`";

/// Fails unless machines look for plain mail there.
pub fn check(remote: &Remote) -> Result<()> {
    let (refs, name) = (
        transport::list(remote, &format!("{}*", remote.branch))?,
        remote.shown(),
    );
    if refs.contains(&format!("{}{}", remote.branch, sealed::SUFFIX)) {
        Err(Refused.error(
            format!("the mail on {name} is encrypted, and its keys come with its history"),
            OTHER_WAY,
        ))
    } else if !refs.contains(&remote.branch) {
        let hint = "`msg init --remote` in a clone that stays makes it, and `msg config --user sync.branch` names another";
        Err(NotFound.error(
            format!(
                "{name} has no mail branch {}, so nothing was sent",
                remote.branch
            ),
            hint,
        ))
    } else if remote.pushes_elsewhere() {
        Err(Refused.error(
            format!("pushes to {name} do not go where it is fetched from"),
            OTHER_WAY,
        ))
    } else {
        Ok(())
    }
}

/// Pushes all that the store has. The ref is named for the message, so no other job can replace it.
pub fn drop_off(remote: &Remote, message: &Id, presence: &Presence) -> Result<()> {
    let reference = machines::folder(remote) + &message.as_str()[..16];
    let commit = Some(commit_alone(remote.sharing.db, presence)?);
    let update = Update {
        reference: reference.clone(),
        commit,
        replaces: Replaces::Nothing,
    };
    match transport::push(remote, &[update], false)?.fate(&reference) {
        Fate::Done => Ok(()),
        Fate::Refused(why) if why.starts_with("[remote rejected]") => Err(Refused.error(
            format!("{} takes no ref for this: {why}", remote.shown()),
            OTHER_WAY,
        )),
        Fate::Refused(why) => Err(transport::refusal(remote, &why)),
        Fate::Stale => Err(Failed.error(
            "the remote has another ref of that name",
            "nothing was sent; send it again",
        )),
    }
}
