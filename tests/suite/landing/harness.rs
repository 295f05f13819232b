//! A project with a check, workers with worktrees, and a check that waits for the test.

use serde_json::Value;

use crate::sandbox::{Shell, wait_for, wait_until};

/// Fails if there is a file named `broken`, and prints that file.
pub const CHECK: &str = "'! cat broken'";

/// A new project with a check and the names alice, bob and lead, where commands act as the lead.
pub fn project_with_check(check: &str) -> Shell {
    let project = Shell::project();
    project.ok(&format!("msg join lead && msg config task.check {check}"));
    project.named("lead")
}

/// A new worktree beside the project, on a branch of its own, where commands act under the name.
pub fn worktree(project: &Shell, name: &str) -> Shell {
    project.ok(&format!("git worktree add -q -b {name} ../{name}"));
    project.at(&format!("../{name}")).named(name)
}

#[track_caller]
pub fn commit(worktree: &Shell, file: &str, content: &str) -> String {
    worktree.write(file, content);
    worktree.ok("git add -A && git commit -qm work");
    rev(worktree, "HEAD")
}

#[track_caller]
pub fn rev(shell: &Shell, name: &str) -> String {
    shell.ok(&format!("git rev-parse {name}")).trim().to_owned()
}

/// Waits until no work of the task awaits its check, and returns the task's row.
#[track_caller]
pub fn judged(shell: &Shell, id: &str) -> Value {
    wait_for("the task is judged", || {
        let task = shell.task(id);
        (task["state"] != "checking").then_some(task)
    })
}

/// A check that counts its runs in the home folder, and passes once the gate is open.
pub struct Gate(pub Shell);

impl Gate {
    pub const CHECK: &str =
        "'echo $$ >> ~/runs; until [ -e ~/open ] || [ ! -e ~/runs ]; do sleep 0.05; done'";

    pub fn runs(&self) -> Vec<String> {
        let runs = std::fs::read_to_string(self.0.home().join("runs")).unwrap_or_default();
        runs.lines().map(str::to_owned).collect()
    }

    /// Waits until this many checks have started, and returns the process id of the last.
    #[track_caller]
    pub fn wait_for_run(&self, number: usize) -> String {
        wait_until("a check starts", || self.runs().len() >= number);
        self.runs().remove(number - 1)
    }

    pub fn open(&self) {
        self.0.ok("touch ~/open");
    }
}

/// Waits until a process has ended. One that nobody has reaped counts as ended.
#[track_caller]
pub fn wait_for_end_of(shell: &Shell, pid: &str) {
    wait_until("the process ends", || {
        let state = shell.run(&format!("ps -o stat= -p {pid}")).stdout;
        state.trim().is_empty() || state.contains('Z')
    });
}
