//! How things stand on this machine: all that the reconciler is told.

use std::time::Duration;

use crate::model::{Id, Name, OutageCause, Time};
use crate::rules::outage::Outage;
use crate::settings::Settings;

/// The span in which a name's starts count against the setting `agents.starts`.
const RATE_WINDOW: Duration = Duration::from_secs(3600);

pub struct Situation {
    pub now: Time,
    pub limits: Limits,
    pub agents: Vec<Agent>,
    /// The idle agents that we started and can start again, the least needed first.
    pub spare: Vec<Name>,
    pub stuck_tasks: Vec<StuckTask>,
}

#[derive(Clone, Copy)]
pub struct Limits {
    pub most_live: usize,
    pub starts_per_hour: usize,
    /// How long a start has to work.
    pub start_wait: Duration,
    /// How long anything may stand still before the person is told. `None` means for ever.
    pub patience: Option<Duration>,
}

impl Limits {
    pub fn of(settings: &Settings, patience: Option<Duration>) -> Self {
        Self {
            most_live: settings.agents_most as usize,
            starts_per_hour: settings.agents_starts as usize,
            start_wait: settings.agents_wait,
            patience,
        }
    }

    /// Whether a name that was started at these times may be started once more.
    pub fn allows_start(&self, starts: &[Time], now: Time) -> bool {
        Self::recent(starts, now).count() < self.starts_per_hour
    }

    /// The starts that still count. One far in the future shows that the clock was set back.
    pub fn recent(starts: &[Time], now: Time) -> impl Iterator<Item = Time> {
        let starts = starts.iter().copied();
        starts.filter(move |start| now.distance(*start) < RATE_WINDOW)
    }
}

/// A name that has a session, a start command or an open request on this machine.
pub struct Agent {
    pub name: Name,
    /// When these facts were gathered, which is a little before the situation's time.
    pub gathered_at: Time,
    pub session: SessionState,
    pub last_hook_at: Time,
    pub is_paused: bool,
    pub start: Startable,
    pub recent_starts: Vec<Time>,
    /// The start that is under way, if one is.
    pub attempt: Option<AttemptFacts>,
    pub outage: Option<Outage>,
    /// From when the mail that waits calls for a start, or for a turn of a live session.
    pub mail_due_at: Option<Time>,
    pub requests: Vec<Request>,
    /// Whether the agent has given out tasks that are open, and has no person to keep it going.
    pub leads_unattended: bool,
    /// Whether the agent holds an offer that a free agent with no outage could take.
    pub has_successor: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SessionState {
    /// The name has no session here to go on with. It may be a script.
    Absent,
    /// The session ended between two turns.
    Ended,
    /// The session ended in the middle of a turn.
    Crashed,
    Idle,
    Working,
    Blocked,
    /// The session is live, and its turn has ended on an API error.
    Failed,
}

impl SessionState {
    pub fn is_live(self) -> bool {
        !matches!(self, Self::Absent | Self::Ended | Self::Crashed)
    }
}

/// Whether work may start a name on this machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Startable {
    No,
    Yes,
    StoppedAt(Time),
}

#[derive(Clone, Copy)]
pub struct AttemptFacts {
    pub at: Time,
    pub state: AttemptState,
    /// False if the mail that the start was for has been withdrawn.
    pub is_needed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AttemptState {
    Waiting,
    Worked,
    Failed,
    /// The start's processes were killed together with the worker that watched them.
    Lost,
}

/// A message that the agent has yet to answer.
pub struct Request {
    pub id: Id,
    pub sent_at: Time,
    pub is_shown: bool,
    /// When an ended session is to be started again, to be reminded.
    pub restart_at: Option<Time>,
    /// `None` once that has been reported, and while the request's clock stands still.
    pub overdue_at: Option<Time>,
}

impl Agent {
    /// Whether the agent has anything to go on with after a turn that was cut short.
    pub(super) fn has_duties(&self) -> bool {
        self.leads_unattended || self.requests.iter().any(|request| request.is_shown)
    }

    pub(super) fn has_work(&self) -> bool {
        self.mail_due_at.is_some() || self.has_duties()
    }

    /// The outage, if we go on trying the agent. Otherwise its requests simply go unanswered.
    pub(super) fn outage_being_tried(&self) -> Option<Outage> {
        let can_be_tried = self.session.is_live() || self.start == Startable::Yes;
        self.outage.filter(|_| can_be_tried)
    }

    /// The outage, if it holds work up and the person has yet to hear of it.
    pub(super) fn unreported_outage(&self) -> Option<Outage> {
        if self.is_paused || !self.has_work() {
            return None;
        }
        self.outage_being_tried()
            .filter(|outage| !outage.is_reported)
    }

    /// Whether a turn was cut short, and the next turn has yet to be finished.
    pub(super) fn was_cut_short(&self) -> bool {
        let has_failed_turn = self
            .outage
            .is_some_and(|outage| outage.cause != OutageCause::FailedStart);
        match self.session {
            SessionState::Absent => false,
            SessionState::Crashed => true,
            _ => has_failed_turn,
        }
    }
}

/// A task that will not move until its owner acts.
pub struct StuckTask {
    pub id: Id,
    pub hearing: Hearing,
    pub is_reported: bool,
}

/// Whether the owner of a stuck task will learn of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hearing {
    /// The owner is a person, is live, will be started, or is another machine's to watch.
    Hears,
    /// The owner's session has ended, and nothing will start another.
    Deaf,
    /// The owner was stopped, which the person knows.
    Stopped,
    /// The owner has never had a session here, and has left the notice unread since this time. It
    /// may be a script that looks at its mail now and then.
    SilentSince(Time),
}

impl Hearing {
    /// From when the task is the person's to see to.
    pub fn needs_person_from(self, patience: Option<Duration>) -> Option<Time> {
        match self {
            Self::Hears => None,
            Self::Deaf | Self::Stopped => Some(Time::default()),
            Self::SilentSince(since) => Some(since.plus(patience?)),
        }
    }
}
