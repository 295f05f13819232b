//! Turns that go wrong, a second hook, and prompts that nobody typed.
//!
//! Starting a client is slow, so one terminal meets all the mishaps in turn. The headless runs come
//! after it. They get no flag that grants a permission, and use the trust that the terminal gave.

use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use crate::harness::api::Request;
use crate::harness::kinds::Kind;
use crate::harness::process::{Finished, run};
use crate::harness::second_hook::{Behaviour, CONTEXT, REASON, SecondHook};
use crate::harness::terminal::Terminal;
use crate::harness::{Lab, Step, assert_contains, assert_lacks, assert_once, wait_until};

/// How long a client gets to end a turn, where nothing tells us that it has.
const SETTLE: Duration = Duration::from_millis(1500);

#[derive(Clone, Copy, Debug)]
enum Mishap {
    ApiError,
    Esc,
    /// The second hook does this, and the prompt never reaches the model.
    Refusal(Behaviour),
}

/// In each row a message waits, the prompts meet the mishaps, and one more prompt goes well.
const MISHAPS: [&[Mishap]; 4] = [
    &[Mishap::ApiError],
    &[Mishap::ApiError, Mishap::ApiError],
    &[Mishap::Esc],
    &[Mishap::Refusal(Behaviour::Block)],
];

pub fn loses_no_mail_and_stays_paused_until_a_person_types(kind: &Kind) {
    let lab = kind.lab();
    let model = Model::play(&lab);
    let second_hook = SecondHook::install(kind, &lab);
    let mut session = Session {
        kind,
        lab: &lab,
        terminal: kind.open(&lab, "bob", &[]),
        model: &model,
        second_hook,
        prompt_count: 0,
    };

    session.gets_mail_beside_the_second_hook();
    session.gets_mail_after_each_mishap();
    session.is_unpaused_only_by_typing();
    drop(session);
    lab.expect_state("bob", "gone");

    headless_runs_pass_on_mail_and_leave_the_pause(kind, &lab, &model);
    lab.assert_no_failures();
}

/// What the model does with each request. A client may retry, so this is not a queue.
#[derive(Clone, Copy)]
enum Reply {
    Answer,
    Fail,
    Hang,
}

struct Model(Arc<Mutex<Reply>>);

impl Model {
    fn play(lab: &Lab) -> Self {
        let reply = Arc::new(Mutex::new(Reply::Answer));
        let shared = Arc::clone(&reply);
        lab.api.play(move |_| match *shared.lock().unwrap() {
            Reply::Answer => Step::say("fine"),
            Reply::Fail => Step::error(400),
            Reply::Hang => Step::error(400).after(Duration::from_secs(600)),
        });
        Self(reply)
    }

    fn set(&self, reply: Reply) {
        *self.0.lock().unwrap() = reply;
    }
}

/// Sends bob mail that wakes nobody, and returns its text as it stands in an envelope.
fn send_quietly(lab: &Lab, text: &str) -> String {
    lab.send(&format!("bob --priority low '{text}'"));
    format!("\n{text}\n")
}

struct Session<'a> {
    kind: &'a Kind,
    lab: &'a Lab,
    terminal: Terminal<'a>,
    model: &'a Model,
    second_hook: SecondHook,
    prompt_count: usize,
}

impl Session<'_> {
    /// Types a prompt like no other, and returns its text.
    fn submit(&mut self) -> String {
        self.prompt_count += 1;
        let prompt = format!("prompt{}.", self.prompt_count);
        self.terminal.submit(&prompt);
        prompt
    }

    /// Has a turn that goes well, and returns the request that the model answered.
    fn chat(&mut self) -> Request {
        let prompt = self.submit();
        let request = self.lab.api.wait_for_text(&prompt);
        self.lab.expect_state("bob", "idle");
        request
    }

    fn gets_mail_beside_the_second_hook(&mut self) {
        let mail = send_quietly(self.lab, "beside context");
        self.second_hook.set(Behaviour::AddContext);
        let request = self.chat();
        assert_once(&request.text(), &mail);
        assert_contains(&request.text(), CONTEXT);

        let mail = send_quietly(self.lab, "beside a failure");
        if self.kind.name == "opencode" {
            self.suffer(Mishap::Refusal(Behaviour::Fail));
        } else {
            self.second_hook.set(Behaviour::Fail);
        }
        assert_once(&self.chat().text(), &mail);
        self.second_hook.set(Behaviour::Nothing);
    }

    fn gets_mail_after_each_mishap(&mut self) {
        for (row, mishaps) in MISHAPS.iter().enumerate() {
            let mail = send_quietly(self.lab, &format!("row {row}"));
            for mishap in *mishaps {
                self.suffer(*mishap);
            }

            let request = self.chat();
            assert!(request.text().contains(&mail), "{mishaps:?}: {request:?}");
            // The mail of the rows before has been seen, and is not repeated.
            let new_text = request.new_text();
            let envelope_count = new_text.matches("/agent-mail").count();
            assert_eq!(
                envelope_count,
                new_text.matches(&mail).count(),
                "{new_text}"
            );
        }
        assert_lacks(&self.chat().new_text(), "/agent-mail");
    }

    fn suffer(&mut self, mishap: Mishap) {
        match mishap {
            Mishap::ApiError => {
                self.model.set(Reply::Fail);
                let prompt = self.submit();
                self.lab.api.wait_for_text(&prompt);
            }
            Mishap::Esc => {
                self.model.set(Reply::Hang);
                let prompt = self.submit();
                self.lab.api.wait_for_text(&prompt);
                self.kind.stop_turn(self.lab, &self.terminal);
            }
            Mishap::Refusal(behaviour) => {
                self.second_hook.set(behaviour);
                self.submit();
                wait_until("the second hook to run", || self.second_hook.has_run());
            }
        }

        self.wait_for_quiet();
        self.model.set(Reply::Answer);
        self.second_hook.set(Behaviour::Nothing);
    }

    /// Waits until the client makes no more requests, and its screen stands still.
    fn wait_for_quiet(&self) {
        wait_until("the turn to end", || {
            let request_count = self.lab.api.turns().len();
            let screen = self.terminal.screen();
            thread::sleep(SETTLE);
            self.lab.api.turns().len() == request_count && self.terminal.screen() == screen
        });
    }

    fn is_unpaused_only_by_typing(&mut self) {
        let pause = "msg --as alice signal bob pause";
        if self.second_hook.can_continue {
            self.second_hook.set(Behaviour::Continue);
            let api = &self.lab.api;
            api.script([self.lab.meanwhile(pause, Step::say("done"))]);
            self.submit();
            api.wait_for_text(REASON);
            // A prompt within three seconds of a finish is not taken for a person's.
            self.wait_for_quiet();
            thread::sleep(Duration::from_secs(3));
        } else {
            self.lab.sh(pause).success();
        }
        assert_eq!(self.lab.who("bob")["state"], "paused");

        assert_contains(&self.chat().new_text(), "overrides that pause");
    }
}

/// Runs a line of shell as bob, on a terminal as a person would.
fn run_line(lab: &Lab, line: &str) -> Finished {
    let mut script = lab.command("script");
    script
        .args(["-qec", line, "/dev/null"])
        .env("AGENT_MAIL_NAME", "bob");
    let finished = run(&mut script);
    lab.expect_state("bob", "gone");
    finished
}

fn headless_runs_pass_on_mail_and_leave_the_pause(kind: &Kind, lab: &Lab, model: &Model) {
    // Each run starts with an empty conversation, so only a repeat can bring the mail.
    let mut waiting = send_quietly(lab, "despite two errors");
    model.set(Reply::Fail);
    for line in &kind.headless_lines[..2] {
        let request_count = lab.api.turns().len();
        run_line(lab, line);
        assert_once(&lab.api.wait_for_turn(request_count).text(), &waiting);
    }
    model.set(Reply::Answer);

    let mut seen = "\nrow 0\n".to_owned();
    for (number, line) in kind.headless_lines.iter().enumerate() {
        lab.sh("msg --as alice signal bob pause").success();
        let request_count = lab.api.turns().len();
        let while_thinking = format!(
            "msg who >../who; msg --as alice signal bob resume; msg --as alice send bob late{number}"
        );
        lab.api
            .script([lab.meanwhile(&while_thinking, Step::say("the result"))]);

        let printed = run_line(lab, line).success();

        assert_contains(&printed, "the result");
        assert_eq!(lab.api.turns().len(), request_count + 1, "{line}");
        assert_contains(&lab.sh("cat ../who").success(), "paused");
        assert_once(&lab.conversation(), &waiting);
        assert_lacks(&lab.conversation(), &seen);

        seen = waiting;
        waiting = format!("\nlate{number}\n");
    }
}
