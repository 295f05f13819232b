//! What a person sees.

use crate::sandbox::{Place, until};

#[test]
fn colour_is_for_terminals_that_want_it() {
    let project = Place::project();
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
        assert!(
            !piped.stdout.contains('\x1b') && !piped.stderr.contains('\x1b'),
            "{command}"
        );
    }
}

#[test]
fn tables_are_aligned_with_relative_times() {
    let project = Place::project();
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
    let project = Place::project();
    project.feed("msg send bob", "line\n".repeat(100_000)).ok();
    let ran = project
        .run("{ msg inbox --peek --as bob; echo \"exit $?\" >&2; } | head -n 1")
        .ok()
        .says("exit 0");
    assert!(!ran.stderr.contains("error"), "{ran:?}");
}

#[test]
fn log_follow_prints_events_as_they_come() {
    let project = Place::project();
    let follower = project.start("msg log --follow --json");
    until("it has printed the past", || {
        follower.stdout().lines().count() == 2
    });
    project.send("bob news --as alice");
    until("it prints the message", || {
        follower.stdout().ends_with('\n') && follower.stdout().contains("news")
    });
    let last: serde_json::Value =
        serde_json::from_str(follower.stdout().lines().last().unwrap()).unwrap();
    assert!(last["kind"] == "sent" && last["message"]["body"] == "news");
}

#[test]
fn help_completions_and_man_pages_need_no_project() {
    let nowhere = Place::empty();
    nowhere
        .run("msg --help")
        .ok()
        .prints("Coordinate:")
        .prints("Send a request, and wait");
    nowhere.run("msg ask --help").ok().prints("msg ask bob");
    nowhere.run("msg sned").exits(2).says("send");
    nowhere
        .run("msg completions bash > c.bash && bash -n c.bash && cat c.bash")
        .ok()
        .prints("--require-active");
    nowhere
        .run("msg manual --man man && cat man/msg-send.1")
        .ok()
        .prints("require");
}
