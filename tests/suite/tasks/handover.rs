//! Moving all of one agent's work to another.

use super::{lead, workers};
use crate::sandbox::each;

#[test]
fn the_heir_gets_requests_mail_and_reservations_and_is_told_where_the_work_is() {
    let lead = lead();
    lead.ok("git worktree add -q -b login ../side");
    let [mut old] = workers(&lead.at("../side"), ["old"]);
    let (held, seen) = (
        lead.assign("old,alice --one --task T1 held"),
        lead.assign("old seen"),
    );
    old.prompt();
    old.ok("msg reserve 'src/**' && msg status 'half way through'");
    lead.ok("msg assign old --after T1 later && msg send old news");
    let heir = lead.session("heir");

    lead.run("msg handover old heir")
        .ok()
        .prints("3 requests, 1 other message, 1 reservation");
    old.kill();
    let shown = heir.prompt();
    let note = shown.bodies()[0];
    assert!(
        ["/side", "branch: login", "half way through", "src/**"]
            .iter()
            .all(|it| note.contains(it)),
        "{note}"
    );
    assert_eq!(shown.bodies()[1..], ["held", "seen", "news"]);
    assert_eq!(
        [&held, &seen].map(|id| lead.standing(id)),
        ["working heir"; 2]
    );
    assert_eq!(each(&lead.json("reserve"), "holder"), ["heir"]);
    assert_eq!(lead.json("inbox --as alice").as_array().unwrap().len(), 0);

    let copies = heir.json("inbox --all");
    heir.ok(&format!(
        "msg reply {} finished",
        copies[1]["id"].as_str().unwrap()
    ));
    assert_eq!(
        (lead.standing(&held), heir.prompt().bodies()),
        ("done heir".into(), vec!["later", "finished"])
    );
    assert!(
        lead.pending("lead").contains(&"finished".into())
            && !lead.pending("old").contains(&"later".into())
    );
}

#[test]
fn a_handover_that_makes_no_sense_moves_nothing() {
    let lead = lead();
    lead.assign("alice job");
    lead.run("msg handover alice alice").fails("one other");
    lead.run("msg handover alice bbo").fails("bbo");
    lead.run("msg handover nobody bob").fails("nobody");
    lead.run("msg handover bob alice")
        .ok()
        .prints("nothing to hand over");
    assert_eq!(lead.pending("alice"), ["job"]);
}

#[test]
fn a_reply_of_the_old_holders_decides_nothing_unless_the_task_has_come_back() {
    let lead = lead();
    let id = lead.assign("alice --task T1 job");
    lead.ok("msg handover alice bob && msg inbox --as bob");
    lead.run(&format!(
        "msg reply {id} --failed 'told to stop' --as alice"
    ))
    .ok()
    .says("does not close it");
    assert_eq!(lead.standing(&id), "working bob");

    lead.ok("msg handover bob alice");
    lead.run(&format!("msg reply {id} finished --as alice"))
        .ok()
        .prints("as done");
    assert_eq!(lead.standing(&id), "done alice");
}

#[test]
fn a_handover_to_the_person_frees_the_reservations() {
    let lead = lead();
    let id = lead.assign("alice job");
    lead.ok("msg reserve 'src/**' --as alice && msg handover alice human");
    assert_eq!(
        (lead.standing(&id), lead.json("reserve").to_string()),
        ("ready human".into(), "[]".into())
    );
}
