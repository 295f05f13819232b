//! When the workers of a machine that has joined a team stop, if the team's end changes.

use serde_json::Value;

use super::harness::{totals, wait_for_ending, with_stand_in};
use crate::sandbox::{HOUR, MINUTE, Shell, wait_until};

fn end_of(shell: &Shell) -> Value {
    totals(shell)["team"]["until"].clone()
}

#[test]
fn a_joined_machine_follows_an_earlier_end_and_never_a_later_one() {
    let remote = Shell::remote();
    let desk = with_stand_in(&remote.clone_as("desk"));
    let laptop = with_stand_in(&remote.clone_as("laptop"));
    let terms = "--workers 1 --branch origin/night --check true";
    desk.ok(&format!(
        "msg init --remote origin && msg team goal --until 5h {terms} && msg sync"
    ));

    // `msg team` applies what the mail says of the end before it does anything else. An end that
    // the person gives here outranks the terms that the team had by then.
    laptop.ok(&format!("msg team --join --until 6h {terms}"));
    let own_end = end_of(&laptop);
    laptop.ok("msg team");
    assert_eq!(end_of(&laptop), own_end);

    desk.pass_time(MINUTE);
    desk.ok("msg team --until 9h && msg sync");
    laptop.ok("msg team");
    assert_eq!(end_of(&laptop), own_end);

    desk.pass_time(MINUTE);
    desk.ok("msg team --until 1h && msg sync");
    wait_until("the laptop has the earlier end", || {
        laptop.ok("msg sync");
        end_of(&laptop) == end_of(&desk)
    });

    laptop.pass_time(HOUR + MINUTE);
    wait_for_ending(&laptop, "time_up");
}
