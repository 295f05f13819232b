//! The recipes in `docs/sharing.md`, run as they are written.

use crate::sandbox::{Shell, shell_blocks};
use crate::sharing::harness::Pair;

fn recipe(heading: &str) -> Vec<String> {
    shell_blocks(include_str!("../../../../docs/sharing.md"), heading)
}

/// Two machines that were set up by the recipe for a team.
fn team() -> Pair {
    let remote = Shell::remote();
    let steps = recipe("A team");
    let here = remote.clone_as("first");
    here.ok(&steps[0]);
    let there = remote.clone_as("second");
    there.ok(&steps[1]);
    Pair {
        remote,
        here,
        there,
    }
}

#[test]
fn a_team() {
    let Pair { here, .. } = team();
    let reviewer = here.named("reviewer").start_client(&[]);
    let mut context = reviewer.hook("SessionStart").context;
    here.fast_forward_until("the request comes by itself", || {
        context += &reviewer.prompt().context;
        context.contains("Please review")
    });
}

#[test]
fn a_ci_job_mails_an_agent() {
    let Pair { remote, here, .. } = team();
    let steps = recipe("A CI job that mails an agent");
    let key = here.ok(&steps[0]);
    remote.ok("git clone -q --depth 1 \"file://$PWD\" ../job");
    let job = remote.at("../job").with_env("AGENT_MAIL_KEY", key.trim());
    job.write("test.log", "3 tests failed\n");
    job.ok(&steps[1]);
    here.run("msg sync && msg inbox --as reviewer --from ci")
        .ok()
        .stdout_has("3 tests failed");
}

#[test]
fn a_throw_away_container() {
    let Pair { remote, here, .. } = team();
    let container = remote.clone_as("container");
    let before = remote.ok("git rev-parse main");
    container.ok("git switch -qc job");
    container.ok(&recipe("A throw-away container")[0]);
    here.run("git fetch -q && msg inbox --as reviewer")
        .ok()
        .stdout_has("ready for review");
    assert_eq!(remote.ok("git rev-parse main"), before);
}

#[test]
fn asking_an_agent_in_another_repository() {
    let app = Shell::project();
    let api = app.at("../api");
    api.ok("git init -q && msg init");
    let frontend = app.session("frontend");
    let backend = api.session("backend");
    frontend.ok(&recipe("Other repositories")[0]);
    let asking = frontend.start("msg ask backend@api 'Which port does the API use?'");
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
    asking.finish().ok().stdout_has("8080");
}
