//! What a person sees.

use crate::sandbox::{Shell, wait_until};

#[test]
fn colour_is_for_terminals_that_want_it() {
    let project = Shell::project();
    project.send("bob hi");
    for command in [
        "who",
        "log",
        "sent",
        "inbox --peek --as bob",
        "doctor",
        "--help",
        "show nothing",
    ] {
        let command = format!("msg {command}");
        assert!(
            project.on_terminal(&command, "").stdout.contains("\x1b["),
            "{command}"
        );
        assert!(
            !project
                .with_env("NO_COLOR", "1")
                .on_terminal(&command, "")
                .stdout
                .contains('\x1b'),
            "{command}"
        );
        let piped = project.run(&command);
        assert!(!piped.stdout.contains('\x1b'), "{command}");
        assert!(!piped.stderr.contains('\x1b'), "{command}");
    }
}

#[test]
fn tables_are_aligned_with_relative_times() {
    let project = Shell::project();
    project.ok("msg join a-much-longer-name");
    let table = project.ok("msg who");
    let columns: Vec<_> = table
        .lines()
        .map(|line| line.find("STATE").or(line.find("offline")))
        .collect();
    assert_eq!(columns, [Some(20); 4], "{table}");
    assert!(
        table.contains("just now") || table.contains("s ago"),
        "{table}"
    );
}

#[test]
fn a_closed_pipe_ends_a_listing_quietly() {
    let project = Shell::project();
    project
        .run_with_stdin("msg send bob", "line\n".repeat(100_000))
        .ok();
    let output = project
        .run("{ msg inbox --peek --as bob; echo \"exit $?\" >&2; } | head -n 1")
        .ok()
        .stderr_has("exit 0");
    assert!(!output.stderr.contains("error"), "{output:?}");
}

#[test]
fn log_follow_prints_events_as_they_come() {
    let project = Shell::project();
    let follower = project.start("msg log --follow --json");
    wait_until("it has printed the past", || {
        follower.stdout().lines().count() == 2
    });
    project.send("bob news --as alice");
    wait_until("it prints the message", || {
        follower.stdout().ends_with('\n') && follower.stdout().contains("news")
    });
    let last: serde_json::Value =
        serde_json::from_str(follower.stdout().lines().last().unwrap()).unwrap();
    assert_eq!(last["kind"], "sent");
    assert_eq!(last["message"]["body"], "news");
}

#[test]
fn help_completions_and_man_pages_need_no_project() {
    let nowhere = Shell::empty();
    nowhere
        .run("msg --help")
        .ok()
        .stdout_has("Coordinate:")
        .stdout_has("Send a request, and wait");
    nowhere.run("msg ask --help").ok().stdout_has("msg ask bob");
    nowhere.run("msg sned").exits(2).stderr_has("send");
    nowhere
        .run("msg completions bash > c.bash && bash -n c.bash && cat c.bash")
        .ok()
        .stdout_has("--require-active");
    nowhere
        .run("msg manual --man man && cat man/msg-send.1")
        .ok()
        .stdout_has("require");
}
