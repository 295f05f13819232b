//! The table of clients: what a test must know to put each through the same scenes.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::thread;
use std::time::Duration;

use serde_json::json;

use super::process::{Finished, run};
use super::terminal::Terminal;
use super::wait::{holds_within, wait_until};
use super::{Lab, Step};

pub struct Kind {
    /// For `--client`, and its command.
    pub name: &'static str,
    /// The executable in the lab that this command stands for.
    program: &'static str,
    /// The arguments before the prompt of a headless run.
    headless: &'static [&'static str],
    /// Each way in which a user runs it headless, as a line of shell.
    pub headless_lines: &'static [&'static str],
    /// The arguments that let a headless run use its tools unasked.
    pub unasked_headless: &'static [&'static str],
    /// The arguments that do the same in a terminal.
    pub unasked_in_terminal: &'static [&'static str],
    /// The arguments for any terminal.
    terminal: &'static [&'static str],
    /// What its screen shows once it takes input.
    ready: &'static str,
    /// The keys that stop a turn.
    pub stop: &'static [&'static str],
    /// A call that makes a file.
    pub write: fn(&Path) -> Step,
    /// A call that reads a file.
    pub read: fn(&Path) -> Step,
    /// A call that runs a subagent and waits for it, if it has subagents.
    pub delegate: Option<fn(&str) -> Step>,
    /// What a subagent ends with.
    pub report: fn(&str) -> Step,
    /// What its permission dialog says, if `msg who` can tell that the dialog is open.
    pub dialog: Option<&'static str>,
    pub continues_a_turn: bool,
    /// Whether we know of a session before its first prompt, and can wake it then.
    pub wakes_unprompted: bool,
    pub reports_last_words: bool,
}

pub const CLAUDE: Kind = Kind {
    name: "claude",
    program: "claude",
    headless_lines: &[
        "claude -p work",
        "echo work | claude -p --no-session-persistence",
    ],
    headless: &["-p"],
    unasked_headless: &[],
    unasked_in_terminal: &[],
    terminal: &[],
    ready: "❯",
    stop: &["Escape"],
    write: |file| Step::tool("Write", json!({ "file_path": file, "content": "x" })),
    read: |file| Step::tool("Read", json!({ "file_path": file })),
    delegate: Some(|job| {
        Step::tool(
            "Agent",
            json!({ "description": "A job", "prompt": job, "run_in_background": false }),
        )
    }),
    report: Step::say,
    dialog: Some("Do you want to proceed"),
    continues_a_turn: true,
    wakes_unprompted: true,
    reports_last_words: true,
};

pub const CODEX: Kind = Kind {
    name: "codex",
    program: "codex",
    headless_lines: &["codex exec work", "echo work | codex exec"],
    headless: &["exec"],
    unasked_headless: &["--dangerously-bypass-hook-trust"],
    ready: "Ask Codex",
    write: |file| {
        Step::bash(&format!(
            "apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: {}\n+x\n*** End Patch\nEOF",
            file.display()
        ))
    },
    read: |file| Step::bash(&format!("cat {}", file.display())),
    delegate: None,
    dialog: None,
    wakes_unprompted: false,
    ..CLAUDE
};

pub const GEMINI: Kind = Kind {
    name: "gemini",
    program: "gemini",
    headless_lines: &["gemini -p work", "echo work | gemini", "gemini work | cat"],
    unasked_headless: &["--approval-mode", "yolo"],
    unasked_in_terminal: &["--approval-mode", "yolo"],
    ready: "Type your message",
    write: |file| Step::tool("write_file", json!({ "file_path": file, "content": "x" })),
    read: |file| Step::tool("read_file", json!({ "file_path": file })),
    delegate: Some(|job| {
        Step::tool(
            "invoke_agent",
            json!({ "agent_name": "generalist", "prompt": job }),
        )
    }),
    report: |text| Step::tool("complete_task", json!({ "result": { "response": text } })),
    dialog: Some("Allow execution of"),
    wakes_unprompted: false,
    ..CLAUDE
};

pub const COPILOT: Kind = Kind {
    name: "copilot",
    program: "copilot",
    headless_lines: &["copilot -p work", "echo work | copilot"],
    unasked_headless: &["--allow-all"],
    unasked_in_terminal: &["--allow-all"],
    terminal: &["--experimental"],
    stop: &["Escape", "Escape"],
    write: |file| Step::tool("create", json!({ "path": file, "file_text": "x" })),
    read: |file| Step::tool("view", json!({ "path": file })),
    delegate: Some(|job| {
        Step::tool(
            "task",
            json!({ "name": "job", "description": "A job", "agent_type": "general-purpose", "prompt": job, "mode": "sync" }),
        )
    }),
    dialog: Some("tell Copilot what to do differently"),
    reports_last_words: false,
    ..CLAUDE
};

pub const OPENCODE: Kind = Kind {
    name: "opencode",
    program: "opencode",
    headless_lines: &["opencode run work", "echo work | opencode run"],
    headless: &["run"],
    // Its input box comes before it has a model.
    ready: "scripted",
    stop: &["Escape", "Escape"],
    write: |file| Step::tool("write", json!({ "filePath": file, "content": "x" })),
    read: |file| Step::tool("read", json!({ "filePath": file })),
    delegate: Some(|job| {
        Step::tool(
            "task",
            json!({ "description": "A job", "prompt": job, "subagent_type": "general" }),
        )
    }),
    dialog: Some("Permission required"),
    continues_a_turn: false,
    wakes_unprompted: false,
    ..CLAUDE
};

pub const OPENCODE_2: Kind = Kind {
    program: "opencode2",
    write: |file| Step::tool("write", json!({ "path": file, "content": "x" })),
    read: |file| Step::tool("read", json!({ "path": file })),
    delegate: Some(|job| {
        Step::tool(
            "subagent",
            json!({ "description": "A job", "prompt": job, "agent": "general" }),
        )
    }),
    ..OPENCODE
};

pub const PI: Kind = Kind {
    name: "pi",
    program: "pi",
    headless_lines: &["pi -p work", "echo work | pi"],
    ready: "scripted",
    write: |file| Step::tool("write", json!({ "path": file, "content": "x" })),
    read: |file| Step::tool("read", json!({ "path": file })),
    delegate: None,
    dialog: None,
    ..CLAUDE
};

pub const QWEN: Kind = Kind {
    name: "qwen",
    program: "qwen",
    headless_lines: &["qwen -p work", "qwen work", "echo work | qwen"],
    unasked_headless: &["--approval-mode", "yolo"],
    unasked_in_terminal: &["--approval-mode", "yolo"],
    ready: "Type your message",
    write: GEMINI.write,
    read: GEMINI.read,
    delegate: Some(|job| {
        Step::tool(
            "agent",
            json!({ "description": "A job", "prompt": job, "subagent_type": "general-purpose", "run_in_background": false }),
        )
    }),
    dialog: Some("Allow execution of"),
    ..CLAUDE
};

impl Kind {
    /// A lab with the addresses alice and bob, and the hooks of this client alone.
    #[track_caller]
    pub fn lab(&self) -> Lab {
        let lab = Lab::new();
        self.install(&lab);
        lab.sh("msg join alice && msg join bob").success();
        lab
    }

    /// Has the client's command run this version of it.
    pub fn select(&self, lab: &Lab) {
        let command = lab.root.join("bin").join(self.name);
        let program = fs::read_link(command.with_file_name(self.program)).unwrap();
        fs::remove_file(&command).unwrap();
        symlink(program, &command).unwrap();
    }

    #[track_caller]
    pub fn install(&self, lab: &Lab) {
        self.select(lab);
        let sandbox = if self.name == "codex" {
            "--open-sandbox"
        } else {
            ""
        };
        lab.sh(&format!("msg init --client {} {sandbox}", self.name))
            .success();
    }

    /// One headless run as bob.
    #[track_caller]
    pub fn run(&self, lab: &Lab, dir: &Path) -> Finished {
        let mut client = lab.client(self.name);
        // A flag such as `-p` takes the prompt, so it goes last. A subcommand goes first.
        let order = if self.headless[0].starts_with('-') {
            [self.unasked_headless, self.headless]
        } else {
            [self.headless, self.unasked_headless]
        };
        run(client
            .args(order.concat())
            .arg("work")
            .env("AGENT_MAIL_NAME", "bob")
            .current_dir(dir))
    }

    /// A terminal in the project, which has had no prompt.
    #[track_caller]
    pub fn open<'lab>(&self, lab: &'lab Lab, name: &str, arguments: &[&str]) -> Terminal<'lab> {
        let terminal = lab.terminal_as(name, self.name, &[self.terminal, arguments].concat());
        if self.name == "codex"
            && !fs::read_to_string(lab.codex_config())
                .unwrap()
                .contains("trusted_hash")
        {
            terminal.expect("Trust all and continue");
            terminal.press("2");
            terminal.expect("› 2.");
            terminal.press("Enter");
        }
        terminal.expect(self.ready);
        if self.wakes_unprompted {
            lab.expect_wakeable(name);
        }
        terminal
    }

    /// Stops bob's turn as a person would. A client that asks for Esc twice can miss one on a busy
    /// machine. Those clients report a stop, so the keys are pressed again until they do.
    #[track_caller]
    pub fn stop_turn(&self, lab: &Lab, terminal: &Terminal) {
        wait_until("Esc to stop the turn", || {
            thread::sleep(Duration::from_millis(500));
            terminal.press_in_a_row(self.stop);
            self.stop.len() == 1
                || holds_within(Duration::from_secs(5), || lab.who("bob")["state"] == "idle")
        });
    }

    /// A terminal that has had one turn, and is idle.
    #[track_caller]
    pub fn idle<'lab>(&self, lab: &'lab Lab, name: &str) -> Terminal<'lab> {
        let terminal = self.open(lab, name, self.unasked_in_terminal);
        lab.chat(&terminal, name, &format!("hello {name}"));
        terminal
    }
}
