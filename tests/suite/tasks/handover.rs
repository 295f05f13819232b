//! Moving all of one agent's work to another.

use super::harness::{as_lead, idle_workers};
use crate::sandbox::{assert_contains, pluck};

#[test]
fn the_heir_gets_requests_mail_and_reservations_and_is_told_where_the_work_is() {
    let lead = as_lead();
    lead.ok("git worktree add -q -b login ../side");
    let [mut old] = idle_workers(&lead.at("../side"), ["old"]);
    let held = lead.assign("old,alice --one --task T1 held");
    let seen = lead.assign("old seen");
    old.prompt();
    old.ok("msg reserve 'src/**' && msg status 'half way through'");
    lead.ok("msg assign old --after T1 later && msg send old news");
    let heir = lead.session("heir");

    lead.run("msg handover old heir")
        .ok()
        .stdout_has("3 requests, 1 other message, 1 reservation");
    old.kill();
    let shown = heir.prompt();
    let notice = shown.bodies()[0];
    for part in ["/side", "branch: login", "half way through", "src/**"] {
        assert_contains(notice, part);
    }
    assert_eq!(shown.bodies()[1..], ["held", "seen", "news"]);
    assert_eq!(
        [&held, &seen].map(|id| lead.state_and_holder(id)),
        ["working heir"; 2]
    );
    assert_eq!(pluck(&lead.json("reserve"), "holder"), ["heir"]);
    assert_eq!(lead.json("inbox --as alice").as_array().unwrap().len(), 0);

    let copies = heir.json("inbox --all");
    heir.ok(&format!(
        "msg reply {} finished",
        copies[1]["id"].as_str().unwrap()
    ));
    assert_eq!(lead.state_and_holder(&held), "done heir");
    assert_eq!(heir.prompt().bodies(), ["later", "finished"]);
    assert!(lead.pending("lead").contains(&"finished".into()));
    assert!(!lead.pending("old").contains(&"later".into()));
}

#[test]
fn a_handover_that_makes_no_sense_moves_nothing() {
    let lead = as_lead();
    lead.assign("alice job");
    lead.run("msg handover alice alice").fails("one other");
    lead.run("msg handover alice bbo").fails("bbo");
    lead.run("msg handover nobody bob").fails("nobody");
    lead.run("msg handover bob alice")
        .ok()
        .stdout_has("nothing to hand over");
    assert_eq!(lead.pending("alice"), ["job"]);
}

#[test]
fn a_reply_of_the_old_holders_decides_nothing_unless_the_task_has_come_back() {
    let lead = as_lead();
    let id = lead.assign("alice --task T1 job");
    lead.ok("msg handover alice bob && msg inbox --as bob");
    lead.run(&format!(
        "msg reply {id} --failed 'told to stop' --as alice"
    ))
    .ok()
    .stderr_has("does not close it");
    assert_eq!(lead.state_and_holder(&id), "working bob");

    lead.ok("msg handover bob alice && msg inbox --as alice");
    lead.run(&format!("msg reply {id} finished --as alice"))
        .ok()
        .stdout_has("as done");
    assert_eq!(lead.state_and_holder(&id), "done alice");
}

#[test]
fn a_handover_to_the_person_frees_the_reservations() {
    let lead = as_lead();
    let id = lead.assign("alice job");
    lead.ok("msg reserve 'src/**' --as alice && msg handover alice human");
    assert_eq!(lead.state_and_holder(&id), "ready human");
    assert_eq!(lead.json("reserve").to_string(), "[]");
}
