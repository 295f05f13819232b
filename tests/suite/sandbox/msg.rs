//! The `msg` commands that most tests need, with their JSON picked apart. Each must succeed.
//! Arguments pass through `sh`, so quote them as in a script.

use serde_json::Value;

use super::shell::Shell;
use super::text::pluck;
use super::wait::wait_for;

impl Shell {
    /// What `msg --json ARGUMENTS` prints.
    #[track_caller]
    pub fn json(&self, arguments: &str) -> Value {
        self.run(&format!("msg --json {arguments}")).ok().json()
    }

    /// Runs a command that sends a message, and returns the message's id.
    #[track_caller]
    pub fn id_from(&self, arguments: &str) -> String {
        self.json(arguments)["id"].as_str().unwrap().to_owned()
    }

    /// Runs `msg send`, and returns the message's id.
    #[track_caller]
    pub fn send(&self, arguments: &str) -> String {
        self.id_from(&format!("send {arguments}"))
    }

    /// Runs `msg assign`, and returns the task's id.
    #[track_caller]
    pub fn assign(&self, arguments: &str) -> String {
        self.id_from(&format!("assign {arguments}"))
    }

    /// The bodies of a name's pending messages, which stay pending.
    #[track_caller]
    pub fn pending(&self, name: &str) -> Vec<String> {
        pluck(&self.peek(name), "body")
    }

    /// The id of a name's first pending message, which stays pending.
    #[track_caller]
    pub fn pending_id(&self, name: &str) -> String {
        self.peek(name)[0]["id"].as_str().unwrap().to_owned()
    }

    /// Whether one of a name's pending messages holds the text.
    #[track_caller]
    pub fn is_told(&self, name: &str, text: &str) -> bool {
        self.pending(name).iter().any(|body| body.contains(text))
    }

    #[track_caller]
    fn peek(&self, name: &str) -> Value {
        self.json(&format!("inbox --peek --as {name}"))
    }

    /// Waits for a message to this shell's own name, marks it read, and returns its id.
    #[track_caller]
    pub fn next_id(&self) -> String {
        wait_for("mail comes", || {
            let inbox = self.json("inbox --limit 1");
            inbox[0]["id"].as_str().map(str::to_owned)
        })
    }

    /// A message's status for each of its recipients.
    #[track_caller]
    pub fn statuses(&self, id: &str) -> Vec<String> {
        // Under a recipient's name, `msg show` would mark the message read.
        let message = self.json(&format!("show {id} --as onlooker"));
        pluck(&message["recipients"], "status")
    }

    /// The board's row for the task whose id starts with `id`.
    #[track_caller]
    pub fn task(&self, id: &str) -> Value {
        let board = self.json("board");
        for row in board.as_array().unwrap() {
            if row["id"].as_str().unwrap().starts_with(id) {
                return row.clone();
            }
        }
        panic!("no {id} in {board}")
    }

    /// A task's state and holder, as in `working bob`, or `ready -` if it has no holder.
    #[track_caller]
    pub fn state_and_holder(&self, id: &str) -> String {
        let task = self.task(id);
        let state = task["state"].as_str().unwrap();
        let holder = task["holder"].as_str().unwrap_or("-");
        format!("{state} {holder}")
    }

    /// Asserts that the doctor finds no fault, and that no hook has failed.
    #[track_caller]
    pub fn assert_healthy(&self) {
        // A fault makes the doctor exit 1, which `json` rejects. A failed hook is only a warning.
        let findings = self.json("doctor");
        let findings = findings.as_array().unwrap();
        let failures = findings
            .iter()
            .find(|finding| finding["check"] == "failures")
            .unwrap();
        assert_eq!(failures["level"], "ok", "{failures}");
    }
}
