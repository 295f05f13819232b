//! Landing through the library. No worker runs, so a call has done all its work when it returns.

use std::process::Command;
use std::time::Duration;

use agent_mail::{Draft, End, ErrorKind, Mailbox, Message, Task, TaskState};

use super::harness::{CHECK, worktree};
use crate::sandbox::{NO_WORKER_VARIABLE, Shell, assert_contains, is_in_sandbox};

/// Returns whether this process is inside a sandbox. If not, it runs the named test again in the
/// main checkout of a new project, where bob has the worktree `../bob`.
fn enter_sandbox(test: &str) -> bool {
    if is_in_sandbox() {
        return true;
    }

    let project = Shell::repository();
    project.without_worker().ok("msg init");
    worktree(&project, "bob");

    project.rerun_test(&format!("landing::library::{test}"));
    assert!(!project.has_worker());
    false
}

/// The output of a script that must succeed, and that starts no worker.
#[track_caller]
fn sh(script: &str) -> String {
    let mut shell = Command::new("sh");
    shell.args(["-c", script]).env(NO_WORKER_VARIABLE, "1");
    let output = shell.output().unwrap();
    assert!(output.status.success(), "{script}: {output:?}");
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

fn set_check() {
    sh(&format!("msg config task.check {CHECK}"));
}

/// Commits a new file in bob's worktree, and returns the commit.
fn commit_file(name: &str) -> String {
    sh(&format!(
        "cd ../bob && echo text > {name} && git add -A && git commit -qm work && git rev-parse HEAD"
    ))
}

fn assign_to_bob(lead: &Mailbox, bob: &Mailbox) -> Message {
    let mut draft = Draft::new("build");
    draft.task = Some("T1".into());
    lead.assign(&["bob"], draft).unwrap();
    bob.receive().unwrap().remove(0)
}

fn first_task(mailbox: &Mailbox) -> Task {
    mailbox.board(Duration::from_secs(3600)).unwrap().remove(0)
}

#[test]
fn red_work_comes_back_and_mended_work_lands_within_the_reply() {
    if !enter_sandbox("red_work_comes_back_and_mended_work_lands_within_the_reply") {
        return;
    }
    set_check();
    let lead = Mailbox::open(".", "lead").unwrap();
    let alice = Mailbox::open(".", "alice").unwrap();
    let bob = Mailbox::open("../bob", "bob").unwrap();
    let task = assign_to_bob(&lead, &bob);
    let mut review = Draft::new("review");
    review.after = vec!["T1".into()];
    lead.assign(&["alice"], review).unwrap();

    commit_file("broken");
    bob.reply(&task, Draft::new("built")).unwrap();
    assert_contains(&bob.receive().unwrap()[0].body, "exit status 1");
    assert_eq!(first_task(&lead).state, TaskState::Working);
    assert!(alice.receive().unwrap().is_empty());

    sh("rm ../bob/broken");
    let work = commit_file("a");
    bob.reply(&task, Draft::new("mended")).unwrap();
    assert_eq!(sh("git rev-parse landed"), work);
    assert_eq!(alice.receive().unwrap()[0].body, "review");
    assert_eq!(first_task(&lead).landed, Some(work));

    let outcome = lead.wait(&task.id, Duration::ZERO).unwrap();
    assert_eq!(outcome.end, End::Answered);
    assert_eq!(outcome.answers[0].body, "mended");
}

#[test]
fn a_mailbox_that_was_opened_before_the_check_was_set_does_not_get_past_it() {
    if !enter_sandbox("a_mailbox_that_was_opened_before_the_check_was_set_does_not_get_past_it") {
        return;
    }
    let lead = Mailbox::open(".", "lead").unwrap();
    let bob = Mailbox::open("../bob", "bob").unwrap();
    lead.send(&["bob"], Draft::new("hello")).unwrap();
    bob.receive().unwrap();

    set_check();
    let task = assign_to_bob(&lead, &bob);
    commit_file("broken");
    assert_eq!(sh("git rev-parse landed"), sh("git rev-parse main"));

    bob.reply(&task, Draft::new("built")).unwrap();
    assert_eq!(first_task(&lead).state, TaskState::Working);
    assert_contains(&bob.receive().unwrap()[0].body, "exit status 1");
}

#[test]
fn blocked_work_lands_in_a_later_call() {
    if !enter_sandbox("blocked_work_lands_in_a_later_call") {
        return;
    }
    set_check();
    let lead = Mailbox::open(".", "lead").unwrap();
    let bob = Mailbox::open("../bob", "bob").unwrap();
    let task = assign_to_bob(&lead, &bob);
    let work = commit_file("a");

    sh("git checkout -q landed");
    bob.reply(&task, Draft::new("built")).unwrap();
    assert_eq!(first_task(&lead).state, TaskState::Stuck);

    sh("git checkout -q main");
    lead.receive().unwrap();
    assert_eq!(first_task(&lead).landed, Some(work));
}

#[test]
fn a_mailbox_in_the_main_checkout_cannot_answer_for_work_in_a_worktree() {
    if !enter_sandbox("a_mailbox_in_the_main_checkout_cannot_answer_for_work_in_a_worktree") {
        return;
    }
    set_check();
    let lead = Mailbox::open(".", "lead").unwrap();
    let bob = Mailbox::open(".", "bob").unwrap();
    let task = assign_to_bob(&lead, &bob);
    commit_file("a");

    let refusal = bob.reply(&task, Draft::new("built")).unwrap_err();
    assert_eq!(ErrorKind::of(&refusal), ErrorKind::Refused);
    assert_contains(&refusal.to_string(), "has not landed");
    assert_eq!(first_task(&lead).state, TaskState::Working);
}
