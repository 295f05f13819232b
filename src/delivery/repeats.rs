//! Finding the mail that was printed, by a hook or a command, and that the model did not get.

use std::time::Duration;

use anyhow::Result;

use super::call::Hook;
use crate::context::{MaybeDatabase, NeedsDatabase};
use crate::files;
use crate::inbox::OpenInbox;
use crate::model::{Id, Message, Status};
use crate::rules::offers::{Offer, is_whole_in};

/// The client writes its transcript this much behind.
const TRANSCRIPT_LAG: Duration = Duration::from_millis(250);

/// What to show again, less what has been answered, retracted or purged since.
pub fn find<C: MaybeDatabase>(hook: &Hook<C>, inbox: &mut OpenInbox<C>) -> Result<Vec<Message>> {
    let (Some(session), call) = (&hook.session, &hook.request.call) else {
        return Ok(Vec::new());
    };
    inbox
        .state
        .offers
        .review(call, session, inbox.now, lacks_proof);
    match review_printouts(hook, inbox).and_then(|()| missed(hook, inbox)) {
        // They stay noted. A broken index must not hold up new mail.
        Err(error) if !error.is::<NeedsDatabase>() => {
            hook.cx.log("hook", &error);
            Ok(Vec::new())
        }
        found => found,
    }
}

fn review_printouts<C: MaybeDatabase>(hook: &Hook<C>, inbox: &mut OpenInbox<C>) -> Result<()> {
    let (ids, call): (Vec<Id>, _) = (
        inbox.state.offers.printouts().cloned().collect(),
        &hook.request.call,
    );
    if ids.is_empty() {
        return Ok(());
    }
    let (messages, output, mut seen) = (
        hook.caller.with_database()?.db.messages()?,
        hook.request.client.tool_output(call),
        Vec::new(),
    );
    for id in ids.into_iter().filter(|id| output.contains(id.short())) {
        if messages
            .as_sent(&id, Some(&hook.name))?
            .is_some_and(|message| is_whole_in(&output, &message))
        {
            seen.push(id);
        }
    }
    inbox
        .state
        .offers
        .review_printouts(call.event, |id| seen.contains(id));
    Ok(())
}

fn missed<C: MaybeDatabase>(hook: &Hook<C>, inbox: &mut OpenInbox<C>) -> Result<Vec<Message>> {
    let ids = inbox.state.offers.missed().to_vec();
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    let mut messages = hook.caller.with_database()?.db.messages()?.messages(ids)?;
    messages.retain(|it| {
        let is_dealt_with = it.recipient(&hook.name).is_some_and(|copy| {
            copy.status == Status::Acked || copy.answer.is_some() || copy.withheld || copy.forwarded
        });
        // One that is still in the inbox was never printed, and comes as new mail.
        !it.retracted && !is_dealt_with && !inbox.has(&it.id)
    });
    inbox
        .state
        .offers
        .retain_missed(|id| messages.iter().any(|it| it.id == *id));
    messages.retain(|it| !inbox.leased.contains(&it.id));
    Ok(messages)
}

/// A transcript that cannot be read counts as proof. The offer may be that of an earlier session, in another client.
fn lacks_proof(offer: &Offer, is_final: bool) -> bool {
    let readers = || {
        crate::clients::CLIENTS
            .iter()
            .filter_map(|client| client.transcript.as_ref())
    };
    let lacks = || {
        offer.messages.first().is_some_and(|it| {
            readers()
                .any(|reader| (reader.lacks_proof)(&offer.transcript, offer.offset, it.id.short()))
        })
    };
    let is_unproven = lacks();
    if is_unproven
        && is_final
        && files::age(&offer.transcript).is_some_and(|age| age < TRANSCRIPT_LAG)
    {
        std::thread::sleep(TRANSCRIPT_LAG);
        return lacks();
    }
    is_unproven
}
