//! Unconfirmed mail: mail that was printed, and is not yet proven to have reached the model.
//!
//! Nothing acknowledges what we print. For a hook's output, the proof is a reply of the model's in
//! the client's transcript. For a command's output, the proof is the tool's result as the next hook
//! is told it. Mail for which no proof can still come counts as missed, and is shown again.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::wake;
use crate::model::{
    Entry, HookCall, HookEvent, Id, Message, PromptSource, Session, SessionId, Time,
};
use crate::text;

/// Output this recent may be part of the request that the client is still putting together.
const IN_FLIGHT: Duration = Duration::from_secs(2);

/// Only this many outputs of hooks are remembered. The oldest are dropped first.
const MAX_HOOK_OUTPUTS: usize = 16;

/// One name's unconfirmed mail.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct UnconfirmedMail {
    /// A state file of the first release has this list under the alias.
    #[serde(alias = "offers")]
    by_hooks: Vec<HookOutput>,
    by_commands: Vec<CommandOutput>,
    /// The messages that the model did not get. Each stays here until it has been printed again.
    missed: Vec<Id>,
}

/// The mail that one hook call printed.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct HookOutput {
    pub messages: Vec<PrintedMessage>,
    pub session: SessionId,
    pub transcript: PathBuf,
    /// The transcript's size when the mail was printed.
    pub offset: u64,
    pub at: Time,
    /// The mail was printed at the session's start, and no prompt has followed.
    pub unprompted: bool,
    pub mid_turn: bool,
}

/// A message in a hook's output.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct PrintedMessage {
    pub id: Id,
}

/// A message that a command printed in a session.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct CommandOutput {
    id: Id,
    /// The message would have woken the session, had the command not taken it.
    wakes: bool,
    /// The session's user ran the command, so the next prompt brings the output along.
    by_user: bool,
}

impl HookOutput {
    /// Whether proof that is missing at this hook call can never come.
    fn is_last_chance(&self, call: &HookCall, session: &Session, now: Time) -> bool {
        let is_same_session = self.session == session.id;
        match call.event {
            HookEvent::Start | HookEvent::Prompt if !is_same_session => true,
            HookEvent::Prompt => !self.unprompted && !self.is_in_flight(call, now),
            _ => false,
        }
    }

    /// Whether the output may be about to go to the model together with this prompt.
    fn is_in_flight(&self, prompt: &HookCall, now: Time) -> bool {
        let is_queued = matches!(prompt.prompt, PromptSource::Wake | PromptSource::Client);
        now.since(self.at) < IN_FLIGHT && (self.mid_turn || is_queued)
    }

    /// A session writes no transcript before its first prompt, and its model has seen nothing yet.
    fn is_certainly_unseen(&self, session: &Session) -> bool {
        self.unprompted && (self.session == session.id || session.process.is_some())
    }
}

impl UnconfirmedMail {
    /// Remembers what a hook has printed.
    pub fn add(&mut self, output: HookOutput) {
        if !output.messages.is_empty() {
            self.by_hooks.push(output);
        }
    }

    /// Remembers a message that a command has printed.
    pub fn add_printout(&mut self, message: &Message, by_user: bool) {
        let wakes = !by_user && wake::is_worth_a_turn(&Entry::of(message));
        self.by_commands.push(CommandOutput {
            id: message.id.clone(),
            wakes,
            by_user,
        });
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Whether the message awaits proof, or was missed.
    pub fn has(&self, id: &Id) -> bool {
        let mut by_hooks = self.by_hooks.iter().flat_map(|output| &output.messages);
        by_hooks.any(|message| message.id == *id)
            || self.by_commands.iter().any(|output| output.id == *id)
            || self.missed.contains(id)
    }

    /// The messages that commands have printed.
    pub fn printouts(&self) -> impl Iterator<Item = &Id> {
        self.by_commands.iter().map(|output| &output.id)
    }

    /// Whether a command in the background has taken mail that an idle session should wake for.
    pub fn is_worth_a_wake(&self) -> bool {
        self.by_commands.iter().any(|output| output.wakes)
    }

    pub fn missed(&self) -> &[Id] {
        &self.missed
    }

    pub fn retain_missed(&mut self, keep: impl Fn(&Id) -> bool) {
        self.missed.retain(keep);
    }

    pub fn retain(&mut self, keep: impl Fn(&Id) -> bool) {
        for output in &mut self.by_hooks {
            output.messages.retain(|message| keep(&message.id));
        }
        self.by_hooks.retain(|output| !output.messages.is_empty());
        self.by_commands.retain(|output| keep(&output.id));
        self.missed.retain(keep);
    }

    fn add_missed(&mut self, id: Id) {
        if !self.missed.contains(&id) {
            self.missed.push(id);
        }
    }

    /// Forgets the output of commands that the model has seen, and counts the rest as missed.
    pub fn review_printouts(&mut self, event: HookEvent, was_seen: impl Fn(&Id) -> bool) {
        for output in std::mem::take(&mut self.by_commands) {
            let comes_with_prompt = output.by_user && event == HookEvent::Prompt;
            if !was_seen(&output.id) && !comes_with_prompt {
                self.add_missed(output.id);
            }
        }
    }

    /// Forgets the output of hooks that is proven, and counts the rest as missed once no proof can
    /// still come.
    ///
    /// `lacks_proof` looks in the transcript. Its second argument says whether this is the last
    /// time that it is asked about the output.
    pub fn review(
        &mut self,
        call: &HookCall,
        session: &Session,
        now: Time,
        lacks_proof: impl Fn(&HookOutput, bool) -> bool,
    ) {
        for mut output in std::mem::take(&mut self.by_hooks) {
            let is_last_chance = output.is_last_chance(call, session, now);
            let is_unproven =
                output.is_certainly_unseen(session) || lacks_proof(&output, is_last_chance);
            if !is_unproven {
                continue;
            }

            if is_last_chance {
                for message in output.messages {
                    self.add_missed(message.id);
                }
                continue;
            }

            // The first turn has begun, so mail from the session's start goes to the model now.
            if output.unprompted && call.event != HookEvent::Start {
                output.unprompted = false;
                output.mid_turn = false;
                output.at = now;
            }
            self.by_hooks.push(output);
        }

        let excess = self.by_hooks.len().saturating_sub(MAX_HOOK_OUTPUTS);
        self.by_hooks.drain(..excess);
    }
}

/// Whether a tool's output holds all of a message, in any of the forms that our commands print.
pub fn is_whole_in(output: &str, message: &Message) -> bool {
    let Some(id_position) = output.find(message.id.short()) else {
        return false;
    };
    contains_as_text(&output[id_position..], message) || contains_as_json(output, message)
}

/// Whether the output has every line of the message's body and data, in order.
fn contains_as_text(output: &str, message: &Message) -> bool {
    let mut expected = text::block(&message.body) + "\n";
    if let Some(data) = &message.data {
        expected += &text::block(&data.to_string());
    }

    let mut rest = output;
    for line in expected.lines().map(str::trim) {
        let Some((_, after_line)) = rest.split_once(line) else {
            return false;
        };
        rest = after_line;
    }
    true
}

fn contains_as_json(output: &str, message: &Message) -> bool {
    contains_value(output, &Value::from(message.body.as_str()))
        && message
            .data
            .as_ref()
            .is_none_or(|data| contains_value(output, data))
}

fn contains_value(output: &str, value: &Value) -> bool {
    text::json(value).is_ok_and(|json| output.contains(&json))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::fixtures::{YEAR, at, request, session};

    #[derive(PartialEq)]
    enum Proof {
        Found,
        Missing,
    }

    /// Mail that a hook printed at `printed_at`, after a later hook has reviewed it at minute 1.
    fn reviewed(printed_at: Time, event: HookEvent, proof: Proof) -> UnconfirmedMail {
        let mut mail = UnconfirmedMail::default();
        mail.add(HookOutput {
            messages: vec![PrintedMessage { id: request().id }],
            session: session().id,
            transcript: "/t".into(),
            offset: 0,
            at: printed_at,
            unprompted: false,
            mid_turn: false,
        });
        let call = HookCall {
            event,
            ..HookCall::default()
        };
        mail.review(&call, &session(), at(1), |_, _| proof == Proof::Missing);
        mail
    }

    #[test]
    fn mail_is_shown_again_only_at_a_prompt_and_only_without_proof() {
        let missed = reviewed(at(0), HookEvent::Prompt, Proof::Missing);
        assert_eq!(missed.missed().len(), 1);
        assert!(!missed.is_empty());

        let proven = reviewed(at(0), HookEvent::Prompt, Proof::Found);
        assert!(proven.missed().is_empty());
        assert!(proven.is_empty());

        let undecided = reviewed(at(0), HookEvent::Stop, Proof::Missing);
        assert!(undecided.missed().is_empty());
        assert!(!undecided.is_empty());
    }

    #[test]
    fn a_clock_that_is_set_back_never_stands_in_for_proof() {
        for event in [HookEvent::Start, HookEvent::Prompt, HookEvent::Stop] {
            assert!(reviewed(at(YEAR), event, Proof::Missing).has(&request().id));
        }
    }

    #[test]
    fn a_message_counts_as_seen_only_with_its_id_and_every_line() {
        let message = Message {
            body: "one\ntwo \"quoted\"\nthree".into(),
            ..request()
        };
        let envelope = text::envelope(&message, None, at(0));
        let json = serde_json::json!({ "body": message.body, "id": message.id }).to_string();
        assert!(is_whole_in(&envelope, &message));
        assert!(is_whole_in(&json, &message));

        for dropped in 0..4 {
            let mut lines: Vec<&str> = envelope.lines().collect();
            lines.remove(dropped);
            assert!(!is_whole_in(&lines.join("\n"), &message), "{lines:?}");
        }
    }
}
