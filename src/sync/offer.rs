//! One push: our own ref, and a try at the mail branch, in one connection.

use anyhow::Result;

use super::pace::{Pace, some_time_to_fold};
use super::transport::{self, Fate, Replaces, Update};
use super::{Remote, address, machines, sealed};
use crate::error::FaultKind::Refused;
use crate::model::Presence;
use crate::store::database::machine_refs::commit_own;
use crate::store::database::replay::{Outgoing, first_commit, outgoing};

/// Git leaves out of a push what it sees in the remote's refs. With our ref this many events behind, and the branch
/// moved on, it might send them all again.
const FAR_BEHIND: i64 = 1000;

pub(super) enum Offered {
    /// The branch has all that we have.
    Done,
    /// Another machine was quicker, and our own ref has it all.
    InOwnRef,
    /// The next fetch shows what came of it. If the branch has not moved by then, that is an error.
    Unsure {
        is_in_own_ref: bool,
        error: anyhow::Error,
    },
}

/// `theirs` is the branch as it has just been fetched and merged.
pub(super) fn offer(remote: &Remote, theirs: Option<&str>, presence: &Presence) -> Result<Offered> {
    let (db, pace) = (remote.sharing.db, Pace::load(remote.sharing.db)?);
    let (Outgoing { head, seq }, now) = (outgoing(db, theirs)?, (db.clock)());
    let (is_level, has_stale) = (theirs == Some(&head), !machines::stale(db)?.is_empty());
    let has_own_ref = pace.has_own_ref(now) || has_stale;
    let says_more =
        pace.said != presence.states || (!presence.states.is_empty() && !machines::has_own(db)?);
    if is_level && !(has_own_ref && (says_more || has_stale)) {
        return Pace::change(db, |pace| {
            pace.fold_at = None;
            Ok(())
        })
        .map(|()| Offered::Done);
    }
    let update = Update {
        reference: remote.branch.clone(),
        commit: Some(head.clone()),
        replaces: Replaces::Nothing,
    };
    check_destination(remote, theirs, &update, pace.pushed_at.is_none())?;

    let (name, branch) = (
        machines::own_name(db)?,
        Vec::from_iter((!is_level).then_some(update)),
    );
    let (reference, had_own) = (machines::folder(remote) + &name, machines::has_own(db)?);
    let own = has_own_ref
        .then(|| commit_own(db, &head, presence.clone()))
        .transpose()?;
    let mut updates = branch.clone();
    if let Some(own) = &own {
        updates.push(Update {
            reference: reference.clone(),
            commit: Some(own.commit.clone()),
            replaces: Replaces::Anything,
        });
        updates.extend(machines::tidying(remote, theirs)?);
    }
    let negotiates =
        own.is_some() && theirs.is_some() && db.pushed()?.count_since_offer()? > FAR_BEHIND;
    let mut pushed = transport::push(remote, &updates, negotiates)?;
    let own_fate = own.as_ref().map(|_| pushed.fate(&reference));
    let is_in_own_ref = matches!(own_fate, Some(Fate::Done));
    if let Some(Fate::Refused(why)) = &own_fate
        && (!pushed.was_heard() || (is_level && had_own))
    {
        return Err(transport::refusal(remote, why));
    }
    // A host that allows only the branch may refuse the whole push for our ref's sake.
    if own.is_some()
        && !is_in_own_ref
        && !is_level
        && matches!(pushed.fate(&remote.branch), Fate::Refused(_))
    {
        pushed = transport::push(remote, &branch, false)?;
    }
    let fate = if is_level {
        Fate::Done
    } else {
        pushed.fate(&remote.branch)
    };
    let is_landed = matches!(fate, Fate::Done);

    if is_in_own_ref {
        db.pushed()?.set_offered(seq)?;
        db.pushed()?.set_machine_ref(&name, own.as_ref())?;
    }
    Pace::change(db, |pace| {
        pace.pushed_at = Some(now);
        pace.fold_at = pace
            .fold_at
            .filter(|_| !is_landed)
            .map(|_| some_time_to_fold(now))
            .transpose()?;
        if is_in_own_ref {
            (pace.said, pace.branch_only_until) = (presence.states.clone(), None);
        } else if own.is_some()
            && (is_landed || !had_own)
            && !matches!(&fate, Fate::Refused(why) if is_lasting(why))
        {
            pace.note_refused_ref(had_own, now);
        }
        Ok(())
    })?;
    let error = match fate {
        Fate::Refused(why) if is_lasting(&why) => return Err(transport::refusal(remote, &why)),
        Fate::Refused(why) => transport::refusal(remote, &why),
        _ if remote.pushes_elsewhere() && !is_level => not_where_it_is_fetched(remote),
        Fate::Done => return db.pushed()?.set_pushed(seq, &[]).map(|()| Offered::Done),
        Fate::Stale if is_in_own_ref => return Ok(Offered::InOwnRef),
        Fate::Stale => transport::refusal(
            remote,
            "it says that the branch has moved, but a fetch shows no change",
        ),
    };
    Ok(Offered::Unsure {
        is_in_own_ref,
        error,
    })
}

/// A host's rules end in these words, and no lost race does. Nor does a failure before any ref was decided on.
pub(super) fn is_lasting(why: &str) -> bool {
    !why.starts_with("[remote rejected]")
        || why
            .split(';')
            .next()
            .is_some_and(|summary| summary.contains("declined"))
}

/// Fails where the push would do harm, or put mail where no teammate looks.
pub(super) fn check_destination(
    remote: &Remote,
    theirs: Option<&str>,
    update: &Update,
    is_first: bool,
) -> Result<()> {
    // A repository that the project knows by no name is not where its code goes.
    let is_for_code = || {
        remote.branch.starts_with("refs/heads/") && remote.name_for(remote.fetch_url()).is_some()
    };
    if theirs.is_none() && is_for_code() && transport::list(remote, "refs/heads/*")?.is_empty() {
        return Err(Refused.error(
            format!("{} has no branch yet, and hosts make the first one the default", remote.shown()),
            "push your code, and mail follows with the next push or `msg sync`; a repository for mail alone is given \
             by its URL, and is not among `git remote`",
        ));
    }
    if theirs.is_none() && !remote.is_sealed && sealed::is_at(remote)? {
        let hint = format!(
            "`msg init --remote {}` asks to join; nothing was sent",
            remote.shown()
        );
        return Err(Refused.error(
            "this project's mail is encrypted, and this clone's is not",
            hint,
        ));
    }
    if !(is_first && remote.pushes_elsewhere()) {
        return Ok(());
    }
    let is_apart = (theirs.is_some() && transport::would_create(remote, update)?)
        || !probe(remote)?.unwrap_or(theirs.is_some());
    if is_apart {
        Err(not_where_it_is_fetched(remote))
    } else {
        Ok(())
    }
}

/// Whether a ref with no mail in it can be fetched once it is pushed. `None` if the host takes no such ref.
fn probe(remote: &Remote) -> Result<Option<bool>> {
    let db = remote.sharing.db;
    let reference = machines::folder(remote) + &machines::own_name(db)?;
    let update = Update {
        reference: reference.clone(),
        commit: Some(first_commit(db)?),
        replaces: Replaces::Anything,
    };
    let pushed = transport::push(remote, &[update], false)?;
    match pushed.fate(&reference) {
        Fate::Done => Ok(Some(
            transport::list(remote, &reference)?.contains(&reference),
        )),
        Fate::Refused(why) if !pushed.was_heard() => Err(transport::refusal(remote, &why)),
        _ => Ok(None),
    }
}

fn not_where_it_is_fetched(remote: &Remote) -> anyhow::Error {
    let (name, fetch, push) = (
        remote.shown(),
        remote.shown_url(),
        address::shown(remote.push_url().1),
    );
    Refused.error(
        format!("pushes to {name} go to {push}, and mail that goes there is not seen at {fetch}, where teammates fetch it"),
        format!("if that is a mirror, the next sync will find it; otherwise `msg init --remote {fetch}` pushes there directly"),
    )
}
