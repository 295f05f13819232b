//! Events that count only if no other machine has got in first. A push that is not forced lets the remote decide.

use std::time::Instant;

use anyhow::Result;

use super::branch::{MOST_ROUNDS, SLOW, fetch_and_merge, holding_sync, note_what_is_owed};
use super::offer::{check_destination, is_lasting};
use super::pace::{Pace, some_of};
use super::transport::{self, Fate, Replaces, Update};
use super::{Remote, Sharing, sealed, trouble};
use crate::error::FaultKind::Failed;
use crate::format::SignedEvent;
use crate::store::database::merge;
use crate::store::database::replay::{commit_aside, outgoing};
use crate::store::history::Source;

/// Calls `decide` with all of the remote's mail branch in the index, and pushes its events on top of that. If the branch
/// has moved meanwhile, those never happened, and it is called again.
///
/// They enter this store only from the remote's branch. So if we die, or never hear the answer, the next fetch settles it.
pub fn contest(
    sharing: Sharing,
    mut decide: impl FnMut() -> Result<Vec<SignedEvent>>,
) -> Result<()> {
    holding_sync(sharing, || {
        let (start, mut has_fetched) = (Instant::now(), false);
        Remote::chosen(sharing)
            .and_then(|remote| rounds(&remote, &mut decide, &mut has_fetched))
            .or_else(|error| {
                trouble::note(sharing.db, &error, has_fetched, start.elapsed() >= SLOW)
                    .and(Err(error))
            })
    })
}

fn rounds(
    remote: &Remote,
    decide: &mut impl FnMut() -> Result<Vec<SignedEvent>>,
    has_fetched: &mut bool,
) -> Result<()> {
    let db = remote.sharing.db;
    let mut refused: Option<(_, String)> = None;
    for round in 1..=MOST_ROUNDS {
        *has_fetched = false;
        let (theirs, _) = fetch_and_merge(remote)?;
        note_what_is_owed(remote, theirs.as_deref())?;
        *has_fetched = true;
        let state = (theirs.clone(), sealed::tip(remote)?);
        if let Some((_, why)) = refused.take().filter(|(before, _)| *before == state) {
            return Err(transport::refusal(remote, &why));
        }
        // In this order, so that the decision knows all that the push builds on.
        let (head, events) = (outgoing(db, theirs.as_deref())?.head, decide()?);
        if events.is_empty() {
            return Ok(());
        }
        let (commit, start) = (commit_aside(db, &head, &events)?, Instant::now());
        let update = Update {
            reference: remote.branch.clone(),
            commit: Some(commit.clone()),
            replaces: Replaces::Nothing,
        };
        check_destination(
            remote,
            theirs.as_deref(),
            &update,
            Pace::load(db)?.pushed_at.is_none(),
        )?;
        let why = match transport::push(remote, &[update], false)?.fate(&remote.branch) {
            Fate::Done if !remote.pushes_elsewhere() => {
                merge::merge(db, &commit, Source::Remote)?;
                return note_what_is_owed(remote, Some(&commit));
            }
            Fate::Refused(why) if is_lasting(&why) => return Err(transport::refusal(remote, &why)),
            Fate::Refused(why) => why,
            Fate::Done | Fate::Stale => "a fetch does not show what became of the push".to_owned(),
        };
        refused = Some((state, why));
        std::thread::sleep(some_of(start.elapsed().min(SLOW / 3) * round.min(3))?);
    }
    Err(Failed.error(
        format!("{} kept refusing the push as out of date", remote.shown()),
        "it is tried again",
    ))
}
