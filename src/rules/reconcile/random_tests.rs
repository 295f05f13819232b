//! Random nights. A few agents get requests, while the API fails, clients crash, starts hang and
//! the machine restarts. The clock is a number, and the worker looks only when the world changes or
//! the last plan asks it to.

use std::time::Duration;

use fastrand::Rng;

use super::plan::{Action, reconcile};
use super::situation::{
    Agent, AttemptFacts, AttemptState, Hearing, Limits, Request, SessionState, Situation,
    Startable, StuckTask,
};
use crate::model::{Id, Message, Name, OutageCause, Status, Time};
use crate::rules::fixtures::{MINUTE, at, for_seeds, name, request};
use crate::rules::outage::Outage;
use crate::rules::reminders::{OpenMessage, Reminders, Timer};

const INTERVAL: Duration = Duration::from_secs(5 * 60);

const LIMITS: Limits = Limits {
    most_live: 2,
    starts_per_hour: 20,
    start_wait: Duration::from_secs(10),
    patience: Some(Duration::from_secs(15 * 60)),
};

/// More looks than any moment needs. A plan that asks for more is going round in a circle.
const MAX_LOOKS_AT_ONCE: usize = 30;

/// What becomes of an agent's next start or turn.
#[derive(Clone, Copy, PartialEq)]
enum Health {
    Good,
    /// The agent ends its turns, and its session, without an answer.
    Forgetful,
    ApiDown,
    LimitedUntil(Time),
    Crashes,
    StartFails,
    StartHangs,
}

struct Task {
    message: Message,
    is_shown: bool,
    reported_at: Option<Time>,
}

struct Member {
    name: Name,
    health: Health,
    session: SessionState,
    last_hook_at: Time,
    start: Startable,
    starts: Vec<Time>,
    attempt: Option<AttemptFacts>,
    outage: Option<Outage>,
    reminders: Reminders,
    tasks: Vec<Task>,
}

impl Member {
    fn new(name: Name, start: Startable) -> Self {
        Self {
            name,
            health: Health::Good,
            session: SessionState::Absent,
            last_hook_at: at(0),
            start,
            starts: Vec::new(),
            attempt: None,
            outage: None,
            reminders: Reminders::default(),
            tasks: Vec::new(),
        }
    }

    fn fail(&mut self, cause: OutageCause, now: Time) {
        self.outage = Some(Outage::after_failure(self.outage, cause, now));
    }

    /// Runs a whole turn, with what its hooks would record.
    fn take_turn(&mut self, now: Time) {
        self.last_hook_at = now;
        self.reminders.record_briefing(timer(now));
        for task in self.tasks.iter_mut().filter(|task| !task.is_shown) {
            task.is_shown = true;
            self.reminders.start(&task.message, now);
        }

        match self.health {
            Health::ApiDown => {
                self.session = SessionState::Failed;
                self.fail(OutageCause::ApiError, now);
            }
            Health::LimitedUntil(reset) if reset > now => {
                self.session = SessionState::Failed;
                self.fail(OutageCause::Limit, now);
                self.outage.as_mut().unwrap().limit_reset = Some(reset);
            }
            Health::Crashes => self.session = SessionState::Crashed,
            Health::Forgetful => self.finish_turn(SessionState::Ended, now),
            _ => {
                self.tasks.clear();
                self.finish_turn(SessionState::Idle, now);
            }
        }
    }

    fn finish_turn(&mut self, session: SessionState, now: Time) {
        self.session = session;
        if self.outage.take().is_some() {
            self.reminders.restart_all(now);
        }
    }

    fn begin_try(&mut self, now: Time) {
        assert!(!matches!(self.start, Startable::StoppedAt(_)));
        if let Some(outage) = &mut self.outage {
            assert_eq!(outage.limited_until(now), None);
            outage.begin_try(now);
        }
    }

    fn run_start_command(&mut self, now: Time) {
        assert!(self.start == Startable::Yes && !self.session.is_live());
        self.begin_try(now);
        self.starts.push(now);
        assert!(Limits::recent(&self.starts, now).count() <= LIMITS.starts_per_hour);

        let state = match self.health {
            Health::StartFails => AttemptState::Failed,
            Health::StartHangs => AttemptState::Waiting,
            _ => AttemptState::Worked,
        };
        self.attempt = Some(AttemptFacts {
            at: now,
            state,
            is_needed: true,
        });
        if state == AttemptState::Worked {
            self.take_turn(now);
        }
    }

    fn kill(&mut self) {
        self.session = match self.session {
            SessionState::Idle => SessionState::Ended,
            session if session.is_live() => SessionState::Crashed,
            session => session,
        };
    }

    fn review(&mut self, now: Time) {
        let mut open = Vec::new();
        for task in &self.tasks {
            open.push(OpenMessage {
                id: task.message.id.clone(),
                status: Status::Delivered,
                waits_for_own_tasks: false,
                reported_at: task.reported_at,
            });
        }
        self.reminders.review(&open, timer(now));
    }

    fn request(&self, task: &Task, now: Time) -> Request {
        let message = &task.message;
        let mut request = Request {
            id: message.id.clone(),
            sent_at: message.sent_at,
            is_shown: task.is_shown,
            restart_at: None,
            overdue_at: Some(message.sent_at.plus(INTERVAL * 3)),
        };

        let mut since = Time::default();
        if let Some(deadlines) = self.reminders.deadlines(&message.id, timer(now)) {
            since = deadlines.since;
            request.restart_at = deadlines.reminder_at;
            request.overdue_at = deadlines.overdue_at;
        }
        if task.reported_at >= Some(since) {
            request.overdue_at = None;
        }
        request
    }

    fn facts(&self, now: Time) -> Agent {
        let unseen = self.tasks.iter().find(|task| !task.is_shown);
        let requests = self.tasks.iter().map(|task| self.request(task, now));
        Agent {
            name: self.name.clone(),
            session: self.session,
            gathered_at: now,
            last_hook_at: self.last_hook_at,
            is_paused: false,
            start: self.start,
            recent_starts: self.starts.clone(),
            attempt: self.attempt,
            outage: self.outage,
            mail_due_at: unseen.map(|task| task.message.sent_at),
            requests: requests.collect(),
            leads_unattended: false,
            has_successor: false,
        }
    }

    fn is_spare(&self) -> bool {
        self.session == SessionState::Idle
            && self.start == Startable::Yes
            && self.attempt.is_none()
            && self.tasks.is_empty()
    }

    fn person_knows_of(&self, task: &Task) -> bool {
        let stopped_it =
            matches!(self.start, Startable::StoppedAt(at) if at >= task.message.sent_at);
        let knows_of_outage = self.outage.is_some_and(|outage| outage.is_reported);
        stopped_it || knows_of_outage || task.reported_at.is_some()
    }
}

fn timer(now: Time) -> Timer {
    Timer {
        after: Some(INTERVAL),
        now,
        idle_since: None,
    }
}

struct Night {
    now: Time,
    members: Vec<Member>,
    stuck_tasks: Vec<(Id, Hearing)>,
    reported_stuck: Vec<Id>,
    look_again: Option<Time>,
    next_id: u32,
}

impl Night {
    fn new() -> Self {
        let mut members =
            Vec::from(["w1", "w2", "w3"].map(|w| Member::new(name(w), Startable::Yes)));
        members.push(Member::new(name("own"), Startable::No));
        Self {
            now: at(60),
            members,
            stuck_tasks: Vec::new(),
            reported_stuck: Vec::new(),
            look_again: None,
            next_id: 0,
        }
    }

    fn new_id(&mut self) -> Id {
        self.next_id += 1;
        Id::of(&self.next_id.to_be_bytes())
    }

    fn member(&mut self, name: &Name) -> &mut Member {
        let mut members = self.members.iter_mut();
        members.find(|member| member.name == *name).unwrap()
    }

    fn situation(&self) -> Situation {
        let spare = self.members.iter().filter(|member| member.is_spare());
        let stuck_tasks = self.stuck_tasks.iter().map(|(id, hearing)| StuckTask {
            id: id.clone(),
            hearing: *hearing,
            is_reported: self.reported_stuck.contains(id),
        });
        Situation {
            now: self.now,
            limits: LIMITS,
            agents: Vec::from_iter(self.members.iter().map(|member| member.facts(self.now))),
            spare: spare.map(|member| member.name.clone()).collect(),
            stuck_tasks: stuck_tasks.collect(),
        }
    }

    fn apply(&mut self, action: Action) {
        let now = self.now;
        match action {
            Action::Start(name) => {
                let running = self.members.iter();
                let running = running.filter(|member| member.session.is_live());
                assert!(running.count() < LIMITS.most_live);
                self.member(&name).run_start_command(now);
            }
            Action::ConfirmStart(name) | Action::DropStart(name) => {
                self.member(&name).attempt = None;
            }
            Action::FailStart(name) => {
                self.member(&name).attempt = None;
                self.member(&name).fail(OutageCause::FailedStart, now);
            }
            Action::EndIdle(name) => {
                assert!(self.member(&name).is_spare());
                self.member(&name).kill();
            }
            Action::RecordCrash(name) => self.member(&name).fail(OutageCause::Crash, now),
            Action::Wake(name) => {
                self.member(&name).begin_try(now);
                self.member(&name).take_turn(now);
            }
            Action::ReportOutage(name) => {
                let outage = self.member(&name).outage.as_mut().unwrap();
                assert_eq!(outage.limited_until(now), None);
                outage.is_reported = true;
            }
            Action::Escalate(name, ids) => {
                for task in &mut self.member(&name).tasks {
                    if ids.contains(&task.message.id) {
                        task.reported_at = Some(now);
                    }
                }
            }
            Action::ReportStuck(ids) => self.reported_stuck.extend(ids),
            Action::ReportCap(..) => {}
            Action::PassOn(_) | Action::StopForBilling(_) => panic!("no cause for {action:?}"),
        }
    }

    /// Does as the worker does until nothing is due, and then checks the promise.
    fn look(&mut self) {
        for _ in 0..MAX_LOOKS_AT_ONCE {
            for member in &mut self.members {
                member.review(self.now);
            }
            let plan = reconcile(&self.situation());
            self.look_again = plan.look_again;
            for action in plan.actions {
                self.apply(action);
            }

            if self.look_again.is_none_or(|at| at > self.now) {
                self.check_promise();
                return;
            }
        }
        panic!("the plans never came to rest");
    }

    fn check_promise(&self) {
        if self.look_again.is_some() {
            return;
        }
        for member in &self.members {
            for task in &member.tasks {
                assert!(member.person_knows_of(task), "{} is silent", member.name);
            }
        }
        for (id, hearing) in &self.stuck_tasks {
            assert!(*hearing == Hearing::Hears || self.reported_stuck.contains(id));
        }
    }

    fn pass(&mut self, span: Duration) {
        let end = self.now.plus(span);
        while let Some(at) = self.look_again
            && at <= end
        {
            self.now = at;
            self.look();
        }
        self.now = end;
    }

    fn assign(&mut self, index: usize) {
        let message = Message {
            id: self.new_id(),
            sent_at: self.now,
            ..request()
        };
        let member = &mut self.members[index];
        member.tasks.push(Task {
            message,
            is_shown: false,
            reported_at: None,
        });
        if member.session == SessionState::Idle {
            member.take_turn(self.now);
        }
    }

    fn reboot(&mut self, downtime: Duration) {
        for member in &mut self.members {
            member.kill();
            if let Some(attempt) = &mut member.attempt {
                attempt.state = AttemptState::Lost;
            }
        }
        self.now = self.now.plus(downtime);
    }

    fn random_event(&mut self, random: &mut Rng) {
        let now = self.now;
        let index = random.usize(..self.members.len());
        let member = &mut self.members[index];

        match random.u8(0..12) {
            0..4 => self.assign(index),
            4..7 => member.health = random_health(random, now),
            7 => member.kill(),
            8 if member.start == Startable::No => member.take_turn(now),
            8 if member.session == SessionState::Idle => member.session = SessionState::Blocked,
            9 if member.start == Startable::Yes => {
                member.kill();
                member.attempt = None;
                member.start = Startable::StoppedAt(now);
            }
            10 => {
                let hearings = [Hearing::Hears, Hearing::Deaf, Hearing::SilentSince(now)];
                let id = self.new_id();
                self.stuck_tasks
                    .push((id, random.choice(hearings).unwrap()));
            }
            11 => self.reboot(MINUTE * random.u32(0..300)),
            _ => {}
        }
        self.look();
    }

    fn random(random: &mut Rng) -> Self {
        let mut night = Self::new();
        for _ in 0..25 {
            night.random_event(random);
            night.pass(Duration::from_secs(random.u64(0..400)));
        }
        night
    }
}

fn random_health(random: &mut Rng, now: Time) -> Health {
    let reset = now.plus(MINUTE * random.u32(1..120));
    let healths = [
        Health::Good,
        Health::Forgetful,
        Health::ApiDown,
        Health::LimitedUntil(reset),
        Health::Crashes,
        Health::StartFails,
        Health::StartHangs,
    ];
    random.choice(healths).unwrap()
}

#[test]
fn while_the_failures_last_the_person_comes_to_know_of_every_open_task() {
    for_seeds(|random| {
        let mut night = Night::random(random);
        night.pass(MINUTE * 180);

        for member in &night.members {
            for task in &member.tasks {
                assert!(member.person_knows_of(task), "{} is silent", member.name);
            }
        }
    });
}

#[test]
fn once_the_failures_are_over_all_work_that_was_cut_short_gets_done_with_no_help() {
    for_seeds(|random| {
        let mut night = Night::random(random);
        for member in &mut night.members {
            member.health = Health::Good;
        }
        night.reboot(MINUTE);
        night.look();
        night.pass(MINUTE * 180);

        let startable = night.members.iter();
        for member in startable.filter(|member| member.start == Startable::Yes) {
            // What is left is what the agent was reminded of in vain, and the person was told of.
            for task in &member.tasks {
                assert!(task.is_shown && task.reported_at.is_some());
                assert_eq!(member.session, SessionState::Ended);
            }
        }
    });
}
