//! The recipes in `docs/sharing.md`, run as they are written.

use crate::sandbox::Place;

fn recipe(heading: &str) -> Vec<String> {
    crate::manual::blocks(include_str!("../../../docs/sharing.md"), heading)
}

fn team() -> (Place, Place, Place) {
    let (remote, steps) = (Place::remote(), recipe("A team"));
    let first = remote.clone_as("first");
    first.ok(&steps[0]);
    let second = remote.clone_as("second");
    second.ok(&steps[1]);
    (remote, first, second)
}

#[test]
fn a_team() {
    let (_remote, first, _second) = team();
    let reviewer = first.named("reviewer").client(&[]);
    let mut context = reviewer.hook("SessionStart").context;
    first.fast_forward_until("the request comes by itself", || {
        context += &reviewer.prompt().context;
        context.contains("Please review")
    });
}

#[test]
fn a_ci_job_mails_an_agent() {
    let ((remote, first, _second), steps) = (team(), recipe("A CI job that mails an agent"));
    let key = first.ok(&steps[0]);
    remote.ok("git clone -q --depth 1 \"file://$PWD\" ../job");
    let job = remote.at("../job").with_env("AGENT_MAIL_KEY", key.trim());
    job.write("test.log", "3 tests failed\n");
    job.ok(&steps[1]);
    first
        .run("msg sync && msg inbox --as reviewer --from ci")
        .ok()
        .prints("3 tests failed");
}

#[test]
fn a_throw_away_container() {
    let (remote, first, _second) = team();
    let container = remote.clone_as("container");
    let before = remote.ok("git rev-parse main");
    container.ok("git switch -qc job");
    container.ok(&recipe("A throw-away container")[0]);
    first
        .run("git fetch -q && msg inbox --as reviewer")
        .ok()
        .prints("ready for review");
    assert_eq!(remote.ok("git rev-parse main"), before);
}

#[test]
fn asking_an_agent_in_another_repository() {
    let app = Place::project();
    let api = app.at("../api");
    api.ok("git init -q && msg init");
    let (frontend, backend) = (app.session("frontend"), api.session("backend"));
    let asking = frontend.start(&recipe("Other repositories")[0]);
    let question = backend.json("wait");
    assert!(
        question[0]["from"]
            .as_str()
            .unwrap()
            .starts_with("frontend@")
    );
    backend.ok(&format!(
        "msg reply {} 8080",
        question[0]["id"].as_str().unwrap()
    ));
    asking.finish().ok().prints("8080");
}
