//! Leaving word at the place that the mail has moved from.

use anyhow::Result;

use super::branch::{Push, exchange_locked, fetch_and_merge, holding_sync};
use super::place::Place;
use super::sealed::SUFFIX;
use super::transport::{self, Fate, Replaces, Update};
use super::{Remote, Sharing, address, machines};
use crate::error::FaultKind::Failed;
use crate::format::SignedEvent;
use crate::model::{Event, EventKind, Move, Presence};
use crate::store::Database;
use crate::store::database::replay::{has_event, on_top};
use crate::store::database::{merge, settle};
use crate::store::history::Source;

/// The events of a move. The arrival has the latest clock, and goes only to the new place.
pub struct Word {
    pub for_old_place: Vec<SignedEvent>,
    pub arrival: SignedEvent,
}

/// The event which says that the mail has left the place that this clone uses, and where to.
pub fn departure(db: &Database) -> Result<Option<(Event, Move)>> {
    Ok(db
        .names()?
        .moves()?
        .into_iter()
        .next()
        .and_then(as_departure))
}

fn as_departure(event: Event) -> Option<(Event, Move)> {
    let EventKind::Moved(to @ Move { to: Some(_), .. }) = event.kind.clone() else {
        return None;
    };
    Some((event, to))
}

/// Takes the last mail from the old place. None of ours goes there, since it may be the place that too many can read.
pub fn leave_word(
    sharing: Sharing,
    left: &Place,
    presence: &Presence,
    sign: impl FnOnce(Move) -> Result<Word>,
) -> Result<()> {
    let (db, old, new) = (sharing.db, left.remote(sharing)?, Remote::chosen(sharing)?);
    holding_sync(sharing, || {
        let told = match fetch_and_merge(&old)?.0 {
            Some(tip) if !has_word(db, &tip)? => {
                let to = Some(address::for_others(&db.project.main, new.fetch_url()));
                let word = sign(Move {
                    to,
                    branch: (new.branch.trim_end_matches(SUFFIX)
                        != old.branch.trim_end_matches(SUFFIX))
                    .then(|| sharing.settings.sync_branch.clone()),
                })?;
                settle::record_if(db, || Ok(word.arrival.clone()))?;
                exchange_locked(sharing, Push::Now(presence)).and_then(|_| tell(&old, &word))
            }
            _ => leave_no_ref(&old),
        };
        exchange_locked(sharing, Push::Now(presence)).and(told)
    })
}

/// No host shows such a ref, so whoever deletes the old branch would not know that it keeps all the mail there.
fn leave_no_ref(old: &Remote) -> Result<()> {
    let own = machines::own_name(old.sharing.db)?;
    let updates = machines::deleting(old, |name, _| Ok(name == own))?;
    if updates.is_empty() {
        Ok(())
    } else {
        transport::push(old, &updates, false).map(drop)
    }
}

fn has_word(db: &Database, tip: &str) -> Result<bool> {
    for event in db.names()?.moves()? {
        if has_event(db, tip, &event.id)? {
            return Ok(as_departure(event).is_some());
        }
    }
    Ok(false)
}

fn tell(old: &Remote, word: &Word) -> Result<()> {
    let (db, mut refusal) = (old.sharing.db, None);
    for _ in 0..5 {
        let Some(tip) = fetch_and_merge(old)?.0 else {
            return Ok(());
        };
        // Both addresses lead to one repository, as after a change of its name.
        if has_event(db, &tip, &word.arrival.id)? {
            return Ok(());
        }
        if let Some((_, error)) = refusal.take().filter(|(before, _)| *before == tip) {
            return Err(error);
        }
        let commit = on_top(db, &tip, &word.for_old_place)?;
        let mut updates = vec![Update {
            reference: old.branch.clone(),
            commit: Some(commit.clone()),
            replaces: Replaces::Nothing,
        }];
        updates.extend(machines::deleting(old, |_, _| Ok(true))?);
        match transport::push(old, &updates, false)?.fate(&old.branch) {
            Fate::Done => return merge::merge(db, &commit, Source::Remote).map(drop),
            Fate::Refused(why) => refusal = Some((tip, transport::refusal(old, &why))),
            Fate::Stale => {}
        }
    }
    Err(Failed.error("other machines kept pushing there", "nothing is lost"))
}
