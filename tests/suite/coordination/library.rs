//! The public API, by itself and through the example that is built on it.

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use agent_mail::{Draft, End, ErrorKind, Mailbox, Message, MessageType, Status, Task, TaskState};
use serde_json::json;

use crate::sandbox::{Shell, bin_dir, is_in_sandbox, pluck, wait_until};

#[test]
fn the_example_orchestrator_reports_progress_and_obeys_pause_and_resume() {
    let example = bin_dir().join("examples/orchestrator");
    assert!(
        example.exists(),
        "`cargo test` builds it, and so does `cargo build --examples`"
    );
    let project = Shell::project();
    let bob = project.named("bob");
    let lead = project.start(&format!("'{}' bob first second", example.display()));
    let first = bob.next_id();
    project.ok(&format!(
        "msg signal lead pause && msg reply {first} 'one done' --as bob"
    ));
    wait_until("it pauses", || {
        project.ok("msg who").contains("[50%] paused")
    });
    assert!(project.pending("bob").is_empty());

    project.ok("msg signal lead resume");
    bob.ok(&format!("msg reply {} 'two done'", bob.next_id()));
    lead.finish()
        .ok()
        .stdout_has("bob: one done")
        .stdout_has("bob: two done");
    assert_eq!(pluck(&bob.json("inbox --all"), "body"), ["first", "second"]);
    project.run("msg who").ok().stdout_has("[100%] done");
}

/// Returns the project's folder if this process is inside a sandbox. Otherwise it runs the named
/// test again inside a new sandbox, asserts that it passes, and returns `None`.
fn enter_sandbox(test: &str) -> Option<PathBuf> {
    if is_in_sandbox() {
        return Some(std::env::current_dir().unwrap());
    }

    Shell::project().rerun_test(&format!("coordination::library::{test}"));
    None
}

/// The output of a script that must succeed. Call this only inside the sandbox.
#[track_caller]
fn sh(script: &str) -> String {
    let output = Command::new("sh").args(["-c", script]).output().unwrap();
    assert!(output.status.success(), "{script}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}

/// The thread of a message, as the command prints it. Call this only inside the sandbox.
fn printed_thread(message: &Message) -> serde_json::Value {
    let printed = Command::new("msg")
        .args(["thread", "--json", message.id.as_str()])
        .output()
        .unwrap();
    serde_json::from_slice(&printed.stdout).unwrap()
}

#[test]
fn a_mailbox_sends_replies_and_acks() {
    let Some(dir) = enter_sandbox("a_mailbox_sends_replies_and_acks") else {
        return;
    };
    let alice = Mailbox::open(&dir, "alice").unwrap();
    let bob = Mailbox::open(&dir, "bob").unwrap();
    let mut draft = Draft::new("Ready?");
    draft.kind = Some(MessageType::Request);
    draft.subject = Some("auth".into());
    draft.data = Some(json!({ "pr": 12 }));
    let sent = alice.send(&["bob"], draft).unwrap();
    assert_eq!(sent.recipients[0].status, Status::Pending);
    assert!(sent.recipients[0].open);
    assert!(
        alice
            .send(&["bbo"], Draft::new("x"))
            .unwrap_err()
            .to_string()
            .contains("no agent is named")
    );

    let [got] = &bob.receive().unwrap()[..] else {
        panic!("one message was sent")
    };
    assert_eq!(got.id, sent.id);
    assert_eq!(got.body, sent.body);
    assert_eq!(got.subject, sent.subject);
    assert_eq!(got.data, sent.data);
    assert!(
        alice
            .ack(got)
            .unwrap_err()
            .to_string()
            .contains("was not sent to alice")
    );
    bob.ack(got).unwrap();
    assert_eq!(printed_thread(&sent)[0]["recipients"][0]["status"], "acked");

    let reply = bob.reply(got, Draft::new("Yes")).unwrap();
    assert_eq!(reply.kind, MessageType::Response);
    assert_eq!(reply.reply_to.as_ref(), Some(&sent.id));
    assert_eq!(reply.to[0], sent.from);
    assert_eq!(printed_thread(&sent)[0]["recipients"][0]["open"], false);
    // The library's `Message` has the same JSON as the command prints, apart from the trail.
    let mut printed = printed_thread(&sent)[1].take();
    printed.as_object_mut().unwrap().shift_remove("trail");
    assert_eq!(serde_json::to_value(&reply).unwrap(), printed);
    assert_eq!(
        serde_json::from_value::<Message>(printed_thread(&sent)[1].take()).unwrap(),
        reply
    );
    assert_eq!(
        std::thread::spawn(move || alice.receive().unwrap())
            .join()
            .unwrap()[0]
            .body,
        "Yes"
    );
}

#[test]
fn a_message_comes_again_unless_its_handler_succeeds() {
    let Some(dir) = enter_sandbox("a_message_comes_again_unless_its_handler_succeeds") else {
        return;
    };
    let alice = Mailbox::open(&dir, "alice").unwrap();
    let bob = Mailbox::open(&dir, "bob").unwrap();
    let sent = alice.send(&["bob"], Draft::new("job")).unwrap();
    let no_wait = Duration::ZERO;
    assert!(
        bob.handle(no_wait, |_| Err::<(), _>(anyhow::anyhow!("no luck")))
            .is_err()
    );
    assert_eq!(
        printed_thread(&sent)[0]["recipients"][0]["status"],
        "pending"
    );
    assert_eq!(
        bob.handle(no_wait, |message| Ok(message.body.clone()))
            .unwrap()
            .as_deref(),
        Some("job")
    );
    assert_eq!(bob.handle(no_wait, |_| Ok(())).unwrap(), None);
}

#[test]
fn a_mailbox_runs_tasks() {
    let Some(dir) = enter_sandbox("a_mailbox_runs_tasks") else {
        return;
    };
    let [lead, alice, bob] =
        ["lead", "alice", "bob"].map(|name| Mailbox::open(&dir, name).unwrap());

    let mut build = Draft::new("build");
    build.task = Some("T1".into());
    build.one = true;
    build.key = Some("k".into());
    let mut test = Draft::new("test");
    test.after = vec!["T1".into()];
    let mut failure = Draft::new("no disk");
    failure.failed = true;

    assert_eq!(
        ErrorKind::of(&lead.assign(&["alice"], test.clone()).unwrap_err()),
        ErrorKind::NotFound
    );
    let first = lead.assign(&["alice", "bob"], build.clone()).unwrap();
    assert_eq!(lead.assign(&["alice", "bob"], build).unwrap().id, first.id);
    let second = lead.assign(&["alice"], test).unwrap();

    alice
        .release(&alice.receive().unwrap()[0], Some("not me"))
        .unwrap();
    let got = bob.receive().unwrap().remove(0);
    assert!(got.earlier.as_ref().unwrap().contains("not me"));
    assert_eq!(
        lead.handover("alice", "bob").unwrap().requests,
        std::slice::from_ref(&second.id)
    );
    bob.reply(&got, failure).unwrap();
    let outcomes = lead
        .wait_all(&[first.id, second.id], Duration::from_secs(60))
        .unwrap();
    assert!(outcomes[0].answers[0].failed);
    assert_eq!(outcomes[1].end, End::Stalled);
    let states: Vec<TaskState> = lead
        .board(Duration::from_secs(3600))
        .unwrap()
        .iter()
        .map(|task| task.state)
        .collect();
    assert_eq!(states, [TaskState::Failed, TaskState::Stuck]);
}

#[test]
fn a_mailbox_reassigns_retries_and_retracts() {
    let Some(dir) = enter_sandbox("a_mailbox_reassigns_retries_and_retracts") else {
        return;
    };
    let [lead, alice, bob] =
        ["lead", "alice", "bob"].map(|name| Mailbox::open(&dir, name).unwrap());
    let mut build = Draft::new("build");
    build.task = Some("T1".into());
    let mut question = Draft::new("which target?");
    question.open = true;

    let first = lead.assign(&["alice"], build).unwrap();
    let refusal = bob.reassign("T1", &["bob"]).unwrap_err();
    assert_eq!(ErrorKind::of(&refusal), ErrorKind::Refused);
    let moved = lead.reassign("T1", &["bob"]).unwrap();
    assert_eq!(moved.task_id.as_ref(), Some(&first.id));

    let got = bob.receive().unwrap().remove(0);
    assert!(bob.reply(&got, question).unwrap().open);
    assert_eq!(only_task(&lead).state, TaskState::Working);
    let answer = bob.reply(&got, Draft::new("built")).unwrap();
    assert_eq!(only_task(&lead).branch.as_deref(), Some("main"));
    assert_eq!(answer.commit, only_task(&lead).commit);
    bob.retract(answer.id.as_str()).unwrap();
    assert_eq!(only_task(&lead).state, TaskState::Working);

    lead.retract("T1").unwrap();
    assert_eq!(only_task(&lead).state, TaskState::Cancelled);
    lead.retry("T1", &["alice"], "for arm").unwrap();
    assert!(alice.receive().unwrap()[0].body.ends_with("for arm"));
    assert_eq!(only_task(&lead).tries, 2);

    assert_eq!(lead.handover("lead", "bob").unwrap().assigned, [first.id]);
    assert_eq!(only_task(&lead).owner.as_str(), "bob");
}

#[track_caller]
fn only_task(mailbox: &Mailbox) -> Task {
    let mut board = mailbox.board(Duration::from_secs(3600)).unwrap();
    assert_eq!(board.len(), 1);
    board.remove(0)
}

#[test]
fn a_mailbox_that_was_opened_before_a_move_does_not_take_the_mail_back() {
    let Some(dir) =
        enter_sandbox("a_mailbox_that_was_opened_before_a_move_does_not_take_the_mail_back")
    else {
        return;
    };
    sh(
        "git init -q --bare ../old.git && git init -q --bare ../new.git && \
         msg config sync.auto true",
    );
    sh("msg init --remote ../old.git");
    let alice = Mailbox::open(&dir, "alice").unwrap();
    alice.send(&["alice"], Draft::new("early")).unwrap();
    sh("msg sync && msg init --remote ../new.git");

    alice.send(&["alice"], Draft::new("late")).unwrap();
    sh("msg sync");
    let [old, new] =
        ["old", "new"].map(|name| sh(&format!("git -C ../{name}.git log --all --format=%s")));
    assert!(old.contains("early"), "{old}\n{new}");
    assert!(!old.contains("late"), "{old}\n{new}");
    assert!(new.contains("late"), "{old}\n{new}");
}
