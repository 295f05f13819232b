//! The page, in Chromium, in charge of a real session.

use serde_json::Value;

use crate::harness::process::{Running, run};
use crate::harness::{Lab, Step, assert_contains, wait_for, wait_until};

/// Opens the page, and presses the button that the first argument names.
#[track_caller]
fn press(lab: &Lab, url: &str, arguments: &[&str]) {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/web/press.js");
    run(lab.command("node").args([script, url]).args(arguments)).success();
}

#[test]
#[ignore = "needs the real clients: run scripts/real-client.sh"]
fn the_page_wakes_pauses_and_resumes_a_session() {
    let lab = Lab::with_mail();
    let bob = lab.idle_bob();
    let server = Running::start(lab.command("msg").args(["serve", "--json"]));
    let facts: Value = wait_for("the page's address", || {
        serde_json::from_str(&server.stdout_so_far()).ok()
    });
    let url = facts["url"].as_str().unwrap();
    lab.api.script([
        Step::bash("until test -e go; do sleep 0.1; done"),
        Step::bash("touch held"),
    ]);

    press(&lab, url, &["Write to bob", "from the page"]);
    assert_contains(
        &lab.api.wait_for_text("from the page").new_text(),
        "<agent-mail id=",
    );
    lab.expect_state("bob", "working");

    press(&lab, url, &["pause bob"]);
    lab.write("go", "");
    wait_until("the next tool call to be denied", || {
        bob.screen().contains("paused")
    });
    let turns = lab.api.turns().len();

    press(&lab, url, &["resume bob"]);
    assert_contains(
        &lab.api.wait_for_turn(turns).new_text(),
        "signal=\"resume\"",
    );
    assert!(!lab.project.join("held").exists());
    lab.assert_no_failures();
}
