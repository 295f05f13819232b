//! Machines whose clocks are wrong, or are set back.

use crate::sandbox::{HOUR, MINUTE, Shell, pluck};
use crate::sharing::harness::{Pair, automatic_pair, machine, pair};

/// Two machines with a clock each. Alice is on the first, whose clock is right.
struct Machines {
    right: Shell,
    wrong: Shell,
}

/// Bob's machine has its clock moved by `move_clock` before he joins.
fn machines(move_clock: fn(&Shell)) -> Machines {
    let remote = Shell::remote();
    let right = machine(&remote, "right").named("alice");
    let elsewhere = remote.with_own_clock();
    move_clock(&elsewhere);
    let wrong = machine(&elsewhere, "wrong").named("bob");

    right.ok("msg join alice && msg sync");
    wrong.ok("msg join bob && msg sync");
    right.ok("msg sync");
    Machines { right, wrong }
}

fn hours_ahead(shell: &Shell) {
    shell.pass_time(5 * HOUR);
}

fn hours_behind(shell: &Shell) {
    shell.set_clock_back(5 * HOUR);
}

#[test]
fn a_machine_that_is_hours_ahead_or_behind_exchanges_mail_in_order() {
    for move_clock in [hours_ahead, hours_behind] {
        let Machines { right, wrong } = machines(move_clock);
        let first = right.send("bob one --sync");
        wrong.ok(&format!(
            "msg sync && msg reply {first} two && msg send alice three --sync"
        ));
        right.ok("msg sync");
        assert_eq!(pluck(&right.json("inbox"), "body"), ["two", "three"]);

        right.ok(&format!(
            "msg reply {} four && msg sync",
            right.json("search two")[0]["id"]
        ));
        wrong.ok("msg sync");
        assert_eq!(pluck(&wrong.json("inbox"), "body").last().unwrap(), "four");

        for shell in [&right, &wrong] {
            let thread = shell.json(&format!("thread {first}"));
            assert_eq!(pluck(&thread, "body"), ["one", "two", "four"]);
            shell.assert_healthy();
        }
    }
}

#[test]
fn the_doctor_of_the_machine_that_is_behind_names_the_machine_that_is_ahead() {
    let Machines { right, wrong } = machines(hours_ahead);
    let warning = "wrong wrote an event that is dated 4h";
    right
        .run("msg doctor")
        .stdout_has(warning)
        .stdout_has("set its clock, or this one");
    assert!(!wrong.ok("msg doctor").contains("from now"));

    let Machines { right, wrong } = machines(hours_behind);
    wrong
        .run("msg doctor")
        .stdout_has("right wrote an event that is dated");
    assert!(!right.ok("msg doctor").contains("from now"));
}

#[test]
fn a_ttl_is_judged_by_the_clock_of_the_recipient() {
    let Machines { right, wrong } = machines(hours_behind);
    wrong.ok("msg send alice brief --ttl 1h && msg send alice lasting --ttl 6h --sync");
    right.ok("msg sync");
    assert_eq!(right.pending("alice"), ["lasting"]);
}

#[test]
fn a_clock_that_is_set_back_loses_and_repeats_no_mail() {
    let Pair { here, there, .. } = pair();
    let bob = there.session("bob");
    here.ok("msg send bob seen --sync");
    there.ok("msg sync");
    assert_eq!(bob.prompt().bodies(), ["seen"]);
    bob.hook("Stop");
    here.ok("msg send bob earlier");

    here.set_clock_back(3 * HOUR);

    here.ok("msg send bob later --sync");
    there.ok("msg sync");
    assert!(bob.bell_wakes());
    assert_eq!(bob.wake().bodies(), ["earlier", "later"]);
    bob.hook("Stop");
    there.run("msg doctor").stdout_has("from now");

    // The clock passes the time of the first messages again.
    here.pass_time(3 * HOUR + MINUTE);

    there.ok("msg sync && msg gc");
    here.ok("msg sync");
    assert!(bob.prompt().bodies().is_empty());
    for message in here.json("sent").as_array().unwrap() {
        assert_eq!(pluck(&message["recipients"], "status"), ["delivered"]);
    }
    assert!(!there.ok("msg doctor").contains("from now"));
    there.assert_healthy();
}

#[test]
fn a_clock_that_is_set_back_holds_up_no_automatic_sync() {
    let Pair { here, there, .. } = automatic_pair();
    let bob = there.session("bob");
    let first = here.send("bob first");
    there.fast_forward_until("bob has the first", || bob.prompt().bodies() == ["first"]);

    there.set_clock_back(3 * HOUR);

    let second = here.send("bob second");
    there.fast_forward_until("bob has the second", || bob.prompt().bodies() == ["second"]);
    there.fast_forward_until("both receipts come back", || {
        here.ok("msg sync");
        here.statuses(&first) == ["delivered"] && here.statuses(&second) == ["delivered"]
    });
}
