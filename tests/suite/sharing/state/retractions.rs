//! A reader is told of a retraction once, and in the words that are meant for that reader.

use crate::sandbox::{Shell, assert_contains};
use crate::sharing::harness::{Pair, pair};

#[test]
fn two_machines_that_retract_one_message_give_one_notice() {
    let Pair { here, there, .. } = pair();
    let news = here.send("--as alice bob news");
    let task = here.assign("--as alice bob work");
    here.ok("msg sync");
    there.ok("msg sync && msg inbox --as bob && msg sync");

    // Bob is told of the later retraction before the earlier one arrives.
    let retract = format!("msg retract {news} --as alice && msg retract {task} --as alice");
    here.ok(&retract);
    there.ok(&retract);
    let notices = there.ok("msg inbox --as bob");
    assert_eq!(notices.matches("alice retracted").count(), 2);

    here.ok("msg sync");
    there.ok("msg sync");
    here.ok("msg sync");
    for machine in [&here, &there] {
        assert_eq!(machine.pending("bob"), [""; 0]);
    }
}

#[test]
fn each_reader_of_a_notice_is_shown_its_own_text() {
    let project = Shell::project();
    project.ok("msg join carol");
    let first = project.assign("--as alice bob,carol first");
    project.ok("msg inbox --as bob && msg inbox --as carol");
    let second = project.assign(&format!("--as carol --after {first} bob second"));
    project.ok(&format!("msg retract {first} --as alice"));

    let notice = project.pending_id("carol");
    assert_eq!(project.pending_id("bob"), notice);

    let about_second = &second[..8];
    assert_contains(
        &project.ok(&format!("msg show {notice} --as carol")),
        about_second,
    );
    assert_contains(&project.ok("msg inbox --all --as carol"), about_second);
    assert!(
        !project
            .ok(&format!("msg show {notice} --as bob"))
            .contains(about_second)
    );
}
