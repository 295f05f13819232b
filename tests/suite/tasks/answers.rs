//! Which replies close a task, who gets them, and what is left when one is purged.

use super::harness::as_lead;
use crate::sandbox::{Output, Shell};

fn as_person(shell: &Shell, script: &str) -> Output {
    shell
        .with_env("AGENT_MAIL_NAME", "")
        .on_terminal(script, "")
        .ok()
}

#[test]
fn a_reply_does_not_close_a_new_try_that_its_sender_has_not_seen() {
    let lead = as_lead();
    let bob = lead.named("bob");
    let id = lead.assign("bob --task T1 build");
    bob.ok("msg inbox");
    lead.ok("msg retract T1 && msg assign bob --task T1 rewrite");

    bob.run("msg reply T1 built").ok().stderr_has("a new try");
    assert_eq!(lead.state_and_holder(&id), "ready bob");
    bob.run("msg inbox").ok().stdout_has("rewrite");
    bob.ok("msg reply T1 rewritten");
    assert_eq!(lead.state_and_holder(&id), "done bob");

    let new_try = lead.id_from("retry T1");
    bob.ok(&format!("msg reply {id} postscript"));
    assert_eq!(lead.state_and_holder(&id), "ready bob");
    bob.ok(&format!("msg reply {new_try} redone"));
    assert_eq!(lead.state_and_holder(&id), "done bob");
}

#[test]
fn a_persons_question_leaves_the_task_open() {
    let lead = as_lead();
    lead.assign("human --task Q 'may I drop the table?'");
    let id = lead.assign("bob --after Q drop");

    as_person(&lead, "msg reply Q 'which table?'").stdout_has("to close it");
    assert!(lead.state_and_holder(&id).starts_with("waiting"));
    as_person(&lead, "msg board").stdout_has("--failed to say no, or --open");

    as_person(&lead, "msg reply Q yes");
    assert_eq!(lead.state_and_holder(&id), "ready bob");
}

#[test]
fn whoever_retried_a_task_gets_its_answer_too() {
    let lead = as_lead();
    lead.assign("alice --task T1 test");
    lead.named("alice").ok("msg reply T1 passed");
    as_person(&lead, "msg assign bob --task T1 'test mine'");

    lead.named("bob").ok("msg reply T1 'yours pass'");
    assert!(lead.is_told("lead", "yours pass"));
    as_person(&lead, "msg inbox").stdout_has("yours pass");
}

#[test]
fn a_task_keeps_its_outcome_when_its_answer_is_purged() {
    let lead = as_lead();
    let first = lead.assign("alice --task T1 build");
    let second = lead.assign("bob --after T1 test");
    let answer = lead.named("alice").id_from("reply T1 hunter2");

    as_person(&lead, &format!("msg purge --yes {answer}"));
    assert_eq!(lead.state_and_holder(&first), "done alice");
    assert_eq!(lead.state_and_holder(&second), "ready bob");

    let shown = lead.ok("msg board T1 && msg show T1 && msg thread T1 && msg inbox --as bob");
    assert!(!shown.contains("hunter2"), "{shown}");
    lead.assert_healthy();
}

#[test]
fn an_answer_that_crosses_a_forward_is_told_from_the_one_that_counts() {
    let remote = Shell::remote();
    let [lead, carol] = ["lead", "carol"].map(|name| {
        let clone = remote.clone_as(name).without_worker();
        clone.ok(&format!(
            "msg init --remote origin && msg join {name} && msg sync"
        ));
        clone.named(name)
    });
    lead.ok("msg join bob --as bob && msg sync");
    let first = lead.assign("carol --task T1 build");
    let second = lead.assign("carol --task T2 test");
    lead.ok("msg sync");
    carol.ok("msg sync");

    // Carol is out of touch. She answers T1 before its forward, and T2 after its forward.
    carol.ok("git remote set-url --push origin nowhere && msg reply T1 early");
    lead.ok("msg forward T1 bob && msg forward T2 bob && msg reply T1 void --as bob");
    carol.ok("msg reply T2 late");
    carol.ok("git config --unset remote.origin.pushurl && msg sync");
    lead.ok("msg sync");
    assert_eq!(lead.state_and_holder(&first), "done carol");
    assert_eq!(lead.state_and_holder(&second), "ready bob");

    let inbox = lead.ok("msg inbox");
    assert!(inbox.contains("did not go to bob after all"), "{inbox}");
    for (body, counts) in [("early", true), ("void", false), ("late", false)] {
        let envelope = inbox
            .split("</agent-mail>")
            .find(|envelope| envelope.contains(&format!("\n{body}\n")))
            .unwrap_or_else(|| panic!("{body} is missing from {inbox}"));
        assert_eq!(
            !envelope.contains("closes=\"nothing\""),
            counts,
            "{envelope}"
        );
    }
}
