//! Making a name an address, and recording events under it.

use anyhow::Result;
use sha2::{Digest, Sha256};

use super::actor::{Actor, seed_of};
use super::guest::guest_of;
use crate::context::{Context, person};
use crate::files::Survive;
use crate::model::{EventKind, Joined, Name, Naming, SessionId};
use crate::rules::names;
use crate::store::database::settle;

/// The same for one session every time, and never one that another has had.
pub fn generated_name(cx: &Context, session: &SessionId) -> Result<Name> {
    let (machine, seed) = (cx.store.keys.key()?.machine(), seed_of(session));
    let mut hash: [u8; 32] = Sha256::digest(format!("{} {seed}", machine.as_str())).into();
    loop {
        let name = Name::pronounceable(&hash);
        let record = cx.db.names()?.record(&name)?;
        let is_ours = record.is_none_or(|record| {
            record
                .joined
                .is_some_and(|it| it.seed.as_ref() == Some(&seed))
        });
        if is_ours
            && cx
                .store
                .sessions
                .holder(&name)?
                .is_none_or(|holder| holder.id == *session)
        {
            return Ok(name);
        }
        hash = Sha256::digest(hash).into();
    }
}

/// Makes the actor's name an address, if it is not one yet.
pub fn register(cx: &Context, actor: &Actor) -> Result<()> {
    // A scratch store does not know the name's role and groups, and joining anew would clear them.
    if cx.store.project.is_scratch
        || cx
            .db
            .names()?
            .record(&actor.name)?
            .is_some_and(|it| it.joined.is_some())
    {
        return Ok(());
    }
    let owner = (actor.naming == Naming::Person).then(|| actor.name.clone());
    let joined = Joined {
        naming: actor.naming,
        seed: actor.seed.clone(),
        owner,
        guest_of: guest_of(cx),
        ..Joined::default()
    };
    let signed = cx.sign_next(&actor.name, actor.by, EventKind::Joined(joined))?;
    cx.store.spool.add(&signed, Survive::PowerCut)?;
    cx.unless_stuck(
        settle::settle(&cx.db, &signed.id),
        "the newest mail may be missing",
    )
}

/// Records an event of the actor's durably, and commits it.
pub fn record(cx: &Context, actor: &Actor, kind: EventKind) -> Result<()> {
    kind.check()?;
    register(cx, actor)?;
    settle::record_if(&cx.db, || cx.sign_next(&actor.name, actor.by, kind)).map(drop)
}

/// The addresses whose mail a name reads.
pub fn addresses_of(cx: &Context, name: &Name) -> Result<Vec<Name>> {
    Ok(names::inboxes(
        name,
        !name.is_human() && (cx.db.names()?.is_person_here(name)? || *name == person(&cx.files)?),
    ))
}
