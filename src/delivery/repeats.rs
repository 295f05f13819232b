//! Keeping track of printed mail until the model is proven to have it, and finding the mail that is
//! to be shown again.
//!
//! `rules::unconfirmed` decides what counts as proof. This module gathers the evidence: the
//! session's later hook calls, the client's transcript, and the tools' results for a command's
//! output. The database is needed only if a command has printed mail, or some mail was missed.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::call::Hook;
use crate::clients;
use crate::context::{MaybeDatabase, NeedsDatabase};
use crate::files;
use crate::inbox::{OpenInbox, receipts};
use crate::model::{
    Activity, Author, HookEvent, Id, Message, MessageType, Name, Proof, SessionId, Status,
};
use crate::rules::unconfirmed::{Evidence, HookOutput, Outcome, PrintedMessage, is_whole_in};
use crate::session::inbox_state;

/// A client may write to its transcript this long after the fact.
const TRANSCRIPT_LAG: Duration = Duration::from_millis(250);

/// How long to wait for the record of an answer that a hook has reported.
const ANSWER_LAG: Duration = Duration::from_secs(1);

const TRANSCRIPT_POLL_INTERVAL: Duration = Duration::from_millis(50);

/// A client goes from one tool of a reply to the next at once. After a gap this long, it has asked
/// the model in between.
const MIN_REPLY_TIME: Duration = Duration::from_secs(2);

/// Remembers the mail in the hook's answer, and where in the transcript its proof will be.
pub fn record_printed<C: MaybeDatabase>(
    hook: &Hook<C>,
    inbox: &mut OpenInbox<C>,
    repeated_ids: &[Id],
    new_mail: &[Message],
) {
    let Some(session) = &hook.session else {
        return;
    };
    let call = hook.request.call;

    let repeats = repeated_ids.iter().map(|id| PrintedMessage {
        id: id.clone(),
        is_repeat: true,
    });
    let first_showings = new_mail.iter().map(|message| PrintedMessage {
        id: message.id.clone(),
        is_repeat: false,
    });
    let messages = repeats.chain(first_showings).collect();

    let mut output = HookOutput::new(messages, call, &session.id, inbox.now);
    if let Some(transcript) = call.transcript.as_ref().or(call.prompt_log.as_ref()) {
        output.transcript = Some(transcript.clone());
        output.offset = files::size(transcript);
    }
    inbox.state.unconfirmed.add(output);
}

/// Records what the call shows of the mail that the session was given before: that the model has
/// answered, or that its turn has failed. This must come before the call changes the activity.
pub fn record_evidence(hook: &Hook<impl MaybeDatabase>) -> Result<()> {
    let Some(session) = &hook.session else {
        return Ok(());
    };
    let is_evidence = matches!(
        hook.event(),
        HookEvent::BeforeTool | HookEvent::AfterTools | HookEvent::Stop | HookEvent::ApiError
    );
    if !is_evidence {
        return Ok(());
    }

    let saved = inbox_state(hook.cx, &hook.name)?.unconfirmed;
    if saved.is_empty() || hook.may_be_subagent() {
        return Ok(());
    }
    let evidence = Evidence {
        call: hook.request.call,
        session: &session.id,
        is_of_new_reply: is_of_new_reply(hook),
    };

    // Most calls show nothing new, and so need no lock.
    let mut updated = saved.clone();
    updated.record(&evidence);
    if updated == saved {
        return Ok(());
    }
    hook.with_inbox(|mut inbox| {
        inbox.state.unconfirmed.record(&evidence);
        inbox.close(Author::Agent)
    })?;
    Ok(())
}

fn is_of_new_reply(hook: &Hook<impl MaybeDatabase>) -> bool {
    if hook.request.client.batches_tools {
        return true;
    }
    let Some((Activity::Thinking, since)) = hook.recorded_activity() else {
        return false;
    };
    hook.event() == HookEvent::BeforeTool && hook.cx.now().since(since) >= MIN_REPLY_TIME
}

/// Returns the missed mail that is to be shown again.
pub fn find_repeats<C: MaybeDatabase>(
    hook: &Hook<C>,
    inbox: &mut OpenInbox<C>,
) -> Result<Vec<Message>> {
    let Some(session) = &hook.session else {
        return Ok(Vec::new());
    };
    let unconfirmed = &mut inbox.state.unconfirmed;
    unconfirmed.review(hook.request.call, &session.id, inbox.now, find_proof);
    inbox.hold_back_missed();

    match find_repeats_in_index(hook, &session.id, inbox) {
        Ok(repeats) => Ok(repeats),
        Err(error) if error.is::<NeedsDatabase>() => Err(error),
        // A broken index must not hold up new mail. The missed mail stays recorded for a later
        // hook.
        Err(error) => {
            hook.cx.log_failure("hook", &error);
            Ok(Vec::new())
        }
    }
}

fn find_repeats_in_index<C: MaybeDatabase>(
    hook: &Hook<C>,
    session: &SessionId,
    inbox: &mut OpenInbox<C>,
) -> Result<Vec<Message>> {
    review_command_output(hook, session, inbox)?;
    put_back_in_inbox(hook, inbox)?;
    load_missed(hook, inbox)
}

/// Takes back the receipts of the missed mail that is not to be repeated, because it is out of date
/// or its repeats are used up. It is then as if it had never been shown: any reader of the name can
/// get it, on any machine, and it expires or is replaced like other pending mail.
fn put_back_in_inbox<C: MaybeDatabase>(hook: &Hook<C>, inbox: &mut OpenInbox<C>) -> Result<()> {
    let name = &hook.name;
    let unconfirmed = &mut inbox.state.unconfirmed;

    for id in unconfirmed.missed() {
        let cx = hook.caller.with_database()?;
        if cx.db.messages()?.was_read_elsewhere(&id, name)? {
            unconfirmed.retain_missed(|other| *other != id);
        } else if cx.db.messages()?.is_out_of_date(&id, name)? {
            receipts::take_back(cx, name, &id)?;
            unconfirmed.retain_missed(|other| *other != id);
        } else if !unconfirmed.has_repeats_left() {
            // From here on, only the inbox says whether the message is still to be shown.
            if receipts::take_back(cx, name, &id)? {
                unconfirmed.retain_missed(|other| *other != id);
            }
            unconfirmed.hold_back(id);
        }
    }
    Ok(())
}

/// Checks the mail that commands have printed. What the tools' results hold whole goes on to wait
/// for the model's answer, and the rest counts as missed.
fn review_command_output<C: MaybeDatabase>(
    hook: &Hook<C>,
    session: &SessionId,
    inbox: &mut OpenInbox<C>,
) -> Result<()> {
    let unconfirmed = &mut inbox.state.unconfirmed;
    let printed_ids: Vec<Id> = unconfirmed.printouts().cloned().collect();
    if printed_ids.is_empty() {
        return Ok(());
    }

    let messages = hook.caller.with_database()?.db.messages()?;
    let tool_output = hook.request.client.tool_output(hook.request.call);
    let mut seen_ids = Vec::new();
    for id in printed_ids {
        if tool_output.contains(id.short())
            && let Some(message) = messages.as_sent(&id, Some(&hook.name))?
            && is_whole_in(&tool_output, &message)
        {
            seen_ids.push(id);
        }
    }

    let returned = unconfirmed.review_printouts(hook.event(), |id| seen_ids.contains(id));
    unconfirmed.add(HookOutput::new(
        returned,
        hook.request.call,
        session,
        inbox.now,
    ));
    Ok(())
}

/// Loads the missed messages, and forgets those that were answered, retracted or purged since.
fn load_missed<C: MaybeDatabase>(hook: &Hook<C>, inbox: &mut OpenInbox<C>) -> Result<Vec<Message>> {
    let missed_ids = inbox.state.unconfirmed.due_repeats().to_vec();
    if missed_ids.is_empty() {
        return Ok(Vec::new());
    }

    let cx = hook.caller.with_database()?;
    let mut missed = Vec::new();
    for id in &missed_ids {
        missed.extend(cx.db.messages()?.message_for(id, Some(&hook.name))?);
    }
    missed.retain(|message| !message.retracted && !is_dealt_with(message, &hook.name));
    // A message that is still in the inbox was never printed, and comes as new mail.
    missed.retain(|message| !inbox.has(&message.id));

    let unconfirmed = &mut inbox.state.unconfirmed;
    unconfirmed.retain_missed(|id| missed.iter().any(|message| message.id == *id));

    // A message that another process is printing stays recorded, but is not shown here.
    missed.retain(|message| !inbox.leased.contains(&message.id));
    Ok(missed)
}

fn is_dealt_with(message: &Message, name: &Name) -> bool {
    let Some(copy) = message.recipient(name) else {
        return false;
    };
    let is_lost_task = message.kind == MessageType::Request && !copy.open;
    let is_answered = copy.status == Status::Acked || copy.answer.is_some();
    is_answered || is_lost_task || copy.withheld || copy.forwarded
}

/// Looks in the transcript for proof of a hook's output. At the last chance for a proof, a client
/// that is still writing is given time to finish.
fn find_proof(output: &HookOutput, is_last_chance: bool) -> Proof {
    let Some(transcript) = &output.transcript else {
        return Proof::Unknown;
    };

    let mut proof = read_proof(transcript, output);
    if !is_last_chance {
        return proof;
    }

    let deadline = Instant::now() + time_to_finish_writing(transcript, output);
    while proof == Proof::Missing && Instant::now() < deadline {
        std::thread::sleep(TRANSCRIPT_POLL_INTERVAL);
        proof = read_proof(transcript, output);
    }
    proof
}

fn time_to_finish_writing(transcript: &Path, output: &HookOutput) -> Duration {
    // A prompt that was queued comes right after the model's answer, and before its record.
    if output.outcome == Outcome::Answered {
        return ANSWER_LAG;
    }
    if files::age(transcript).is_some_and(|age| age < TRANSCRIPT_LAG) {
        return TRANSCRIPT_LAG;
    }
    Duration::ZERO
}

fn read_proof(transcript: &Path, output: &HookOutput) -> Proof {
    match output.messages.first() {
        Some(message) => clients::find_proof(transcript, output.offset, message.id.short()),
        None => Proof::Unknown,
    }
}
