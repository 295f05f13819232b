//! Sessions in a terminal, which mail wakes.

use std::time::{Duration, Instant};
use std::{env, fs, thread};

use serde_json::json;

use crate::harness::api::Request;
use crate::harness::kinds::Kind;
use crate::harness::terminal::Terminal;
use crate::harness::{Lab, Step, assert_contains, assert_lacks, assert_once, wait_until};

/// Long enough for a wake to show, where a test expects none.
const QUIET: Duration = Duration::from_secs(3);

/// Gemini CLI is woken only with its model's help. This model does as its primer says, whenever it has nothing queued.
fn lab_for(kind: &Kind) -> Lab {
    let lab = kind.lab();
    if kind.name == "gemini" {
        lab.sh("msg config wake.assisted true").success();
        lab.edit_json(lab.gemini_settings(), |settings| {
            settings["tools"]["shell"]["backgroundCompletionBehavior"] = json!("inject");
            settings["experimental"]["modelSteering"] = json!(true);
        });
        lab.api.play(follow_primer);
    }
    lab
}

/// A model that starts the primer's listening command at its first prompt and after each wake.
fn follow_primer(request: &Request) -> Step {
    let conversation = request.text();
    let new_text = request.new_text();
    let must_listen = new_text.contains("hello bob") || new_text.contains("agent-mail: new mail");
    if must_listen && let Some(rest) = conversation.split("Mail wakes you while `").nth(1) {
        let command = rest.split('`').next().unwrap();
        return Step::tool(
            "run_shell_command",
            json!({ "command": command, "is_background": true }),
        );
    }
    Step::say("waiting")
}

fn idle_bob<'lab>(kind: &Kind, lab: &'lab Lab) -> Terminal<'lab> {
    let bob = kind.idle(lab, "bob");
    lab.expect_wakeable("bob");
    bob
}

/// Sends to bob, and waits for the end of the turn that this starts.
#[track_caller]
fn wake(lab: &Lab, text: &str) -> Request {
    lab.send(&format!("bob '{text}'"));
    let turn = lab.api.wait_for_text(&format!("\n{text}\n"));
    lab.expect_state("bob", "idle");
    turn
}

#[track_caller]
fn assert_no_turn(lab: &Lab, cause: impl FnOnce()) {
    let before = lab.api.turns().len();
    cause();
    thread::sleep(QUIET);
    assert_eq!(
        lab.api.turns().len(),
        before,
        "{:?}",
        lab.api.turns().last()
    );
}

/// How often the threads of the listeners have been scheduled.
fn listeners_runs(lab: &Lab) -> Vec<String> {
    let mut runs = Vec::new();
    for pid in lab.processes() {
        let command = fs::read_to_string(format!("/proc/{pid}/cmdline")).unwrap_or_default();
        if !command.contains("/msg\0--listen") {
            continue;
        }
        let Ok(threads) = fs::read_dir(format!("/proc/{pid}/task")) else {
            continue;
        };
        for thread in threads.flatten() {
            if let Ok(status) = fs::read_to_string(thread.path().join("status")) {
                let switches = status.lines().filter(|line| line.contains("ctxt_switches"));
                runs.push(switches.collect());
            }
        }
    }
    runs
}

pub fn is_woken_paused_and_left_alone_once_closed(kind: &Kind) {
    let lab = lab_for(kind);
    let bob = idle_bob(kind, &lab);
    lab.sh("msg config wake.budget 4 && msg config wake.refill 1h")
        .success();
    assert_no_turn(&lab, || drop(lab.send("bob --priority low 'no hurry'")));
    let runs = listeners_runs(&lab);
    assert_no_turn(&lab, || bob.write("half-typed"));
    assert!(!runs.is_empty() && listeners_runs(&lab) == runs, "{runs:?}");

    assert_contains(&wake(&lab, "first").new_text(), "no hurry");
    assert_lacks(&lab.conversation(), "half-typed");
    // The person's prompt fills the budget, and no wake does.
    lab.api
        .script([lab.meanwhile("msg --as alice send bob late", Step::say("done"))]);
    bob.submit(" and the rest");
    lab.api.wait_for_text("half-typed and the rest");
    assert_once(&lab.api.wait_for_text("\nlate\n").text(), "\nlate\n");
    lab.expect_state("bob", "idle");

    lab.sh("msg --as alice signal bob pause").success();
    assert_no_turn(&lab, || drop(lab.send("bob 'while paused'")));
    lab.expect_state("bob", "paused");
    lab.sh("msg --as alice signal bob resume").success();
    lab.api.wait_for_text("while paused");
    lab.expect_state("bob", "idle");
    wake(&lab, "third");
    wake(&lab, "fourth");
    assert_no_turn(&lab, || drop(lab.send("bob 'over the budget'")));

    lab.api
        .script([lab.meanwhile("msg --as alice signal bob pause", Step::bash("touch held"))]);
    bob.submit("go on");
    assert_once(&lab.api.wait_for_text("go on").text(), "over the budget");
    lab.expect_state("bob", "paused");
    thread::sleep(QUIET);
    assert!(!lab.project.join("held").exists());
    lab.sh("msg --as alice signal bob resume 'carry on'")
        .success();
    lab.api.wait_for_text("carry on");
    lab.expect_state("bob", "idle");

    drop(bob);
    lab.expect_state("bob", "gone");
    assert_no_turn(&lab, || drop(lab.send("bob 'too late'")));
    assert_eq!(lab.msg("inbox --as bob")[0]["body"], "too late");
    wait_until("the listener to end", || listeners_runs(&lab).is_empty());
    lab.assert_no_failures();
}

pub fn is_woken_at_its_start_and_after_esc_but_not_in_a_dialog(kind: &Kind) {
    let lab = lab_for(kind);
    lab.allow(&[]);
    lab.edit_json(
        lab.home.join(".config/opencode/opencode.json"),
        |settings| settings["permission"] = json!({ "bash": "ask" }),
    );
    lab.edit_json(lab.home.join(".qwen/settings.json"), |settings| {
        settings["tools"]["approvalMode"] = json!("default")
    });
    // Gemini's model must start the listener. `--allowed-tools` would deny every other command.
    let policies = lab.home.join(".gemini/policies");
    std::fs::create_dir_all(&policies).unwrap();
    let rule = "[[rule]]\ntoolName = 'run_shell_command'\ncommandPrefix = 'hook-prompt'\n\
                decision = 'allow'\npriority = 100\n";
    std::fs::write(policies.join("listener.toml"), rule).unwrap();
    lab.send("bob 'from before'");
    let arguments = if kind.dialog.is_some() {
        &[]
    } else {
        kind.unasked_in_terminal
    };
    let bob = kind.open(&lab, "bob", arguments);
    if !kind.wakes_unprompted {
        bob.submit("hello bob");
    }
    assert_once(&lab.api.wait_for_turn(0).body.to_string(), "from before");
    lab.expect_wakeable("bob");
    lab.expect_state("bob", "idle");

    lab.write("../pager", "cat >>../pages\n");
    lab.sh("msg config notify.command 'sh ../pager' && msg config escalate.after 1s")
        .success();
    lab.write("slow", "touch started; sleep 600");
    lab.api.script([Step::bash("sh slow")]);
    bob.submit("start the job");
    if let Some(dialog) = kind.dialog {
        bob.expect(dialog);
        lab.expect_state("bob", "blocked");
        wait_until("an alert that names the command", || {
            lab.sh("cat ../pages")
                .stdout
                .contains("permission prompt, for: sh slow")
        });
        assert_no_turn(&lab, || drop(lab.send("bob 'answers no dialog'")));
        assert!(!lab.project.join("started").exists());
        bob.press("Enter");
    }
    wait_until("the tool to start", || lab.project.join("started").exists());
    // Nothing tells us of Esc in Gemini CLI.
    if kind.name == "gemini" {
        return;
    }
    kind.stop_turn(&lab, &bob);
    lab.expect_state("bob", "idle");
    let turn = wake(&lab, "after Esc");
    assert_eq!(
        turn.text().matches("answers no dialog").count(),
        usize::from(kind.dialog.is_some())
    );
    wake(&lab, "and again");
    lab.assert_no_failures();
}

/// The times are printed, and no time fails the test.
pub fn each_of_a_series_of_messages_makes_one_wake(kind: &Kind) {
    /// Lets the last turn and its receipts finish, so that each wake finds the session truly idle.
    const REST: Duration = Duration::from_secs(1);
    let rounds: usize = env::var("AGENT_MAIL_TEST_WAKES")
        .unwrap()
        .parse()
        .expect("a number of wakes");
    let lab = lab_for(kind);
    lab.sh(&format!("msg config wake.budget {rounds}"))
        .success();
    let _bob = idle_bob(kind, &lab);
    let turns_each = lab.api.turns().len();
    let mut times = Vec::new();

    for round in 0..rounds {
        thread::sleep(REST);
        let text = format!("round {round}.");
        let start = Instant::now();
        lab.send(&format!("bob '{text}'"));
        let turn = lab.api.wait_for_text(&text);
        times.push(turn.received.duration_since(start).as_millis());
        assert_once(&turn.text(), &text);
        lab.expect_state("bob", "idle");
    }

    assert_eq!(lab.api.turns().len(), (rounds + 1) * turns_each);
    times.sort_unstable();
    let [min, median, p90, max] =
        [0, 50, 90, 100].map(|percent| times[(rounds - 1) * percent / 100]);
    println!("{rounds} wakes: min {min} ms, median {median} ms, 90% {p90} ms, max {max} ms");
}

pub fn is_held_by_a_pause_after_git_clean_took_its_hooks(kind: &Kind) {
    let lab = kind.lab();
    let bob = kind.idle(&lab, "bob");
    lab.sh("git clean -qxfd").success();
    // A client that watches its settings gets the time to notice that they have gone.
    thread::sleep(QUIET);

    // A turn begins without the hooks' files. The pause's command then puts them back, and a client
    // that has dropped its hooks needs a moment to read them again.
    let pause = "msg --as alice signal bob pause && sleep 10 && touch ../paused";
    lab.api
        .script([lab.meanwhile(pause, Step::bash("touch held"))]);
    bob.submit("start the job");
    wait_until("the pause", || lab.root.join("paused").exists());
    wait_until("a hook to apply the pause", || {
        lab.msg("sent --as alice")[0]["recipients"][0]["status"] == "delivered"
    });
    thread::sleep(QUIET);

    assert!(!lab.project.join("held").exists());
    lab.expect_state("bob", "paused");
    lab.assert_no_failures();
}
