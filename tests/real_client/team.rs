//! Agents that `msg start` and mail start, and a team that finishes its tasks by itself.

use serde_json::{Value, json};

use crate::harness::api::Request;
use crate::harness::kinds::{CLAUDE, CODEX, OPENCODE, PI};
use crate::harness::process::{is_alive, run};
use crate::harness::{Lab, Step, assert_contains, assert_lacks, wait_for, wait_until};

/// The value of an attribute in the first new request's envelope.
fn asked(request: &Request, attribute: &str) -> Option<String> {
    let text = request.new_text();
    let tag = text.lines().find(|line| {
        line.contains("agent-mail id=")
            && line.contains("type=\"request\"")
            && !line.contains("again=")
    })?;
    let (_, rest) = tag.split_once(&format!(" {attribute}=\""))?;
    let value = rest.split('"').next()?;
    Some(value.to_owned())
}

/// The turns in which the model was given the task with this label.
fn turns_with_task<'a>(turns: &'a [Request], label: &str) -> Vec<&'a Request> {
    turns
        .iter()
        .filter(|turn| asked(turn, "task").as_deref() == Some(label))
        .collect()
}

/// A model that answers each request with its own name.
fn answers(request: &Request) -> Step {
    answers_with(request, "by $AGENT_MAIL_NAME")
}

pub fn answers_with(request: &Request, text: &str) -> Step {
    match asked(request, "id") {
        Some(id) => Step::bash(&format!("msg reply {id} \"{text}\"")),
        None => Step::say("nothing to do"),
    }
}

pub fn board_when(lab: &Lab, what: &str, is_there: impl Fn(&[Value]) -> bool) -> Vec<Value> {
    wait_for(what, || {
        Some(lab.msg("board").as_array()?.clone()).filter(|rows| is_there(rows))
    })
}

pub fn are_done(count: usize) -> impl Fn(&[Value]) -> bool {
    move |rows| rows.iter().filter(|row| row["state"] == "done").count() >= count
}

const PLAN: &str = "msg assign workers --one --task T1 schema && msg assign workers --one --task T2 routes &&
    msg assign workers --one --task T3 --after T1 models && msg assign workers --one --task T4 --after T1,T2 page &&
    msg assign workers --one --task T5 --after T3,T4 tests && msg assign reviewer --task T6 --after T5 review";

#[test]
#[ignore = "needs the real clients: run scripts/real-client.sh"]
fn a_lead_and_three_workers_finish_six_tasks_through_a_death_and_a_reviewer_is_started_by_mail() {
    let lab = Lab::with_mail();
    let _daemon = lab.background();
    // No agent may run anything but what `msg init` allows, and the step that does the work.
    lab.allow(&["Bash(./work:*)"]);
    // The first try at T3 never ends.
    lab.write("work", "#!/bin/sh\nif [ $1 = T3 ] && mkdir ../first-try; then echo $CLAUDE_PID >../doomed; sleep 600; fi\necho $1 >>../worked\n");
    lab.sh("chmod +x work && git add work && git commit -qm Work && msg start reviewer --on-mail")
        .success();
    lab.api.play(
        |request| match asked(request, "id").zip(asked(request, "task")) {
            Some((id, task)) => Step::bash(&format!(
                "./work {task} && msg reply {id} 'result of {task}'"
            )),
            None if request.new_text().contains("plan the work") => Step::bash(PLAN),
            None => Step::say("noted"),
        },
    );
    let _workers = ["w1", "w2", "w3"].map(|name| {
        let worker = lab.terminal_in(&lab.add_worktree(name), &["--name", name]);
        lab.chat(&worker, name, &format!("you are {name}"));
        lab.sh(&format!("msg join {name} --group workers --as {name}"))
            .success();
        worker
    });
    let lead = lab.terminal_in(&lab.project, &["--name", "lead"]);

    lead.submit("plan the work");
    let doomed = wait_for("T3 to begin", || {
        std::fs::read_to_string(lab.root.join("doomed"))
            .ok()?
            .trim()
            .parse::<u32>()
            .ok()
    });
    let rows = lab.msg("board");
    let victim = rows[2]["holder"].as_str().unwrap();
    assert!(is_alive(doomed));
    assert_ne!(lab.who("reviewer")["live"], true);
    lab.sh(&format!("kill -KILL {doomed}")).success();
    for count in 3..6 {
        board_when(&lab, "the next task to be done", are_done(count));
    }
    let rows = board_when(&lab, "the review", are_done(6));

    let summary: Vec<Value> = rows
        .iter()
        .map(|row| json!([row["task"], row["from"], row["tries"], row["why"]]))
        .collect();
    let tries = [1, 1, 2, 1, 1, 0].into_iter().zip(1..);
    assert_eq!(
        summary,
        tries
            .map(|(tries, n)| json!([format!("T{n}"), "lead", tries, format!("result of T{n}")]))
            .collect::<Vec<_>>()
    );
    assert!(
        rows[2]["holder"] != victim && rows[5]["holder"] == "reviewer",
        "{rows:?}"
    );
    let worked = std::fs::read_to_string(lab.root.join("worked")).unwrap();
    assert_eq!(worked.lines().count(), 6, "{worked}");
    for (earlier, later) in [
        ("T1", "T3"),
        ("T1", "T4"),
        ("T2", "T4"),
        ("T3", "T5"),
        ("T4", "T5"),
        ("T5", "T6"),
    ] {
        assert!(
            worked.find(earlier).unwrap() < worked.find(later).unwrap(),
            "{worked}"
        );
    }

    let turns = lab.api.turns();
    assert_eq!(
        ["T1", "T2", "T3", "T4", "T5", "T6"].map(|label| turns_with_task(&turns, label).len()),
        [1, 1, 2, 1, 1, 1]
    );
    assert_contains(
        &turns_with_task(&turns, "T3")[1].new_text(),
        &format!("{victim}'s session ended; any work that it left is on branch {victim}"),
    );
    assert_contains(&turns_with_task(&turns, "T6")[0].new_text(), "result of T5");
    lab.api.wait_for_text("result of T6\n");
    lab.assert_no_failures();
}

#[test]
#[ignore = "needs the real clients: run scripts/real-client.sh"]
fn claude_code_is_started_from_another_session_under_its_own_name_and_later_resumed() {
    let lab = Lab::with_mail();
    let daemon = lab.background();
    lab.api.play(answers);
    lab.sh("msg assign bob 'first job' --as lead && msg assign alice 'other job' --as lead")
        .success();
    lab.api.script([Step::bash(
        "msg join lead && msg start bob --json && msg start alice",
    )]);
    lab.headless("start them").success();
    let rows = board_when(&lab, "both answers", are_done(2));
    assert_eq!([&rows[0]["why"], &rows[1]["why"]], ["by bob", "by alice"]);
    lab.expect_state("bob", "idle");
    drop(daemon);
    lab.expect_state("bob", "gone");

    let _daemon = lab.background();
    lab.sh("msg assign bob 'second job' --as lead").success();
    assert_eq!(lab.msg("start bob")["resumed"], true);
    let text = lab.api.wait_for_text("second job").text();
    assert_contains(&text, "first job");
    assert_lacks(&text, "other job");
    board_when(&lab, "the third answer", are_done(3));
    lab.assert_no_failures();
}

#[test]
#[ignore = "needs the real clients: run scripts/real-client.sh"]
fn a_claude_code_lead_gets_answers_from_idle_codex_opencode_and_pi_workers() {
    let lab = CLAUDE.lab();
    let _workers = [CODEX, OPENCODE, PI].map(|kind| {
        kind.install(&lab);
        kind.idle(&lab, kind.name)
    });
    let lead = CLAUDE.idle(&lab, "lead");
    lab.api.play(answers);
    lab.api.script([Step::bash(
        "for worker in codex opencode pi; do msg assign $worker 'who are you?'; done",
    )]);

    lead.submit("ask them");

    let whole = wait_for("the lead to have all answers", || {
        let wanted = ["ask them", "by codex\n", "by opencode\n", "by pi\n"];
        lab.api
            .turns()
            .iter()
            .map(Request::text)
            .find(|text| wanted.iter().all(|part| text.contains(part)))
    });
    assert_eq!(whole.matches("\nby ").count(), 3);
    assert_eq!(board_when(&lab, "all to be done", are_done(3)).len(), 3);
    lab.assert_no_failures();
}

#[test]
#[ignore = "needs the real clients: run scripts/real-client.sh"]
fn the_last_words_of_a_one_shot_claude_code_run_reach_the_sender() {
    let mut lab = Lab::with_mail();
    lab.sh("msg assign bob job --as lead").success();
    lab.set_env("AGENT_MAIL_NAME", "bob");
    lab.api.play(|_| Step::say("It is done, see main.rs"));
    lab.headless("work").success();
    wait_until("its last words", || {
        lab.msg("inbox --as lead")
            .to_string()
            .contains("see main.rs")
    });
}

#[test]
#[ignore = "needs the real clients: run scripts/real-client.sh"]
fn stop_ends_the_background_session_that_we_started_with_its_tool_and_no_other() {
    let lab = Lab::with_mail();
    let daemon = lab.background();
    lab.allow(&["Bash(./work:*)"]);
    lab.write("work", "#!/bin/sh\necho $$ >../tool\nexec sleep 600\n");
    lab.api.play(|request| match asked(request, "id") {
        Some(_) => Step::bash("./work"),
        None => Step::say("nothing to do"),
    });
    lab.sh("chmod +x work && msg start bob --on-mail && msg assign bob job --as lead")
        .success();
    let tool: u32 = wait_for("bob's tool to run", || {
        let pid = std::fs::read_to_string(lab.root.join("tool")).ok()?;
        pid.trim().parse().ok()
    });
    // The daemon has bob's environment, and gives it to the person's own session.
    daemon.start(&[], &["--name", "carol", "hello"]);
    lab.expect_state("carol", "idle");

    assert_eq!(lab.msg("stop all")["ended"], json!(["bob"]));

    assert_eq!(lab.who("bob")["live"], false);
    wait_until("the tool to end", || !is_alive(tool));
    assert_eq!(lab.who("carol")["live"], true);
    let sessions = run(lab.client("claude").args(["agents", "--json"])).stdout;
    let sessions: Vec<Value> = serde_json::from_str(&sessions).unwrap();
    let running = sessions.iter().filter(|session| session["pid"].is_u64());
    let names: Vec<&Value> = running.map(|session| &session["name"]).collect();
    assert_eq!(names, ["carol"]);
    lab.assert_no_failures();
}
