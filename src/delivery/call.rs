//! One call of a hook, and what every event may do with it.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;

use crate::clients::Client;
use crate::context::FileContext;
use crate::context::MaybeDatabase;
use crate::inbox::{self, OpenInbox};
use crate::model::{Activity, HookAnswer, HookCall, HookEvent, Mode, Name, Session, Verdict};
use crate::rules::reminders::Timer;
use crate::session::timer;
use crate::store::Alert;

/// If a stuck process has the inbox for longer, the mail waits for the next hook.
const INBOX_WAIT: Duration = Duration::from_secs(2);

const MOST_ALERTS: usize = 5;

/// What the front end knows of a call.
pub struct Request<'a> {
    pub client: &'static Client,
    pub call: HookCall,
    pub cwd: &'a Path,
    /// Which installed copy of the hook this is.
    pub via: &'a str,
    /// This handler only shows alerts. The bell's other handler cannot, since it runs apart from the screen.
    pub only_alerts: bool,
    /// `hook-prompt` has begun this call, and found that it needs the database.
    pub is_handed_over: bool,
    /// Succeeds once the answer has left this process.
    pub answer: &'a dyn Fn(&HookAnswer) -> Result<()>,
    pub explain: &'a dyn Fn(&dyn Fn() -> String),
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
    /// The session got its name in this very call.
    pub is_newly_named: bool,
}

impl<C: MaybeDatabase> Hook<'_, C> {
    pub fn event(&self) -> HookEvent {
        self.request.call.event
    }

    pub fn with_inbox<'s, T>(
        &'s self,
        work: impl FnOnce(OpenInbox<'s, C>) -> Result<T>,
    ) -> Result<Option<T>> {
        inbox::try_open(self.caller, &self.name, INBOX_WAIT, work)
    }

    /// Gives the answer, with any alerts for the person.
    pub fn answer(&self, mut answer: HookAnswer) -> Result<()> {
        let alerts = &self.cx.store.alerts;
        answer.notes.extend(match self.event() {
            _ if self.mode() != Mode::Attended || self.request.call.hides_notes => Vec::new(),
            HookEvent::BeforeTool | HookEvent::ChangedFolder => Vec::new(),
            // An idle client shows a line for a few seconds only, so the alert stays for the next turn.
            HookEvent::Bell => Alert::first(alerts.peek()?, 1),
            _ => Alert::first(alerts.take()?, MOST_ALERTS),
        });
        let is_empty =
            answer.context.is_empty() && answer.notes.is_empty() && answer.watch.is_none();
        // A listener's answer is the wake itself.
        if is_empty && matches!(answer.verdict, Verdict::None) && !self.request.call.is_listeners {
            Ok(())
        } else {
            (self.request.answer)(&answer)
        }
    }

    /// Whether the call may be a subagent's, whose answer its parent never sees.
    pub fn is_in_subagent(&self) -> bool {
        let (call, sessions) = (&self.request.call, &self.cx.store.sessions);
        call.subagent.is_some()
            || (call.delegates.is_some()
                && self
                    .session
                    .as_ref()
                    .is_some_and(|it| sessions.is_delegating(&it.id)))
    }

    pub fn timer(&self) -> Timer {
        let last_hook = self
            .session
            .as_ref()
            .and_then(|it| self.cx.store.sessions.activity(&it.id));
        timer(
            self.cx,
            last_hook
                .filter(|(activity, _)| *activity == Activity::Idle)
                .map(|(_, since)| since),
        )
    }

    pub fn mode(&self) -> Mode {
        let by_hand = if self.cx.env.unattended {
            Mode::OneShot
        } else {
            Mode::Attended
        };
        self.session
            .as_ref()
            .map_or(by_hand, |session| session.mode)
    }

    pub fn activity(&self) -> Activity {
        let last_hook = self
            .session
            .as_ref()
            .and_then(|it| self.cx.store.sessions.activity(&it.id));
        last_hook.map_or(Activity::Idle, |(activity, _)| activity)
    }

    pub fn set_activity(&self, activity: Activity) -> Result<()> {
        self.session
            .iter()
            .try_for_each(|session| self.cx.store.sessions.set_activity(&session.id, activity))
    }

    /// The folder for the client to watch. It must exist before the client looks.
    pub fn bell_to_watch(&self) -> Result<Option<PathBuf>> {
        let session = self
            .session
            .as_ref()
            .filter(|it| self.request.client.wake_code.is_some() && it.mode != Mode::OneShot);
        let folder = session.map(|session| self.cx.store.bells.folder(session));
        folder.iter().try_for_each(std::fs::create_dir_all)?;
        Ok(folder)
    }

    pub fn ring_if_mail(&self) {
        let client = self.request.client;
        if (client.wake_code.is_some() || client.waker.is_some())
            && self.cx.store.inboxes.may_have_mail(&self.name)
        {
            self.cx.store.bells.ring(&self.name);
        }
    }

    pub fn explain(&self, why: impl Fn() -> String) {
        (self.request.explain)(&why);
    }
}
