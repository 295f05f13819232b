//! Any order of sends, reads, partitions and syncs ends in one state.

use std::collections::{BTreeSet, HashSet};

use std::path::Path;

use fastrand::Rng;
use serde_json::Value;

use super::fleet::close_branch_while;
use super::{git_hook, machine};
use crate::sandbox::{Place, each};

const CONNECT: &str = "ln -sfn remote.git $PWD.link";

/// Every message with what became of it, and every event, as one machine sees them.
fn state(place: &Place) -> (Vec<String>, Vec<String>) {
    let log = place.json("log --limit 0");
    let messages = log
        .as_array()
        .unwrap()
        .iter()
        .map(|it| &it["message"])
        .filter(|it| it.is_object());
    (
        messages
            .map(|it| format!("{} {}", it["body"], it["recipients"]))
            .collect(),
        each(&log, "id"),
    )
}

struct Machine {
    place: Place,
    name: String,
    shown: HashSet<String>,
}

impl Machine {
    fn note_shown(&mut self, bodies: impl IntoIterator<Item = String>) {
        for body in bodies {
            assert!(
                self.shown.insert(body.clone()),
                "{} was shown {body} twice",
                self.name
            );
        }
    }

    fn read(&mut self, flags: &str) {
        let shown = self.place.json(&format!("inbox {flags}"));
        self.note_shown(each(&shown, "body"));
    }
}

/// With `released`, the folder of an earlier release's programs, some machines run those.
pub fn play(seed: u64, released: Option<&Path>) {
    let mut rng = Rng::with_seed(seed);
    let remote = Place::remote();
    close_branch_while(&remote, "closed");
    let mut machines: Vec<Machine> = (0..3 + seed % 3 + u64::from(released.is_some()))
        .map(|n| {
            let name = format!("m{n}");
            let version = released
                .filter(|_| (n + seed).is_multiple_of(2))
                .map_or(remote.clone(), |it| remote.with_programs(it));
            let place = machine(&version, &name).named(&name);
            // While the link is gone, the machine is cut off.
            place.ok(&format!(
                "{CONNECT} && git remote set-url origin $PWD.link && msg init --remote origin"
            ));
            // Some use the code branch, and push no mail branch.
            place.ok(if n % 3 == 1 {
                "msg init --track"
            } else {
                "true"
            });
            Machine {
                place,
                name,
                shown: HashSet::new(),
            }
        })
        .collect();

    let exchange = "msg commit && git pull -q --no-edit && git push -q";
    let mut addressed: Vec<BTreeSet<String>> = vec![BTreeSet::new(); machines.len()];

    for step in 0..70 {
        let (at, count) = (rng.usize(..machines.len()), machines.len());
        let machine = &mut machines[at];
        match rng.u8(..14) {
            0..4 => {
                let (to, body) = (
                    BTreeSet::from([rng.usize(..count), rng.usize(..count)]),
                    format!("step{step}"),
                );
                let names: Vec<String> = to.iter().map(|n| format!("m{n}")).collect();
                machine
                    .place
                    .send(&format!("--new {} {body}", names.join(",")));
                to.into_iter()
                    .for_each(|n| addressed[n].extend([body.clone()]));
            }
            4 => machine.read("--limit 2"),
            5 => machine.read("--clear"),
            6 => {
                let answer = machine
                    .place
                    .call_hook(&[], &Value::Object(Default::default()));
                machine.note_shown(answer.bodies().into_iter().map(str::to_owned));
            }
            7 => drop(
                machine
                    .place
                    .ok(rng.choice([CONNECT, "rm -f $PWD.link"]).unwrap()),
            ),
            // These fail while the machine is cut off.
            8 | 9 => drop(machine.place.run("msg sync")),
            10 | 11 => drop(machine.place.run(exchange)),
            // Then mail goes only by the machines' own refs.
            12 => drop(
                remote.ok(rng
                    .choice(["touch closed", "rm -f closed", "rm -f closed"])
                    .unwrap()),
            ),
            _ => {
                let racing: Vec<_> = machines
                    .iter()
                    .map(|it| it.place.start("msg sync"))
                    .collect();
                racing.into_iter().for_each(|it| drop(it.finish()));
            }
        }
    }

    remote.ok("rm -f closed");
    let everyone_syncs = |machines: &[Machine]| {
        for machine in machines.iter().chain(machines) {
            machine
                .place
                .ok(&format!("{CONNECT} && {exchange} && msg sync"));
        }
    };
    everyone_syncs(&machines);
    machines.iter_mut().for_each(|machine| machine.read(""));
    everyone_syncs(&machines);
    let first = state(&machines[0].place);
    assert!(
        first.0.len() > 10 && first.0.iter().all(|message| !message.contains("pending")),
        "{first:?}"
    );
    for (machine, addressed) in machines.iter().zip(addressed) {
        assert_eq!(
            machine.shown.iter().cloned().collect::<BTreeSet<_>>(),
            addressed,
            "seed {seed}, {}",
            machine.name
        );
        assert_eq!(
            state(&machine.place),
            first,
            "seed {seed}, {}",
            machine.name
        );
        machine.place.assert_healthy();
    }
}

/// `AGENT_MAIL_TEST_SEEDS=100` plays more of them.
pub fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("AGENT_MAIL_TEST_SEEDS").map_or(3, |count| count.parse().unwrap())
}

#[test]
fn random_histories_converge_with_nothing_lost_or_shown_twice() {
    seeds().for_each(|seed| play(seed, None));
}

#[test]
fn eight_clones_that_sync_at_once_converge() {
    let remote = Place::remote();
    remote.ok("git config receive.denyNonFastForwards true");
    let machines: Vec<Place> = (0..8).map(|n| machine(&remote, &format!("m{n}"))).collect();
    // A slow remote makes the pushes collide.
    git_hook(&remote, "hooks/pre-receive", "#!/bin/sh\nsleep 0.05\n");
    let script = "for n in 1 2 3; do msg send bob --new \"$PWD $n\" && msg sync || exit; done";
    let running: Vec<_> = machines
        .iter()
        .map(|machine| machine.start(script))
        .collect();
    running
        .into_iter()
        .for_each(|running| drop(running.finish().ok()));
    for machine in &machines {
        machine.ok("msg sync");
        assert_eq!(
            machine.ok("git -C .agent-mail rev-parse HEAD"),
            remote.ok("git rev-parse agent-mail")
        );
        assert_eq!(
            (machine.pending("bob").len(), state(machine)),
            (24, state(&machines[0]))
        );
    }
}
