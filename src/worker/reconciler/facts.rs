//! Gathering the situation for the reconciler.
//!
//! A machine watches the open requests to the names that are on it. A request's clock is the one in
//! the name's inbox state if a session can be reminded of it, and otherwise runs from its sending.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;

use super::attempts::{self, Children};
use super::reports;
use crate::agents::autostart::{is_reason_to_start, mail_to_start_for, spare_agents, startable};
use crate::agents::{definition, machines, records};
use crate::context::Context;
use crate::inbox;
use crate::model::{Activity, Author, Mode, Name, OpenCopy, Session, Stall, StartRecord, Time};
use crate::rules::presence::{is_being_cleared, is_elsewhere};
use crate::rules::reconcile::{
    Agent, Limits, Request, SessionState, Situation, Startable, StuckTask,
};
use crate::rules::reminders::{Reminders, Timer};
use crate::rules::wake::is_worth_a_turn;
use crate::session::{inbox_state, outage, pause, presence, reminder_timer};
use crate::tasks::{take, unheard};

/// A request that fell due this long ago, while no worker ran, is not worth reporting.
const MAX_OVERDUE_AGE: Duration = Duration::from_secs(24 * 3600);

pub fn gather(cx: &Context, live_sessions: &[Session], children: &Children) -> Result<Situation> {
    let mut copies_by_name: BTreeMap<Name, Vec<OpenCopy>> = BTreeMap::new();
    for copy in cx.db.messages()?.open_copies()? {
        let copies = copies_by_name.entry(copy.name.clone()).or_default();
        copies.push(copy);
    }

    let mut other_names = records::names(&cx.files)?;
    other_names.extend(cx.settings().start_commands().into_keys());
    other_names.extend(live_sessions.iter().map(|session| session.name.clone()));
    for name in other_names {
        copies_by_name.entry(name).or_default();
    }

    let mut agents = Vec::new();
    for (name, copies) in &copies_by_name {
        let subject = Subject::look_up(cx, name)?;
        agents.push(subject.facts(copies, children)?);
    }

    let patience = reminder_timer(&cx.files, None).time_until_escalation();
    Ok(Situation {
        now: cx.now(),
        limits: Limits::of(cx.settings(), patience),
        agents,
        spare: spare_agents(cx)?,
        stuck_tasks: stuck_tasks(cx)?,
    })
}

fn stuck_tasks(cx: &Context) -> Result<Vec<StuckTask>> {
    let tasks = unheard::stuck_tasks(cx)?;
    let reported = reports::reported_among(cx, &tasks)?;

    let mut stuck = Vec::new();
    for task in tasks {
        // The person hears of these stalls in other ways, whoever the owner is.
        let why = task.holdup.as_ref().map(|holdup| holdup.why);
        let is_known = matches!(
            why,
            Some(Stall::Unanswered | Stall::Unstarted | Stall::Blocked | Stall::Failed)
        );
        stuck.push(StuckTask {
            hearing: unheard::hearing(cx, &task)?,
            is_reported: is_known || reported.contains(&task.id),
            id: task.id,
        });
    }
    Ok(stuck)
}

/// A name, with what several of its facts depend on.
struct Subject<'a> {
    cx: &'a Context,
    name: &'a Name,
    record: StartRecord,
    start: Startable,
    session: SessionState,
    is_attended: bool,
    last_hook: Option<(Activity, Time)>,
    timer: Timer,
}

impl<'a> Subject<'a> {
    fn look_up(cx: &'a Context, name: &'a Name) -> Result<Self> {
        let record = records::load(&cx.files, name)?;
        let holder = cx.store.sessions.holder(name)?;
        let holder = holder.filter(|session| session.name == *name);
        let last_hook = holder
            .as_ref()
            .and_then(|session| cx.store.sessions.activity(&session.id));
        let session = match &holder {
            Some(session) => session_state(cx, session, &record)?,
            None => SessionState::Absent,
        };

        let mut idle_since = last_hook.map(|(_, seen)| seen);
        if session == SessionState::Working {
            idle_since = None;
        }
        Ok(Self {
            cx,
            name,
            record,
            start: startable(cx, name)?,
            session,
            is_attended: session.is_live()
                && holder.is_some_and(|session| session.mode == Mode::Attended),
            last_hook,
            timer: reminder_timer(&cx.files, idle_since),
        })
    }

    fn facts(&self, copies: &[OpenCopy], children: &Children) -> Result<Agent> {
        let Self { cx, name, .. } = *self;
        let outage = outage::current(&cx.files, name)?;
        let attempt = match self.record.attempt_under_way() {
            Some(attempt) => Some(attempts::judge(cx, name, attempt, self.session, children)?),
            None => None,
        };

        let may_be_down = outage.is_some() || matches!(self.start, Startable::StoppedAt(_));
        let has_failed = outage.is_some() || self.session == SessionState::Crashed;
        Ok(Agent {
            name: name.clone(),
            gathered_at: self.timer.now,
            session: self.session,
            last_hook_at: self.last_hook_at(),
            is_paused: pause::is_paused(&cx.files, name)?,
            start: self.start,
            recent_starts: self.record.recent_starts.clone(),
            attempt,
            outage,
            mail_due_at: self.mail_due_at(outage.is_some())?,
            requests: self.requests(copies)?,
            leads_unattended: has_failed && self.leads_unattended()?,
            has_successor: may_be_down && take::has_successor(cx, name)?,
        })
    }

    fn last_hook_at(&self) -> Time {
        self.last_hook.map(|(_, seen)| seen).unwrap_or_default()
    }

    fn leads_unattended(&self) -> Result<bool> {
        Ok(!self.is_attended && !self.cx.db.tasks()?.open_owned_by(self.name)?.is_empty())
    }

    /// Mail wakes a live session by itself, unless an outage holds it back.
    fn mail_due_at(&self, has_outage: bool) -> Result<Option<Time>> {
        let Self { cx, name, .. } = *self;
        if self.session.is_live() && has_outage {
            let pending = inbox::pending_entries(&cx.files, name)?;
            if pending.iter().any(is_worth_a_turn) {
                return Ok(Some(self.timer.now));
            }
        }
        if self.session.is_live() || self.start != Startable::Yes {
            return Ok(None);
        }

        let mut times = Vec::new();
        for message in mail_to_start_for(cx, name)? {
            times.push(machines::start_time(cx, name, &message)?);
        }
        Ok(times.into_iter().min())
    }

    fn requests(&self, copies: &[OpenCopy]) -> Result<Vec<Request>> {
        let reminders = self.reviewed_reminders()?;
        if copies.is_empty() {
            return Ok(Vec::new());
        }

        let record = self.cx.db.names()?.record(self.name)?;
        let is_person =
            self.name.is_human() || record.as_ref().is_some_and(|record| record.is_person());
        let is_away = self.name.is_linked() || is_elsewhere(record.as_ref(), self.last_hook);
        if !self.session.is_live() && (is_person || is_away) {
            return Ok(Vec::new());
        }

        // A name that has joined nowhere is watched by the sender's machine alone.
        let is_known = record.is_some() || self.last_hook.is_some();
        let mut requests = Vec::new();
        for copy in copies.iter().filter(|copy| is_known || !copy.is_remote) {
            requests.push(self.request(copy, &reminders)?);
        }
        Ok(requests)
    }

    /// The name's clocks, if a session can be reminded. An idle or ended session runs no hook that
    /// would review them. If another process has the inbox open, that is left to the next run.
    fn reviewed_reminders(&self) -> Result<Reminders> {
        let Self { cx, name, .. } = *self;
        let will_have_session =
            self.start == Startable::Yes && self.session != SessionState::Absent;
        if !self.session.is_live() && !will_have_session {
            return Ok(Reminders::default());
        }

        if inbox_state(&cx.files, name)?.owed.has_step_due(self.timer) {
            inbox::try_open(cx, name, Duration::ZERO, |mut inbox| {
                inbox.review_owed(self.timer)?;
                inbox.close(Author::Agent)
            })?;
        }
        Ok(inbox_state(&cx.files, name)?.owed)
    }

    fn request(&self, copy: &OpenCopy, reminders: &Reminders) -> Result<Request> {
        let Self { cx, name, .. } = *self;
        let mut request = Request {
            id: copy.id.clone(),
            sent_at: copy.sent_at,
            is_shown: !copy.is_pending,
            restart_at: None,
            overdue_at: None,
        };

        let mut clock_start = Time::default();
        if request.is_shown
            && let Some(deadlines) = reminders.deadlines(&copy.id, self.timer)
        {
            clock_start = deadlines.since;
            // A session that is at work gets its reminder at its next hook. It may be in a long
            // tool call, or its machine may have slept.
            if self.session != SessionState::Working || deadlines.reminder_at.is_none() {
                request.overdue_at = deadlines.overdue_at;
            }
            if !self.session.is_live() && self.may_restart_for(copy)? {
                request.restart_at = deadlines.reminder_at;
            }
        } else if let Some(patience) = self.timer.time_until_escalation() {
            request.overdue_at = Some(copy.sent_at.plus(patience));
        }

        // The rest costs queries, which only a request that seems to be overdue is worth.
        let now = self.timer.now;
        let Some(overdue_at) = request.overdue_at.filter(|at| *at <= now) else {
            return Ok(request);
        };
        let report = cx
            .db
            .messages()?
            .last_stall(&copy.id, name, Stall::Unanswered)?;
        let is_reported = report.is_some_and(|report| report.time >= clock_start);
        if is_reported || now.since(overdue_at) >= MAX_OVERDUE_AGE {
            request.overdue_at = None;
        } else if request.is_shown && cx.db.tasks()?.waits_for_own_tasks(name, &copy.id)? {
            request.overdue_at = self.timer.after.map(|interval| now.plus(interval));
        } else if request.is_shown && self.is_started_as_script() {
            request.overdue_at = self.script_deadline(copy)?;
        }
        Ok(request)
    }

    fn is_started_as_script(&self) -> bool {
        self.start == Startable::Yes && self.session == SessionState::Absent
    }

    /// A script has no reminders. Its time runs from when it took the request, which is long after
    /// the sending if its starts have failed.
    fn script_deadline(&self, copy: &OpenCopy) -> Result<Option<Time>> {
        let Some(patience) = self.timer.time_until_escalation() else {
            return Ok(None);
        };
        let messages = self.cx.db.messages()?.messages(vec![copy.id.clone()])?;
        let taken_at = messages
            .first()
            .and_then(|message| message.recipient(self.name)?.at);
        Ok(Some(taken_at.unwrap_or(copy.sent_at).plus(patience)))
    }

    fn may_restart_for(&self, copy: &OpenCopy) -> Result<bool> {
        match self.cx.db.messages()?.as_sent(&copy.id, None)? {
            Some(message) => is_reason_to_start(self.cx, self.name, &message),
            None => Ok(false),
        }
    }
}

fn session_state(cx: &Context, session: &Session, record: &StartRecord) -> Result<SessionState> {
    let last_hook = cx.store.sessions.activity(&session.id);
    if is_being_cleared(session, last_hook, cx.now()) {
        return Ok(SessionState::Working);
    }
    if cx.store.sessions.is_live(session) {
        return Ok(match presence::activity(&cx.files, session) {
            Activity::Idle => SessionState::Idle,
            Activity::Thinking | Activity::InTool => SessionState::Working,
            Activity::Blocked => SessionState::Blocked,
            Activity::Failed => SessionState::Failed,
        });
    }

    // If a start has taken mail since with no session, the name's work is a script's.
    let last_hook_at = last_hook.map(|(_, seen)| seen);
    let is_replaced_by_script = record.worked_at > last_hook_at;
    if is_replaced_by_script || definition::last_session(cx, &session.name)?.is_none() {
        return Ok(SessionState::Absent);
    }
    if outage::has_crashed(&cx.files, session)? {
        return Ok(SessionState::Crashed);
    }
    Ok(SessionState::Ended)
}
