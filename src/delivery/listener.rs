//! The listener: a process that sleeps on one session's bell, and wakes a client that cannot watch a bell itself.
//!
//! It decides nothing. At each ring it makes the same call as a client's bell would.

use std::cell::Cell;
use std::fs::File;
use std::path::Path;

use anyhow::Result;

use super::call::Request;
use super::handle::handle;
use super::process;
use super::start_listener::is_seen;
use crate::clients::{self, Client, Waker};
use crate::context::Context;
use crate::env::variable;
use crate::files;
use crate::model::{
    HookAnswer, HookCall, HookEvent, Mode, PromptSource, Session, SessionId, Time, Verdict, WAKE,
};
use crate::platform::{Process, clock};
use crate::rules::wake;

/// How often in a row a wake that has failed is tried again with no new mail.
const MOST_RETRIES: u8 = 3;

pub struct Listener<'a> {
    pub client: &'static Client,
    /// Without one, it serves whichever session the process above it runs.
    pub session: Option<SessionId>,
    /// Given if a hook started it, and took its lock for it.
    pub host: Option<u32>,
    /// Gives a wake to whoever started it.
    pub print: &'a dyn Fn(&str) -> Result<()>,
    /// Ends the listener when this process has ended.
    pub end_with: &'a dyn Fn(Process),
}

impl Listener<'_> {
    /// Returns when there is nothing more to listen for.
    pub fn listen(&self, first: &Context) -> Result<()> {
        let (mut watch, above) = (
            first.store.sessions.changes.watch(),
            process::above().and_then(Process::find),
        );
        above
            .iter()
            .filter(|_| self.host.is_none())
            .cloned()
            .for_each(self.end_with);
        let mut failures = 0;
        let (mut served, mut woke_after): (Option<(SessionId, Option<File>)>, Option<Time>) =
            (None, None);
        loop {
            // Settings change while we sleep.
            let cx = first.for_caller()?;
            let (sessions, bells) = (&cx.store.sessions, &cx.store.bells);
            let session = match &self.session {
                Some(id) => sessions.get(id)?,
                None => sessions
                    .live()?
                    .into_iter()
                    .find(|it| above.is_some() && it.process == above),
            };
            match session
                .filter(|it| !it.ended && it.mode != Mode::OneShot && is_seen(self.client, it))
            {
                None if self.session.is_some() => return Ok(()),
                None => {}
                Some(session) => {
                    if served.as_ref().is_none_or(|(id, _)| *id != session.id) {
                        served = Some((session.id.clone(), self.lock(&cx, &session)?));
                        session
                            .process
                            .iter()
                            .filter(|it| Some(*it) != above.as_ref() || self.host.is_some())
                            .cloned()
                            .for_each(self.end_with);
                        std::fs::create_dir_all(bells.folder(&session))?;
                        watch.add(&bells.folder(&session));
                    }
                    let last_hook = || sessions.activity(&session.id).map(|(_, seen)| seen);
                    let before = last_hook();
                    // No wake follows another until some hook has run, so none pile up in a client that is stopped.
                    if bells.last_ring(&session).is_some()
                        && (woke_after.is_none() || woke_after != before)
                    {
                        let woken = self
                            .answer_ring(&cx, &session)
                            .inspect_err(|error| cx.log("listener", error));
                        match (woken, self.client.waker) {
                            (Ok(true), Some(Waker::Model)) => return Ok(()),
                            (Ok(true), _) => (woke_after, failures) = (before, 0),
                            (Ok(false), _) => {}
                            // The client may be holding that mail for its user, and must not be given it again.
                            (Err(_), Some(Waker::Inbox)) => woke_after = last_hook(),
                            (Err(_), _) if failures < MOST_RETRIES => {
                                failures += 1;
                                drop(cx);
                                clock::sleep(wake::BURST);
                                continue;
                            }
                            (Err(_), _) => {}
                        }
                    }
                }
            }
            drop(cx);
            watch.sleep();
        }
    }

    /// Waits for an earlier listener of the session's to end.
    fn lock(&self, cx: &Context, session: &Session) -> Result<Option<File>> {
        let path = cx.store.sessions.listener_file(&session.id);
        let lock = self
            .host
            .is_none()
            .then(|| files::open_or_create(&path))
            .transpose()?;
        lock.iter().try_for_each(File::lock)?;
        Ok(lock)
    }

    /// Whether there was a wake.
    fn answer_ring(&self, cx: &Context, session: &Session) -> Result<bool> {
        let wake = |text: &str| match self.client.waker.zip(self.host) {
            Some((waker, host)) => clients::wake(waker, &session.id, host, text, variable),
            None => (self.print)(text),
        };
        if !self.call(cx, session, HookEvent::Bell, &|_| Ok(()))? {
            return Ok(false);
        } else if self.client.waker != Some(Waker::Inbox) {
            return wake(WAKE).map(|()| true);
        }
        let woken = Cell::new(false);
        let carry = |answer: &HookAnswer| {
            if !matches!(answer.verdict, Verdict::DropPrompt) {
                wake(format!("{WAKE}\n{}", answer.context).trim_end())?;
                woken.set(true);
            }
            Ok(())
        };
        self.call(cx, session, HookEvent::Prompt, &carry)
            .map(|_| woken.get())
    }

    fn call(
        &self,
        cx: &Context,
        session: &Session,
        event: HookEvent,
        answer: &dyn Fn(&HookAnswer) -> Result<()>,
    ) -> Result<bool> {
        let call = HookCall {
            event,
            session: Some(session.id.clone()),
            prompt: PromptSource::Wake,
            hides_notes: true,
            is_listeners: true,
            ..HookCall::default()
        };
        let cwd: &Path = &session.worktree;
        let request = Request {
            client: self.client,
            call,
            cwd,
            via: "",
            only_alerts: false,
            is_handed_over: true,
            answer,
            explain: &|_| {},
        };
        Ok(handle(cx, &request)?.is_some())
    }
}
