//! Making a name an address, and recording events under a name.
//!
//! A name is an address once a `joined` event has been recorded for it. An actor is registered when
//! it first records something, so a generated name that never writes leaves no trace in the
//! history.

use anyhow::Result;
use sha2::{Digest, Sha256};

use super::actor::{Actor, name_seed};
use super::guest::guest_home_project;
use crate::context::{Context, person};
use crate::files::Survive;
use crate::model::{EventKind, Joined, Name, Naming, SessionId};
use crate::rules::names;
use crate::store::database::commit;

/// Generates a name for a session. One session gets the same name every time, and never a name that
/// another is known to have had.
pub fn generated_name(cx: &Context, session: &SessionId) -> Result<Name> {
    let machine = cx.store.keys.key()?.machine();
    let seed = name_seed(session);

    let mut hash: [u8; 32] = Sha256::digest(format!("{} {seed}", machine.as_str())).into();
    loop {
        let name = Name::pronounceable(&hash);
        if is_unused_by_others(cx, &name, session)? {
            return Ok(name);
        }
        hash = Sha256::digest(hash).into();
    }
}

/// Whether the name is new, or has been used only by this session.
fn is_unused_by_others(cx: &Context, name: &Name, session: &SessionId) -> Result<bool> {
    let record = cx.db.names()?.record(name)?;
    if let Some(record) = record {
        let recorded_seed = record.joined.and_then(|joined| joined.seed);
        if recorded_seed != Some(name_seed(session)) {
            return Ok(false);
        }
    }

    // A session can hold a generated name that is not an address yet.
    let holder = cx.store.sessions.holder(name)?;
    Ok(holder.is_none_or(|holder| holder.id == *session))
}

/// Makes the actor's name an address, if it is not one yet.
pub fn register(cx: &Context, actor: &Actor) -> Result<()> {
    // A scratch store does not know the name's role and groups, and joining anew would clear them.
    if cx.store.project.is_scratch || has_joined(cx, &actor.name)? {
        return Ok(());
    }

    let owner = match actor.naming {
        Naming::Person => Some(actor.name.clone()),
        Naming::Chosen | Naming::Generated => None,
    };
    let joined = Joined {
        naming: actor.naming,
        seed: actor.seed.clone(),
        owner,
        guest_of: guest_home_project(cx),
        ..Joined::default()
    };

    let signed = cx.sign_next(&actor.name, actor.by, EventKind::Joined(joined))?;
    cx.store.spool.add(&signed, Survive::PowerCut)?;

    let committed = commit::commit_spool(&cx.db, &signed.id);
    cx.tolerate_lock_timeout(committed, "the newest mail may be missing")
}

fn has_joined(cx: &Context, name: &Name) -> Result<bool> {
    let record = cx.db.names()?.record(name)?;
    Ok(record.is_some_and(|record| record.joined.is_some()))
}

/// Validates an event of the actor's, writes it durably, and commits it.
pub fn record_event(cx: &Context, actor: &Actor, kind: EventKind) -> Result<()> {
    kind.check()?;
    register(cx, actor)?;
    commit::record_if(&cx.db, || cx.sign_next(&actor.name, actor.by, kind))?;
    Ok(())
}

/// The addresses whose mail a name reads. The person at this clone also reads `human`.
pub fn addresses_of(cx: &Context, name: &Name) -> Result<Vec<Name>> {
    if name.is_human() {
        return Ok(vec![name.clone()]);
    }

    let is_person_here = cx.db.names()?.is_person_here(name)? || *name == person(&cx.files)?;
    Ok(names::inboxes(name, is_person_here))
}
