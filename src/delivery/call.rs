//! One call of a hook, and what the code for every event may do with it.
//!
//! A [`Request`] is the call as the front end has read it. It becomes a [`Hook`] once it is known
//! which name the call is for. A hook that is run by hand has a name but no session, and the
//! methods that change a session then do nothing.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;

use super::client_process;
use crate::clients::Client;
use crate::context::{FileContext, MaybeDatabase};
use crate::inbox::{self, OpenInbox};
use crate::model::{
    Activity, HookAnswer, HookCall, HookEvent, Mode, Name, PromptSource, Session, Time, Verdict,
};
use crate::store::Alert;

/// If a stuck process holds the inbox for longer than this, the mail waits for the next hook.
const INBOX_WAIT: Duration = Duration::from_secs(2);

const MAX_ALERTS: usize = 5;

/// What the front end knows of a call.
pub struct Request<'a> {
    pub client: &'static Client,
    pub call: &'a HookCall,
    pub cwd: &'a Path,
    /// Which installed copy of the hook was called.
    pub via: &'a str,
    /// The bell has two handlers, and this is the one that only shows alerts. The handler that
    /// wakes the session cannot show them, since it runs apart from the screen.
    pub only_alerts: bool,
    /// Whether to skip the catch-up. `hook-prompt` has done it before it delegates a call.
    pub skips_catch_up: bool,
    /// Gives the answer to the client. It succeeds once the answer has left this process.
    pub send_answer: &'a dyn Fn(&HookAnswer) -> Result<()>,
    /// Reports a decision, for `--explain`. Without that flag the text is never formatted.
    pub explain: &'a dyn Fn(&dyn Display),
}

/// A call, once it is known whose it is.
pub struct Hook<'a, C> {
    pub cx: &'a FileContext,
    /// The context that `cx` is part of. In `msg` it has the database.
    pub caller: &'a C,
    pub request: &'a Request<'a>,
    pub name: Name,
    /// `None` when the hook is run by hand.
    pub session: Option<Session>,
    /// Whether the session got its name in this very call.
    pub is_newly_named: bool,
}

impl<C: MaybeDatabase> Hook<'_, C> {
    pub fn event(&self) -> HookEvent {
        self.request.call.event
    }

    /// Whether the call comes between tool calls or at the finish, as opposed to before a turn.
    pub fn is_mid_turn(&self) -> bool {
        matches!(self.event(), HookEvent::AfterTools | HookEvent::Stop)
    }

    /// Whether the call is for a prompt that only our own wake has caused.
    pub fn is_our_wake(&self) -> bool {
        self.event() == HookEvent::Prompt && self.request.call.prompt == PromptSource::Wake
    }

    /// Whether the call is for a prompt that a person has typed.
    pub fn is_persons_prompt(&self) -> bool {
        self.event() == HookEvent::Prompt
            && self.request.call.prompt == PromptSource::User
            && self.mode() == Mode::Attended
            && self.may_have_been_typed_into()
    }

    fn may_have_been_typed_into(&self) -> bool {
        let session = self.session.as_ref();
        match session.and_then(|session| session.process.as_ref()) {
            Some(process) => {
                client_process::may_have_been_typed_into(self.cx, self.request.client, process)
            }
            None => true,
        }
    }

    /// Whether the call may be a subagent's, whose answer the parent never sees.
    pub fn may_be_subagent(&self) -> bool {
        let call = self.request.call;
        if call.subagent.is_some() {
            return true;
        }

        // Some clients do not mark a subagent's calls. There, any call may be a subagent's while
        // the tool that runs subagents is at work.
        match &self.session {
            Some(session) if call.delegates.is_some() => {
                self.cx.store.sessions.is_running_subagent(&session.id)
            }
            _ => false,
        }
    }

    pub fn is_started_by_us(&self) -> bool {
        let session = self.session.as_ref();
        session.is_some_and(|session| session.start_token.is_some())
    }

    pub fn mode(&self) -> Mode {
        match &self.session {
            Some(session) => session.mode,
            None if self.cx.env.unattended => Mode::OneShot,
            None => Mode::Attended,
        }
    }

    /// What the session's last hook showed it to be doing.
    pub fn activity(&self) -> Activity {
        match self.recorded_activity() {
            Some((activity, _)) => activity,
            None => Activity::Idle,
        }
    }

    /// When the session became idle, if it is idle.
    pub fn idle_since(&self) -> Option<Time> {
        match self.recorded_activity() {
            Some((Activity::Idle, since)) => Some(since),
            _ => None,
        }
    }

    /// What the session's last hook showed it to be doing, and when.
    pub fn recorded_activity(&self) -> Option<(Activity, Time)> {
        let session = self.session.as_ref()?;
        self.cx.store.sessions.activity(&session.id)
    }

    pub fn set_activity(&self, activity: Activity) -> Result<()> {
        match &self.session {
            Some(session) => self.cx.store.sessions.set_activity(&session.id, activity),
            None => Ok(()),
        }
    }

    /// Runs `work` under the inbox's lock. Returns `None` if another process keeps that lock.
    pub fn with_inbox<'s, T>(
        &'s self,
        work: impl FnOnce(OpenInbox<'s, C>) -> Result<T>,
    ) -> Result<Option<T>> {
        inbox::try_open(self.caller, &self.name, INBOX_WAIT, work)
    }

    /// Gives the answer to the client, with any alerts for the person. An empty answer prints
    /// nothing.
    pub fn answer(&self, mut answer: HookAnswer) -> Result<()> {
        answer.notes.extend(self.alerts_to_show()?);

        let is_empty = answer.context.is_empty()
            && answer.notes.is_empty()
            && answer.watch.is_none()
            && matches!(answer.verdict, Verdict::None);
        // For a listener, the answer is the wake itself, so even an empty answer counts.
        if is_empty && !self.request.call.is_listeners {
            return Ok(());
        }
        (self.request.send_answer)(&answer)
    }

    fn alerts_to_show(&self) -> Result<Vec<String>> {
        if self.mode() != Mode::Attended || self.request.call.hides_notes {
            return Ok(Vec::new());
        }

        let alerts = &self.cx.store.alerts;
        match self.event() {
            HookEvent::BeforeTool | HookEvent::PermissionRequest | HookEvent::ChangedFolder => {
                Ok(Vec::new())
            }
            // An idle client shows a line for only a few seconds, so the alert stays queued for the
            // next turn.
            HookEvent::Bell => Ok(Alert::truncated(alerts.peek()?, 1)),
            _ => Ok(Alert::truncated(alerts.take()?, MAX_ALERTS)),
        }
    }

    /// Returns the folder of the session's bell, if the client is to watch it. The folder is
    /// created here, since it must exist before the client looks.
    pub fn bell_to_watch(&self) -> Result<Option<PathBuf>> {
        let Some(session) = &self.session else {
            return Ok(None);
        };
        if self.request.client.wake_code.is_none() || session.mode == Mode::OneShot {
            return Ok(None);
        }

        let folder = self.cx.store.bells.folder(session);
        std::fs::create_dir_all(&folder)?;
        Ok(Some(folder))
    }

    pub fn may_have_mail(&self) -> bool {
        self.cx.store.inboxes.may_have_mail(&self.name)
    }

    /// Rings the session's bell if mail waits, and the client can be woken.
    pub fn ring_if_mail(&self) {
        let client = self.request.client;
        let can_be_woken = client.wake_code.is_some() || client.waker.is_some();
        if can_be_woken && self.may_have_mail() {
            self.cx.store.bells.ring(&self.name);
        }
    }

    /// Reports a decision, for `--explain`.
    pub fn explain(&self, why: impl Display) {
        (self.request.explain)(&why);
    }

    /// Logs the failure of a step that must not stop the call.
    pub fn log_failure(&self, result: Result<()>) {
        if let Err(error) = result {
            self.cx.log_failure("hook", &error);
        }
    }
}
