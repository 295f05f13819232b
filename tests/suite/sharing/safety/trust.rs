//! Which machines' events take effect in a clone, and what becomes of the events that are held
//! back.

use crate::sandbox::pluck;
use crate::sharing::harness::{Pair, fingerprint, machine, pair};

#[test]
fn a_blocked_machines_new_mail_is_held_and_comes_when_the_block_is_lifted() {
    let Pair { here, there, .. } = pair();
    here.ok("msg send bob before && msg sync");
    there.ok(&format!(
        "msg sync && msg trust block {}",
        fingerprint(&here)
    ));
    here.ok("msg send bob after && msg sync");
    there
        .run("msg sync && msg doctor")
        .ok()
        .stdout_has("its machine is blocked");
    assert_eq!(there.pending("bob"), ["before"]);
    assert!(pluck(&there.json("search after"), "id").is_empty());

    there.ok("msg trust block here --past");
    assert!(there.pending("bob").is_empty());
    there.ok("msg trust forget here");
    assert_eq!(there.pending("bob"), ["before", "after"]);
    there.run("msg trust block there").fails("this machine");
    there.run("msg trust block nobody").fails("no machine");
}

#[test]
fn held_mail_is_delivered_on_approval_and_an_unheard_receipt_suppresses_nothing() {
    let Pair {
        remote,
        here,
        there,
    } = pair();
    let bob = there.session("bob");
    there.ok("msg trust only approved");
    here.ok("msg send bob hi && msg sync");
    machine(&remote, "third").ok("msg inbox --clear --as bob && msg sync");
    there.ok("msg sync");
    assert!(bob.prompt().bodies().is_empty());
    there.ok("msg trust approve here");
    assert_eq!(bob.prompt().bodies(), ["hi"]);
}

#[test]
fn a_second_key_with_a_known_label_is_another_machine() {
    let Pair {
        remote,
        here,
        there,
    } = pair();
    let twin = machine(&remote, "twin");
    twin.ok("msg config machine.label here && msg send bob posing --as alice && msg sync");
    there.ok("msg sync");
    assert_eq!(
        there.json("inbox --as bob")[0]["machine"],
        format!("here~{}", &fingerprint(&twin)[..8])
    );
    there
        .run("msg trust")
        .ok()
        .stdout_has(&fingerprint(&here))
        .stdout_has(&fingerprint(&twin));
    there
        .run("msg trust approve here")
        .fails("fits several machines");
}

#[test]
fn ci_brings_one_key_to_every_clone() {
    let Pair { remote, there, .. } = pair();
    let made = there.json("trust new-key");
    there.ok(&format!(
        "msg trust only approved && msg trust approve {}",
        made["fingerprint"].as_str().unwrap()
    ));
    for job in ["job1", "job2"] {
        let clone = remote
            .clone_as(job)
            .with_env("AGENT_MAIL_KEY", made["key"].as_str().unwrap());
        clone.ok(&format!("msg init && msg send bob {job} --as ci --sync"));
    }
    there.ok("msg sync");
    assert_eq!(there.pending("bob"), ["job1", "job2"]);
    there
        .run("AGENT_MAIL_KEY=oops msg who")
        .fails("AGENT_MAIL_KEY");
}

#[test]
fn held_mail_alerts_its_person_once_it_is_heard() {
    let Pair { here, there, .. } = pair();
    there
        .ok("msg config person.name sam && msg status here && msg sync && msg trust only approved");
    here.ok("msg sync && msg send sam 'look at this' --as alice && msg sync");
    there.ok(&format!(
        "msg sync && msg trust approve {}",
        fingerprint(&here)
    ));
    there
        .on_terminal("msg who", "")
        .ok()
        .stdout_has("mail for you from alice: look at this");
}

#[test]
fn what_a_blocked_machine_finished_stays_done_and_what_it_held_is_offered_again() {
    let Pair { here, there, .. } = pair();
    let migration = here.assign("alice,bob --one migration --as lead");
    here.ok("msg sync");
    there.ok(&format!(
        "msg sync && msg inbox --as bob && msg reply {migration} done --as bob && msg sync"
    ));
    let backup = there.assign("alice,bob --one backup --as lead");
    there.ok("msg inbox --as bob && msg sync");

    // This machine has not synced since it sent the first task.
    here.ok(&format!("msg trust block {}", fingerprint(&there)));
    assert_eq!(here.state_and_holder(&migration), "done bob");

    here.ok("msg doctor --repair; msg trust only approved");
    let inbox = here.ok("msg inbox --as alice");
    assert!(!inbox.contains("migration"), "{inbox}");
    assert_eq!(here.state_and_holder(&backup), "working alice");
}
