//! Finding the mail that was printed, by a hook or a command, and that the model did not get.
//!
//! `rules::unconfirmed` decides what counts as missed. This module looks for the proof: in the
//! client's transcript for a hook's output, and in the tools' results for a command's output. The
//! database is needed only if a command has printed mail, or some mail was missed.

use std::time::Duration;

use anyhow::Result;

use super::call::Hook;
use crate::clients::CLIENTS;
use crate::context::{MaybeDatabase, NeedsDatabase};
use crate::files;
use crate::inbox::OpenInbox;
use crate::model::{Id, Message, Name, Status};
use crate::rules::unconfirmed::{HookOutput, is_whole_in};

/// A client may write to its transcript this long after the fact.
const TRANSCRIPT_LAG: Duration = Duration::from_millis(250);

/// Returns the missed mail that is to be shown again.
pub fn find_repeats<C: MaybeDatabase>(
    hook: &Hook<C>,
    inbox: &mut OpenInbox<C>,
) -> Result<Vec<Message>> {
    let Some(session) = &hook.session else {
        return Ok(Vec::new());
    };
    let unconfirmed = &mut inbox.state.unconfirmed;
    unconfirmed.review(&hook.request.call, session, inbox.now, lacks_proof);

    match find_repeats_in_index(hook, inbox) {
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
    inbox: &mut OpenInbox<C>,
) -> Result<Vec<Message>> {
    review_command_output(hook, inbox)?;
    load_missed(hook, inbox)
}

/// Confirms the mail that commands have printed, if the tools' results hold all of it. The rest
/// counts as missed.
fn review_command_output<C: MaybeDatabase>(hook: &Hook<C>, inbox: &mut OpenInbox<C>) -> Result<()> {
    let unconfirmed = &mut inbox.state.unconfirmed;
    let printed_ids: Vec<Id> = unconfirmed.printouts().cloned().collect();
    if printed_ids.is_empty() {
        return Ok(());
    }

    let messages = hook.caller.with_database()?.db.messages()?;
    let tool_output = hook.request.client.tool_output(&hook.request.call);
    let mut seen_ids = Vec::new();
    for id in printed_ids {
        if tool_output.contains(id.short())
            && let Some(message) = messages.as_sent(&id, Some(&hook.name))?
            && is_whole_in(&tool_output, &message)
        {
            seen_ids.push(id);
        }
    }

    unconfirmed.review_printouts(hook.event(), |id| seen_ids.contains(id));
    Ok(())
}

/// Loads the missed messages, and forgets those that were answered, retracted or purged since.
fn load_missed<C: MaybeDatabase>(hook: &Hook<C>, inbox: &mut OpenInbox<C>) -> Result<Vec<Message>> {
    let missed_ids = inbox.state.unconfirmed.missed().to_vec();
    if missed_ids.is_empty() {
        return Ok(Vec::new());
    }

    let cx = hook.caller.with_database()?;
    let mut missed = cx.db.messages()?.messages(missed_ids)?;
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
    copy.status == Status::Acked || copy.answer.is_some() || copy.withheld || copy.forwarded
}

/// Whether the transcript fails to prove that the model got a hook's output. At the last chance for
/// a proof, a client that is still writing is given time to finish.
fn lacks_proof(output: &HookOutput, is_last_chance: bool) -> bool {
    if !transcript_lacks_proof(output) {
        return false;
    }
    if is_last_chance && files::age(&output.transcript).is_some_and(|age| age < TRANSCRIPT_LAG) {
        std::thread::sleep(TRANSCRIPT_LAG);
        return transcript_lacks_proof(output);
    }
    true
}

/// Every client's reader is tried, since the output may be that of an earlier session in another
/// client. A transcript that cannot be read counts as proof.
fn transcript_lacks_proof(output: &HookOutput) -> bool {
    let Some(first_message) = output.messages.first() else {
        return false;
    };
    let mark = first_message.id.short();
    CLIENTS
        .iter()
        .filter_map(|client| client.transcript.as_ref())
        .any(|reader| (reader.lacks_proof)(&output.transcript, output.offset, mark))
}
