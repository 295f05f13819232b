//! The public API, by itself and through the example that is built on it.

use std::time::Duration;

use agent_mail::{Draft, End, ErrorKind, Mailbox, Message, MessageType, Status, TaskState};
use serde_json::json;

use crate::sandbox::{Place, bin_dir, each, until};

use super::next_id;

#[test]
fn the_example_orchestrator_reports_progress_and_obeys_pause_and_resume() {
    let example = bin_dir().join("examples/orchestrator");
    assert!(
        example.exists(),
        "`cargo test` builds it, and so does `cargo build --examples`"
    );
    let project = Place::project();
    let bob = project.named("bob");
    let lead = project.start(&format!("'{}' bob first second", example.display()));
    let first = next_id(&bob);
    project.ok(&format!(
        "msg signal lead pause && msg reply {first} 'one done' --as bob"
    ));
    until("it pauses", || {
        project.ok("msg who").contains("[50%] paused")
    });
    assert!(project.pending("bob").is_empty());

    project.ok("msg signal lead resume");
    bob.ok(&format!("msg reply {} 'two done'", next_id(&bob)));
    lead.finish()
        .ok()
        .prints("bob: one done")
        .prints("bob: two done");
    assert_eq!(each(&bob.json("inbox --all"), "body"), ["first", "second"]);
    project.run("msg who").ok().prints("[100%] done");
}

/// The library reads its environment, so the test runs itself again inside a sandbox. Returns the project there.
fn in_sandbox(test: &str) -> Option<std::path::PathBuf> {
    if std::env::var_os("IN_SANDBOX").is_some() {
        return Some(std::env::current_dir().unwrap());
    }
    let again = format!(
        "IN_SANDBOX=1 '{}' --exact coordination::library::{test}",
        std::env::current_exe().unwrap().display()
    );
    Place::project().run(&again).ok().prints("1 passed");
    None
}

fn shown(message: &Message) -> serde_json::Value {
    let printed = std::process::Command::new("msg")
        .args(["thread", "--json", message.id.as_str()])
        .output()
        .unwrap();
    serde_json::from_slice(&printed.stdout).unwrap()
}

#[test]
fn a_mailbox_sends_replies_and_acks() {
    let Some(dir) = in_sandbox("a_mailbox_sends_replies_and_acks") else {
        return;
    };
    let (alice, bob) = (
        Mailbox::open(&dir, "alice").unwrap(),
        Mailbox::open(&dir, "bob").unwrap(),
    );
    let mut draft = Draft::new("Ready?");
    (draft.kind, draft.subject, draft.data) = (
        Some(MessageType::Request),
        Some("auth".into()),
        Some(json!({ "pr": 12 })),
    );
    let sent = alice.send(&["bob"], draft).unwrap();
    assert_eq!(
        (sent.recipients[0].status, sent.recipients[0].open),
        (Status::Pending, true)
    );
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
    assert_eq!(
        (&got.id, &got.body, &got.subject, &got.data),
        (&sent.id, &sent.body, &sent.subject, &sent.data)
    );
    assert!(
        alice
            .ack(got)
            .unwrap_err()
            .to_string()
            .contains("was not sent to alice")
    );
    bob.ack(got).unwrap();
    assert_eq!(shown(&sent)[0]["recipients"][0]["status"], "acked");

    let reply = bob.reply(got, Draft::new("Yes")).unwrap();
    assert_eq!(
        (reply.kind, reply.reply_to.as_ref(), &reply.to[0]),
        (MessageType::Response, Some(&sent.id), &sent.from)
    );
    assert_eq!(shown(&sent)[0]["recipients"][0]["open"], false);
    // The library's type, and the command's JSON, are the same to a program.
    let mut printed = shown(&sent)[1].take();
    printed.as_object_mut().unwrap().shift_remove("trail");
    assert_eq!(serde_json::to_value(&reply).unwrap(), printed);
    assert_eq!(
        serde_json::from_value::<Message>(shown(&sent)[1].take()).unwrap(),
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
    let Some(dir) = in_sandbox("a_message_comes_again_unless_its_handler_succeeds") else {
        return;
    };
    let (alice, bob) = (
        Mailbox::open(&dir, "alice").unwrap(),
        Mailbox::open(&dir, "bob").unwrap(),
    );
    let (sent, now) = (
        alice.send(&["bob"], Draft::new("job")).unwrap(),
        std::time::Duration::ZERO,
    );
    assert!(
        bob.handle(now, |_| Err::<(), _>(anyhow::anyhow!("no luck")))
            .is_err()
    );
    assert_eq!(shown(&sent)[0]["recipients"][0]["status"], "pending");
    assert_eq!(
        bob.handle(now, |message| Ok(message.body.clone()))
            .unwrap()
            .as_deref(),
        Some("job")
    );
    assert_eq!(bob.handle(now, |_| Ok(())).unwrap(), None);
}

#[test]
fn a_mailbox_runs_tasks() {
    let Some(dir) = in_sandbox("a_mailbox_runs_tasks") else {
        return;
    };
    let [lead, alice, bob] =
        ["lead", "alice", "bob"].map(|name| Mailbox::open(&dir, name).unwrap());
    let (mut build, mut test, mut failure) = (
        Draft::new("build"),
        Draft::new("test"),
        Draft::new("no disk"),
    );
    (build.task, build.one, build.key) = (Some("T1".into()), true, Some("k".into()));
    (test.after, failure.failed) = (vec!["T1".into()], true);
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
    assert_eq!(
        (outcomes[0].answers[0].failed, outcomes[1].end),
        (true, End::Stalled)
    );
    let states: Vec<TaskState> = lead
        .board(Duration::from_secs(3600))
        .unwrap()
        .iter()
        .map(|it| it.state)
        .collect();
    assert_eq!(states, [TaskState::Failed, TaskState::Stuck]);
}

#[test]
fn a_mailbox_that_was_opened_before_a_move_does_not_take_the_mail_back() {
    let Some(dir) =
        in_sandbox("a_mailbox_that_was_opened_before_a_move_does_not_take_the_mail_back")
    else {
        return;
    };
    let sh = |script: &str| {
        let output = std::process::Command::new("sh")
            .args(["-c", script])
            .current_dir(&dir)
            .output()
            .unwrap();
        assert!(output.status.success(), "{script}: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    };
    sh(
        "git init -q --bare ../old.git && git init -q --bare ../new.git && msg config sync.auto true",
    );
    sh("msg init --remote ../old.git");
    let alice = Mailbox::open(&dir, "alice").unwrap();
    alice.send(&["alice"], Draft::new("early")).unwrap();
    sh("msg sync && msg init --remote ../new.git");

    alice.send(&["alice"], Draft::new("late")).unwrap();
    sh("msg sync");
    let [old, new] =
        ["old", "new"].map(|name| sh(&format!("git -C ../{name}.git log --all --format=%s")));
    assert!(
        old.contains("early") && !old.contains("late") && new.contains("late"),
        "{old}\n{new}"
    );
}
