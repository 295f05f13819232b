//! The steps of `msg team`, in their order.
//!
//! The team's record is saved before its first worktree is made. If a later step fails, or the
//! command is killed, that record is what gets the agents stopped that have been started.

use std::path::Path;

use anyhow::Result;

use super::plan::{self, Plan};
use super::request::{StartedTeam, TeamRequest};
use super::{check, launch, preflight};
use crate::agents::{grant, stop};
use crate::clients::Client;
use crate::context::{Context, FileContext};
use crate::env::Env;
use crate::error::ErrorKind::Invalid;
use crate::model::{Name, StopReason};
use crate::rules::secrets;
use crate::session::{Actor, pause};
use crate::setup::init::init;
use crate::setup::options::InitOptions;
use crate::setup::report::Report;
use crate::store::Job;
use crate::tasks::landing::Branch;
use crate::team::goals::{self, Brief};
use crate::team::record::Team;
use crate::team::{checkouts, end, names};
use crate::text;
use crate::worker::{sync_now, upkeep};

/// Is told of each change to the user's settings, and of each step that may take long.
pub type OnStep<'a> = &'a dyn Fn(&str);

/// Starts a team in the project around `dir`, or brings the one that is there up to the request.
pub fn start_team(
    dir: &Path,
    env: &Env,
    request: &TeamRequest,
    on_step: OnStep,
) -> Result<(Context, StartedTeam)> {
    preflight::refuse_client(env)?;
    let project = preflight::find_project(dir, env)?;
    let last = Team::load(&FileContext::new(project, env.without_key()))?;
    check_goal(request, last.as_ref())?;

    let client = plan::choose_client(request, last.as_ref())?;
    grant::describe(client, None, "")?;
    preflight::find_client(client)?;

    let (cx, report) = install(dir, env, client)?;
    for change in &report.changes {
        on_step(change);
    }
    let person = preflight::person_at_work(&cx, request.given_name.clone())?;
    fetch_other_teams(&cx, request)?;

    let mut run = Run {
        request,
        person,
        client,
        on_step,
        report,
    };
    let started = upkeep::run(&cx, || end::with_team_lock(&cx, || run.take_steps(&cx)))?;

    // The settings have changed, and with them what the worker has to watch.
    let cx = cx.reopen()?;
    cx.store.jobs.request(Job::Monitor)?;
    upkeep::finish(&cx);
    Ok((cx, started))
}

/// As [`start_team`], for a server, which has its project open and shows no steps.
pub fn start_team_in(cx: &Context, request: &TeamRequest) -> Result<(Context, StartedTeam)> {
    start_team(cx.store.project.worktree(), &cx.env, request, &|_step| {})
}

/// Finds what would keep the goal from being sent, while nothing has been started for it.
fn check_goal(request: &TeamRequest, last: Option<&Team>) -> Result<()> {
    let Some(goal) = &request.goal else {
        if last.is_none() && !request.joins {
            return Err(plan::no_goal_error());
        }
        return Ok(());
    };

    if goal.trim().is_empty() {
        return Err(Invalid.error("the goal is empty", "say what the team is to build"));
    }
    for words in [Some(goal), request.check.as_ref()].into_iter().flatten() {
        if let Some(kind) = secrets::find(words) {
            return Err(Invalid.error(
                format!("the goal or the check looks like it holds {kind}"),
                "both stay in git for good, so say where the secret is instead",
            ));
        }
    }
    Ok(())
}

/// Does as `msg init --client CLIENT` does, which adds only what is missing.
fn install(dir: &Path, env: &Env, client: &'static Client) -> Result<(Context, Report)> {
    let options = InitOptions {
        clients: vec![client],
        ..InitOptions::default()
    };
    init(dir, env.clone(), &options, None)
}

/// Another machine's goal and names decide what is done here. A team of our own can start without
/// the network, though.
fn fetch_other_teams(cx: &Context, request: &TeamRequest) -> Result<()> {
    if !cx.settings().pushes_mail_branch() {
        return Ok(());
    }
    match sync_now::sync(cx) {
        Err(error) if request.joins => Err(error),
        Err(error) => {
            cx.add_note(format!("mail is not shared at the moment: {error:#}"));
            Ok(())
        }
        Ok(_) => Ok(()),
    }
}

/// One run of the command, once the project is set up.
struct Run<'a> {
    request: &'a TeamRequest,
    person: Actor,
    client: &'static Client,
    on_step: OnStep<'a>,
    report: Report,
}

impl Run<'_> {
    /// The caller holds the team's lock.
    fn take_steps(&mut self, before: &Context) -> Result<StartedTeam> {
        // A team whose end is due gets its summary first, and does not run on unnoticed.
        end::end_if_due_locked(before)?;
        let last = Team::load(&before.files)?;
        let mut plan = plan::plan(before, self.request, last.as_ref())?;

        checkouts::check_free(before, &plan.team)?;

        let check = check::choose(before, self.request)?;
        if check != check::NO_CHECK {
            (self.on_step)(&format!(
                "running the check once: {}",
                text::line(&check, 200)
            ));
        }
        let branch = self.request.branch.as_deref();
        check::try_and_set(before, &check, branch, &mut self.report)?;

        let cx = before.reopen()?;
        if let Some(last) = &last {
            stop_outdated(&cx, last, &plan.team, has_new_landing(before, &cx))?;
        }
        plan.team.save(&cx.files)?;

        let was_running = last.is_some_and(|last| last.is_running());
        let outcome = self.set_to_work(&cx, &mut plan, check);
        if outcome.is_err() && !was_running {
            stop::stop(&cx, &plan.team.active_names(), StopReason::TeamEnded)?;
            end::end_if_due_locked(&cx)?;
        }
        outcome
    }

    fn set_to_work(&mut self, cx: &Context, plan: &mut Plan, check: String) -> Result<StartedTeam> {
        let landing = Branch::of(cx)?;
        let branch = landing.shown();
        let tip = landing.start(cx)?;
        preflight::note_unseen_work(cx, &tip, &branch, &mut self.report)?;

        checkouts::provide(cx, &mut plan.team, &tip)?;
        // Most clients look for their hooks in each worktree.
        install(&cx.store.project.top, &cx.env, self.client)?;
        for member in plan.team.active_members() {
            names::enrol(cx, member)?;
        }

        // The workers go first, so that a client which does not start leaves no goal behind, and
        // the lead finds its goal in its first turn.
        let mut started = self.launch_all(cx, plan, Part::Workers)?;
        if let Some(first) = started.first() {
            launch::check_login(cx, first)?;
        }
        let brief = Brief {
            workers: plan.team.workers,
            branch: &branch,
            until: plan.team.until,
        };
        goals::renew(cx, &self.person, &plan.team.goals, &brief)?;
        if let Some(words) = &self.request.goal {
            self.assign_goal(cx, &mut plan.team, words.trim(), &brief)?;
        }
        started.extend(self.launch_all(cx, plan, Part::Lead)?);

        self.note_pauses(cx, &plan.team)?;
        self.report.notes.extend(cx.files.take_notes());
        Ok(StartedTeam {
            team: plan.team.clone(),
            started,
            grants: grant::describe(self.client, Some(&check), &branch)?,
            is_joinable: landing.shared().is_some() && cx.settings().pushes_mail_branch(),
            check,
            branch,
            report: std::mem::take(&mut self.report),
        })
    }

    /// Returns the names that had to be started.
    fn launch_all(&self, cx: &Context, plan: &Plan, part: Part) -> Result<Vec<Name>> {
        let mut started = Vec::new();
        for member in plan.team.active_members() {
            if member.is_lead == (part == Part::Lead) && launch::launch(cx, plan, member)? {
                started.push(member.name.clone());
            }
        }
        Ok(started)
    }

    fn assign_goal(
        &mut self,
        cx: &Context,
        team: &mut Team,
        words: &str,
        brief: &Brief,
    ) -> Result<()> {
        let goal = goals::assign(cx, &self.person, &team.lead, words, brief)?;
        for earlier in team.goals.iter().filter(|earlier| **earlier != goal) {
            let id = earlier.short();
            self.report.add_note(format!(
                "the earlier goal {id} is still open, and the team works on both; \
                 `msg retract {id}` cancels it"
            ));
        }

        if !team.goals.contains(&goal) {
            team.goals.push(goal);
        }
        team.save(&cx.files)
    }

    fn note_pauses(&mut self, cx: &Context, team: &Team) -> Result<()> {
        for name in team.active_names() {
            if pause::is_paused(&cx.files, &name)? {
                let note = format!("{name} is paused, until `msg signal {name} resume`");
                self.report.add_note(note);
            }
        }
        Ok(())
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Part {
    Lead,
    Workers,
}

fn has_new_landing(before: &Context, after: &Context) -> bool {
    before.settings().task_check != after.settings().task_check
        || before.settings().task_branch != after.settings().task_branch
}

/// Retires the members that the team has no more use for. The others are stopped if they must start
/// anew, since a client takes its arguments and its permissions only at its start.
fn stop_outdated(cx: &Context, last: &Team, team: &Team, has_new_landing: bool) -> Result<()> {
    let wanted = team.active_names();
    let mut kept = Vec::new();
    for name in last.active_names() {
        if wanted.contains(&name) {
            kept.push(name);
        } else {
            names::retire(cx, &name)?;
        }
    }

    let has_new_start =
        last.client != team.client || last.arguments != team.arguments || last.lead != team.lead;
    if has_new_start || has_new_landing {
        stop::stop(cx, &kept, StopReason::TeamEnded)?;
    }
    Ok(())
}
