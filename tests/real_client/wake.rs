//! Waking a session that is idle, however it came to be.

use std::sync::mpsc;

use serde_json::json;

use crate::harness::hooks::Hook;
use crate::harness::{Lab, Step, assert_contains, assert_lacks, assert_once, wait_until};

/// Sends to bob, and waits for the end of the turn that this starts.
#[track_caller]
fn wake(lab: &Lab, text: &str) {
    lab.send(&format!("bob '{text}'"));
    lab.api.wait_for_text(&format!("\n{text}\n</agent-mail>"));
    lab.expect_state("bob", "idle");
}

fn is_alice_told(lab: &Lab, text: &str) -> bool {
    lab.msg("inbox --peek --as alice")
        .to_string()
        .contains(text)
}

#[test]
#[ignore = "needs the real clients: run scripts/real-client.sh"]
fn mail_wakes_an_idle_session_also_after_cd_clear_and_compaction() {
    let lab = Lab::with_mail();
    lab.write("sub/file", "");
    let bob = lab.idle_bob();
    lab.send("bob --priority low 'no hurry'");
    wake(&lab, "first");
    assert_contains(&lab.api.turns()[1].new_text(), "no hurry");
    assert_eq!(lab.api.turns().len(), 2);
    assert_lacks(&lab.conversation(), "blocking error");
    bob.expect("agent-mail: new mail");

    lab.api.script([Step::bash("cd sub"), Step::say("moved")]);
    lab.chat(&bob, "bob", "go down");
    wake(&lab, "after cd");

    bob.submit("/compact");
    bob.expect("Compacted");
    wake(&lab, "after compaction");
    assert_once(&lab.conversation(), "is \"bob\"");

    bob.submit("/clear");
    wait_until("the screen to clear", || {
        !bob.screen().contains("Compacted")
    });
    lab.chat(&bob, "bob", "afresh");
    wake(&lab, "after clear");
    assert_once(&lab.conversation(), "is \"bob\"");
    assert_eq!(lab.conversation().matches("</agent-mail>").count(), 1);
    lab.assert_no_failures();
}

#[test]
#[ignore = "needs the real clients: run scripts/real-client.sh"]
fn mail_wakes_a_session_that_has_only_just_started() {
    let lab = Lab::with_mail();
    // The client starts to watch only when all its start hooks have ended.
    let send = "until [ -d .git/agent-mail/local/bells ]; do sleep 0.1; done
        sleep 1; msg --as alice send bob 'your task' >/dev/null; sleep 1";
    Hook::running(&lab, send).install(&lab, lab.claude_settings(), "SessionStart");

    let _bob = lab.terminal_in(&lab.project, &["--name", "bob"]);

    assert_once(&lab.api.wait_for_text("your task").text(), "your task");
}

#[test]
#[ignore = "needs the real clients: run scripts/real-client.sh"]
fn mail_wakes_a_session_after_esc() {
    let lab = Lab::with_mail();
    let (release, held) = mpsc::channel::<()>();
    let thinking = Step::with(move |_| Step::say(&format!("{:?}", held.recv())));
    lab.api.script([Step::bash("touch started; sleep 600")]);
    let bob = lab.terminal_in(&lab.project, &["--name", "bob"]);
    bob.submit("work");
    wait_until("the tool to start", || lab.project.join("started").exists());

    bob.press("Escape");
    bob.expect("Interrupted");
    wake(&lab, "after a tool");

    lab.api.script([thinking]);
    bob.submit("think hard");
    lab.api.wait_for_text("think hard");
    bob.press("Escape");
    wait_until("the reply to be given up", || {
        !bob.screen().contains("esc to interrupt")
    });
    wake(&lab, "after a reply");
    drop(release);
}

#[test]
#[ignore = "needs the real clients: run scripts/real-client.sh"]
fn mail_that_comes_during_compaction_starts_a_turn() {
    let lab = Lab::with_mail();
    let bob = lab.idle_bob();
    lab.api.script([lab.meanwhile(
        "msg --as alice send bob 'while you compact' && sleep 2",
        Step::say("a summary"),
    )]);

    bob.submit("/compact");

    assert_once(
        &lab.api.wait_for_text("while you compact").text(),
        "while you compact",
    );
}

#[test]
#[ignore = "needs the real clients: run scripts/real-client.sh"]
fn who_follows_a_session_to_a_permission_prompt_and_a_kill() {
    let lab = Lab::with_mail();
    lab.allow(&[]);
    let bob = lab.idle_bob();
    lab.api.script([Step::bash("touch asked")]);

    let id = lab.send("bob --type request 'touch a file'");

    lab.expect_state("bob", "blocked");
    wait_until("alice to hear of the prompt", || {
        is_alice_told(&lab, "is waiting for a permission")
    });
    lab.send("bob 'this answers no prompt'");
    bob.crash();
    lab.expect_state("bob", "gone");
    wait_until("alice to hear of the end", || {
        is_alice_told(&lab, &format!("session ended with {} open", &id[..8]))
    });
    assert!(!lab.project.join("asked").exists());
}

#[test]
#[ignore = "needs the real clients: run scripts/real-client.sh"]
fn a_resumed_session_has_its_generated_name_and_is_woken() {
    let lab = Lab::with_mail();
    lab.api.script([Step::bash("msg send alice hello")]);
    lab.headless("say hello").success();
    let name = lab.msg("inbox --as alice")[0]["from"].take();
    let id = lab.api.turns()[0].session.clone().unwrap();
    let name = name.as_str().unwrap();

    let _resumed = lab.terminal_in(&lab.project, &["--resume", &id]);
    lab.expect_state(name, "idle");
    lab.send(&format!("{name} 'welcome back'"));

    assert_contains(&lab.api.wait_for_text("welcome back").text(), "say hello");
}

#[test]
#[ignore = "needs the real clients: run scripts/real-client.sh"]
fn mail_that_came_during_a_tool_still_wakes_if_esc_ends_that_tool() {
    let lab = Lab::with_mail();
    let bob = lab.idle_bob();
    lab.api.script([Step::bash(
        "msg --as alice send bob \"mid-$((1+1))\"; sleep 3; touch rung; sleep 600",
    )]);
    bob.submit("work");
    wait_until("the bell to go unanswered", || {
        lab.project.join("rung").exists()
    });

    bob.press("Escape");

    lab.api.wait_for_text("\nmid-2\n</agent-mail>");
}

#[test]
#[ignore = "needs the real clients: run scripts/real-client.sh"]
fn the_status_line_counts_mail_that_wakes_nobody() {
    let lab = Lab::with_mail();
    let line = json!({"type": "command", "command": "msg statusline", "refreshInterval": 1});
    lab.edit_json(lab.claude_settings(), |settings| {
        settings["statusLine"] = line
    });
    let bob = lab.idle_bob();

    lab.send("bob --priority low 'no hurry'");

    bob.expect("✉ bob · 1 unread");
    assert_eq!(lab.api.turns().len(), 1);
}

/// What the client says of a prompt that our mod has made, and of one that the bell has.
const BY_MOD: &str = "agent-mail-wake";
const BY_BELL: &str = "<task-notification>";

#[track_caller]
fn assert_wakes_by(lab: &Lab, route: &str, text: &str) {
    wake(lab, text);
    let turn = lab.api.wait_for_text(text).new_text();
    for mark in [BY_MOD, BY_BELL] {
        assert_eq!(turn.contains(mark), mark == route, "{turn}");
    }
}

fn until_the_mod_listens(lab: &Lab) {
    let is_locked = "find .git/agent-mail/local/sessions -name '*.listener' ! -exec flock -n {} true ';' -print";
    wait_until("the listener", || !lab.sh(is_locked).stdout.is_empty());
}

#[test]
#[ignore = "needs the real clients: run scripts/real-client.sh"]
fn the_mod_wakes_in_a_worktree_and_the_bell_where_no_mod_loads() {
    for (dir, route) in [("../side", BY_MOD), ("sub", BY_BELL), (".", BY_BELL)] {
        let lab = Lab::with_mail();
        lab.add_worktree("side");
        lab.sh("mkdir sub && msg init").success();
        if dir == "." {
            lab.sh("rm -r .claude/skills/agent-mail-wake").success();
        }
        let bob = lab.terminal_in(&lab.project.join(dir), &["--name", "bob"]);
        lab.chat(&bob, "bob", "hello");
        if route == BY_MOD {
            until_the_mod_listens(&lab);
        }
        assert_wakes_by(&lab, route, "for bob");
    }
}

#[test]
#[ignore = "needs the real clients: run scripts/real-client.sh"]
fn a_session_that_began_before_init_is_woken_once_it_has_loaded_the_mod() {
    let lab = Lab::new();
    lab.write(".claude/settings.local.json", "{}");
    let bob = lab.terminal_in(&lab.project, &["--name", "bob"]);
    lab.sh("msg init && msg join alice").success();
    wait_until("the session to join", || {
        let before = lab.api.turns().len();
        bob.submit("hello");
        bob.expect(&format!("reply {before}"));
        lab.conversation().contains("is \"bob\"")
    });
    bob.expect("/reload-plugins");

    bob.submit("/reload-plugins");

    until_the_mod_listens(&lab);
    assert_wakes_by(&lab, BY_MOD, "for bob");
}
