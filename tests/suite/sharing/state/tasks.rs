//! Tasks across machines. `random_tasks.rs` adds partitions and kills in random order.

use crate::sandbox::{MINUTE, has_word, wait_until};
use crate::sharing::harness::{Pair, automatic_pair, machine, pair};

#[test]
fn a_machine_that_cannot_reach_the_remote_takes_no_task() {
    let Pair {
        remote,
        here,
        there,
    } = pair();
    let id = here.assign("alice,bob --one --as lead job --sync");
    there.ok("msg sync");
    remote.write_script("hooks/pre-receive", "#!/bin/sh\nexit 1\n");
    there
        .run("msg inbox --as bob")
        .ok()
        .stderr_has("could not be taken")
        .stdout_has("no new mail");
    remote.ok("rm hooks/pre-receive");
    here.run("msg inbox --as alice").ok().stdout_has("job");
    // Bob's machine has not synced, so it still shows the offer as free.
    assert_eq!(there.state_and_holder(&id), "ready -");
    assert!(!has_word(&there.ok("msg inbox --as bob"), "job"));
    here.ok("msg sync");
    there.ok("msg sync");
    assert_eq!(there.state_and_holder(&id), "working alice");
}

#[test]
fn a_claim_whose_answer_is_lost_still_counts_once() {
    let Pair {
        remote,
        here,
        there,
    } = pair();
    let id = here.assign("alice,bob --one --as lead job --sync");
    there.ok("msg sync");
    remote.write_script(
        "hooks/post-receive",
        "#!/bin/sh\ntouch landed\nwhile test -e landed; do sleep 0.05; done\n",
    );
    let taking = there.start("msg inbox --as bob");
    wait_until("the claim has landed", || remote.path("landed").exists());
    drop(taking);
    remote.ok("rm hooks/post-receive landed");
    assert!(!has_word(&here.ok("msg inbox --as alice"), "job"));
    there.run("msg inbox --as bob").ok().stdout_has("job");
    assert_eq!(there.task(&id)["tries"], 1);
}

#[test]
fn a_session_elsewhere_is_given_the_task_of_one_that_died_and_then_the_one_after_it() {
    let Pair { here, there, .. } = automatic_pair();
    let mut alice = here.session("alice");
    let first = here.assign("alice,bob --one --task T1 --as lead first");
    there.fast_forward_until("alice has it", || alice.prompt().bodies() == ["first"]);
    here.assign("bob --after T1 --as lead second");
    let bob = there.session("bob");
    alice.kill();
    there.fast_forward_until("bob has it", || {
        bob.prompt()
            .context
            .contains("earlier-try=\"alice's session ended")
    });
    bob.ok(&format!("msg reply {first} done"));
    assert_eq!(bob.prompt().bodies(), ["second", "done"]);
}

#[test]
fn mail_that_comes_by_sync_starts_an_agent_only_from_an_approved_machine() {
    let Pair { here, there, .. } = automatic_pair();
    // After a prompt, a clone looks for mail more often.
    there.session("bob").prompt();
    there.ok("msg config start.rev 'msg inbox' && msg sync");
    let id = here.assign("rev --new review --as alice --sync");
    // From this point on, only the worker runs on the second machine.
    let inbox = there.store_path("local/inbox/rev");
    there.fast_forward_until("it arrives", || {
        std::fs::read_dir(&inbox).is_ok_and(|mut files| files.next().is_some())
    });
    there.assign("bob --due 1m --as lead 'a sign that the worker has looked'");
    there.pass_time(MINUTE);
    wait_until("it has looked", || !there.pending("lead").is_empty());
    assert_eq!(there.pending("rev"), ["review"]);

    let machines = here.json("trust");
    let own_row = machines
        .as_array()
        .unwrap()
        .iter()
        .find(|row| row["label"] == "here");
    let fingerprint = &own_row.unwrap()["fingerprint"];
    there
        .on_terminal(
            &format!("msg trust approve {}", fingerprint.as_str().unwrap()),
            "",
        )
        .ok();
    there.fast_forward_until("it is started", || {
        here.run("msg sync").code == 0 && here.state_and_holder(&id) == "working rev"
    });
    let next = here.assign("rev again --as alice --sync");
    there.fast_forward_until("it is started again", || {
        here.run("msg sync").code == 0 && here.state_and_holder(&next) == "working rev"
    });
}

#[test]
fn human_follows_the_person_to_their_other_clones_and_one_answer_closes_it_everywhere() {
    let Pair {
        remote,
        here: laptop,
        there: cloud,
    } = pair();
    let colleague = machine(&remote, "colleague");
    colleague.ok("msg config person.name sam");
    laptop.ok("msg config notify.command 'tee -a ../alerts'");
    let id = cloud.assign("human 'which port?' --as bob --sync");
    cloud.ok("msg send pat --new 'by name' --as bob --sync");
    laptop.ok("msg sync");
    colleague.ok("msg sync");
    let alerts = || std::fs::read_to_string(laptop.path("../alerts")).unwrap_or_default();
    wait_until("both alert the person", || {
        alerts().contains("which port?") && alerts().contains("by name")
    });
    assert!(colleague.pending("human").is_empty());
    assert_eq!(colleague.task(&id)["needs_you"], false);

    laptop
        .on_terminal("msg inbox", "")
        .ok()
        .stdout_has("which port?");
    assert_eq!(laptop.task(&id)["needs_you"], true);
    laptop
        .on_terminal(&format!("msg reply {id} 8080 && msg sync"), "")
        .ok();
    cloud.ok("msg sync");
    assert!(cloud.pending("human").is_empty());
    assert_eq!(cloud.pending("bob"), ["8080"]);
    assert_eq!(cloud.task(&id)["state"], "done");
}

#[test]
fn an_offer_is_refused_where_no_remote_can_decide() {
    let Pair { here, .. } = pair();
    here.run("msg init --track && msg assign alice,bob --one job")
        .fails("needs the remote");
}

#[test]
fn a_task_is_stuck_while_its_holders_machine_is_silent() {
    let Pair { here, there, .. } = pair();
    let bob = there.session("bob");
    let id = here.assign("bob --as alice build --sync");
    there.ok("msg sync");
    assert_eq!(bob.prompt().bodies(), ["build"]);
    there.ok("msg sync");
    here.ok("msg sync");
    assert_eq!(here.state_and_holder(&id), "working bob");

    here.pass_time(31 * MINUTE);
    here.ok("msg sync");
    assert_eq!(here.state_and_holder(&id), "stuck bob");
    here.run("msg board")
        .ok()
        .stdout_has("bob's machine has been silent");
    here.run("msg who").ok().stdout_has("silent");

    bob.prompt();
    there.ok("msg sync");
    here.ok("msg sync");
    assert_eq!(here.state_and_holder(&id), "working bob");
}

#[test]
fn of_two_machines_that_start_a_name_the_other_waits_for_the_senders() {
    let Pair { here, there, .. } = pair();
    there.ok("msg config start.rev 'msg inbox'");
    // The sender's machine says that it starts the name, and never does.
    here.ok("msg config start.rev true && msg assign rev review --as alice --sync");
    there.ok("msg sync");
    let machines = here.json("trust");
    let mut rows = machines.as_array().unwrap().iter();
    let sender = rows.find(|row| row["label"] == "here").unwrap();
    let fingerprint = sender["fingerprint"].as_str().unwrap();
    there
        .on_terminal(&format!("msg trust approve {fingerprint}"), "")
        .ok();

    there.ok("msg who");
    there.wait_for_worker_rounds();
    assert_eq!(there.pending("rev"), ["review"]);

    there.pass_time(4 * MINUTE);
    wait_until("it is started", || there.pending("rev").is_empty());
}
