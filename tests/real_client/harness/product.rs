//! The product in a lab: setting it up, sending to a session, and asking what became of things.

use serde_json::Value;

use super::terminal::Terminal;
use super::{Lab, Step, wait_until};

#[track_caller]
pub fn assert_contains(text: &str, wanted: &str) {
    assert!(text.contains(wanted), "{wanted:?} is not in:\n{text}");
}

#[track_caller]
pub fn assert_lacks(text: &str, unwanted: &str) {
    assert!(!text.contains(unwanted), "{unwanted:?} is in:\n{text}");
}

#[track_caller]
pub fn assert_once(text: &str, wanted: &str) {
    assert_eq!(text.matches(wanted).count(), 1, "{wanted:?} in:\n{text}");
}

impl Lab {
    /// A lab after `msg init`, with the addresses alice and bob.
    #[track_caller]
    pub fn with_mail() -> Self {
        let lab = Self::new();
        lab.sh("msg init && msg join alice && msg join bob")
            .success();
        lab
    }

    /// Runs `msg init` from a copy of the binaries, with ours out of sight. Then the copy is gone.
    #[track_caller]
    pub fn init_in_a_container(&self) {
        let ours = super::product_dir();
        let inside = format!("mount -t tmpfs none {} && ../box/msg init", ours.display());
        let script = format!(
            "cp -R {} ../box && unshare -rm sh -c '{inside}' && rm -r ../box",
            ours.display()
        );
        assert_contains(&self.sh(&script).success(), "Ready");
    }

    /// The output of `msg ARGUMENTS --json`.
    #[track_caller]
    pub fn msg(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.sh(&format!("msg --json {arguments}")).success()).unwrap()
    }

    /// The id that `msg send ARGUMENTS` gives to alice.
    #[track_caller]
    pub fn send(&self, arguments: &str) -> String {
        self.msg(&format!("--as alice send {arguments}"))["id"]
            .as_str()
            .unwrap()
            .to_owned()
    }

    /// What became of a message that has one recipient.
    #[track_caller]
    pub fn status_of(&self, id: &str) -> String {
        self.msg(&format!("--as onlooker show {id}"))["recipients"][0]["status"]
            .as_str()
            .unwrap()
            .to_owned()
    }

    /// The row of `msg who` for a name, or null.
    #[track_caller]
    pub fn who(&self, name: &str) -> Value {
        let everyone = self.msg("who");
        let mut rows = everyone.as_array().into_iter().flatten();
        rows.find(|row| row["name"] == name)
            .cloned()
            .unwrap_or_default()
    }

    /// Waits until `msg who` shows the name in this state.
    #[track_caller]
    pub fn expect_state(&self, name: &str, state: &str) {
        wait_until(&format!("{name} to be {state}"), || {
            self.who(name)["state"] == state
        });
    }

    #[track_caller]
    pub fn expect_wakeable(&self, name: &str) {
        wait_until(&format!("{name} to be wakeable"), || {
            self.who(name)["wakeable"] == true
        });
    }

    /// A terminal session named bob that has had one turn, and is idle.
    #[track_caller]
    pub fn idle_bob(&self) -> Terminal<'_> {
        let bob = self.terminal_in(&self.project, &["--name", "bob"]);
        self.chat(&bob, "bob", "hello");
        bob
    }

    /// Types a prompt, and waits for the end of its turn.
    #[track_caller]
    pub fn chat(&self, terminal: &Terminal, name: &str, prompt: &str) {
        terminal.submit(prompt);
        self.api.wait_for_text(prompt);
        self.expect_state(name, "idle");
    }

    /// The same reply, from a model during whose thinking this script runs.
    pub fn meanwhile(&self, script: &str, step: Step) -> Step {
        let mut command = self.command("sh");
        command.args(["-c", script]);
        Step::with(move |_| {
            super::process::run(&mut command).success();
            step
        })
    }

    /// The whole conversation, as of the latest turn.
    pub fn conversation(&self) -> String {
        self.api
            .turns()
            .last()
            .expect("there has been a turn")
            .text()
    }

    /// Asserts that no hook has failed.
    #[track_caller]
    pub fn assert_no_failures(&self) {
        let log = std::fs::read_to_string(self.project.join(".git/agent-mail/local/hook.log"))
            .unwrap_or_default();
        assert_eq!(log, "");
    }
}
