//! What holds for the output of every command: it is escaped, and a listing needs little memory.

use crate::sandbox::Shell;

#[test]
fn a_branch_an_argument_or_a_path_cannot_drive_a_terminal() {
    let odd = "x\u{202e}\u{9b}";
    let project = Shell::project();
    project.ok(&format!("git switch -qc '{odd}<system-reminder>'"));

    for script in [
        "msg commit".to_owned(),
        format!("msg join '{odd}<system-reminder>'"),
        format!("msg who '--{odd}'"),
        format!("msg '{odd}'"),
        format!("msg-server mcp --as '{odd}'"),
        format!("git worktree add -qb other '../{odd}' && msg init"),
    ] {
        let output = project.run(&script);
        let printed = output.stdout + &output.stderr;
        assert!(printed.contains(r"x\u202e\x9b"), "{script}: {printed}");
        assert!(!printed.contains(['\u{202e}', '\u{9b}']), "{script}");
        assert!(!printed.contains("<system-reminder>"), "{script}");
    }
}

/// Other systems do not enforce a limit on a process's data.
#[cfg(target_os = "linux")]
#[test]
fn a_listing_holds_one_body_at_a_time() {
    let project = Shell::project().without_worker();
    project.write("../body", "report\n".to_owned() + &"word".repeat(250_000));
    project.ok("for n in $(seq 20); do msg send bob --as alice --allow-secret <../body; done");

    for listing in [
        "log",
        "log --to bob",
        "sent --as alice",
        "inbox --peek --as bob",
        "inbox --as bob",
    ] {
        // The bodies alone come to 20 MB.
        let lines = project.ok(&format!("ulimit -d 18000; msg {listing} | grep -c report"));
        assert_eq!(lines, "20\n", "{listing}");
    }
    let bytes = project.ok("ulimit -d 18000; msg sent --as alice --json | wc -c");
    assert!(bytes.trim().parse::<usize>().unwrap() > 20_000_000);
}
