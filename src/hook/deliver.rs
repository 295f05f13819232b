//! Putting mail in the model's context: at the start, at a prompt, between tool calls and at the finish.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;

use super::batch::Batch;
use super::call::Call;
use super::output::{Output, Verdict};
use crate::client::{HookEvent, transcript};
use crate::mail::{Offer, OpenInbox, Receipt};
use crate::model::{Activity, Entry, Mode};
use crate::model::{Author, Message, Priority, Signal};
use crate::store::{Job, Wait};
use crate::text::{self, Mark};

/// If another hook or a slow reader has the inbox for longer, the mail waits for the next hook.
pub(super) const PATIENCE: Wait = Wait::For(Duration::from_secs(2));
/// The client honours eight in a row. Past that, a wake starts a new turn instead.
const MOST_CONTINUED: u8 = 7;

impl Call<'_> {
    pub(super) fn deliver(&self) -> Result<()> {
        let (cx, was) = (self.cx, self.is_our_wake().then(|| self.activity()));
        match self.moment {
            // Compaction can come in the middle of a turn.
            HookEvent::Start => {}
            // Before we look at the inbox: mail that comes after the look must find us idle, and ring.
            HookEvent::Stop => self.set_activity(Activity::Idle)?,
            _ => self.set_activity(Activity::Thinking)?,
        }
        if self.is_human_prompt() {
            cx.note_human_prompt()?;
        }
        let warning = self.late_warning()?;
        let has_news = warning.is_some()
            || self.needs_briefing()
            || self.session.as_ref().is_some_and(|it| it.news.is_some())
            || was.is_some();
        if !has_news && !cx.store.inboxes.may_have_mail(&self.name) && cx.desk(&self.name)?.is_clear() {
            self.explain("no mail waits");
            return self.answer(Output::default());
        }
        let delivered = cx.with_tray(&self.name, PATIENCE, |mut tray| {
            let mut output = Output::default();
            if self.moment == HookEvent::Start {
                output.watch = self.bell_to_watch()?;
            }
            let has_unseen = self.moment != HookEvent::Start && std::mem::take(&mut tray.desk.unseen);
            self.fill(&mut tray, warning.as_deref(), &mut output)?;
            let has_work = !output.context.is_empty() || (has_unseen && tray.desk.paused.is_none());
            if let Some(was) = was.filter(|_| !has_work) {
                self.explain("the mail that this wake was for has gone, so it is dropped before it costs a request");
                output.verdict = Verdict::DropPrompt;
                self.set_activity(was)?;
            }
            self.answer(output)?;
            if !tray.desk.owed.is_empty() && self.moment != HookEvent::AfterTools {
                cx.store.jobs.ask_for(Job::Monitor)?;
            }
            tray.close(Author::Agent)
        })?;
        match (delivered, &self.session) {
            (None, _) => {
                self.explain("another process is showing this inbox");
                // The mail can wait for the next hook, but only this one can give the name and set the watch.
                let context = if self.needs_briefing() { self.primer() } else { String::new() };
                let watch = if self.moment == HookEvent::Start { self.bell_to_watch()? } else { None };
                self.answer(Output { context, watch, ..Output::default() })?;
            }
            (_, Some(session)) if session.news.is_some() && self.moment != HookEvent::Stop => {
                cx.change_session(&session.id, |session| session.news = None)?;
            }
            _ => {}
        }
        Ok(())
    }

    fn fill(&self, tray: &mut OpenInbox, warning: Option<&str>, output: &mut Output) -> Result<()> {
        let mut batch = Batch::new(self.options.client, tray.now);
        let is_mid_turn = matches!(self.moment, HookEvent::AfterTools | HookEvent::Stop);
        warning.inspect(|warning| batch.say(warning));
        self.review(tray)?;
        let due_again = self.check_offers(tray);
        if self.needs_briefing() {
            self.brief(tray, &due_again, &mut batch, output)?;
        }
        if let Some(news) =
            self.session.as_ref().and_then(|it| it.news.as_ref()).filter(|_| self.moment != HookEvent::Stop)
        {
            batch.say(news);
            output.notes.push(news.clone());
        }
        self.settle_halts(tray, &mut batch, output)?;
        let is_halted = tray.desk.paused.is_some() || tray.desk.aborted.is_some();
        if (is_halted && (is_mid_turn || self.is_our_wake())) || (is_mid_turn && self.defer_to_wake(tray)) {
            self.explain(if is_halted {
                "the session is paused or aborted"
            } else {
                "a wake is on its way, and will deliver"
            });
            tray.desk.offers.extend(due_again);
            output.context = batch.into_text();
            return Ok(());
        }
        if self.moment == HookEvent::Stop && !self.may_continue(tray)? {
            return Ok(());
        }

        let mut again = Vec::new();
        let mut show_again = |batch: &mut Batch, message: &Message, mark| {
            let is_shown = batch.show(message, Some(mark));
            again.extend(is_shown.then(|| message.id.short().to_owned()));
            is_shown
        };
        for mut offer in due_again {
            offer.messages.retain(|message| !show_again(&mut batch, message, Mark::Repeat));
            tray.desk.offers.extend((!offer.messages.is_empty()).then_some(offer));
        }
        // An abort is for the tool hook, which can also stop the turn.
        let is_due = |entry: &Entry| {
            !is_mid_turn
                || (entry.priority != Priority::Low
                    && (entry.signal != Some(Signal::Abort) || self.moment == HookEvent::Stop))
        };
        let mut shown: Vec<Message> = Vec::new();
        while let Some(message) = tray.first(is_due)?.filter(|message| batch.show(message, None)) {
            tray.take(&message, Receipt::Delivered);
            shown.push(message);
        }
        if self.moment != HookEvent::Start {
            let is_finishing = self.moment == HookEvent::Stop;
            // What is only now being shown needs no reminder in the same breath.
            tray.remind(is_finishing, |message, mark| {
                shown.iter().all(|it| it.id != message.id) && show_again(&mut batch, message, mark)
            });
        }
        if !again.is_empty() {
            output.notes.push(format!("{} is shown {} again", self.name, text::join(again, 4)));
        }
        self.count_the_rest(tray, &mut batch, is_due);
        if self.moment == HookEvent::Stop && batch.has_mail() {
            tray.desk.continued += 1;
            self.set_activity(Activity::Thinking)?;
        }
        self.options
            .explain(|| format!("delivering {}; {} left", text::count(shown.len(), "message"), tray.entries.len()));
        if self.moment == HookEvent::Start {
            self.keep_the_wake(tray, &shown);
        }
        if !shown.is_empty() {
            output.notes.push(self.summary(&shown));
            self.note_offer(tray, shown);
        }
        output.context = batch.into_text();
        Ok(())
    }

    /// Clears what a new prompt or tool call has made stale, and drops reminders for what is answered.
    fn review(&self, tray: &mut OpenInbox) -> Result<()> {
        if self.moment != HookEvent::Stop {
            tray.desk.continued = 0;
        }
        if matches!(self.moment, HookEvent::Start | HookEvent::Prompt) {
            (tray.desk.rung, tray.desk.aborted) = (None, None);
        }
        let is_finishing = self.moment == HookEvent::Stop && !tray.desk.owed.is_empty();
        if is_finishing || self.cx.has_step_due(&tray.desk, tray.now) { tray.review_owed() } else { Ok(()) }
    }

    /// Applies pauses and resumes, and lets a person's prompt end a pause.
    fn settle_halts(&self, tray: &mut OpenInbox, batch: &mut Batch, output: &mut Output) -> Result<()> {
        let before = tray.desk.paused.clone();
        tray.obey()?;
        let Some(pause) = tray.desk.paused.clone() else { return Ok(()) };
        let (from, reason) = (&pause.signal.from, pause.reason());
        if self.is_human_prompt() {
            tray.desk.paused = None;
            batch.show(&pause.signal, None);
            batch.say("Your user's prompt overrides that pause.");
            output.notes.push(format!("{from} had paused {}{reason}. Your prompt overrides that.", self.name));
        } else if before.as_ref() != Some(&pause) || self.moment == HookEvent::Start {
            output.notes.push(format!("{from} has paused {}{reason}", self.name));
        }
        Ok(())
    }

    /// Whether there is a reason, and the budget, to keep a finishing turn going.
    fn may_continue(&self, tray: &mut OpenInbox) -> Result<bool> {
        let owes = tray.has_reminder() || tray.desk.owed.iter().any(|owed| !owed.nudged);
        if tray.first(Entry::wakes)?.is_none() && !owes {
            tray.desk.continued = 0;
            return Ok(false);
        }
        let would_replace_result = self.mode() != Mode::Attended && !self.cx.config().is_on("wake.unattended");
        if would_replace_result || tray.desk.continued >= MOST_CONTINUED {
            self.explain("this turn is not continued: it is headless, or has been continued too often");
            tray.desk.continued = 0;
            self.ring_if_mail();
            return Ok(false);
        }
        tray.spend_wake()
            .inspect(|may| self.explain(if *may { "the turn goes on" } else { "the wake budget is spent" }))
    }

    fn count_the_rest(&self, tray: &mut OpenInbox, batch: &mut Batch, is_due: impl Fn(&Entry) -> bool) {
        let low = tray.entries.iter().filter(|entry| entry.priority == Priority::Low).count();
        let told = std::mem::replace(&mut tray.desk.counted, low);
        if tray.entries.iter().any(is_due) {
            let more = text::count(tray.entries.len(), "more message");
            batch.say(&format!("agent-mail: {more} did not fit here, and will follow. `msg inbox` shows them now."));
        } else if low > 0 && low != told && (self.moment != HookEvent::Stop || batch.has_mail()) {
            batch.say(&format!(
                "agent-mail: {} unread; `msg inbox` shows low-priority mail.",
                text::count(low, "message")
            ));
        }
    }

    fn summary(&self, shown: &[Message]) -> String {
        if let [message] = shown {
            return format!("{} → {}: {}", message.from, self.name, text::line(&message.gist(), 72));
        }
        let senders: std::collections::BTreeSet<_> = shown.iter().map(|message| &message.from).collect();
        format!("{} for {} from {}", text::count(shown.len(), "message"), self.name, text::join(senders, 4))
    }

    fn note_offer(&self, tray: &mut OpenInbox, messages: Vec<Message>) {
        let (Some(session), Some(path), true) =
            (&self.session, self.input.transcript_path.get(), self.options.client.has_proof)
        else {
            return;
        };
        let transcript = PathBuf::from(path);
        tray.desk.offers.push(Offer {
            messages,
            session: session.id.clone(),
            offset: transcript::size(&transcript),
            transcript,
            at: tray.now,
            unprompted: self.moment == HookEvent::Start,
            mid_turn: self.moment != HookEvent::Prompt,
        });
    }

    fn needs_briefing(&self) -> bool {
        self.session.is_some()
            && (self.moment == HookEvent::Start || (self.is_newcomer && self.moment != HookEvent::Stop))
    }

    pub(super) fn is_notification(&self) -> bool {
        self.moment == HookEvent::Prompt
            && self.input.prompt.get().is_some_and(|it| it.starts_with("<task-notification>"))
    }

    fn is_human_prompt(&self) -> bool {
        // Gemini CLI continues a turn by making a prompt of what we answered at its finish.
        let is_our_own = || self.input.prompt.get().is_some_and(|it| it.starts_with("<agent-mail "));
        self.moment == HookEvent::Prompt && !self.is_notification() && !is_our_own() && self.mode() == Mode::Attended
    }
}
