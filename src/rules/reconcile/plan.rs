//! Deciding the next actions from a situation, and when to look again.
//!
//! Doing an action changes the facts that called for it, so a plan may be made as often as anyone
//! likes. An action that others depend on ends the plan for its agent, and asks for another look at
//! once.

use std::time::Duration;

use super::situation::{
    Agent, AttemptFacts, AttemptState, Hearing, Request, SessionState, Situation, Startable,
};
use crate::model::{Id, Name, OutageCause, Time};

/// A start is given this much more than `agents.wait`. The command may be `msg start`, which waits
/// that long itself, and whose error says more than ours.
const EXTRA_WAIT: Duration = Duration::from_secs(1);

/// Nothing wakes the worker when a start command exits.
const START_POLL: Duration = Duration::from_secs(1);

/// How often to look whether a cap still holds a start back.
const CAP_POLL: Duration = Duration::from_secs(30);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    /// Run the name's start command.
    Start(Name),
    /// Record that the start under way has worked.
    ConfirmStart(Name),
    /// End the start under way, begin or continue an outage, and tell those who wait.
    FailStart(Name),
    /// End the start under way, which is nobody's failure.
    DropStart(Name),
    /// Tell those who wait that a cap holds the start back.
    ReportCap(Name, Cap),
    /// End an idle agent, to make room for one that has work.
    EndIdle(Name),
    /// Begin an outage for a session that ended in the middle of a turn.
    RecordCrash(Name),
    /// Give a live session another turn after its API error.
    Wake(Name),
    /// Put the name's offer back, at no cost to its tries.
    PassOn(Name),
    /// Stop the agent, or its whole team, and tell the person.
    StopForBilling(Name),
    /// Tell the person that the name's outage goes on.
    ReportOutage(Name),
    /// Tell the senders and the person that these messages have no answer.
    Escalate(Name, Vec<Id>),
    /// Tell the person of these stuck tasks, whose owners cannot hear.
    ReportStuck(Vec<Id>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cap {
    LiveAgents,
    StartsPerHour,
}

#[derive(Debug, Default)]
pub struct Plan {
    pub actions: Vec<Action>,
    /// When time alone will next call for an action. `None` if it never will.
    pub look_again: Option<Time>,
}

pub fn reconcile(situation: &Situation) -> Plan {
    let running = situation
        .agents
        .iter()
        .filter(|agent| agent.session.is_live() || agent.attempt.is_some());
    let mut planner = Planner {
        situation,
        now: situation.now,
        running: running.count(),
        spare: situation.spare.iter(),
        plan: Plan::default(),
    };

    for agent in &situation.agents {
        planner.plan_agent(agent);
    }
    planner.report_stuck_tasks();
    planner.plan
}

struct Planner<'a> {
    situation: &'a Situation,
    now: Time,
    /// How many agents are live or being started, with those that this plan starts.
    running: usize,
    /// The spare agents that this plan does not end yet.
    spare: std::slice::Iter<'a, Name>,
    plan: Plan,
}

impl Planner<'_> {
    fn plan_agent(&mut self, agent: &Agent) {
        if let Some(attempt) = agent.attempt {
            self.judge_attempt(agent, attempt);
            return;
        }
        if let Some(action) = self.response_to_failure(agent) {
            self.act_and_look_again(action);
            return;
        }
        // An agent that works for a long time before each failure is tried again at once, so its
        // report cannot wait for a moment at which it is down.
        if self.has_failed_past_patience(agent) {
            self.act_and_look_again(Action::ReportOutage(agent.name.clone()));
            return;
        }
        if let Some(action) = self.way_to_resume(agent) {
            self.act_and_look_again(action);
            return;
        }

        self.report_outage(agent);
        self.escalate(agent);
    }

    fn judge_attempt(&mut self, agent: &Agent, attempt: AttemptFacts) {
        let name = agent.name.clone();
        let is_late = self.now.distance(attempt.at) > self.situation.limits.start_wait + EXTRA_WAIT;

        let action = match attempt.state {
            AttemptState::Worked => Action::ConfirmStart(name),
            AttemptState::Lost => Action::DropStart(name),
            AttemptState::Waiting if !is_late => {
                self.look_again_at(self.now.plus(START_POLL));
                return;
            }
            _ if attempt.is_needed => Action::FailStart(name),
            _ => Action::DropStart(name),
        };
        self.act_and_look_again(action);
    }

    fn response_to_failure(&self, agent: &Agent) -> Option<Action> {
        let name = agent.name.clone();
        let is_stopped = matches!(agent.start, Startable::StoppedAt(_));

        if let Some(outage) = agent.outage
            && outage.cause == OutageCause::Billing
            && !outage.is_reported
        {
            return Some(Action::StopForBilling(name));
        }
        if agent.session == SessionState::Crashed
            && agent.outage.is_none()
            && agent.start == Startable::Yes
            && agent.has_work()
        {
            return Some(Action::RecordCrash(name));
        }

        // A free agent can take over only one task, so the next is decided at the next look.
        let has_passed_one_on = self
            .plan
            .actions
            .iter()
            .any(|action| matches!(action, Action::PassOn(_)));
        let is_down = !agent.session.is_live() || agent.session == SessionState::Failed;
        let stays_down = is_stopped || agent.outage.is_some_and(|outage| outage.is_lasting());
        if is_down && stays_down && agent.has_successor && !has_passed_one_on {
            return Some(Action::PassOn(name));
        }
        None
    }

    /// The action that gets the agent going, if it has work and its time has come.
    fn way_to_resume(&mut self, agent: &Agent) -> Option<Action> {
        if agent.is_paused {
            return None;
        }

        if agent.session.is_live() {
            let outage = agent.outage?;
            let is_between_turns =
                matches!(agent.session, SessionState::Idle | SessionState::Failed);
            if is_between_turns && agent.has_work() && self.is_due(outage.next_try(self.now)) {
                return Some(Action::Wake(agent.name.clone()));
            }
            return None;
        }

        if agent.start != Startable::Yes {
            return None;
        }
        let mut start_at = self.start_wanted_at(agent)?;
        if let Some(outage) = agent.outage {
            start_at = start_at.max(outage.next_try(self.now));
        }
        if !self.is_due(start_at) {
            return None;
        }
        self.start_within_caps(agent)
    }

    /// When the agent's work calls for a start, if there were no outage to wait for.
    fn start_wanted_at(&self, agent: &Agent) -> Option<Time> {
        if agent.was_cut_short() && agent.has_duties() {
            return Some(self.now);
        }

        let mut times = Vec::from_iter(agent.mail_due_at);
        if agent.session != SessionState::Absent {
            let restarts = agent.requests.iter();
            times.extend(restarts.filter_map(|request| request.restart_at));
        }
        times.into_iter().min()
    }

    fn start_within_caps(&mut self, agent: &Agent) -> Option<Action> {
        let name = agent.name.clone();
        let limits = self.situation.limits;

        let cap = if !limits.allows_start(&agent.recent_starts, self.now) {
            Cap::StartsPerHour
        } else if self.running < limits.most_live {
            self.running += 1;
            return Some(Action::Start(name));
        } else if let Some(spare) = self.spare.next() {
            return Some(Action::EndIdle(spare.clone()));
        } else {
            Cap::LiveAgents
        };

        self.plan.actions.push(Action::ReportCap(name, cap));
        self.look_again_at(self.now.plus(CAP_POLL));
        None
    }

    fn has_failed_past_patience(&self, agent: &Agent) -> bool {
        if let Some(outage) = agent.unreported_outage()
            && let Some(patience) = self.situation.limits.patience
        {
            return outage.failed_at >= outage.unexplained_since().plus(patience);
        }
        false
    }

    /// A limit whose reset is known needs nothing of the person, however long it lasts.
    fn report_outage(&mut self, agent: &Agent) {
        let Some(outage) = agent.unreported_outage() else {
            return;
        };
        let Some(patience) = self.situation.limits.patience else {
            return;
        };

        // A session that is in a turn may be about to show that the outage is over.
        let mut since = outage.unexplained_since();
        if agent.session.is_live() && agent.session != SessionState::Failed {
            since = since.max(agent.last_hook_at);
        }
        if self.is_due(since.plus(patience)) {
            let action = Action::ReportOutage(agent.name.clone());
            self.plan.actions.push(action);
        }
    }

    fn escalate(&mut self, agent: &Agent) {
        let mut overdue = Vec::new();
        for request in &agent.requests {
            let Some(overdue_at) = request.overdue_at else {
                continue;
            };
            if is_excused(agent, request) {
                continue;
            }

            // Only a request that was overdue by then has been looked at for reasons to wait.
            if overdue_at <= agent.gathered_at {
                overdue.push(request.id.clone());
            } else {
                self.look_again_at(overdue_at);
            }
        }

        if !overdue.is_empty() {
            let action = Action::Escalate(agent.name.clone(), overdue);
            self.plan.actions.push(action);
        }
    }

    fn report_stuck_tasks(&mut self) {
        let mut unheard = Vec::new();
        for task in &self.situation.stuck_tasks {
            let patience = self.situation.limits.patience;
            if !task.is_reported
                && task.hearing != Hearing::Stopped
                && let Some(from) = task.hearing.needs_person_from(patience)
                && self.is_due(from)
            {
                unheard.push(task.id.clone());
            }
        }

        if !unheard.is_empty() {
            self.plan.actions.push(Action::ReportStuck(unheard));
        }
    }

    /// Whether the time has come. If it has not, the plan looks again when it does.
    fn is_due(&mut self, at: Time) -> bool {
        if at <= self.now {
            return true;
        }
        self.look_again_at(at);
        false
    }

    fn act_and_look_again(&mut self, action: Action) {
        self.plan.actions.push(action);
        self.look_again_at(self.now);
    }

    fn look_again_at(&mut self, at: Time) {
        let earlier = self.plan.look_again.unwrap_or(at);
        self.plan.look_again = Some(earlier.min(at));
    }
}

/// Whether the person knows why the request has no answer, or will be told in another way.
fn is_excused(agent: &Agent, request: &Request) -> bool {
    if let Startable::StoppedAt(stopped_at) = agent.start
        && !agent.session.is_live()
    {
        return request.sent_at <= stopped_at;
    }
    if agent.is_paused {
        return request.is_shown && agent.session.is_live();
    }
    agent.has_work() && agent.outage_being_tried().is_some()
}
