//! One hook call: whose it is, what kind, and what is left to do after it.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::input::Input;
use super::output::Output;
use super::{CATCH_UP, Options};
use crate::client::HookEvent;
use crate::context::Context;
use crate::mail::Arrival;
use crate::model::Name;
use crate::model::{Activity, Mode, Session, SessionId};
use crate::platform::{self, Process};
use crate::store::{Alert, Backlog, Job, Lock};
use crate::sync::Pulls;

/// A hook waits this long for a catch-up. If it takes longer it goes on alone, and rings when it is done.
const CATCH_UP_PATIENCE: Duration = Duration::from_secs(4);
const MOST_ALERTS: usize = 5;
/// Programs that stand between a client and its hook.
const WRAPPERS: [&str; 7] = ["sh", "bash", "dash", "zsh", "fish", "env", "timeout"];

pub(super) struct Call<'a> {
    pub cx: &'a Context,
    pub options: &'a Options,
    pub input: &'a Input,
    pub cwd: &'a Path,
    pub moment: HookEvent,
    pub name: Name,
    /// `None` when the hook is run by hand.
    pub session: Option<Session>,
    /// The session has only now come to its name.
    pub is_newcomer: bool,
}

pub(super) fn handle(cx: &Context, options: &Options, input: &Input, cwd: &Path) -> Result<i32> {
    let event = input.hook_event_name.get();
    let Some(moment) = event.map_or(Some(HookEvent::Prompt), |event| options.client.moment(event)) else {
        options.explain(|| format!("{:?} is not an event that agent-mail uses", event.unwrap_or_default()));
        return Ok(0);
    };
    let pulls = cx.pulls();
    if matches!(moment, HookEvent::Start | HookEvent::Prompt | HookEvent::AfterTools | HookEvent::Stop) {
        catch_up(cx, pulls == Pulls::New, options)?;
    }
    let Some(call) = Call::identify(cx, options, input, cwd, moment)? else { return Ok(0) };
    options.explain(|| {
        format!("{} for {}, in {}", options.client.event(moment), call.name, cx.store.project.store.display())
    });
    let code = call.dispatch();
    if moment != HookEvent::BeforeTool {
        call.hand_over(pulls != Pulls::Unwatched)?;
    }
    code
}

/// Finishes what a killed sender left undone, and takes in what a `git pull` brought.
fn catch_up(cx: &Context, has_pulled: bool, options: &Options) -> Result<()> {
    let store = &cx.store;
    let is_abandoned =
        || Ok::<_, anyhow::Error>(store.spool.backlog()? == Backlog::Mail && !store.locks.is_held(Lock::Store));
    // An import that is still running has had its wait, and in a partial clone may be waiting for the network.
    let has_pulled = has_pulled && !store.locks.is_held(Lock::Import);
    if !(has_pulled || store.inboxes.need_healing() || is_abandoned()?) {
        return Ok(());
    }
    options.explain(|| "the store is behind; catching up".to_owned());
    let (mut child, start) = (cx.spawn_self(CATCH_UP)?, Instant::now());
    while child.try_wait()?.is_none() && start.elapsed() < CATCH_UP_PATIENCE {
        std::thread::sleep(Duration::from_millis(1));
    }
    Ok(())
}

impl<'a> Call<'a> {
    fn identify(
        cx: &'a Context,
        options: &'a Options,
        input: &'a Input,
        cwd: &'a Path,
        moment: HookEvent,
    ) -> Result<Option<Self>> {
        let call =
            |name, session, is_newcomer| Ok(Some(Self { cx, options, input, cwd, moment, name, session, is_newcomer }));
        let nobody = |why: &str| {
            options.explain(|| why.to_owned());
            Ok(None)
        };
        let Some(id) = input.session_id.get().and_then(SessionId::new) else {
            return match cx.env.name()?.filter(|name| !name.is_reserved()) {
                Some(name) => call(name, None, false),
                None => nobody(
                    "the input has no session_id and AGENT_MAIL_NAME is not set, so there is nobody to deliver to",
                ),
            };
        };
        let asked = cx.env.usable_name();
        let is_current = |it: &Session| !it.ended && it.via.is_some() && (asked.is_none() || asked == it.started_with);
        let may_bind = input.agent_id.get().is_none()
            && matches!(
                moment,
                HookEvent::Start | HookEvent::Prompt | HookEvent::BeforeTool | HookEvent::AfterTools | HookEvent::Stop
            );
        let (session, is_newcomer) = match cx.store.sessions.get(&id)? {
            Some(session) if !may_bind || (moment != HookEvent::Start && is_current(&session)) => (session, false),
            // Only an answer that reaches the model can tell a session its name.
            None if !may_bind || !matches!(moment, HookEvent::Start | HookEvent::Prompt | HookEvent::AfterTools) => {
                return nobody("this session has not joined; it will at its next prompt");
            }
            _ => cx.bind(Arrival {
                process: client_process(cx, options, &id),
                id,
                client: options.client,
                title: input.session_title.get().map(str::to_owned),
                transcript: input.transcript_path.get().filter(|_| options.client.has_proof).map(Into::into),
                via: Some(options.via.clone()),
                after_clear: input.source.is("clear"),
            })?,
        };
        if session.via.as_ref().is_some_and(|via| *via != options.via) {
            return nobody("another installed copy of the hook serves this session");
        }
        // Leaving ends its mail, and not the others' reservations.
        if (session.left && moment != HookEvent::BeforeTool) || (session.ended && !may_bind) {
            return nobody("this session has left; `msg join NAME` brings it back");
        }
        call(session.name.clone(), Some(session), is_newcomer)
    }

    fn dispatch(&self) -> Result<i32> {
        if let Some(agent) = self.input.agent_id.get().and_then(SessionId::new) {
            self.explain("a subagent never takes its parent's mail");
            return self.in_subagent(&agent).map(|()| 0);
        }
        match self.moment {
            HookEvent::Start | HookEvent::Prompt | HookEvent::AfterTools | HookEvent::Stop => self.deliver()?,
            HookEvent::BeforeTool => self.set_activity(Activity::InTool).and_then(|()| self.before_tool()).map(drop)?,
            HookEvent::Bell if self.options.alerts => self.answer(Output::default())?,
            HookEvent::Bell => return self.answer_bell(),
            HookEvent::ChangedFolder => self.answer(Output { watch: self.bell_to_watch()?, ..Output::default() })?,
            HookEvent::ApiError => self.get_stuck(Activity::Failed)?,
            HookEvent::Notification => self.on_notification()?,
            HookEvent::End => self.end()?,
        }
        Ok(0)
    }

    fn in_subagent(&self, agent: &SessionId) -> Result<()> {
        let mark = |running| {
            self.session.iter().try_for_each(|it| self.cx.store.sessions.set_subagent_in_shell(&it.id, agent, running))
        };
        match self.moment {
            HookEvent::BeforeTool => {
                // After a denial no hook would come to take the mark away.
                let runs = self.before_tool()? && self.input.tool_name.is(self.options.client.shell_tool);
                if runs { mark(true) } else { Ok(()) }
            }
            // The permission was the subagent's to wait for, and the parent may run no hook for long.
            HookEvent::AfterTools if self.activity() == Activity::Blocked => {
                mark(false).and_then(|()| self.set_activity(Activity::Thinking))
            }
            HookEvent::AfterTools => mark(false),
            HookEvent::Notification => self.on_notification(),
            _ => Ok(()),
        }
    }

    fn on_notification(&self) -> Result<()> {
        if self.input.notification_type.is("permission_prompt") {
            self.get_stuck(Activity::Blocked)?;
        } else if self.input.notification_type.is("idle_prompt") {
            // A turn that another hook ends runs no Stop, so this may be the first that we hear of it.
            if self.activity() != Activity::Failed {
                self.set_activity(Activity::Idle)?;
            }
            self.ring_if_mail();
        }
        Ok(())
    }

    fn get_stuck(&self, activity: Activity) -> Result<()> {
        self.set_activity(activity)?;
        self.oversee_if_owing()
    }

    fn end(&self) -> Result<()> {
        let Some(session) = &self.session else { return Ok(()) };
        // Two processes can share one id, and the end of the older is not the end of the session.
        let ours = client_process(self.cx, self.options, &session.id);
        if ours.is_some()
            && session.process.as_ref().is_some_and(|it| Some(it) != ours.as_ref() && it.is_alive() == Some(true))
        {
            return Ok(());
        }
        self.set_activity(Activity::Idle)?;
        self.cx.change_session(&session.id, |session| {
            (session.ended, session.cleared) = (true, self.input.reason.is("clear"))
        })?;
        self.cx.store.watchers.wake();
        self.oversee_if_owing()
    }

    fn oversee_if_owing(&self) -> Result<()> {
        let may_owe =
            self.cx.store.inboxes.may_have_mail(&self.name) || self.cx.store.inboxes.state_file(&self.name).exists();
        if may_owe { self.cx.store.jobs.ask_for(Job::Monitor) } else { Ok(()) }
    }

    fn hand_over(&self, is_shared: bool) -> Result<()> {
        let (cx, store) = (self.cx, &self.cx.store);
        if matches!(self.moment, HookEvent::Start | HookEvent::Prompt) && store.mirror.is_missing() {
            store.jobs.ask_for(Job::Mirror)?;
        }
        let should_poll =
            || is_shared && self.session.is_some() && !store.locks.is_held(Lock::Worker) && cx.syncs_by_itself();
        if store.spool.backlog()? != Backlog::Empty
            || store.jobs.has_any()
            || (self.moment != HookEvent::End && should_poll())
        {
            cx.hand_over();
        }
        Ok(())
    }

    /// Prints the answer, with any alerts for the human.
    pub fn answer(&self, mut output: Output) -> Result<()> {
        let alerts = match self.moment {
            _ if self.mode() != Mode::Attended => Vec::new(),
            HookEvent::BeforeTool | HookEvent::ChangedFolder => Vec::new(),
            // An idle client shows a line for a few seconds only, so the next turn shows it again.
            HookEvent::Bell => self.cx.store.alerts.peek()?,
            _ => self.cx.store.alerts.take()?,
        };
        let most = if self.moment == HookEvent::Bell { 1 } else { MOST_ALERTS };
        output.notes.extend(Alert::first(alerts, most));
        output.render(self.options.client, self.moment).map_or(Ok(()), |text| super::print(&text))
    }

    pub fn mode(&self) -> Mode {
        let by_hand = if self.cx.env.unattended { Mode::OneShot } else { Mode::Attended };
        self.session.as_ref().map_or(by_hand, |session| session.mode)
    }

    pub fn activity(&self) -> Activity {
        self.session
            .as_ref()
            .and_then(|it| self.cx.store.sessions.activity(&it.id))
            .map_or(Activity::Idle, |(activity, _)| activity)
    }

    pub fn set_activity(&self, activity: Activity) -> Result<()> {
        self.session.iter().try_for_each(|session| self.cx.store.sessions.set_activity(&session.id, activity))
    }

    pub fn ring_if_mail(&self) {
        if self.options.client.can_wake && self.cx.store.inboxes.may_have_mail(&self.name) {
            self.cx.store.bells.ring(&self.name);
        }
    }

    pub fn explain(&self, why: &str) {
        self.options.explain(|| why.to_owned());
    }
}

fn client_process(cx: &Context, options: &Options, id: &SessionId) -> Option<Process> {
    let pid = match options.client.pid_variable {
        // The variable may be an outer session's, inherited by a client that it started.
        Some(_) => {
            cx.env
                .clients
                .iter()
                .find(|it| it.client.name == options.client.name && it.session.as_ref() == Some(id))?
                .pid?
        }
        None => platform::ancestors().find(|(_, name)| !WRAPPERS.contains(&name.as_str()))?.0,
    };
    Process::find(pid)
}
