//! A client as a person uses it, in a tmux pane.

use std::path::Path;
use std::process::Command;
use std::thread;
use std::time::Duration;

use tempfile::TempDir;

use super::process::{is_alive, kill_group, run};
use super::wait::{PATIENCE, holds_within};
use super::{Lab, wait_until};

/// One client under a tmux server of its own. A shared server would hand every
/// pane the environment that the lab had when the first one started.
pub struct Terminal<'lab> {
    lab: &'lab Lab,
    socket_dir: TempDir,
    pid: Option<u32>,
    /// What the input box starts with, if anything.
    prompt_mark: &'static str,
}

impl Lab {
    /// Starts the terminal UI in the project and waits for its input box.
    #[track_caller]
    pub fn terminal(&self) -> Terminal<'_> {
        self.terminal_in(&self.project, &[])
    }

    #[track_caller]
    pub fn terminal_in(&self, dir: &Path, args: &[&str]) -> Terminal<'_> {
        self.start_terminal(&[], self.client("claude").args(args), "❯", dir)
    }

    /// Starts any client in the project, under a name.
    #[track_caller]
    pub(super) fn terminal_as(&self, name: &str, client: &str, args: &[&str]) -> Terminal<'_> {
        self.start_terminal(
            &[format!("AGENT_MAIL_NAME={name}")],
            self.client(client).args(args),
            "",
            &self.project,
        )
    }

    #[track_caller]
    fn start_terminal(
        &self,
        variables: &[String],
        client: &Command,
        prompt_mark: &'static str,
        dir: &Path,
    ) -> Terminal<'_> {
        let socket_dir = TempDir::with_prefix_in("tmux", &self.root).unwrap();
        let mut terminal = Terminal {
            lab: self,
            socket_dir,
            pid: None,
            prompt_mark,
        };
        let mut tmux = terminal.tmux();
        tmux.args([
            "new-session",
            "-d",
            "-x",
            "160",
            "-y",
            "100",
            "-PF",
            "#{pane_pid}",
        ])
        // `env` becomes the client, so the pane's pid is the client's.
        .args(["env", "-u", "TMUX", "-u", "TMUX_PANE"])
        .args(variables)
        .arg(client.get_program())
        .args(client.get_args())
        .current_dir(dir);
        terminal.pid = Some(run(&mut tmux).success().trim().parse().unwrap());
        terminal.wait_until("the input box", |screen| screen.contains(prompt_mark));
        terminal
    }
}

impl Terminal<'_> {
    pub fn pid(&self) -> u32 {
        self.pid.expect("the client has started")
    }

    /// The pane and its history, without blank lines.
    pub fn screen(&self) -> String {
        let pane = run(self.tmux().args(["capture-pane", "-pJ", "-S", "-"])).success();
        let lines = pane
            .lines()
            .map(str::trim_end)
            .filter(|line| !line.is_empty());
        lines.collect::<Vec<_>>().join("\n")
    }

    #[track_caller]
    pub fn expect(&self, text: &str) {
        self.wait_until(&format!("{text:?}"), |screen| screen.contains(text));
    }

    /// Presses a key by its tmux name, such as `Escape` or `C-u`.
    pub fn press(&self, key: &str) {
        run(self.tmux().args(["send-keys", key])).success();
    }

    /// Presses keys a moment apart. Copilot CLI allows only half a second for a double Esc, so
    /// tmux keeps the time, and no process has to start in between.
    pub fn press_in_a_row(&self, keys: &[&str]) {
        let mut tmux = self.tmux();
        for key in keys {
            tmux.args(["send-keys", key, ";", "run-shell", "-d", "0.2", ";"]);
        }
        run(&mut tmux).success();
    }

    /// Types one line into the input box, and waits until the client has read it.
    ///
    /// With no prompt mark, the line is looked for on the whole screen. It must then be text that
    /// the client does not show by itself: "work" would match Gemini CLI's "workspace".
    #[track_caller]
    pub fn write(&self, line: &str) {
        run(self.tmux().args(["send-keys", "-l", "--", line])).success();
        // Only the start is looked for, since the box wraps a long line.
        let start: String = line.chars().take(40).collect();
        self.wait_until("the typed text", |screen| {
            let mut rows = screen.lines().rev();
            match self.prompt_mark {
                "" => screen.contains(start.trim_end()),
                mark => rows
                    .find(|row| row.trim_start().starts_with(mark))
                    .is_some_and(|row| row.contains(start.trim_end())),
            }
        });
    }

    /// Types one line and presses Enter.
    #[track_caller]
    pub fn submit(&self, line: &str) {
        self.write(line);
        // The client tells typing from pasting by time, and a pasted Enter does not submit.
        thread::sleep(Duration::from_millis(300));
        self.press("Enter");
    }

    /// Leaves as a person would, so that SessionEnd runs.
    #[track_caller]
    pub fn exit(self) {
        self.submit("/exit");
        wait_until("the client to exit", || !is_alive(self.pid()));
    }

    /// Ends the client with no chance to run a hook.
    #[track_caller]
    pub fn crash(self) {
        assert!(is_alive(self.pid()), "the client had already exited");
        kill_group(self.pid());
    }

    #[track_caller]
    fn wait_until(&self, what: &str, shown: impl Fn(&str) -> bool) {
        let is_seen = holds_within(PATIENCE, || shown(&self.screen()));
        assert!(is_seen, "{what} never appeared:\n{}", self.screen());
    }

    fn tmux(&self) -> Command {
        let mut tmux = self.lab.command("tmux");
        tmux.args(["-u", "-f", "/dev/null", "-S"])
            .arg(self.socket_dir.path().join("s"));
        tmux
    }
}

impl Drop for Terminal<'_> {
    fn drop(&mut self) {
        let _ = self.tmux().arg("kill-server").output();
        // The client writes to its home on the way out, so the lab must outlast it.
        if let Some(pid) = self.pid
            && !holds_within(Duration::from_secs(10), || !is_alive(pid))
        {
            kill_group(pid);
        }
    }
}
