//! Deciding what one delivering hook call says to the model and to the person.
//!
//! This runs under the inbox's lock, and prints nothing. Our own lines come first: a warning about
//! a reserved file, the briefing, and news of the name or of a pause. Then, unless something holds
//! the mail back, come missed mail, new mail and reminders, as far as they fit.
//!
//! At the finish of a turn, any text continues the turn. So there our own lines are left out, and
//! mail is added only once the continuation is paid for.

use std::collections::BTreeSet;

use anyhow::Result;

use super::batch::Batch;
use super::call::Hook;
use super::repeats::{find_repeats, record_printed};
use super::{before_tool, briefing, session_events};
use crate::clients::AtFinish;
use crate::context::MaybeDatabase;
use crate::inbox::OpenInbox;
use crate::inbox::receipts::Receipt;
use crate::model::{
    Activity, HookAnswer, HookEvent, Id, Message, Mode, Name, Priority, PromptSource, Time, Verdict,
};
use crate::rules::reminders::Timer;
use crate::rules::wake;
use crate::session::reminder_timer;
use crate::text::{self, RepeatReason};

/// How many ids or senders a note for the person lists.
const MAX_LISTED: usize = 4;

const MAX_GIST_LENGTH: usize = 72;

/// What the session was doing before our wake's prompt. A wake that comes to nothing puts it back.
#[derive(Clone, Copy)]
pub struct BeforeWake {
    pub activity: Activity,
    idle_since: Option<Time>,
}

impl BeforeWake {
    /// Returns `None` unless the call is for our own wake.
    pub fn read(hook: &Hook<impl MaybeDatabase>) -> Option<Self> {
        if !hook.is_our_wake() {
            return None;
        }
        Some(Self {
            activity: hook.activity(),
            idle_since: hook.idle_since(),
        })
    }

    /// Puts the activity back, together with its time.
    pub fn restore(self, hook: &Hook<impl MaybeDatabase>) -> Result<()> {
        let Some(session) = &hook.session else {
            return Ok(());
        };
        let sessions = &hook.cx.store.sessions;
        sessions.restore_activity(&session.id, self.activity, self.idle_since)
    }
}

pub struct Composed {
    pub answer: HookAnswer,
    /// The missed mail that the answer shows again.
    pub repeated_ids: Vec<Id>,
    /// Whether the worker has to look at this name later, for a reminder or a wake.
    pub has_timers: bool,
}

/// Composes the answer, and takes the mail that it shows from `inbox`. `conflict` describes a
/// reserved file that the model is to be warned of.
pub fn compose<C: MaybeDatabase>(
    hook: &Hook<C>,
    inbox: &mut OpenInbox<C>,
    conflict: Option<&str>,
    before_wake: Option<BeforeWake>,
) -> Result<Composed> {
    let event = hook.event();
    let had_unseen_mail = inbox
        .state
        .wake
        .begin_hook_call(event, resets_continue_count(hook));

    let idle_since = before_wake.and_then(|before_wake| before_wake.idle_since);
    let mut composer = Composer {
        hook,
        timer: reminder_timer(hook.cx, idle_since),
        batch: Batch::new(hook.request.client, inbox.now),
        notes: Vec::new(),
        repeated_ids: Vec::new(),
        inbox,
    };
    composer.fill(conflict)?;

    let state = &composer.inbox.state;
    let mut answer = HookAnswer {
        context: composer.batch.into_text(),
        notes: composer.notes,
        ..HookAnswer::default()
    };

    // Mail that was shown at the session's start needs this turn, though the answer is empty.
    let is_turn_needed =
        !answer.context.is_empty() || (had_unseen_mail && state.pause.current().is_none());
    if !is_turn_needed && let Some(before_wake) = before_wake {
        hook.explain(
            "the mail that this wake was for has gone, so it is dropped before it costs a request",
        );
        answer.verdict = Verdict::DropPrompt;
        hook.set_activity(before_wake.activity)?;
    }

    let awaits_turn = state.wake.has_unseen_mail() && hook.mode() != Mode::OneShot;
    Ok(Composed {
        answer,
        repeated_ids: composer.repeated_ids,
        has_timers: (awaits_turn || !state.owed.is_empty()) && event != HookEvent::AfterTools,
    })
}

/// What the session has yet to be told about its name. That waits if the turn is finishing.
pub fn name_news<'a>(hook: &'a Hook<impl MaybeDatabase>) -> Option<&'a str> {
    if hook.event() == HookEvent::Stop {
        return None;
    }
    hook.session.as_ref()?.news.as_deref()
}

/// Whether this call makes the client start again to count the turns that were continued in a row.
fn resets_continue_count(hook: &Hook<impl MaybeDatabase>) -> bool {
    let resets_in_mid_turn = hook.request.client.at_finish == AtFinish::Continues;
    match hook.event() {
        HookEvent::Stop => false,
        HookEvent::AfterTools => resets_in_mid_turn,
        _ => resets_in_mid_turn || hook.request.call.prompt != PromptSource::Continuation,
    }
}

/// One hook's answer while it is put together.
struct Composer<'a, 'inbox, C> {
    hook: &'a Hook<'a, C>,
    inbox: &'a mut OpenInbox<'inbox, C>,
    timer: Timer,
    /// The text for the model.
    batch: Batch,
    /// The lines for the person.
    notes: Vec<String>,
    repeated_ids: Vec<Id>,
}

impl<C: MaybeDatabase> Composer<'_, '_, C> {
    fn fill(&mut self, conflict: Option<&str>) -> Result<()> {
        let hook = self.hook;
        if !hook.is_mid_turn() {
            self.inbox.state.pause.end_abort();
        }
        self.record_model_answer();
        self.review_owed_if_due()?;
        let repeats = find_repeats(hook, self.inbox)?;

        self.add_own_lines(conflict)?;
        self.apply_pauses()?;

        if hook.request.call.is_system_prompt {
            hook.explain(
                "this client takes no mail at its start, so a prompt or a wake will deliver",
            );
            return session_events::ring_later(hook);
        }
        if self.hold_mail_back() {
            return Ok(());
        }
        if self.is_finishing() && !self.try_continue_turn(&repeats)? {
            return Ok(());
        }

        if self.inbox.state.pause.take_lapse() {
            self.batch
                .add_line("agent-mail: your pause has run out, so your tool calls run again.");
        }
        self.add_mail(&repeats)
    }

    fn is_finishing(&self) -> bool {
        self.hook.event() == HookEvent::Stop
    }

    fn record_model_answer(&mut self) {
        let has_model_answered = self.hook.request.call.turn_text_length != Some(0);
        if has_model_answered {
            let now = self.inbox.now;
            self.inbox.state.record_model_answer(self.hook.event(), now);
        }
    }

    /// Whether this prompt begins a try after an API error or a crash.
    fn is_new_try(&self) -> bool {
        let outage = self.inbox.state.outage;
        self.hook.event() == HookEvent::Prompt && outage.is_some_and(|outage| outage.awaits_turn)
    }

    fn review_owed_if_due(&mut self) -> Result<()> {
        let owed = &self.inbox.state.owed;
        let shows_all = self.is_finishing() || self.is_new_try();
        if !owed.is_empty() && (shows_all || owed.has_step_due(self.timer)) {
            self.inbox.review_owed(self.timer)?;
        }
        Ok(())
    }

    fn add_own_lines(&mut self, conflict: Option<&str>) -> Result<()> {
        if let Some(conflict) = conflict {
            self.batch.add_line(&format!("agent-mail: {conflict}."));
        }
        if briefing::is_due(self.hook) {
            let state = &mut self.inbox.state;
            briefing::add_briefing(self.hook, state, &mut self.batch, &mut self.notes)?;
        }
        if let Some(news) = name_news(self.hook) {
            self.batch.add_line(news);
            self.notes.push(news.to_owned());
        }
        Ok(())
    }

    /// Applies the pauses and resumes that wait, and tells the person of a new pause. A person's
    /// prompt ends a pause.
    fn apply_pauses(&mut self) -> Result<()> {
        let is_typed = self.is_surely_typed();
        let earlier_pause = self.inbox.state.pause.current().cloned();
        self.inbox.apply_pauses()?;
        let Some(pause) = self.inbox.state.pause.current().cloned() else {
            return Ok(());
        };

        if self.is_finishing() {
            self.inbox.state.wake.record_paused_finish(self.inbox.now);
        }

        let sender = &pause.from;
        let name = &self.hook.name;
        let reason = before_tool::reason_suffix(&pause);
        if is_typed {
            self.inbox.state.pause.end_pause(self.inbox.now);
            self.batch.try_add_message(&pause, None);
            self.batch
                .add_line("Your user's prompt overrides that pause.");
            let note = format!("{sender} had paused {name}{reason}. Your prompt overrides that.");
            self.notes.push(note);
        } else if earlier_pause.as_ref() != Some(&pause) || self.hook.event() == HookEvent::Start {
            self.notes
                .push(format!("{sender} has paused {name}{reason}"));
        }
        Ok(())
    }

    /// Whether the call is for a person's prompt, and cannot be for another hook's.
    fn is_surely_typed(&mut self) -> bool {
        let call = self.hook.request.call;
        if call.event != HookEvent::Prompt {
            return false;
        }
        let follows_finish = self.inbox.state.wake.take_paused_finish(self.inbox.now);
        let may_be_hooks = follows_finish && call.may_continue_turn;
        !may_be_hooks && self.hook.is_persons_prompt()
    }

    /// Returns whether the mail stays in the inbox, because of a pause or for a wake that is
    /// queued.
    fn hold_mail_back(&mut self) -> bool {
        let hook = self.hook;
        let state = &mut self.inbox.state;
        if state.pause.is_halted() && (hook.is_mid_turn() || hook.is_our_wake()) {
            hook.explain("the session is paused or aborted");
            return true;
        }
        if hook.is_mid_turn() && state.wake.defer(hook.event(), &mut state.budget) {
            hook.explain("a wake is on its way, and will deliver");
            return true;
        }
        false
    }

    /// Pays to keep a finishing turn going, if there is a reason and the client allows it. Returns
    /// whether the turn goes on.
    fn try_continue_turn(&mut self, repeats: &[Message]) -> Result<bool> {
        let hook = self.hook;
        let has_reason = repeats
            .iter()
            .any(|repeat| repeat.priority != Priority::Low)
            || self.inbox.first_matching(wake::is_worth_a_turn)?.is_some()
            || self.inbox.state.owed.is_worth_continuing(self.timer);
        if !has_reason {
            self.inbox.state.wake.record_ended_turn();
            return Ok(false);
        }

        // A headless run's result is its last reply, which a continued turn would replace.
        let would_replace_result =
            hook.mode() != Mode::Attended && !hook.cx.settings().wake_unattended;
        let client_allows_it = hook.request.client.at_finish != AtFinish::Waits
            && !hook.request.call.must_not_continue
            && self.inbox.state.wake.may_continue();
        if would_replace_result || !client_allows_it {
            self.inbox.state.wake.record_ended_turn();
            hook.explain("this turn is not continued: it is headless, or its client takes no more");
            hook.ring_if_mail();
            return Ok(false);
        }

        if !self.inbox.spend_wake()? {
            hook.explain("the wake budget is spent");
            return Ok(false);
        }
        hook.explain("the turn goes on");
        Ok(true)
    }

    /// Adds missed mail, then new mail, then reminders, as far as they fit.
    fn add_mail(&mut self, repeats: &[Message]) -> Result<()> {
        let hook = self.hook;
        let call = hook.request.call;

        self.add_repeats(repeats);
        let new_mail = self.add_new_mail()?;
        let mut reminded_ids = Vec::new();
        if hook.event() == HookEvent::Start {
            let is_same_process = call.is_clear || call.is_compaction;
            self.inbox
                .state
                .wake
                .record_start(&new_mail, is_same_process);
        } else {
            reminded_ids = self.add_reminders(&new_mail);
        }
        if self.is_new_try() {
            self.add_unfinished_work(&new_mail);
        }
        self.add_footer();

        if self.is_finishing() && self.batch.has_mail() {
            self.inbox.state.wake.record_continued_turn();
            hook.set_activity(Activity::Thinking)?;
        }

        hook.explain(format_args!(
            "delivering {}; {} left",
            text::count(new_mail.len(), "message"),
            self.inbox.entries().len()
        ));
        self.note_shown_again(&reminded_ids);
        self.notes.extend(summary(&hook.name, &new_mail));
        record_printed(hook, self.inbox, &self.repeated_ids, &new_mail);
        Ok(())
    }

    fn add_repeats(&mut self, repeats: &[Message]) {
        for message in repeats {
            if self
                .batch
                .try_add_message(message, Some(RepeatReason::Repeat))
            {
                self.repeated_ids.push(message.id.clone());
            }
        }
    }

    /// Takes messages from the inbox in order until one does not fit, and returns those taken.
    fn add_new_mail(&mut self) -> Result<Vec<Message>> {
        let event = self.hook.event();
        let mut new_mail = Vec::new();
        while let Some(message) = self
            .inbox
            .first_matching(|entry| wake::is_due(entry, event))?
        {
            if !self.batch.try_add_message(&message, None) {
                break;
            }
            self.inbox.take(&message, Receipt::Delivered);
            new_mail.push(message);
        }
        Ok(new_mail)
    }

    /// Returns the ids of the messages that the model is reminded of.
    fn add_reminders(&mut self, new_mail: &[Message]) -> Vec<Id> {
        let is_finishing = self.is_finishing();
        let mut reminded_ids = Vec::new();
        let owed = &mut self.inbox.state.owed;
        owed.give(self.timer, is_finishing, |message, again| {
            // A message needs no reminder in the answer that first shows it.
            let is_new = new_mail.iter().any(|new| new.id == message.id);
            if is_new || !self.batch.try_add_message(message, Some(again)) {
                return false;
            }
            reminded_ids.push(message.id.clone());
            true
        });
        reminded_ids
    }

    /// Tells the model to go on after a turn that was cut short, and what it has open.
    fn add_unfinished_work(&mut self, new_mail: &[Message]) {
        let state = &mut self.inbox.state;
        if let Some(outage) = &mut state.outage {
            outage.awaits_turn = false;
        }

        self.batch.add_line(
            "agent-mail: your last turn was cut short by an error, so its work may be unfinished.",
        );
        for message in state.owed.briefs() {
            let is_shown = self.repeated_ids.contains(&message.id)
                || new_mail.iter().any(|new| new.id == message.id);
            if !is_shown {
                self.batch
                    .try_add_message(message, Some(RepeatReason::Open));
            }
        }
    }

    /// Tells the model of the mail that stays in the inbox.
    fn add_footer(&mut self) {
        let event = self.hook.event();
        let entries = self.inbox.entries();
        let left_count = entries.len();
        let is_more_due = entries.iter().any(|entry| wake::is_due(entry, event));
        let low_count = entries
            .iter()
            .filter(|entry| entry.priority == Priority::Low)
            .count();

        let is_new_low_count = self.inbox.state.wake.count_low(low_count);
        if is_more_due {
            let more = text::count(left_count, "more message");
            self.batch.add_line(&format!(
                "agent-mail: {more} did not fit here, and will follow. `msg inbox` shows them now."
            ));
        } else if is_new_low_count && (!self.is_finishing() || self.batch.has_mail()) {
            let count = text::count(low_count, "message");
            self.batch.add_line(&format!(
                "agent-mail: {count} unread; `msg inbox` shows low-priority mail."
            ));
        }
    }

    /// Tells the person which messages the model sees again, as repeats or as reminders.
    fn note_shown_again(&mut self, reminded_ids: &[Id]) {
        if self.repeated_ids.is_empty() && reminded_ids.is_empty() {
            return;
        }
        let ids = self.repeated_ids.iter().chain(reminded_ids);
        let listed = text::join(ids.map(Id::short), MAX_LISTED);
        let name = &self.hook.name;
        self.notes.push(format!("{name} is shown {listed} again"));
    }
}

/// The line that tells the person what was delivered.
fn summary(recipient: &Name, new_mail: &[Message]) -> Option<String> {
    match new_mail {
        [] => None,
        [message] => {
            let gist = text::line(&message.gist(), MAX_GIST_LENGTH);
            Some(format!("{} → {recipient}: {gist}", message.from))
        }
        _ => {
            let count = text::count(new_mail.len(), "message");
            let senders: BTreeSet<&Name> = new_mail.iter().map(|message| &message.from).collect();
            let senders = text::join(senders, MAX_LISTED);
            Some(format!("{count} for {recipient} from {senders}"))
        }
    }
}
