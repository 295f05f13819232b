//! Tasks across machines.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use super::converge::seeds;
use super::{automatic_pair, git_hook, machine, pair};
use crate::sandbox::{MINUTE, Place, Session, each, has_word, until};

#[test]
fn a_machine_that_cannot_reach_the_remote_takes_no_task() {
    let (remote, here, there) = pair();
    let id = here.assign("alice,bob --one --as lead job --sync");
    there.ok("msg sync");
    git_hook(&remote, "hooks/pre-receive", "#!/bin/sh\nexit 1\n");
    there
        .run("msg inbox --as bob")
        .ok()
        .says("could not be taken")
        .prints("no new mail");
    remote.ok("rm hooks/pre-receive");
    here.run("msg inbox --as alice").ok().prints("job");
    // It still believes that the task is on offer.
    assert_eq!(there.standing(&id), "ready -");
    assert!(!has_word(&there.ok("msg inbox --as bob"), "job"));
    here.ok("msg sync");
    there.ok("msg sync");
    assert_eq!(there.standing(&id), "working alice");
}

#[test]
fn a_claim_whose_answer_is_lost_still_counts_once() {
    let (remote, here, there) = pair();
    let id = here.assign("alice,bob --one --as lead job --sync");
    there.ok("msg sync");
    git_hook(
        &remote,
        "hooks/post-receive",
        "#!/bin/sh\ntouch landed\nwhile test -e landed; do sleep 0.05; done\n",
    );
    let taking = there.start("msg inbox --as bob");
    until("the claim has landed", || remote.path("landed").exists());
    drop(taking);
    remote.ok("rm hooks/post-receive landed");
    assert!(!has_word(&here.ok("msg inbox --as alice"), "job"));
    there.run("msg inbox --as bob").ok().prints("job");
    assert_eq!(there.task(&id)["tries"], 1);
}

#[test]
fn a_session_elsewhere_is_given_the_task_of_one_that_died_and_then_the_one_after_it() {
    let (_remote, here, there) = automatic_pair();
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
    let (_remote, here, there) = automatic_pair();
    // After a prompt, a clone looks for mail more often.
    there.session("bob").prompt();
    there.ok("msg config start.rev 'msg inbox' && msg sync");
    let id = here.assign("rev --new review --as alice --sync");
    // From here on nothing runs there but its background process.
    let inbox = there.store("local/inbox/rev");
    there.fast_forward_until("it arrives", || {
        std::fs::read_dir(&inbox).is_ok_and(|mut files| files.next().is_some())
    });
    there.assign("bob --due 1m --as lead 'a sign that the worker has looked'");
    there.pass_time(MINUTE);
    until("it has looked", || !there.pending("lead").is_empty());
    assert_eq!(there.pending("rev"), ["review"]);

    let fingerprint = here
        .json("trust")
        .as_array()
        .unwrap()
        .iter()
        .find(|it| it["label"] == "here")
        .unwrap()["fingerprint"]
        .clone();
    there
        .on_terminal(
            &format!("msg trust approve {}", fingerprint.as_str().unwrap()),
            "",
        )
        .ok();
    there.fast_forward_until("it is started", || {
        here.run("msg sync").code == 0 && here.standing(&id) == "working rev"
    });
    let next = here.assign("rev again --as alice --sync");
    there.fast_forward_until("it is started again", || {
        here.run("msg sync").code == 0 && here.standing(&next) == "working rev"
    });
}

#[test]
fn human_follows_the_person_to_their_other_clones_and_one_answer_closes_it_everywhere() {
    let (remote, laptop, cloud) = pair();
    let colleague = machine(&remote, "colleague");
    colleague.ok("msg config person.name sam");
    laptop.ok("msg config notify.command 'tee -a ../alerts'");
    let id = cloud.assign("human 'which port?' --as bob --sync");
    cloud.ok("msg send pat --new 'by name' --as bob --sync");
    laptop.ok("msg sync");
    colleague.ok("msg sync");
    let alerts = || std::fs::read_to_string(laptop.path("../alerts")).unwrap_or_default();
    until("both alert the person", || {
        alerts().contains("which port?") && alerts().contains("by name")
    });
    assert_eq!(
        (
            colleague.pending("human"),
            &colleague.task(&id)["needs_you"]
        ),
        (vec![], &false.into())
    );

    laptop
        .on_terminal("msg inbox", "")
        .ok()
        .prints("which port?");
    assert_eq!(laptop.task(&id)["needs_you"], true);
    laptop
        .on_terminal(&format!("msg reply {id} 8080 && msg sync"), "")
        .ok();
    cloud.ok("msg sync");
    assert_eq!(
        (cloud.pending("human"), cloud.pending("bob")),
        (vec![], vec!["8080".into()])
    );
    assert_eq!(cloud.task(&id)["state"], "done");
}

#[test]
fn one_is_refused_where_no_remote_can_decide() {
    let (_remote, here, _there) = pair();
    here.run("msg init --track && msg assign alice,bob --one job")
        .fails("needs the remote");
}

const CONNECT: &str = "ln -sfn remote.git $PWD.link";

/// A clone with one session, and the task that this has been shown and has yet to give up.
struct Worker {
    place: Place,
    name: String,
    session: Session,
    holds: Option<String>,
}

impl Worker {
    /// Returns the task that it is newly shown, if any.
    fn look(&mut self) -> Option<String> {
        let shown = self.session.prompt().context;
        let is_task = |tag: &&str| tag.contains("hand-back=") && !tag.contains("again=");
        let tags: Vec<&str> = shown.lines().filter(is_task).collect();
        assert!(
            tags.len() + usize::from(self.holds.is_some()) <= 1,
            "{} holds two: {shown}",
            self.name
        );
        let id = tags.first()?.split('"').nth(1)?.to_owned();
        Some(self.holds.insert(id).clone())
    }
}

/// The test knows who holds what from the prompts alone, as the agents do.
fn play(seed: u64) -> usize {
    let (mut rng, remote) = (Rng::with_seed(seed), Place::remote());
    let mut workers: Vec<Worker> = (0..5)
        .map(|n| {
            let name = format!("w{n}");
            let place = machine(&remote, &name);
            place.ok(&format!(
                "{CONNECT} && git remote set-url origin $PWD.link && msg init --remote origin"
            ));
            Worker {
                session: place.session(&name),
                place,
                name,
                holds: None,
            }
        })
        .collect();
    let (mut tasks, mut tries, mut done) = (
        Vec::<String>::new(),
        BTreeMap::<String, usize>::new(),
        BTreeSet::new(),
    );
    let mut look = |workers: &mut [Worker], at: usize, done: &BTreeSet<String>| {
        let Some(id) = workers[at].look() else { return };
        let holders = workers
            .iter()
            .filter(|it| it.holds.as_ref() == Some(&id))
            .count();
        assert!(
            holders == 1 && !done.contains(&id),
            "seed {seed}: {id} has {holders} holders, or was done"
        );
        *tries.entry(id).or_default() += 1;
    };
    let reply = |worker: &mut Worker, done: &mut BTreeSet<String>| {
        done.extend(
            worker
                .holds
                .take()
                .inspect(|id| drop(worker.session.ok(&format!("msg reply {id} done")))),
        );
    };

    for step in 0..110 {
        let at = rng.usize(..workers.len());
        let worker = &mut workers[at];
        match rng.u8(..16) {
            0..3 => tasks.push(
                worker
                    .place
                    .assign(&format!("w0,w1,w2,w3,w4 --new --one --as lead step{step}")),
            ),
            3 | 4 => reply(worker, &mut done),
            5 => drop(
                worker
                    .holds
                    .take()
                    .map(|id| worker.session.ok(&format!("msg release {id}"))),
            ),
            6 | 7 => {
                worker.session.kill();
                // A session that took the name at once would inherit the task.
                let is_back = |id: &String| worker.place.task(id)["holder"] != *worker.name;
                worker
                    .holds
                    .take()
                    .inspect(|id| remote.fast_forward_until("its death is seen", || is_back(id)));
                worker.session = worker.place.session(&worker.name);
            }
            8 | 9 => drop(
                worker
                    .place
                    .ok(rng.choice([CONNECT, "rm -f $PWD.link"]).unwrap()),
            ),
            10 | 11 => {
                let syncing = worker.place.start("msg sync");
                std::thread::sleep(std::time::Duration::from_millis(rng.u64(..200)));
                drop(syncing);
            }
            _ => {
                let racing: Vec<_> = workers
                    .iter()
                    .map(|it| it.place.start("msg sync"))
                    .collect();
                racing.into_iter().for_each(|it| drop(it.finish()));
            }
        }
        (0..workers.len()).for_each(|at| look(&mut workers, at, &done));
    }

    let board = |worker: &Worker| worker.place.json("board");
    until("every task ends or is stuck, on all machines alike", || {
        for at in 0..workers.len() {
            workers[at].place.ok(&format!("{CONNECT} && msg sync"));
            look(&mut workers, at, &done);
            reply(&mut workers[at], &mut done);
        }
        let states = |worker| each(&board(worker), "state");
        let first = states(&workers[0]);
        first.len() == tasks.len()
            && first.iter().all(|it| it == "done" || it == "stuck")
            && workers.iter().all(|it| states(it) == first)
    });
    for task in board(&workers[0]).as_array().unwrap() {
        let id = &task["id"].as_str().unwrap()[..8];
        assert_eq!(
            task["state"] == "done",
            done.contains(id),
            "seed {seed}: {task}"
        );
        assert!(
            done.contains(id) || task["tries"] == 3,
            "seed {seed}: {task}"
        );
    }
    assert!(
        tries.values().all(|count| *count <= 3),
        "seed {seed}: {tries:?}"
    );
    tries.values().filter(|count| **count > 1).count()
}

#[test]
fn five_clones_with_partitions_and_kills_never_have_two_holders_or_lose_a_task() {
    assert!(
        seeds().map(play).sum::<usize>() > 0,
        "no task went to a second holder"
    );
}
