//! Stores that earlier releases wrote, which every later release must open.
//!
//! Each fixture is named by the commit whose binaries made it. Never change one: add another. Its
//! keys were made for it alone. `COMMIT.json` is what those binaries printed, without the members
//! that are prose or paths.
//!
//! - `b27fc0c.tar.gz` is a `.git/agent-mail`, filled by ordinary commands on two machines. Its JSON
//!   is from `msg log --limit 0 --json`.
//! - `dbb24ae.tar.gz` was made by `make-dbb24ae.sh`, which is beside it and shows every step. It
//!   has the store of the machine north, the encrypted remote, a spare key that is a member there,
//!   and the id of the remote's key. Its JSON has north's log and board.
//!
//! Nothing here depends on today's date: all that can run out was given a hundred years.

use serde_json::Value;

use crate::sandbox::{Shell, attachment_contents, pluck};

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures");

const WHOLE_STORE: &str = "agent-mail";

/// The parts that `docs/format.md` says to back up. All derived state is left out.
const BACKUP: &str =
    "agent-mail/repo agent-mail/spool agent-mail/local/key agent-mail/local/settings";

/// The board, with the tasks that ended long ago.
const WHOLE_BOARD: &str = "board --since 2000-01-01";

fn read_expected(commit: &str) -> Value {
    let text = std::fs::read_to_string(format!("{FIXTURES}/{commit}.json")).unwrap();
    // A recipient's reason is worded when it is shown, and is not stored.
    let text = text.replace(
        r#""reason":"alice handed it back""#,
        r#""reason":"alice released it""#,
    );
    serde_json::from_str(&text).unwrap()
}

/// dbb24ae had a row for each try of the task `retried`. It is one task, with the id and the age of
/// its first try and the outcome of its second.
fn with_tries_merged(board: &[Value]) -> Vec<Value> {
    let mut board = board.to_vec();
    let is_retried = |row: &Value| row["task"] == "retried";
    let first = board.iter().position(is_retried).unwrap();
    let second = board.remove(board.iter().rposition(is_retried).unwrap());

    for member in ["state", "summary", "answers", "since"] {
        board[first][member] = second[member].clone();
    }
    board[first]["tries"] = 2.into();
    board
}

fn unpack(shell: &Shell, commit: &str, folder: &str, parts: &str) {
    shell.with_env("FIXTURES", FIXTURES).ok(&format!(
        "tar -C {folder} -xzof \"$FIXTURES/{commit}.tar.gz\" {parts}"
    ));
}

/// Whether `found` has all that `wanted` has. A later version may add members to an object.
fn includes(found: &Value, wanted: &Value) -> bool {
    match (found, wanted) {
        (Value::Object(_), Value::Object(wanted)) => wanted
            .iter()
            .all(|(key, value)| includes(&found[key], value)),
        (Value::Array(found), Value::Array(wanted)) => {
            let mut pairs = found.iter().zip(wanted);
            found.len() == wanted.len() && pairs.all(|(found, wanted)| includes(found, wanted))
        }
        _ => found == wanted,
    }
}

#[track_caller]
fn assert_same_rows(found: &[Value], wanted: &[Value]) {
    for (found, wanted) in found.iter().zip(wanted) {
        assert!(includes(found, wanted), "found  {found}\nwanted {wanted}");
    }
    assert_eq!(found.len(), wanted.len());
}

fn rows(list: &Value) -> &[Value] {
    list.as_array().unwrap()
}

#[test]
fn a_store_of_b27fc0c_opens_whole_and_from_a_backup() {
    let wanted = read_expected("b27fc0c");
    for parts in [WHOLE_STORE, BACKUP] {
        let project = Shell::repository();
        unpack(&project, "b27fc0c", ".git", parts);
        assert_same_rows(rows(&project.json("log --limit 0")), rows(&wanted));

        project.ok("msg init");
        let shown = project.named("bob").start_client(&[]).hook("SessionStart");
        assert_eq!(shown.bodies(), ["From a person", "Not packed yet"]);
        assert_eq!(pluck(&project.json("reserve"), "pattern"), ["src/auth/**"]);
        assert_eq!(pluck(&project.json("trust"), "trust"), ["own", "approved"]);
        assert_eq!(
            pluck(&project.json("search 日本"), "from"),
            ["alice", "bob"]
        );
        assert_eq!(project.ok("msg config retention"), "30d\n");
        project.run("msg show prdf6te4").fails("was purged");
        project.send("api hello");
        project.assert_healthy();
    }
}

/// The encrypted remote of dbb24ae, in a new sandbox. The spare key and the key's id are beside it.
fn unpack_remote() -> Shell {
    let sandbox = Shell::empty();
    unpack(&sandbox, "dbb24ae", ".", "remote.git spare-key key-id");
    sandbox.at("remote.git")
}

/// A clone of that remote, with these parts of north's store.
fn unpack_north(remote: &Shell, parts: &str) -> Shell {
    let north = remote.clone_as("north");
    unpack(&north, "dbb24ae", ".git", parts);

    // The store names the path that its remote had, and would take another path for a move.
    let file = ".git/agent-mail/local/settings/place.json";
    let location = north.read(file);
    let url = north.ok("git remote get-url origin");
    north.write(
        file,
        location.replace("/tmp/fixture/remote.git", url.trim()),
    );
    north
}

/// Asserts that the log starts with these events. After them may come only reports of tasks that
/// have stalled in the time since the fixture was made.
#[track_caller]
fn assert_log(machine: &Shell, wanted: &[Value]) {
    let log = machine.json("log --limit 0");
    let (stored, added) = rows(&log).split_at(wanted.len());
    assert_same_rows(stored, wanted);
    for event in added {
        assert_eq!(event["kind"], "stalled", "{event}");
    }
}

/// Asserts all that any machine should know of dbb24ae's mail, apart from the log.
#[track_caller]
fn assert_state(machine: &Shell, wanted: &Value) {
    let mut board = with_tries_merged(rows(&wanted["board"]));
    for row in &mut board {
        // Whether a stuck task needs the person is not stored. It depends on who is live to hear.
        if row["state"] == "stuck" {
            row.as_object_mut().unwrap().remove("needs_you");
        }
    }
    assert_same_rows(rows(&machine.json(WHOLE_BOARD)), &board);

    let found = machine.json("search 日本語");
    let message = machine.json(&format!("show {}", pluck(&found, "id")[0]));
    let build_log = ["1".repeat(1 << 20), "2".repeat(1 << 20), "3".repeat(1000)].concat();
    assert!(attachment_contents(&message) == [build_log.into_bytes()]);

    let reservations = machine.json("reserve");
    assert_eq!(
        pluck(&reservations, "pattern"),
        ["src/cache/**", "src/auth/**"]
    );
    assert_eq!(pluck(&reservations, "holder"), ["erin", "alice"]);
}

#[test]
fn a_store_of_dbb24ae_opens_whole_and_from_a_backup() {
    let wanted = read_expected("dbb24ae");
    for parts in [WHOLE_STORE, BACKUP] {
        let north = unpack_north(&unpack_remote(), parts);
        assert_log(&north, rows(&wanted["log"]));
        assert_state(&north, &wanted);

        north.ok("msg init && msg sync");
        assert_eq!(
            north
                .named("grace")
                .start_client(&[])
                .hook("SessionStart")
                .bodies()
                .len(),
            4
        );
        let denied = north.session("dave").before_tool();
        assert!(denied.denial().unwrap().contains("Wait for the review"));
        north.assert_healthy();
    }
}

/// Has a name answer the last request with this label that it was sent.
#[track_caller]
fn finish(machine: &Shell, name: &str, label: &str) {
    machine.ok(&format!("msg inbox --as {name}"));
    let requests = machine.json(&format!(
        "inbox --all --type request --task {label} --as {name}"
    ));
    let id = pluck(&requests, "id").pop().unwrap();
    machine.ok(&format!("msg reply {id} finished --as {name}"));
}

/// The label and the state of each task that is not done, oldest first.
fn unfinished(machine: &Shell) -> Vec<String> {
    let board = machine.json(WHOLE_BOARD);
    let labels = pluck(&board, "task");
    let states = pluck(&board, "state");
    labels
        .iter()
        .zip(states)
        .filter(|(_, state)| state != "done")
        .map(|(label, state)| format!("{label} {state}"))
        .collect()
}

#[test]
fn the_open_tasks_of_dbb24ae_can_be_finished() {
    for parts in [WHOLE_STORE, BACKUP] {
        let north = unpack_north(&unpack_remote(), parts);
        north.ok("msg init");

        // A new try of the failed task frees the task that is stuck behind it.
        north.assign("alice --task failed 'Use the emulator' --as lead");
        for (name, label) in [
            ("alice", "failed"),
            ("bob", "orphaned"),
            ("alice", "working"),
            ("bob", "waiting"),
            ("bob", "half-answered"),
            ("bob", "one-second-try"),
            ("carol", "after-retry"),
            ("carol", "forwarded"),
            ("carol", "ready"),
            ("erin", "handed-over"),
            ("frank", "one-untaken"),
            ("sam", "one-taken"),
        ] {
            finish(&north, name, label);
        }
        let question = north.pending_id("human");
        north.ok(&format!("msg reply {question} MIT"));

        assert_eq!(
            unfinished(&north),
            [
                "retracted cancelled",
                "one-of-two-failed failed",
                "exhausted stuck",
            ]
        );
        north.ok("msg sync");
        north.assert_healthy();
    }
}

#[test]
fn a_machine_with_only_a_key_reads_the_encrypted_remote_of_dbb24ae_and_sends_on_it() {
    let remote = unpack_remote();
    let spare_key = remote.read("../spare-key");
    let fresh = remote
        .clone_as("fresh")
        .with_env("AGENT_MAIL_KEY", spare_key.trim());
    fresh.ok("msg config --user sync.auto false && msg init --encrypt=$(cat ../key-id)");

    // North had not pushed its last event, and here every message is from another machine.
    let wanted = read_expected("dbb24ae");
    let log = wanted["log"]
        .to_string()
        .replace(r#""remote":false"#, r#""remote":true"#);
    let mut log: Vec<Value> = serde_json::from_str(&log).unwrap();
    log.pop();
    assert_log(&fresh, &log);
    assert_state(&fresh, &wanted);

    fresh.send("heidi marmalade --as lead --sync");
    let objects = remote.ok("git cat-file --batch-all-objects --batch");
    assert!(!objects.contains("marmalade"));

    let north = unpack_north(&remote, WHOLE_STORE);
    north.ok("msg sync");
    assert!(north.pending("heidi").contains(&"marmalade".to_owned()));

    fresh.ok("msg sync");
    assert_eq!(fresh.pending("grace").last().unwrap(), "Not pushed yet");
    fresh.assert_healthy();
}
