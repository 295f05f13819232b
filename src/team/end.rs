//! Ending a team, and cleaning up after it.
//!
//! Whether a team is to end follows from the present state: its goals, the time, and whether its
//! members have been stopped. Each step of the end can be done twice, and the record changes last,
//! so the next worker finishes an end that a killed one began.

use std::time::Duration;

use anyhow::Result;

use super::record::{Cause, Checkout, End, Member, Team, is_team_running};
use super::{checkouts, goals, keeping, names, summary};
use crate::agents::stop;
use crate::context::Context;
use crate::error::ErrorKind::Refused;
use crate::error::one_line;
use crate::model::{Name, StopReason, TaskState};
use crate::store::Lock;
use crate::tasks::board;

/// How long a command waits for the team's lock, which the worker holds while it ends a team.
const LOCK_WAIT: Duration = Duration::from_secs(30);

/// What decides whether a team is to end.
struct Facts {
    /// The state of each goal. A goal that was purged counts as cancelled.
    goals: Vec<TaskState>,
    is_time_up: bool,
    /// For each active member, why it is stopped, if it is.
    stops: Vec<Option<StopReason>>,
}

/// Runs `work` as the only process that changes the team.
pub fn with_team_lock<T>(cx: &Context, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let output = cx.store.locks.try_with_lock(Lock::Team, LOCK_WAIT, work)?;
    output.ok_or_else(|| {
        Refused.error(
            "another `msg team` is still at work",
            "wait for it to finish, and run this again",
        )
    })
}

/// Ends the team if that is due. Returns whether there is still a team to watch.
pub fn end_if_due(cx: &Context) -> Result<bool> {
    if !is_team_running(&cx.files) {
        return Ok(false);
    }

    // While `msg team` holds the lock, the team is half made.
    let locks = &cx.store.locks;
    let is_running = locks.try_with_lock(Lock::Team, Duration::ZERO, || end_if_due_locked(cx))?;
    Ok(is_running.unwrap_or(true))
}

/// As [`end_if_due`], for a caller that holds the team's lock.
pub fn end_if_due_locked(cx: &Context) -> Result<bool> {
    let Some(mut team) = Team::load(&cx.files)?.filter(Team::is_running) else {
        return Ok(false);
    };
    adopt_open_goals(cx, &mut team)?;
    if !team.has_lead_here {
        follow_earlier_end(cx, &mut team)?;
    }
    let Some(cause) = cause_of_end(&gather_facts(cx, &team)?) else {
        return Ok(true);
    };

    // The summary tells how the tasks stood at the end. Once its holder is stopped, any is stuck.
    let rows = board::list(cx, team.started_at);

    let mut still_going = Vec::new();
    for name in team.active_names() {
        if stop::stopped(&cx.files, &name)?.is_none() {
            still_going.push(name);
        }
    }
    stop::stop(cx, &still_going, StopReason::TeamEnded)?;

    // A person who stops the team knows of it, and a billing error has an alert of its own.
    if !matches!(cause, Cause::Stopped | Cause::Billing) {
        summary::tell_person(cx, &team, cause, rows)?;
    }

    team.end = Some(End {
        at: cx.now(),
        cause,
    });
    team.save(&cx.files)?;
    Ok(false)
}

/// Records the goals that a killed command has assigned, and those that the lead's machine has
/// added since this one joined.
fn adopt_open_goals(cx: &Context, team: &mut Team) -> Result<()> {
    // The goals on record are cheaper to look up, and one that is open settles the matter.
    for id in &team.goals {
        let goal = cx.db.tasks()?.get(id)?;
        if goal.is_some_and(|goal| goal.state.is_open()) {
            return Ok(());
        }
    }

    for goal in goals::open(cx)? {
        if goal.to.contains(&team.lead) {
            team.goals.push(goal.id);
            team.save(&cx.files)?;
        }
    }
    Ok(())
}

/// Takes over an earlier end that the person at the lead's machine has set since `msg team` last
/// ran here. A later end is not taken over, since mail must not extend how long agents run here.
fn follow_earlier_end(cx: &Context, team: &mut Team) -> Result<()> {
    for id in &team.goals {
        let goal = cx.db.tasks()?.get(id)?;
        let Some(goal) = goal.filter(|goal| goal.state.is_open()) else {
            continue;
        };

        let origin = goals::origin_of(cx, &goal)?;
        if let Some(until) = origin.until
            && until < team.until
            && origin.terms_given_at > team.renewed_at
        {
            team.until = until;
            team.save(&cx.files)?;
        }
    }
    Ok(())
}

fn gather_facts(cx: &Context, team: &Team) -> Result<Facts> {
    let mut goals = Vec::new();
    for id in &team.goals {
        let goal = cx.db.tasks()?.get(id)?;
        goals.push(goal.map_or(TaskState::Cancelled, |goal| goal.state));
    }

    let mut stops = Vec::new();
    for member in team.active_members() {
        let stopped = stop::stopped(&cx.files, &member.name)?;
        stops.push(stopped.map(|stopped| stopped.reason));
    }

    Ok(Facts {
        goals,
        is_time_up: cx.now() >= team.until,
        stops,
    })
}

/// The causes that bring a summary come first, because ending a team stops its members: an end that
/// was interrupted must not pass for a stop by the person.
fn cause_of_end(facts: &Facts) -> Option<Cause> {
    if facts.goals.is_empty() {
        return Some(Cause::Stopped);
    }
    if !facts.goals.iter().any(|state| state.is_open()) {
        return Some(outcome_of(&facts.goals));
    }
    if facts.is_time_up {
        return Some(Cause::TimeUp);
    }

    if facts.stops.iter().any(Option::is_none) {
        None
    } else if facts.stops.contains(&Some(StopReason::Billing)) {
        Some(Cause::Billing)
    } else {
        Some(Cause::Stopped)
    }
}

fn outcome_of(goals: &[TaskState]) -> Cause {
    if goals.contains(&TaskState::Failed) {
        Cause::Failed
    } else if goals.contains(&TaskState::Done) {
        Cause::Done
    } else {
        Cause::Cancelled
    }
}

/// Stops every member of the team, and no other agent. Returns those that were running.
pub fn stop_team(cx: &Context) -> Result<Vec<Name>> {
    let Some(team) = Team::load(&cx.files)? else {
        return Ok(Vec::new());
    };
    let were_running = stop::stop(cx, &team.active_names(), StopReason::Person)?;
    with_team_lock(cx, || end_if_due_locked(cx))?;
    Ok(were_running)
}

/// The names that have left the team, and still have a worktree.
pub fn retired_names(cx: &Context) -> Result<Vec<Name>> {
    let mut members = Team::load(&cx.files)?.map_or(Vec::new(), |team| team.members);
    members.retain(|member| !member.is_active && member.checkout.is_some());
    Ok(members.into_iter().map(|member| member.name).collect())
}

/// What `msg stop --clean` has done, in one line for each worktree.
#[derive(Default)]
pub struct Cleaning {
    pub removed: Vec<String>,
    pub kept: Vec<String>,
}

impl Cleaning {
    pub fn lines(&self) -> Vec<String> {
        let removed = self.removed.iter().map(|what| format!("removed {what}"));
        let kept = self.kept.iter().map(|what| format!("kept {what}"));
        removed.chain(kept).collect()
    }
}

/// Removes the worktrees and branches of the members that `is_chosen` accepts, as far as they hold
/// nothing that has not landed. The caller has stopped those members.
pub fn clean(cx: &Context, is_chosen: impl Fn(&Name) -> bool) -> Result<Cleaning> {
    with_team_lock(cx, || {
        let mut cleaning = Cleaning::default();
        let Some(mut team) = Team::load(&cx.files)? else {
            return Ok(cleaning);
        };

        for index in 0..team.members.len() {
            if is_chosen(&team.members[index].name) {
                clean_member(cx, &mut team.members[index], &mut cleaning);
                team.save(&cx.files)?;
            }
        }
        Ok(cleaning)
    })
}

/// A worktree that cannot be cleaned is reported as kept, and does not hold up the others.
fn clean_member(cx: &Context, member: &mut Member, cleaning: &mut Cleaning) {
    let Some(checkout) = member.checkout.clone() else {
        return;
    };
    let both = format!(
        "{} and the branch {}",
        checkout.folder.display(),
        checkout.branch
    );

    let outcome = match keeping::reason_to_keep(cx, &checkout) {
        Ok(Some(reason)) => return cleaning.kept.push(format!("{both}: {reason}")),
        Ok(None) => remove_member(cx, member, &checkout),
        Err(error) => Err(error),
    };
    match outcome {
        Ok(()) => cleaning.removed.push(both),
        Err(error) => cleaning.kept.push(format!("{both}: {}", one_line(&error))),
    }
}

fn remove_member(cx: &Context, member: &mut Member, checkout: &Checkout) -> Result<()> {
    if member.is_active {
        names::retire(cx, &member.name)?;
    }
    member.is_active = false;

    checkouts::remove(cx, checkout)?;
    member.checkout = None;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::TaskState::{Cancelled, Done, Failed, Stuck, Working};

    fn cause(goals: &[TaskState], stops: &[Option<StopReason>]) -> Option<Cause> {
        cause_of_end(&Facts {
            goals: goals.to_vec(),
            is_time_up: false,
            stops: stops.to_vec(),
        })
    }

    #[test]
    fn a_team_goes_on_while_a_goal_is_open_and_a_member_is_not_stopped() {
        assert_eq!(cause(&[Done, Stuck], &[None]), None);
        assert_eq!(cause(&[Working], &[Some(StopReason::Person), None]), None);
    }

    #[test]
    fn a_failed_goal_is_not_hidden_by_one_that_is_done() {
        assert_eq!(cause(&[Done, Failed], &[None]), Some(Cause::Failed));
        assert_eq!(cause(&[Cancelled, Done], &[None]), Some(Cause::Done));
    }

    #[test]
    fn an_end_that_was_interrupted_keeps_its_cause() {
        let stops = [Some(StopReason::TeamEnded)];
        assert_eq!(cause(&[Done], &stops), Some(Cause::Done));

        let facts = Facts {
            goals: vec![Working],
            is_time_up: true,
            stops: stops.to_vec(),
        };
        assert_eq!(cause_of_end(&facts), Some(Cause::TimeUp));
    }

    #[test]
    fn a_team_that_never_got_its_goal_is_stopped() {
        assert_eq!(cause(&[], &[None]), Some(Cause::Stopped));
    }
}
