//! The listener: a process that sleeps on one session's bell, and wakes a client that cannot watch
//! a bell itself.
//!
//! It does not decide whether mail is worth a wake. At each ring it makes the same hook call as a
//! client that watches the bell would make, and passes a wake on in the client's own way.

use std::cell::Cell;
use std::fs::File;

use anyhow::Result;

use super::call::Request;
use super::client_process;
use super::handle::handle;
use crate::clients::{self, Client, Waker};
use crate::context::Context;
use crate::env::variable;
use crate::files;
use crate::model::{
    HookAnswer, HookCall, HookEvent, Mode, Name, PromptSource, Session, SessionId, Time, Verdict,
    WAKE,
};
use crate::platform::{Process, clock};
use crate::rules::wake;
use crate::store::Watch;

/// How often in a row a failed wake is tried again without a new ring.
const MAX_RETRIES: u8 = 3;

pub struct Listener<'a> {
    pub client: &'static Client,
    /// The session to serve. With `None`, it is whichever session the calling process runs.
    pub session: Option<SessionId>,
    /// The id of the process that runs the session's hooks. It is given if a hook started the
    /// listener, and that hook has then taken the listener's lock for it.
    pub host_pid: Option<u32>,
    /// Gives a wake to whoever started the listener.
    pub print_wake: &'a dyn Fn(&str) -> Result<()>,
    /// Arranges for the listener to exit when the given process has ended.
    pub exit_with: &'a dyn Fn(Process),
}

/// The session that is being served.
struct Served {
    id: SessionId,
    /// `None` if the lock is our stdin.
    _lock: Option<File>,
}

/// What the listener remembers of its wakes.
#[derive(Default)]
struct WakeHistory {
    /// The time of the session's latest hook call, as of the last wake.
    hook_time_at_wake: Option<Time>,
    retries: u8,
}

/// What the listener does after a look at the bell.
enum Next {
    WaitForChange,
    Retry,
    Exit,
}

impl Listener<'_> {
    /// Returns when there is nothing more to listen for.
    pub fn listen(&self, initial_cx: &Context) -> Result<()> {
        let mut watch = initial_cx.store.sessions.changes.watch();
        let parent = client_process::calling_pid().and_then(Process::find);
        if !self.was_started_by_hook()
            && let Some(parent) = &parent
        {
            (self.exit_with)(parent.clone());
        }

        let mut served: Option<Served> = None;
        let mut history = WakeHistory::default();
        loop {
            // The context is opened anew at each pass, since settings change while we sleep.
            let cx = initial_cx.reopen_for_request()?;
            let next = match self.find_session(&cx, parent.as_ref())? {
                Some(session) => {
                    if served.as_ref().is_none_or(|served| served.id != session.id) {
                        served = Some(self.lock_session(&cx, &session)?);
                        self.end_with_session(&session, parent.as_ref());
                        watch_bell(&cx, &session, &mut watch)?;
                    }
                    self.check_bell(&cx, &session, &mut history)
                }
                None if self.session.is_some() => Next::Exit,
                None => Next::WaitForChange,
            };
            drop(cx);

            match next {
                Next::WaitForChange => {
                    history.retries = 0;
                    watch.sleep();
                }
                Next::Retry => clock::sleep(wake::BURST),
                Next::Exit => return Ok(()),
            }
        }
    }

    fn was_started_by_hook(&self) -> bool {
        self.host_pid.is_some()
    }

    /// Returns the session to serve, if it is there and can be woken.
    fn find_session(&self, cx: &Context, parent: Option<&Process>) -> Result<Option<Session>> {
        let session = match &self.session {
            Some(id) => cx.store.sessions.get(id)?,
            None => client_process::find_live_session(&cx.files, parent)?,
        };
        Ok(session.filter(|session| self.can_wake(session)))
    }

    fn can_wake(&self, session: &Session) -> bool {
        !session.ended
            && session.mode != Mode::OneShot
            && client_process::is_known_open(self.client, session)
    }

    /// Becomes the session's only listener. That waits until an earlier listener has ended.
    fn lock_session(&self, cx: &Context, session: &Session) -> Result<Served> {
        let lock = if self.was_started_by_hook() {
            None
        } else {
            let file = files::open_or_create(&cx.store.sessions.listener_file(&session.id))?;
            file.lock()?;
            Some(file)
        };
        Ok(Served {
            id: session.id.clone(),
            _lock: lock,
        })
    }

    /// Arranges to exit with the session's process, unless that is arranged already.
    fn end_with_session(&self, session: &Session, parent: Option<&Process>) {
        let Some(process) = &session.process else {
            return;
        };
        let is_arranged = !self.was_started_by_hook() && Some(process) == parent;
        if !is_arranged {
            (self.exit_with)(process.clone());
        }
    }

    /// Wakes the session if its bell has rung and a wake is due.
    fn check_bell(&self, cx: &Context, session: &Session, history: &mut WakeHistory) -> Next {
        let hook_time = last_hook_time(cx, session);
        if cx.store.bells.time_since_ring(session).is_none() {
            return Next::WaitForChange;
        }
        // No wake follows another until some hook has run, so that wakes do not pile up in a client
        // that is suspended.
        if hook_time.is_some() && history.hook_time_at_wake == hook_time {
            return Next::WaitForChange;
        }

        match self.wake_if_due(cx, session) {
            Ok(false) => Next::WaitForChange,
            // Here it is the end of the listener that wakes the session.
            Ok(true) if self.client.waker == Some(Waker::Model) => Next::Exit,
            Ok(true) => {
                history.hook_time_at_wake = hook_time;

                Next::WaitForChange
            }
            Err(error) => {
                cx.log_failure("listener", &error);
                self.after_failed_wake(cx, session, history)
            }
        }
    }

    fn after_failed_wake(
        &self,
        cx: &Context,
        session: &Session,
        history: &mut WakeHistory,
    ) -> Next {
        // Such a wake carries the mail. The client may be holding that mail for its user to accept,
        // and must not be given it again.
        if self.client.waker == Some(Waker::Inbox) {
            history.hook_time_at_wake = last_hook_time(cx, session);
            return Next::WaitForChange;
        }

        if history.retries >= MAX_RETRIES {
            return Next::WaitForChange;
        }
        history.retries += 1;
        Next::Retry
    }

    /// Returns whether the session was woken.
    fn wake_if_due(&self, cx: &Context, session: &Session) -> Result<bool> {
        let name_to_wake = self.call_hook(cx, session, HookEvent::Bell, &|_| Ok(()))?;
        if name_to_wake.is_none() {
            return Ok(false);
        }

        if self.client.waker == Some(Waker::Inbox) {
            return self.wake_with_mail(cx, session);
        }
        self.send_wake(session, WAKE)?;
        Ok(true)
    }

    /// A write to the client's inbox socket runs no hook. So the listener makes the prompt's hook
    /// call itself, and sends the answer as the wake. Returns whether there was anything to send.
    fn wake_with_mail(&self, cx: &Context, session: &Session) -> Result<bool> {
        let was_sent = Cell::new(false);
        self.call_hook(cx, session, HookEvent::Prompt, &|answer| {
            if !matches!(answer.verdict, Verdict::DropPrompt) {
                let text = format!("{WAKE}\n{}", answer.context);
                self.send_wake(session, text.trim_end())?;
                was_sent.set(true);
            }
            Ok(())
        })?;
        Ok(was_sent.get())
    }

    fn send_wake(&self, session: &Session, text: &str) -> Result<()> {
        match (self.client.waker, self.host_pid) {
            (Some(waker), Some(host)) => clients::wake(waker, &session.id, host, text, variable),
            _ => (self.print_wake)(text),
        }
    }

    /// Makes a hook call in the client's stead. Returns the session's name if it is to be woken.
    fn call_hook(
        &self,
        cx: &Context,
        session: &Session,
        event: HookEvent,
        send_answer: &dyn Fn(&HookAnswer) -> Result<()>,
    ) -> Result<Option<Name>> {
        let call = HookCall {
            event,
            session: Some(session.id.clone()),
            prompt: PromptSource::Wake,
            hides_notes: true,
            is_listeners: true,
            ..HookCall::default()
        };
        let request = Request {
            client: self.client,
            call: &call,
            cwd: &session.worktree,
            via: "",
            only_alerts: false,
            skips_catch_up: true,
            send_answer,
            explain: &|_| {},
        };
        handle(cx, &request)
    }
}

fn watch_bell(cx: &Context, session: &Session, watch: &mut Watch) -> Result<()> {
    let folder = cx.store.bells.folder(session);
    std::fs::create_dir_all(&folder)?;
    watch.add(&folder);
    Ok(())
}

fn last_hook_time(cx: &Context, session: &Session) -> Option<Time> {
    let (_, time) = cx.store.sessions.activity(&session.id)?;
    Some(time)
}
