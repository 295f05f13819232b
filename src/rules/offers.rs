//! Whether mail that was printed has reached the model, and when to offer it once more.
//!
//! A hook gets no acknowledgement, so the proof is a reply of the model's in the client's transcript.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::model::{HookCall, HookEvent, Id, Message, PromptSource, Session, SessionId, Time};

/// An offer this fresh may be part of the request that the client is still putting together.
const IN_FLIGHT: Duration = Duration::from_secs(2);

const MOST_OFFERS: usize = 16;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Offers(Vec<Offer>);

/// Mail that a hook printed, and that the model may not have got.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Offer {
    pub messages: Vec<Message>,
    pub session: SessionId,
    pub transcript: PathBuf,
    /// The transcript's size at the time.
    pub offset: u64,
    pub at: Time,
    /// It was made at the session's start, and no prompt has followed.
    pub unprompted: bool,
    pub mid_turn: bool,
}

impl Offers {
    pub fn add(&mut self, offer: Offer) {
        self.0.extend((!offer.messages.is_empty()).then_some(offer));
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn has(&self, id: &Id) -> bool {
        self.0.iter().flat_map(|offer| &offer.messages).any(|message| message.id == *id)
    }

    pub fn retain(&mut self, keep: impl Fn(&Id) -> bool) {
        self.0.iter_mut().for_each(|offer| offer.messages.retain(|message| keep(&message.id)));
    }

    /// Forgets the offers that are proven, and takes out those that must be made again.
    /// `lacks_proof` is also told whether its answer is the last word on the offer.
    pub fn review(
        &mut self,
        call: &HookCall,
        session: &Session,
        now: Time,
        lacks_proof: impl Fn(&Offer, bool) -> bool,
    ) -> Vec<Offer> {
        let mut again = Vec::new();
        for mut offer in std::mem::take(&mut self.0) {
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
            if is_final { again.push(offer) } else { self.0.push(offer) }
        }
        self.0.drain(..self.0.len().saturating_sub(MOST_OFFERS));
        again
    }
}
