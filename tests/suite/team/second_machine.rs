//! Workers that another machine adds to a team.

use super::harness::{DILIGENT, as_member, members, summaries, totals, with_stand_in};
use crate::agents::harness::script;
use crate::sandbox::{Shell, wait_until};

#[test]
fn a_second_machine_adds_workers_that_the_lead_can_start_and_that_end_with_the_goal() {
    let remote = Shell::remote();
    let desk = with_stand_in(&remote.clone_as("desk"));
    let laptop = with_stand_in(&remote.clone_as("laptop"));
    script(&laptop, "w2", DILIGENT);

    desk.run(
        "msg init --remote origin && \
         msg team goal --workers 1 --until 1h --branch origin/night --check 'test -f README'",
    )
    .ok()
    .stdout_has("msg team --join --branch origin/night --check 'test -f README'");

    // The lead is told of a new end once, and a machine that joins takes that end.
    desk.ok("msg team --until 9h && msg team && msg sync");
    let goal = desk.json("board goal")[0].clone();
    let thread = desk.ok(&format!("msg thread {}", goal["id"]));
    assert_eq!(thread.matches("on new terms").count(), 1, "{thread}");

    laptop.run("msg team other").fails("msg team --join");
    laptop.run("msg team --join").fails("--branch origin/night");
    laptop
        .run("msg team --join --branch origin/night")
        .fails("takes no command from mail");
    laptop.ok("msg team --join --workers 1 --branch origin/night --check true && msg sync");
    assert_eq!(members(&laptop), ["w2"]);
    assert_eq!(
        totals(&laptop)["team"]["until"],
        totals(&desk)["team"]["until"]
    );

    let lead = as_member(&desk, "lead");
    lead.ok("msg sync && msg assign w2 --task form 'Add the form' --sync");
    wait_until("the laptop has landed it", || {
        laptop.ok("msg sync");
        totals(&laptop)["counts"]["landed"] == 1
    });
    assert_eq!(
        remote.ok("git ls-tree --name-only night").lines().count(),
        2
    );

    desk.ok("msg retract goal && msg sync");
    wait_until("both machines have stopped", || {
        laptop.ok("msg sync");
        [&desk, &laptop].map(|shell| totals(shell)["team"]["ending"].clone()) == ["cancelled"; 2]
    });
    assert_eq!(summaries(&desk).len(), 1);
}
