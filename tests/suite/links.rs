//! Mail between projects.

use crate::sandbox::{Shell, attachment_contents, has_word, pluck, wait_for, wait_until};

/// The projects web and api, side by side. Each has the name lead; web also has bob, and api has
/// backend. Web has a link to api.
fn web_and_api() -> (Shell, Shell) {
    let root = Shell::empty();
    let web = root.at("web");
    let api = root.at("api");
    web.ok("git init -q && msg init && msg join lead && msg join bob");
    api.ok("git init -q && msg init && msg join lead && msg join backend");
    web.run("msg link api ../api").ok().stdout_has("web");
    (web, api)
}

/// The projects web and api, where web's link is the URL of api's remote. Web has lead, and api has
/// backend. `init_flags` holds more flags for api's `msg init`.
fn web_and_api_by_url(init_flags: &str) -> (Shell, Shell) {
    let remote = Shell::remote();
    let web = remote.at("../web");
    let api = remote.clone_as("api");
    api.ok(&format!(
        "msg init --remote origin {init_flags} && msg join backend && msg sync"
    ));
    web.ok(
        "git init -q && msg init && msg join lead && msg link api \"file://$PWD/../remote.git\"",
    );
    (web, api)
}

fn history(shell: &Shell) -> String {
    shell.ok("git -C .agent-mail log -p")
}

#[test]
fn a_late_answer_wakes_the_asker_and_not_its_namesake_and_nothing_else_crosses() {
    let (web, api) = web_and_api();
    let lead = web.session("lead");
    let namesake = api.session("lead");
    let backend = api.session("backend");
    web.ok("echo one >question && msg send bob 'only for web'");
    api.ok("echo two >answer && msg send backend -p low 'only for api' --as lead");
    lead.run("msg ask backend@api,bob 'Which port?' --attach question --timeout 0")
        .exits(3);
    let asked = wait_for("it crosses", || {
        backend
            .json("inbox --peek")
            .as_array()?
            .iter()
            .find(|message| message["from"] == "lead@web")
            .cloned()
    });
    assert!(backend.prompt().context.contains("from=\"lead@web\""));
    assert!(attachment_contents(&asked) == [b"one\n"]);
    web.ok("msg inbox --as bob");

    backend.ok(&format!("msg reply {} 8123 --attach answer", asked["id"]));

    wait_until("the asker is woken", || lead.bell_wakes());
    let shown = lead.wake();
    assert!(shown.context.contains("from=\"backend@api\""), "{shown:?}");
    assert!(
        shown.bodies()[0].starts_with("8123\n<agent-mail-file"),
        "{shown:?}"
    );
    assert!(namesake.prompt().bodies().is_empty());
    let question = &lead.json("sent")[0];
    assert_eq!(
        pluck(&web.json(&format!("thread {}", question["id"])), "from"),
        ["lead", "backend@api"]
    );
    web.fast_forward_until("the receipt goes back", || {
        pluck(&backend.json("sent")[0]["recipients"], "status") == ["delivered"]
    });
    let here = history(&web);
    let there = history(&api);
    assert!(here.contains("backend@api -> lead: 8123"));
    assert!(there.contains("lead@web -> backend: Which port?"));
    assert!(!here.contains("only for api"), "{here}");
    assert!(!there.contains("only for web"), "{there}");
    assert!(!has_word(&there, "bob"), "{there}");
    web.assert_healthy();
    api.assert_healthy();
}

#[test]
fn a_task_crosses_once_it_is_due_and_its_stall_outcome_and_retraction_follow() {
    let (web, api) = web_and_api();
    let lead = web.named("lead");
    let mut backend = api.session("backend");
    let first = lead.assign("bob --task T1 schema");
    let second = lead.assign("backend@api --task T2 --after T1 routes");
    assert!(api.pending("backend").is_empty());

    web.ok(&format!("msg reply {first} 'stays here' --as bob"));
    assert_eq!(backend.prompt().bodies(), ["routes"]);
    web.fast_forward_until("it is seen to be at work", || {
        lead.state_and_holder(&second) == "working backend@api"
    });
    assert!(
        web.json("who")
            .as_array()
            .unwrap()
            .iter()
            .any(|row| row["name"] == "backend@api" && row["state"] == "working")
    );
    backend.kill();
    web.fast_forward_until("the sender is told", || {
        lead.state_and_holder(&second) == "stuck backend@api"
    });
    assert!(
        web.pending("lead")
            .iter()
            .any(|notice| notice.contains("backend@api"))
    );

    let copy = api.json("board")[0]["id"].take();
    api.ok(&format!("msg forward {copy} lead --as backend"));
    api.ok(&format!(
        "msg reply {} --failed no --as lead",
        api.pending_id("lead")
    ));
    assert_eq!(lead.state_and_holder(&second), "failed backend@api");

    let third = lead.assign("backend@api mistake");
    assert_eq!(api.pending("backend"), ["mistake"]);
    lead.ok(&format!("msg retract {third}"));
    assert!(api.pending("backend").is_empty());
    assert!(!history(&api).contains("stays here"));
}

#[test]
fn a_url_needs_no_checkout_and_an_encrypted_project_needs_to_approve() {
    for init_flags in ["", "--encrypt"] {
        let (web, api) = web_and_api_by_url(init_flags);
        if !init_flags.is_empty() {
            web.run("msg sync").fails("is not a member");
            api.ok(&format!(
                "msg trust approve {}",
                web.json("trust")[0]["fingerprint"]
            ));
            web.ok("msg sync");
        }
        let backend = api.session("backend");
        let asking = web.start("msg ask backend@api 'Which port?' --as lead --timeout 10m");
        web.fast_forward_until("it comes", || !backend.pending("backend").is_empty());
        let id = backend.pending_id("backend");
        backend.ok(&format!("msg reply {id} 8123"));
        web.fast_forward_to_end(asking).ok().stdout_has("8123");

        let lead = web.session("lead");
        backend.ok("msg send lead@web 'and news'");
        web.fast_forward_until("it wakes", || lead.bell_wakes());
        assert_eq!(lead.wake().bodies(), ["and news"]);
        assert_eq!(web.ok("git status --porcelain"), "");
    }
}

#[test]
fn the_other_projects_trust_and_policy_apply_and_its_mail_starts_no_agent() {
    let (web, api) = web_and_api();
    api.ok("msg trust only approved");
    let id = web.send("backend@api hello --as lead");
    assert!(api.pending("backend").is_empty());
    api.ok(&format!(
        "msg trust approve {}",
        web.json("trust")[0]["fingerprint"]
    ));
    assert_eq!(pluck(&api.json("inbox --as backend"), "body"), ["hello"]);
    assert_eq!(web.statuses(&id), ["read"]);

    web.ok("msg config start.lead 'touch started'");
    api.ok(
        "msg assign lead@web job --as backend && msg config policy.default 'notification to any'",
    );
    let id = web.assign("backend@api refused --as lead");
    assert_eq!(api.json("inbox --as backend").as_array().unwrap().len(), 0);
    assert_eq!(web.statuses(&id), ["failed"]);
    web.wait_for_worker_rounds();
    assert!(web.pending("lead").contains(&"job".into()));
    assert!(!web.path("started").exists());
}

#[test]
fn with_links_both_ways_and_namesake_projects_each_message_reaches_the_right_one_once() {
    let (web, api) = web_and_api();
    let twin = web.at("../elsewhere/web");
    twin.ok("git init -q && msg init && msg join lead && msg link api ../../api");
    api.ok("msg link web ../web");
    web.assign("backend@api first --as lead");
    twin.assign("backend@api second --as lead");

    for question in api.json("inbox --as backend").as_array().unwrap() {
        api.ok(&format!(
            "msg reply {} to {} --as backend",
            question["id"], question["body"]
        ));
    }
    api.ok("msg send bob@web third --as backend");
    twin.ok("msg join bob && msg send backend@api later --as bob");
    for project in [&web, &twin, &api] {
        project.ok("rm -r .git/agent-mail/local/links && msg who");
    }

    assert_eq!(
        [
            web.pending("lead"),
            twin.pending("lead"),
            web.pending("bob")
        ],
        [["to first"], ["to second"], ["third"]]
    );
}

#[test]
fn what_cannot_work_is_refused_and_a_link_that_is_made_again_loses_nothing() {
    let (web, api) = web_and_api();
    for (command, cause) in [
        ("send bakend@api hi", "did you mean \"backend\""),
        ("send backend@apl hi", "no project is linked as \"apl\""),
        ("assign bob,backend@api --one hi", "--one cannot"),
        (
            "forward $(msg assign bob job --json | cut -c8-15) backend@api",
            "cannot move to another project",
        ),
        ("join lead@api", "another project"),
        ("send bob hi --as backend@api", "another project"),
        ("link me .", "that is this project"),
        ("link x ../nowhere", "there is nothing at"),
        ("link x ..", "no mail store"),
        ("link x ../empty.git", "carries no mail"),
    ] {
        web.run(&format!("git init -q --bare ../empty.git && msg {command}"))
            .fails(cause);
    }
    let id = web.assign("backend@api job --as lead");
    web.run("msg link api ../api --known-as front")
        .fails("still under way");
    web.run("git init -q ../other && msg -C ../other init && msg link api ../other")
        .fails("still under way");
    web.ok("msg link api --remove && mv ../api ../moved");
    let api = api.at("../moved");
    api.ok(&format!(
        "msg reply {} finished --as backend",
        api.pending_id("backend")
    ));
    web.ok("msg link api ../moved");
    assert_eq!(web.state_and_holder(&id), "done backend@api");
    web.ok("mv ../moved ../gone");
    web.run("msg send backend@api hi").fails("is no longer at");
    web.run("msg doctor").stdout_has("is no longer at");
}

#[test]
fn a_session_that_runs_msg_in_another_project_is_not_taken_for_its_namesake() {
    let (web, api) = web_and_api();
    web.session("lead")
        .run("msg -C ../api assign backend 'Which port?'")
        .fails("has a lead of its own");
    let bob = web.session("bob");
    for _ in 0..2 {
        bob.run("msg -C ../api ask backend 'Which port?' --timeout 0")
            .exits(3)
            .stderr_has("stays in that project");
    }
    assert_eq!(api.pending("backend").len(), 2);
}

#[test]
fn mail_for_a_linked_name_goes_to_one_project_even_after_its_namesake_writes() {
    let (web, api) = web_and_api();
    let twin = web.at("../elsewhere/web");
    twin.ok("git init -q && msg init && msg join lead && msg link api ../../api");
    api.ok("git config user.name Zed");
    web.ok("msg send backend@api,human@api hello --as lead");
    api.run("msg send bob@web hi")
        .fails("has never written here");
    api.ok("msg send lead@web private --as backend");

    twin.ok("msg send backend@api hello --as lead");

    assert_eq!(
        [
            web.pending("lead"),
            twin.pending("lead"),
            api.pending("human")
        ],
        [vec!["private"], vec![], vec!["hello"]]
    );
}

#[test]
fn a_linked_project_that_is_stuck_holds_up_no_other_mail() {
    let (web, api) = web_and_api();
    let lead = web.session("lead");
    let store = std::fs::File::open(api.store_path("local/locks/store")).unwrap();
    store.lock().unwrap();
    lead.ok("msg send backend@api first");
    web.run("msg send bob local && msg inbox --as bob")
        .ok()
        .stdout_has("local")
        .stderr_has("the link api is held up");
    drop(store);
    wait_until("it crosses", || api.pending("backend") == ["first"]);
}
