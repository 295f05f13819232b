//! Before a tool call: pause, abort and file reservations.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::call::Call;
use super::deliver::PATIENCE;
use super::output::{Output, Verdict};
use crate::client::HookEvent;
use crate::mail::{Halt, InboxState, Receipt};
use crate::model::{Activity, Mode};
use crate::model::{Author, Signal, Time};
use crate::text;

/// The handler's time-out in `hooks/` is ten minutes, and a hook that times out lets the tool run.
const LONGEST_WAIT: Duration = Duration::from_secs(540);

impl Halt {
    /// The sender's reason, escaped, to follow "alice has paused bob".
    pub(super) fn reason(&self) -> String {
        let reason = text::line(self.signal.body.trim(), 200);
        if reason.is_empty() { reason } else { format!(": {reason}") }
    }
}

impl Call<'_> {
    /// False if a pause or an abort has stopped the call.
    pub(super) fn before_tool(&self) -> Result<bool> {
        let (store, desk) = (&self.cx.store, self.cx.desk(&self.name)?);
        let has_signal =
            || store.inboxes.entries(&self.name).is_ok_and(|entries| entries.iter().any(|it| it.signal.is_some()));
        let has_name = self.session.as_ref().is_none_or(|session| !session.left);
        if has_name && (desk.paused.is_some() || desk.aborted.is_some() || has_signal()) && self.halt_or_wait()? {
            return Ok(false);
        }
        self.check_reservations().map(|()| true)
    }

    /// Whether the call was denied. With nobody to wake it, a headless run waits here for its resume.
    fn halt_or_wait(&self) -> Result<bool> {
        let waits = self.mode() != Mode::Attended || !self.options.client.can_end_turn;
        let deadline = Instant::now() + self.cx.config().span("pause.wait").min(LONGEST_WAIT);
        let watch = waits.then(|| self.cx.store.watchers.watch());
        loop {
            let left = deadline.saturating_duration_since(Instant::now());
            let is_orphan = self.session.as_ref().is_some_and(|session| !self.cx.store.sessions.is_live(session));
            let watch = watch.as_ref().filter(|_| !left.is_zero() && !is_orphan);
            match (self.halt(watch.is_some())?, watch) {
                (None, Some(watch)) => {
                    self.cx.finish();
                    watch.wait(left);
                }
                (denied, _) => {
                    self.cx.finish();
                    return Ok(denied.unwrap_or(false));
                }
            }
        }
    }

    /// Whether the call was denied, or `None` if it is to wait.
    fn halt(&self, can_wait: bool) -> Result<Option<bool>> {
        let is_subagent = self.input.agent_id.get().is_some();
        let decided = self.cx.with_tray(&self.name, PATIENCE, |mut tray| {
            tray.obey()?;
            while let Some(abort) = tray.first(|entry| entry.signal == Some(Signal::Abort))? {
                tray.take(&abort, Receipt::Delivered);
                tray.desk.aborted = Some(Halt { signal: abort.brief() });
            }
            let decided = self.decide(&tray.desk, can_wait)?;
            // A subagent is stopped too, but the signal stays for its parent.
            if !is_subagent {
                tray.close(Author::Agent)?;
            }
            Ok(decided)
        })?;
        // A busy inbox must not let a paused agent through.
        decided.map_or_else(|| self.decide(&self.cx.desk(&self.name)?, can_wait), Ok)
    }

    fn decide(&self, desk: &InboxState, can_wait: bool) -> Result<Option<bool>> {
        match (&desk.aborted, &desk.paused) {
            (Some(abort), _) => self.deny(abort, "aborted the work of", "That work is to be dropped.")?,
            (None, Some(_)) if can_wait => return Ok(None),
            (None, Some(pause)) => self.deny(pause, "paused", "A resume, or your user's prompt, ends the pause.")?,
            (None, None) => return Ok(Some(false)),
        }
        Ok(Some(true))
    }

    fn deny(&self, halt: &Halt, verb: &str, outlook: &str) -> Result<()> {
        let envelope = text::envelope(&halt.signal, None, Time::now());
        let note = format!("{} has {verb} {}{}", halt.signal.from, self.name, halt.reason());
        let rest = if self.options.client.can_end_turn { "the turn ends here" } else { "neither will the next" };
        let verdict =
            Verdict::Deny { reason: format!("{envelope}This call did not run, and {rest}. {outlook}"), end_turn: true };
        self.explain(&note);
        if self.input.agent_id.get().is_none() && self.options.client.can_end_turn {
            // No Stop hook runs after a turn that ends this way.
            self.set_activity(Activity::Idle)?;
            self.ring_if_mail();
        }
        self.answer(Output { notes: vec![note], verdict, ..Output::default() })
    }

    fn check_reservations(&self) -> Result<()> {
        let Some(note) = self.reservation_in_the_way()? else { return Ok(()) };
        let (told, mut output) = (format!("agent-mail: {note}."), Output { notes: vec![note], ..Output::default() });
        if self.cx.config().text("reserve.mode") == Some("deny") {
            output.verdict = Verdict::Deny { reason: told, end_turn: false };
        } else if self.options.client.warns_at == HookEvent::BeforeTool {
            output.context = told;
        }
        self.answer(output)
    }

    /// For a client that takes no context before a tool call.
    pub(super) fn late_warning(&self) -> Result<Option<String>> {
        if self.moment != self.options.client.warns_at {
            return Ok(None);
        }
        Ok(self.reservation_in_the_way()?.map(|note| format!("agent-mail: {note}.")))
    }

    fn reservation_in_the_way(&self) -> Result<Option<String>> {
        if !self.options.client.edit_tools.iter().any(|tool| self.input.tool_name.is(tool)) {
            return Ok(None);
        }
        let now = Time::now();
        let reservations = self.cx.store.reservations.in_force(now)?;
        if reservations.is_empty() || self.cx.config().text("reserve.mode") == Some("off") {
            return Ok(None);
        }
        let files = self.input.tool_input.files();
        let found =
            files.iter().find_map(|file| self.cx.claim_against(&reservations, &self.name, &self.cwd.join(file)));
        Ok(found.map(|(path, reservation)| {
            format!("{} is reserved: {}", text::line(&path, 200), reservation.describe(now))
        }))
    }
}
