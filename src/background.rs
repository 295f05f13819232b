//! The one background process of a store. It commits what hooks spool, syncs, and keeps the timers
//! that an idle session cannot keep for itself. It exits as soon as it has nothing to wait for.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::client::Client;
use crate::event::{Author, Id, Name, Stall, Status, Time};
use crate::mail::Desk;
use crate::office::Office;
use crate::store::{Activity, Backlog, Chore, Entry, Lock, Mode, Patience, Session};
use crate::sync::Manner;

/// It stays this long after its last work, so that a burst of hooks starts one process.
const LINGER: Duration = Duration::from_millis(500);
/// The remote is polled at a thirtieth of the time for which all has been quiet, within these bounds.
const POLL: (Duration, Duration) = (Duration::from_secs(2), Duration::from_secs(60));
/// Requests to a session that ended this long ago may never close, and are not looked at in every round.
const LONG_GONE: Duration = Duration::from_secs(86_400);
/// A bell that had no effect is rung again after this.
const RING_AGAIN: Duration = Duration::from_secs(30);
/// A client reports a changed file only once it has been still for half a second, so we ring well apart.
const UNHEARD: Duration = Duration::from_secs(2);
/// Whoever presses Esc has this long to say why, before mail that was waiting sets the agent going again.
const AFTER_ESC: Duration = Duration::from_secs(15);

pub fn main(arguments: &[OsString]) -> i32 {
    let Some(office) = Office::for_job(arguments.get(2)) else { return 1 };
    let store = &office.store;
    loop {
        // A hook that checks whether we run holds the lock for a moment itself.
        let served = store
            .try_holding(Lock::Background, Patience::For(Duration::from_millis(50)), || Keeper::new().serve(&office));
        match served {
            // Work that came while we were leaving found the lock held, and started nobody.
            Ok(Some(()))
                if store.project.has_store()
                    && (store.has_chores() || store.backlog().is_ok_and(|it| it != Backlog::Empty)) => {}
            Ok(_) => return 0,
            Err(error) => {
                store.log("background", &format!("{error:#}"));
                return 1;
            }
        }
    }
}

struct Keeper {
    /// Git over the network, and repacking, run beside the loop.
    job: Option<JoinHandle<Result<()>>>,
    last_seq: i64,
    stirred: Time,
    polled: Option<Instant>,
    /// Open requests that a live session has had, even if it never got to see them.
    watched: HashSet<(Id, Name)>,
    rung: HashMap<Name, (Instant, Vec<Time>)>,
}

impl Keeper {
    fn new() -> Self {
        Self {
            job: None,
            last_seq: 0,
            stirred: Time::now(),
            polled: None,
            watched: HashSet::new(),
            rung: HashMap::new(),
        }
    }

    fn serve(&mut self, first: &Office) -> Result<()> {
        let (watch, home) = (first.store.watch(), first.store.home());
        let mut busy = Instant::now();
        // The project may be moved or deleted under us, and we must not write it back.
        while first.store.project.has_store() && first.store.home() == home {
            // Afresh each time, since settings change while we run.
            let must_stay = self.round(&first.reopen()?)?;
            if must_stay {
                busy = Instant::now();
            }
            let is_leaving = busy.elapsed() >= LINGER;
            if is_leaving || Time::now().since(self.stirred) >= LINGER {
                first.store.use_lull()?;
            }
            if is_leaving {
                break;
            }
            watch.wait(if must_stay { Duration::MAX } else { LINGER });
        }
        Ok(())
    }

    /// Does what there is to do. Returns whether there is a reason to stay.
    fn round(&mut self, office: &Office) -> Result<bool> {
        let store = &office.store;
        store.refresh()?;
        store.take_chore(Chore::Oversee)?;
        let sessions = store.live_sessions()?;
        let is_watching = self.watch_requests(office)? | self.keep_timers(office, &sessions)?;
        store.refresh()?;
        if let Err(error) = office.do_quick_chores() {
            store.log("upkeep", &format!("{error:#}"));
        }
        let seq = store.index()?.last_seq()?;
        if std::mem::replace(&mut self.last_seq, seq) != seq {
            self.stirred = Time::now();
        }
        if let Some(job) = self.job.take_if(|job| job.is_finished()) {
            job.join().map_err(|_| anyhow::anyhow!("a job panicked"))??;
        }
        if self.job.is_none() {
            if self.is_sync_due(office, !sessions.is_empty())? {
                self.polled = Some(Instant::now());
                self.start(office, sync)?;
            } else if office.has_slow_chores() {
                self.start(office, Office::do_slow_chores)?;
            }
        }
        Ok(is_watching || self.job.is_some() || (office.syncs_by_itself() && !sessions.is_empty()))
    }

    fn is_sync_due(&self, office: &Office, has_sessions: bool) -> Result<bool> {
        let is_asked = office.store.take_chore(Chore::Sync)?;
        if !office.syncs_by_itself() {
            return Ok(false);
        }
        let is_behind = office.store.index()?.count_since_push()? > 0;
        if let Some(trouble) = office.sync_trouble() {
            return Ok(trouble.is_due() && (is_asked || has_sessions || (is_behind && self.polled.is_none())));
        }
        let quiet = Time::now().since(self.stirred.max(office.last_human_prompt()));
        let is_time = self.polled.is_none_or(|polled| polled.elapsed() >= (quiet / 30).clamp(POLL.0, POLL.1));
        Ok(is_asked || is_behind || (has_sessions && is_time))
    }

    fn start(&mut self, office: &Office, job: fn(&Office) -> Result<()>) -> Result<()> {
        let office = office.reopen()?;
        self.job = Some(std::thread::spawn(move || job(&office).inspect(|()| office.store.pulse())));
        Ok(())
    }

    /// Tells whoever waits on a session that has died or is stuck. Returns whether any live one owes something.
    fn watch_requests(&mut self, office: &Office) -> Result<bool> {
        let (store, mut watched) = (&office.store, HashSet::new());
        let owing = store.index()?.owing()?;
        for name in owing {
            let Some(session) = store.holder(&name)?.filter(|session| session.name == name) else { continue };
            let (stall, seen) = (office.stall_of(&session), store.activity(&session.id).map(|(_, seen)| seen));
            if stall == Some(Stall::Gone)
                && seen.is_some_and(|seen| Time::now().since(seen) > LONG_GONE)
                && self.watched.iter().all(|(_, it)| *it != name)
            {
                continue;
            }
            let open = store.index()?.open_for(&name)?;
            for message in open {
                let key = (message.id.clone(), name.clone());
                // A sender whose mail came after the end was told so when it sent.
                let had_it = self.watched.contains(&key) || Some(message.sent_at) <= seen;
                let is_elsewhere =
                    store.index()?.member(&name)?.is_some_and(|member| member.remote && Some(member.seen) > seen);
                let is_shown = message.recipient(&name).is_some_and(|it| it.status != Status::Pending);
                match stall {
                    Some(Stall::Gone)
                        if had_it && !is_elsewhere && (is_shown || !message.remote || self.watched.contains(&key)) =>
                    {
                        office.report_stall(&name, &message, Stall::Gone)?;
                    }
                    Some(Stall::Gone) => {}
                    _ => {
                        stall.iter().try_for_each(|why| office.report_stall(&name, &message, *why))?;
                        watched.insert(key);
                    }
                }
            }
        }
        self.watched = watched;
        Ok(!self.watched.is_empty())
    }

    /// Rings for reminders that are due, and for held mail once there is budget. Returns whether any is to come.
    fn keep_timers(&mut self, office: &Office, sessions: &[Session]) -> Result<bool> {
        let mut is_holding = false;
        for session in sessions {
            let name = &session.name;
            let (mut desk, now) = (office.desk(name)?, Time::now());
            let is_idle = || office.store.activity(&session.id).is_some_and(|(it, _)| it == Activity::Idle);
            if office.has_step_due(&desk, now) {
                office.with_tray(name, Patience::NONE, |mut tray| {
                    if !is_wakeable(office, session) && is_idle() {
                        tray.skip_reminders();
                    }
                    tray.review_owed().and_then(|()| tray.close(Author::Agent))
                })?;
                desk = office.desk(name)?;
            }
            let is_held = !desk.held.is_empty() && office.store.may_have_mail(name);
            is_holding |= is_held | ring_until_heard(office, session, &desk)?;
            if (is_held || office.has_step_due(&desk, now)) && office.can_wake(&desk, now) && desk.paused.is_none() {
                let state: Vec<Time> = desk.owed.iter().map(|owed| owed.shown).chain([desk.last_wake]).collect();
                if self.rung.get(name).is_none_or(|(at, then)| *then != state || at.elapsed() >= RING_AGAIN) {
                    office.store.ring(name);
                    self.rung.insert(name.clone(), (Instant::now(), state));
                }
            }
        }
        Ok(is_holding)
    }
}

/// Repeats a ring that came while the client was starting, or during a tool call that Esc then ended.
/// Returns whether it may have to again.
fn ring_until_heard(office: &Office, session: &Session, desk: &Desk) -> Result<bool> {
    let store = &office.store;
    let is_heard = desk.rung.is_some() || desk.paused.is_some() || !desk.held.is_empty();
    let Some(age) = store.last_ring(session).filter(|_| !is_heard && is_wakeable(office, session)) else {
        return Ok(false);
    };
    let is_starting = store.may_not_watch_yet(session);
    let is_in_tool = session.transcript.is_some()
        && store.activity(&session.id).is_some_and(|(it, _)| matches!(it, Activity::InTool | Activity::Blocked));
    let is_worth_it =
        (is_starting || is_in_tool) && (desk.unseen || store.entries(&session.name)?.iter().any(Entry::wakes));
    let is_left_alone = || office.interrupted_for(session).is_some_and(|still| still >= AFTER_ESC);
    if is_worth_it && age >= UNHEARD && (is_starting || is_left_alone()) {
        store.ring(&session.name);
    }
    Ok(is_worth_it)
}

fn is_wakeable(office: &Office, session: &Session) -> bool {
    let has_bell = session.mode != Mode::OneShot && Client::named(&session.client).is_ok_and(|it| it.can_wake);
    has_bell && office.config().number("wake.budget") > 0
}

/// A failed sync has been noted for the human and for the next retry, so it does not end the process.
fn sync(office: &Office) -> Result<()> {
    office.import_if_pulled();
    if let Err(error) = office.sync_remote(Manner::Unattended) {
        anyhow::ensure!(office.sync_trouble().is_some(), error);
    }
    if office.has_policy() { office.screen_inboxes() } else { Ok(()) }
}
