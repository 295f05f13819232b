//! Waking an idle session. The doorbell carries no mail: the wake runs the prompt hook, which delivers.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;

use super::call::Call;
use super::deliver::PATIENCE;
use crate::client::{HookEvent, transcript};
use crate::mail::{OpenInbox, PendingWake};
use crate::model::{Activity, Entry, Mode};
use crate::model::{Author, Message, Priority, Signal};
use crate::store::Job;

/// The `rewakeSummary` in `hooks/hooks.json`, as the client puts it in the wake's prompt.
const SUMMARY: &str = "<summary>agent-mail: new mail</summary>";
/// A wake that has not run its prompt by then may have been lost, and no longer stands for a burst.
const BURST: Duration = Duration::from_secs(20);
/// The exit code that makes the client wake the session.
const WAKE: i32 = 2;

impl Call<'_> {
    /// The folder for the client to watch. It must exist before the client looks.
    pub(super) fn bell_to_watch(&self) -> Result<Option<PathBuf>> {
        let session = self.session.as_ref().filter(|it| self.options.client.can_wake && it.mode != Mode::OneShot);
        let folder = session.map(|session| self.cx.store.bells.folder(session));
        folder.iter().try_for_each(std::fs::create_dir_all)?;
        Ok(folder)
    }

    pub(super) fn answer_bell(&self) -> Result<i32> {
        if !self.can_be_woken() {
            self.explain("the session is working, so one of its own hooks will deliver");
            // Unless Esc comes first, which the background process looks out for.
            if self.mode() == Mode::Attended && self.cx.store.inboxes.may_have_mail(&self.name) {
                self.cx.store.jobs.ask_for(Job::Monitor)?;
            }
            return Ok(0);
        }
        let wakes = self.cx.with_tray(&self.name, PATIENCE, |mut tray| {
            let unspent = tray.desk.wakes_full_at;
            let wakes = self.should_wake(&mut tray)?;
            if wakes {
                tray.desk.rung = Some(PendingWake { at: tray.now, deferred: false, unspent });
            }
            tray.close(Author::Agent).map(|()| wakes)
        })?;
        if wakes != Some(true) {
            return Ok(0);
        }
        // The client wants some text. None of it is a sender's.
        let _ = write!(std::io::stderr(), "It is for {}.", self.name);
        Ok(WAKE)
    }

    /// No hook runs after Esc, so "thinking" may well be idle. A wake that finds it busy is queued, and harmless.
    fn can_be_woken(&self) -> bool {
        let was_interrupted =
            || self.input.transcript_path.get().is_some_and(|it| transcript::ends_in_interruption(Path::new(it)));
        match (self.mode(), self.activity()) {
            (Mode::OneShot, _) => false,
            (_, Activity::Idle | Activity::Failed) => true,
            (Mode::Streaming, _) => false,
            (_, Activity::Thinking) => true,
            (_, Activity::InTool | Activity::Blocked) => was_interrupted(),
        }
    }

    fn should_wake(&self, tray: &mut OpenInbox) -> Result<bool> {
        tray.obey()?;
        if self.cx.has_step_due(&tray.desk, tray.now) {
            tray.review_owed()?;
        }
        // A queued wake waits for the model's reply, however long that takes.
        let is_thinking = self.activity() == Activity::Thinking;
        let why_not = if tray.desk.paused.is_some() {
            "the session is paused"
        } else if tray.desk.rung.is_some_and(|rung| is_thinking || tray.now.since(rung.at) < BURST) {
            "a wake is on its way already"
        } else if tray.first(Entry::wakes)?.is_none() && !tray.has_reminder() && !tray.desk.unseen {
            "nothing waits that is worth a wake"
        } else if is_thinking && !tray.may_wake() {
            "the wake budget is spent, but the mail is not held unless this turn ends without it"
        } else if !tray.spend_wake()? {
            "the wake budget is spent"
        } else {
            return Ok(true);
        };
        self.explain(why_not);
        Ok(false)
    }

    /// A start gives the model its mail and no turn. If the bell has rung for that mail, the wake still stands.
    pub(super) fn keep_the_wake(&self, tray: &mut OpenInbox, shown: &[Message]) {
        let lives_on = self.input.source.is("compact") || self.input.source.is("clear");
        let wakes = |it: &&Message| it.priority != Priority::Low && it.signal != Some(Signal::Abort);
        let may_have_rung = |it: &Message| lives_on || tray.now.since(it.sent_at) < BURST;
        tray.desk.unseen = (lives_on && tray.desk.unseen) || shown.iter().filter(wakes).any(may_have_rung);
    }

    /// A queued wake that finds nothing must be dropped, which the user sees. So we leave it the mail, once.
    pub(super) fn defer_to_wake(&self, tray: &mut OpenInbox) -> bool {
        if let Some(rung) = tray.desk.rung.filter(|_| self.moment == HookEvent::AfterTools) {
            // The wake joins a request that the turn makes anyway, so it costs nothing.
            tray.desk.wakes_full_at = rung.unspent;
        }
        match &mut tray.desk.rung {
            Some(rung) if !rung.deferred => rung.deferred = true,
            other => *other = None,
        }
        tray.desk.rung.is_some()
    }

    /// Whether the prompt is our wake and nothing else. Only such a prompt may be dropped.
    pub(super) fn is_our_wake(&self) -> bool {
        let is_ours = |prompt: &str| {
            prompt.contains(SUMMARY)
                && prompt.matches("<task-notification>").count() == 1
                && prompt.trim_end().ends_with("</system-reminder>")
        };
        self.is_notification() && self.input.prompt.get().is_some_and(is_ours)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_installed_summary_is_the_one_we_look_for() {
        let summary = super::SUMMARY.trim_start_matches("<summary>").trim_end_matches("</summary>");
        assert!(crate::client::CLAUDE.hooks.contains(&format!("\"rewakeSummary\": \"{summary}\"")));
    }
}
