//! A sync: fetch, merge and push, and again until the mail is where the caller needs it.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::offer::{Offered, offer};
use super::pace::{self, Pace};
use super::{Remote, Sharing, machines, sealed, transport, trouble};
use crate::error::FaultKind::Failed;
use crate::model::Presence;
use crate::store::Lock;
use crate::store::database::ingest::Received;
use crate::store::database::{machine_refs, merge, replay, settle};
use crate::store::history::{Source, is_malformed};

/// In each round of a race one machine wins, so this many outlasts any likely crowd.
pub(super) const MOST_ROUNDS: u32 = 40;

/// A failure that took this long is not worth a command's wait.
pub(super) const SLOW: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, Debug, Default)]
pub struct Synced {
    pub received: Received,
    /// Our own events that the remote did not have.
    pub pushed: usize,
}

#[derive(Clone, Copy)]
pub enum Push<'a> {
    Never,
    /// When `pace` says so. Our own ref is enough, since we stay to see the mail onto the branch.
    IfDue(&'a Presence),
    /// Until the branch has our mail. Not at all if it has, perhaps from a sync that we waited for.
    IfBehind(&'a Presence),
    /// The same, and whatever else there is to push.
    Now(&'a Presence),
}

pub fn exchange(sharing: Sharing, push: Push) -> Result<Synced> {
    holding_sync(sharing, || match push {
        Push::IfBehind(_) if !sharing.db.pushed()?.is_behind(i64::MAX)? => Ok(Synced::default()),
        _ => exchange_locked(sharing, push),
    })
}

pub(super) fn holding_sync<T>(sharing: Sharing, work: impl FnOnce() -> Result<T>) -> Result<T> {
    sharing
        .db
        .locks
        .holding_within(Lock::Sync, sharing.settings.sync_timeout * 2, || {
            settle::refresh(sharing.db).and_then(|()| work())
        })
}

pub(super) fn exchange_locked(sharing: Sharing, push: Push) -> Result<Synced> {
    let (db, remote) = (sharing.db, Remote::chosen(sharing));
    if !sharing.settings.is_shared() {
        return remote.map(|_| Synced::default());
    }
    let mut run = Run {
        synced: Synced::default(),
        step_began: Instant::now(),
        has_fetched: false,
        has_pushed: false,
    };
    if let Err(error) = remote.and_then(|remote| run.rounds(&remote, push)) {
        let is_slow = run.step_began.elapsed() >= SLOW.min(sharing.settings.sync_timeout);
        return trouble::note(db, &error, run.has_fetched, is_slow).and(Err(error));
    }
    // A fetch that works says nothing of a push that did not.
    let is_push_owed = || match push {
        Push::Never => Ok(sharing.settings.pushes_mail_branch()),
        Push::IfDue(presence) if !run.has_pushed => {
            pace::next_push(db, &presence.states).map(|next| next.is_some())
        }
        _ => Ok(false),
    };
    if trouble::current(db).map_or(Ok(false), |it| {
        anyhow::Ok(!it.is_push_only || !is_push_owed()?)
    })? {
        trouble::clear(db)?;
    }
    Ok(run.synced)
}

struct Run {
    synced: Synced,
    step_began: Instant,
    has_fetched: bool,
    has_pushed: bool,
}

impl Run {
    fn rounds(&mut self, remote: &Remote, push: Push) -> Result<()> {
        let db = remote.sharing.db;
        let mut theirs = self.fetch(remote)?;
        let (presence, is_background) = match push {
            Push::Never => return Ok(()),
            Push::IfDue(it)
                if pace::next_push(db, &it.states)?.is_none_or(|at| at > (db.clock)()) =>
            {
                return Ok(());
            }
            Push::IfDue(presence) => (presence, true),
            Push::IfBehind(presence) | Push::Now(presence) => (presence, false),
        };
        let goal = db.index()?.last_seq()?;
        (self.synced.pushed, self.has_pushed) = (db.pushed()?.count_unpushed()?, true);
        for round in 1..=MOST_ROUNDS {
            self.step_began = Instant::now();
            let (is_in_own_ref, error) = match offer(remote, theirs.as_deref(), presence)? {
                Offered::Done => return Ok(()),
                Offered::InOwnRef if is_background => return Ok(()),
                Offered::InOwnRef => (true, None),
                Offered::Unsure {
                    is_in_own_ref,
                    error,
                } => (is_in_own_ref, Some(error)),
            };
            // Meanwhile, another loser of this race may take our mail to the branch with its own.
            let turn = self.step_began.elapsed().min(Duration::from_secs(1)) * 2;
            std::thread::sleep(pace::some_of(turn * round.min(3))?);
            let before = (
                sealed::tip(remote)?,
                std::mem::replace(&mut theirs, self.fetch(remote)?),
            );
            let has_moved = before != (sealed::tip(remote)?, theirs.clone());
            if let Some(error) = error.filter(|_| !has_moved) {
                return Err(error);
            }
            if (is_background && is_in_own_ref)
                || (theirs.is_some() && !db.pushed()?.is_behind(goal)?)
            {
                return Ok(());
            }
        }
        let why = format!("{} kept refusing the push as out of date", remote.shown());
        Err(Failed.error(why, "nothing is lost; try `msg sync` again"))
    }

    fn fetch(&mut self, remote: &Remote) -> Result<Option<String>> {
        (self.step_began, self.has_fetched) = (Instant::now(), false);
        let (theirs, received) = fetch_and_merge(remote)?;
        self.synced.received += received;
        note_what_is_owed(remote, theirs.as_deref())?;
        self.has_fetched = true;
        Ok(theirs)
    }
}

/// Returns the commit of the remote's mail branch, if it has one.
pub(super) fn fetch_and_merge(remote: &Remote) -> Result<(Option<String>, Received)> {
    let theirs = transport::fetch(remote, &machines::folder(remote))?;
    take_in(remote, theirs.as_deref()).map(|received| (theirs, received))
}

fn take_in(remote: &Remote, theirs: Option<&str>) -> Result<Received> {
    let db = remote.sharing.db;
    let merged = theirs
        .map(|theirs| merge::merge(db, theirs, Source::Remote))
        .transpose();
    let mut received = merged
        .map_err(|error| explain(error, remote))?
        .unwrap_or_default();
    received += machine_refs::take_in(db)?;
    Ok(received)
}

pub(super) fn note_what_is_owed(remote: &Remote, theirs: Option<&str>) -> Result<()> {
    // The number first: an event that comes between the two is then pushed again, not missed.
    let (db, seq) = (remote.sharing.db, remote.sharing.db.index()?.last_seq()?);
    let lacking = theirs
        .map(|theirs| replay::lacking(db, theirs))
        .transpose()?;
    match &lacking {
        Some(lacking) => db.pushed()?.set_pushed(seq, lacking)?,
        None => db.pushed()?.set_branch_missing()?,
    }
    // Receipts of ours that wait for a ride are not left undone.
    let mut of_others = lacking.iter().flatten().filter_map(|id| {
        db.pushed()
            .and_then(|it| it.is_others(id))
            .map(|is| is.then_some(id))
            .transpose()
    });
    let undone = machines::stale(db)?
        .pop()
        .or(of_others.next().transpose()?.map(ToString::to_string));
    Pace::change(db, |pace| pace.note_fetch(theirs, undone, (db.clock)()))
}

/// Takes in the remote's mail branch without choosing that remote. `None` if it has none.
pub fn look_at(remote: &Remote) -> Result<Option<Received>> {
    holding_sync(remote.sharing, || {
        transport::fetch(remote, &machines::folder(remote))?
            .map(|theirs| take_in(remote, Some(&theirs)))
            .transpose()
    })
}

/// A bad file can be passed over, but every push must descend from a bad commit.
fn explain(error: anyhow::Error, remote: &Remote) -> anyhow::Error {
    if !is_malformed(&error) {
        return error;
    }
    let hint = format!(
        "nothing is lost: delete that branch with `git push {} :{}`, and each clone's next sync puts its mail back",
        remote.shown(),
        remote.branch
    );
    Failed.error(
        format!("the remote's mail branch has a commit that cannot be read: {error}"),
        hint,
    )
}
