//! Whether mail that was printed has reached the model, and when to offer it once more.
//!
//! Nothing acknowledges what we print. For a hook, the proof is a reply of the model's in the client's transcript.
//! For a command, it is the tool's output as the next hook is told it.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::wake;
use crate::model::{
    Entry, HookCall, HookEvent, Id, Message, PromptSource, Session, SessionId, Time,
};
use crate::text;

/// An offer this fresh may be part of the request that the client is still putting together.
const IN_FLIGHT: Duration = Duration::from_secs(2);

const MOST_OFFERS: usize = 16;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Offers {
    #[serde(alias = "offers")]
    by_hooks: Vec<Offer>,
    by_commands: Vec<Printout>,
    /// What the model did not get. Each stays here until it has been printed again.
    missed: Vec<Id>,
}

/// Mail that a hook printed, and that the model may not have got.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Offer {
    pub messages: Vec<Offered>,
    pub session: SessionId,
    pub transcript: PathBuf,
    /// The transcript's size at the time.
    pub offset: u64,
    pub at: Time,
    /// It was made at the session's start, and no prompt has followed.
    pub unprompted: bool,
    pub mid_turn: bool,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Offered {
    pub id: Id,
}

/// A message that a command printed in a session.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Printout {
    id: Id,
    /// It would have woken the session, had the command not taken it.
    wakes: bool,
    /// Its user ran the command, and the next prompt brings its output along.
    by_user: bool,
}

impl Offers {
    pub fn add(&mut self, offer: Offer) {
        self.by_hooks
            .extend((!offer.messages.is_empty()).then_some(offer));
    }

    pub fn add_printout(&mut self, message: &Message, by_user: bool) {
        let wakes = !by_user && wake::is_worth_a_turn(&Entry::of(message));
        self.by_commands.push(Printout {
            id: message.id.clone(),
            wakes,
            by_user,
        });
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn has(&self, id: &Id) -> bool {
        let by_hooks = self
            .by_hooks
            .iter()
            .flat_map(|offer| &offer.messages)
            .map(|it| &it.id);
        by_hooks
            .chain(self.printouts())
            .chain(&self.missed)
            .any(|known| known == id)
    }

    pub fn printouts(&self) -> impl Iterator<Item = &Id> {
        self.by_commands.iter().map(|it| &it.id)
    }

    /// Whether a command that runs in the background has taken mail that an idle session should be woken for.
    pub fn is_worth_a_wake(&self) -> bool {
        self.by_commands.iter().any(|it| it.wakes)
    }

    pub fn missed(&self) -> &[Id] {
        &self.missed
    }

    pub fn retain_missed(&mut self, keep: impl Fn(&Id) -> bool) {
        self.missed.retain(keep);
    }

    pub fn retain(&mut self, keep: impl Fn(&Id) -> bool) {
        self.by_hooks
            .iter_mut()
            .for_each(|offer| offer.messages.retain(|it| keep(&it.id)));
        self.by_hooks.retain(|offer| !offer.messages.is_empty());
        self.by_commands.retain(|it| keep(&it.id));
        self.missed.retain(keep);
    }

    fn miss(&mut self, id: Id) {
        if !self.missed.contains(&id) {
            self.missed.push(id);
        }
    }

    /// Forgets the printouts that the model has `seen`, and counts the others as missed.
    pub fn review_printouts(&mut self, event: HookEvent, seen: impl Fn(&Id) -> bool) {
        for printout in std::mem::take(&mut self.by_commands) {
            if !(seen(&printout.id) || (printout.by_user && event == HookEvent::Prompt)) {
                self.miss(printout.id);
            }
        }
    }

    /// Forgets the offers that are proven, and counts the others as missed once no proof can still come.
    /// `lacks_proof` is also told whether its answer is the last word on the offer.
    pub fn review(
        &mut self,
        call: &HookCall,
        session: &Session,
        now: Time,
        lacks_proof: impl Fn(&Offer, bool) -> bool,
    ) {
        for mut offer in std::mem::take(&mut self.by_hooks) {
            let is_ours = offer.session == session.id;
            let is_queued = matches!(call.prompt, PromptSource::Wake | PromptSource::Client);
            let is_in_flight = now.since(offer.at) < IN_FLIGHT && (offer.mid_turn || is_queued);
            let is_final = match call.event {
                HookEvent::Prompt => !(is_ours && (offer.unprompted || is_in_flight)),
                HookEvent::Start => !is_ours,
                _ => false,
            };
            // A session writes no transcript before its first prompt, and its model has seen nothing by then.
            let is_unseen = offer.unprompted && (is_ours || session.process.is_some());
            if !is_unseen && !lacks_proof(&offer, is_final) {
                continue;
            }
            if !is_final && offer.unprompted && call.event != HookEvent::Start {
                (offer.unprompted, offer.mid_turn, offer.at) = (false, false, now);
            }
            if is_final {
                offer.messages.into_iter().for_each(|it| self.miss(it.id))
            } else {
                self.by_hooks.push(offer)
            }
        }
        self.by_hooks
            .drain(..self.by_hooks.len().saturating_sub(MOST_OFFERS));
    }
}

/// Whether a tool's output holds all of a message, in any of the forms that our commands print.
pub fn is_whole_in(output: &str, message: &Message) -> bool {
    let Some(start) = output.find(message.id.short()) else {
        return false;
    };
    let as_json = |value| text::json(&value).is_ok_and(|json| output.contains(&json));
    let text = text::block(&message.body)
        + "\n"
        + &message
            .data
            .as_ref()
            .map(|it| text::block(&it.to_string()))
            .unwrap_or_default();
    let mut lines = text.lines().map(str::trim);
    lines
        .try_fold(&output[start..], |rest, line| {
            Some(&rest[rest.find(line)? + line.len()..])
        })
        .is_some()
        || (as_json(message.body.as_str().into()) && message.data.clone().is_none_or(as_json))
}
