//! A team for the task tests: a lead who assigns, and the sessions that do the work.

use crate::sandbox::{Session, Shell, wait_until};

/// A new project with the names alice, bob and lead, where commands act as the lead.
pub fn as_lead() -> Shell {
    let project = Shell::project();
    project.ok("msg join lead");
    project.named("lead")
}

/// Sessions in the group `workers`, which have each finished one turn and are idle.
pub fn idle_workers<const N: usize>(project: &Shell, names: [&str; N]) -> [Session; N] {
    names.map(|name| idle_worker(project, name))
}

fn idle_worker(project: &Shell, name: &str) -> Session {
    let session = project.session(name);
    session.ok(&format!("msg join {name} --group workers"));
    session.prompt();
    session.hook("Stop");
    session
}

/// Waits until one of a name's pending messages holds the text.
#[track_caller]
pub fn wait_until_told(shell: &Shell, name: &str, text: &str) {
    wait_until(&format!("{name} is told {text:?}"), || {
        shell.is_told(name, text)
    });
}
