//! All of one name's unconfirmed mail, from its printing until it is proven or shown again.

use serde::{Deserialize, Serialize};

use super::output::{Evidence, HookOutput, Outcome, PrintedMessage};
use crate::model::{Entry, HookCall, HookEvent, Id, Message, Proof, SessionId, Time};
use crate::rules::wake;

/// How many repeats are made in a row in a session that shows nothing of what became of them.
const MAX_BLIND_REPEATS: u8 = 3;

/// How many repeats are made in a row while the turns are known to fail.
const MAX_REPEATS: u8 = 10;

/// One name's unconfirmed mail.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct UnconfirmedMail {
    /// A state file of the first release has this list under the alias.
    #[serde(alias = "offers")]
    by_hooks: Vec<HookOutput>,
    by_commands: Vec<CommandOutput>,
    /// The messages that have no proof. Each stays here until it has been printed again, or has
    /// gone back to the inbox.
    missed: Vec<Id>,
    /// The missed messages that have been put back in the inbox, because the repeats are used up.
    /// Hooks leave them there until the count of repeats starts again.
    held_back: Vec<Id>,
    /// How many outputs have repeated mail since the model last answered.
    repeats_in_a_row: u8,
    /// Whether the latest mail to be missed is known not to have reached the model.
    is_loss_known: bool,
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

impl UnconfirmedMail {
    /// Remembers an output. It replaces any earlier output of the same messages.
    pub fn add(&mut self, output: HookOutput) {
        if output.messages.is_empty() {
            return;
        }
        if output.messages.iter().any(|message| message.is_repeat) {
            self.repeats_in_a_row = self.repeats_in_a_row.saturating_add(1);
        }

        self.retain_in_outputs(|id| output.messages.iter().all(|message| message.id != *id));
        self.by_hooks.push(output);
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
        self.by_hooks.is_empty()
            && self.by_commands.is_empty()
            && self.missed.is_empty()
            && self.held_back.is_empty()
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

    /// The missed messages, unless there have been too many repeats in a row.
    pub fn due_repeats(&self) -> &[Id] {
        if self.has_repeats_left() {
            &self.missed
        } else {
            &[]
        }
    }

    pub fn has_repeats_left(&self) -> bool {
        let limit = if self.is_loss_known {
            MAX_REPEATS
        } else {
            MAX_BLIND_REPEATS
        };
        self.repeats_in_a_row < limit
    }

    /// The missed messages that are not held back.
    pub fn missed(&self) -> Vec<Id> {
        let mut ids = self.missed.clone();
        ids.retain(|id| !self.is_held_back(id));
        ids
    }

    pub fn hold_back(&mut self, id: Id) {
        self.held_back.push(id);
    }

    pub fn is_held_back(&self, id: &Id) -> bool {
        self.held_back.contains(id)
    }

    fn restart_repeats(&mut self) {
        self.repeats_in_a_row = 0;
        self.held_back.clear();
    }

    pub fn retain_missed(&mut self, keep: impl Fn(&Id) -> bool) {
        self.missed.retain(keep);
    }

    pub fn retain(&mut self, keep: impl Fn(&Id) -> bool) {
        self.retain_in_outputs(&keep);
        self.by_commands.retain(|output| keep(&output.id));
        self.held_back.retain(&keep);
        self.missed.retain(keep);
    }

    fn retain_in_outputs(&mut self, keep: impl Fn(&Id) -> bool) {
        for output in &mut self.by_hooks {
            output.messages.retain(|message| keep(&message.id));
        }
        self.by_hooks.retain(|output| !output.messages.is_empty());
    }

    fn add_missed(&mut self, id: Id) {
        if !self.missed.contains(&id) {
            self.missed.push(id);
        }
    }

    /// Records what a hook call shows of the session's earlier outputs. The first outcome of an
    /// output stands, so the success of a later turn proves nothing of a turn that failed.
    pub fn record(&mut self, evidence: &Evidence) {
        for output in &mut self.by_hooks {
            if output.session == *evidence.session && output.outcome == Outcome::Unknown {
                output.outcome = output.outcome_shown_by(evidence);
            }
        }

        // An output that has a transcript stays for the review, which reads that transcript.
        self.by_hooks
            .retain(|output| output.outcome != Outcome::Answered || output.transcript.is_some());

        if shows_model_answering(evidence.call) {
            self.restart_repeats();
        }
    }

    /// Returns the messages that commands have printed and that are on their way to the model, and
    /// counts the rest as missed. `is_in_result` says whether the call's tools returned a message.
    pub fn review_printouts(
        &mut self,
        event: HookEvent,
        is_in_result: impl Fn(&Id) -> bool,
    ) -> Vec<PrintedMessage> {
        let mut on_their_way = Vec::new();
        for output in std::mem::take(&mut self.by_commands) {
            // The user has read this mail, and it stays in the conversation whatever the turn does.
            if output.by_user && event == HookEvent::Prompt {
                continue;
            }

            if is_in_result(&output.id) {
                on_their_way.push(PrintedMessage {
                    id: output.id,
                    is_repeat: false,
                });
            } else {
                self.add_missed(output.id);
            }
        }
        on_their_way
    }

    /// Forgets the outputs that are proven, and counts the rest as missed once no proof can still
    /// come.
    ///
    /// `find_proof` looks in the transcript. Its second argument says whether this is the last time
    /// that it is asked about the output.
    pub fn review(
        &mut self,
        call: &HookCall,
        session: &SessionId,
        now: Time,
        find_proof: impl Fn(&HookOutput, bool) -> Proof,
    ) {
        // Earlier repeats take no room in the context of a session that starts.
        if call.event == HookEvent::Start {
            self.restart_repeats();
        }

        for mut output in std::mem::take(&mut self.by_hooks) {
            let is_last_chance = output.is_last_chance(call, session, now);
            let proof = find_proof(&output, is_last_chance);
            if proof == Proof::Found {
                self.restart_repeats();
            }

            output.drop_proven(proof);
            if output.messages.is_empty() {
                continue;
            }

            if is_last_chance || proof == Proof::Displaced {
                self.is_loss_known = proof != Proof::Unknown || output.outcome == Outcome::Failed;
                for message in output.messages {
                    self.add_missed(message.id);
                }
                continue;
            }

            // A turn has begun, so mail from the session's start goes to the model with this call.
            if output.event == HookEvent::Start && call.event != HookEvent::Start {
                output.event = call.event;
                output.at = now;
            }
            self.by_hooks.push(output);
        }
    }
}

fn shows_model_answering(call: &HookCall) -> bool {
    match call.event {
        HookEvent::BeforeTool | HookEvent::AfterTools => true,
        HookEvent::Stop => call.turn_text_length != Some(0),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::HookEvent::{AfterTools, ApiError, BeforeTool, Prompt, Start, Stop};
    use crate::rules::fixtures::{YEAR, at, for_seeds, request, session};

    /// A session with one message, whose hook calls come a minute apart.
    struct Scene {
        mail: UnconfirmedMail,
        /// What the transcript says whenever it is read.
        proof: Proof,
        is_of_new_reply: bool,
        minute: u32,
        showings: usize,
    }

    fn call_at(event: HookEvent) -> HookCall {
        HookCall {
            event,
            ..HookCall::default()
        }
    }

    impl Scene {
        fn printed_at(event: HookEvent, proof: Proof) -> Self {
            Self::printed_by(&call_at(event), proof)
        }

        fn printed_by(call: &HookCall, proof: Proof) -> Self {
            let mut scene = Self {
                mail: UnconfirmedMail::default(),
                proof,
                is_of_new_reply: true,
                minute: 0,
                showings: 0,
            };
            scene.print(call);
            scene
        }

        fn print(&mut self, call: &HookCall) {
            let message = PrintedMessage {
                id: request().id,
                is_repeat: self.showings > 0,
            };
            let mut output = HookOutput::new(vec![message], call, &session().id, at(self.minute));
            if self.proof != Proof::Unknown {
                output.transcript = Some("/transcript".into());
            }

            self.mail.add(output);
            self.mail.retain_missed(|_| false);
            self.showings += 1;
        }

        fn call(&mut self, call: &HookCall) {
            self.minute += 1;
            let session = session().id;
            self.mail.record(&Evidence {
                call,
                session: &session,
                is_of_new_reply: self.is_of_new_reply,
            });
            if matches!(call.event, BeforeTool | ApiError) {
                return;
            }

            self.mail
                .review(call, &session, at(self.minute), |_, _| self.proof);
            if !self.mail.due_repeats().is_empty() {
                self.print(call);
            }
        }

        /// Returns how often the message has been shown in all.
        fn play(&mut self, events: &[HookEvent]) -> usize {
            for &event in events {
                self.call(&call_at(event));
            }
            self.showings
        }
    }

    #[test]
    fn a_later_tool_call_or_a_normal_finish_is_proof() {
        for printed in [Prompt, AfterTools, Stop] {
            for answer in [BeforeTool, AfterTools, Stop] {
                let mut scene = Scene::printed_at(printed, Proof::Unknown);
                assert_eq!(scene.play(&[answer, ApiError, Prompt]), 1);
                assert!(scene.mail.is_empty());
            }
        }
    }

    #[test]
    fn a_repeat_needs_proof_like_the_first_showing() {
        let mut scene = Scene::printed_at(Prompt, Proof::Unknown);
        assert_eq!(scene.play(&[ApiError, Prompt]), 2);
        assert_eq!(scene.play(&[Prompt]), 3);
        assert_eq!(scene.play(&[Stop, Prompt]), 3);
        assert!(scene.mail.is_empty());
    }

    #[test]
    fn a_finish_after_an_error_proves_nothing() {
        let mut scene = Scene::printed_at(Prompt, Proof::Unknown);
        assert_eq!(scene.play(&[ApiError, Stop, Prompt]), 2);
    }

    #[test]
    fn another_tool_of_the_same_reply_proves_nothing() {
        let mut scene = Scene::printed_at(AfterTools, Proof::Unknown);
        scene.is_of_new_reply = false;
        assert_eq!(scene.play(&[BeforeTool, AfterTools, Prompt]), 2);
    }

    #[test]
    fn a_continued_turn_in_which_the_model_says_nothing_more_proves_nothing() {
        for (length_after, showings) in [(0, 2), (4, 2), (9, 1)] {
            let mut finish = call_at(Stop);
            finish.turn_text_length = Some(4);
            let mut scene = Scene::printed_by(&finish, Proof::Unknown);

            finish.turn_text_length = Some(length_after);
            scene.call(&finish);

            assert_eq!(scene.play(&[Prompt]), showings);
        }
    }

    #[test]
    fn mail_from_the_start_goes_with_the_first_prompt_and_needs_its_proof() {
        let mut scene = Scene::printed_at(Start, Proof::Unknown);
        assert_eq!(scene.play(&[Prompt]), 1);
        assert_eq!(scene.play(&[Prompt]), 2);
    }

    #[test]
    fn a_prompt_that_joins_the_running_turn_repeats_nothing() {
        let mut scene = Scene::printed_at(Prompt, Proof::Unknown);
        scene.call(&HookCall {
            joins_turn: true,
            ..call_at(Prompt)
        });
        assert_eq!(scene.play(&[Stop, Prompt]), 1);
    }

    #[test]
    fn repeats_stop_while_the_model_is_silent_and_go_on_when_it_answers() {
        for (turn, limit) in [
            (&[Prompt][..], MAX_BLIND_REPEATS),
            (&[ApiError, Prompt], MAX_REPEATS),
        ] {
            let mut scene = Scene::printed_at(Prompt, Proof::Unknown);
            let showings = scene.play(&turn.repeat(50));
            assert_eq!(showings, 1 + usize::from(limit));

            assert_eq!(scene.play(&[BeforeTool, AfterTools]), showings + 1);
            assert_eq!(scene.play(&[Stop, Prompt]), showings + 1);
        }
    }

    #[test]
    fn a_transcript_that_never_shows_the_mail_causes_one_repeat() {
        let mut scene = Scene::printed_at(Prompt, Proof::Missing);
        assert_eq!(scene.play(&[Stop, Prompt].repeat(20)), 2);
        assert!(scene.mail.is_empty());
    }

    #[test]
    fn a_transcript_proves_mail_though_the_turn_failed_later() {
        let mut scene = Scene::printed_at(Prompt, Proof::Found);
        assert_eq!(scene.play(&[ApiError, Prompt]), 1);
    }

    #[test]
    fn a_clock_that_is_set_back_never_stands_in_for_proof() {
        for event in [Start, Prompt, Stop] {
            let mut scene = Scene::printed_at(Prompt, Proof::Missing);
            scene.mail.by_hooks[0].at = at(YEAR);
            scene.play(&[event]);
            assert!(scene.mail.has(&request().id));
        }
    }

    #[test]
    fn no_mail_is_forgotten_before_the_model_has_answered() {
        for_seeds(|rng| {
            let printed = rng.choice([Start, Prompt, AfterTools, Stop]).unwrap();
            let proof = rng.choice([Proof::Missing, Proof::Unknown]).unwrap();
            let mut scene = Scene::printed_at(printed, proof);

            for _ in 0..40 {
                scene.play(&[rng.choice([Start, Prompt, ApiError]).unwrap()]);
                assert!(scene.mail.has(&request().id));
            }
        });
    }
}
