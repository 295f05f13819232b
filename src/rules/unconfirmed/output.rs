//! One output of mail, and what a later hook call proves of it.
//!
//! An output belongs to one request to the model. A later call can show that the model answered that
//! request, that the request failed, or that the chance of a proof has passed.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::model::{HookCall, HookEvent, Id, PromptSource, Proof, SessionId, Time};

/// Output this recent may be part of the request that the client is still putting together.
const IN_FLIGHT: Duration = Duration::from_secs(2);

/// The mail that went toward the model at one hook call: in the hook's answer, or in the tools'
/// results that the hook was told of.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct HookOutput {
    pub messages: Vec<PrintedMessage>,
    pub session: SessionId,
    /// The transcript that can prove the output, if there is one.
    pub transcript: Option<PathBuf>,
    /// The transcript's size when the mail was printed.
    pub offset: u64,
    pub at: Time,
    /// The event of the hook call. Mail from a session's start becomes that of the first prompt.
    #[serde(default)]
    pub event: HookEvent,
    /// The call's [`HookCall::turn_text_length`].
    #[serde(default)]
    pub turn_text_length: Option<usize>,
    #[serde(default)]
    pub outcome: Outcome,
}

/// A message in a hook's output.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct PrintedMessage {
    pub id: Id,
    #[serde(default)]
    pub is_repeat: bool,
}

/// What the later hook calls have shown of the request that was to carry an output.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub enum Outcome {
    #[default]
    Unknown,
    Answered,
    Failed,
}

/// A hook call of a session's, as evidence of what its model did.
pub struct Evidence<'a> {
    pub call: &'a HookCall,
    pub session: &'a SessionId,
    /// Whether the call's tool is known to belong to a later reply of the model's than any tool that
    /// has finished. One reply can call several tools, and some clients run a hook after each.
    pub is_of_new_reply: bool,
}

impl HookOutput {
    /// An output of this call that no transcript can prove.
    pub fn new(
        messages: Vec<PrintedMessage>,
        call: &HookCall,
        session: &SessionId,
        now: Time,
    ) -> Self {
        Self {
            messages,
            session: session.clone(),
            transcript: None,
            offset: 0,
            at: now,
            event: call.event,
            turn_text_length: call.turn_text_length,
            outcome: Outcome::Unknown,
        }
    }

    pub(super) fn outcome_shown_by(&self, evidence: &Evidence) -> Outcome {
        let call = evidence.call;
        match call.event {
            HookEvent::ApiError => Outcome::Failed,
            HookEvent::Stop if self.has_had_no_text(call) => Outcome::Failed,
            HookEvent::Stop => Outcome::Answered,
            // Our scripts report a compaction together with the tools' results that follow it.
            HookEvent::AfterTools if self.event == HookEvent::Start => Outcome::Unknown,
            HookEvent::BeforeTool | HookEvent::AfterTools
                if self.event != HookEvent::AfterTools || evidence.is_of_new_reply =>
            {
                Outcome::Answered
            }
            _ => Outcome::Unknown,
        }
    }

    /// Whether the turn is finishing though the model has said nothing since the output.
    fn has_had_no_text(&self, finish: &HookCall) -> bool {
        match finish.turn_text_length {
            Some(length) => length == 0 || Some(length) == self.turn_text_length,
            None => false,
        }
    }

    /// Whether proof that is missing at this hook call can never come.
    pub(super) fn is_last_chance(&self, call: &HookCall, session: &SessionId, now: Time) -> bool {
        let awaits_first_prompt = self.event == HookEvent::Start && self.outcome != Outcome::Failed;
        match call.event {
            HookEvent::Start | HookEvent::Prompt if self.session != *session => true,
            // The session was closed before any prompt, and has been resumed.
            HookEvent::Start => awaits_first_prompt && !call.is_compaction,
            HookEvent::Prompt => !awaits_first_prompt && !self.is_in_flight(call, now),
            _ => false,
        }
    }

    /// Whether the output may be about to go to the model together with this prompt.
    fn is_in_flight(&self, prompt: &HookCall, now: Time) -> bool {
        if self.outcome == Outcome::Failed {
            return false;
        }
        let is_this_prompt =
            self.event == HookEvent::Stop && prompt.prompt == PromptSource::Continuation;
        if is_this_prompt || prompt.joins_turn {
            return true;
        }
        if now.since(self.at) >= IN_FLIGHT {
            return false;
        }

        // A transcript corrects a wrong guess at the prompt after this one. Without a transcript,
        // the model's answer to this prompt would pass for proof.
        if self.transcript.is_some() {
            self.event != HookEvent::Prompt || prompt.prompt != PromptSource::User
        } else {
            self.event == HookEvent::AfterTools && prompt.prompt != PromptSource::Wake
        }
    }

    /// Drops the messages that are proven to have reached the model.
    pub(super) fn drop_proven(&mut self, proof: Proof) {
        match (proof, self.outcome) {
            (Proof::Found, _) | (Proof::Unknown, Outcome::Answered) => self.messages.clear(),
            // A transcript overrules the model's answer only once for a message. Otherwise a change
            // in its format would repeat the message at every turn.
            (Proof::Missing, Outcome::Answered) => {
                self.messages.retain(|message| !message.is_repeat);
            }
            _ => {}
        }
    }
}
