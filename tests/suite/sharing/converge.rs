//! Any order of sends, reads, partitions and syncs ends in one state.

use std::collections::{BTreeSet, HashSet};

use fastrand::Rng;
use serde_json::Value;

use super::fleet::close_branch_while;
use super::{git_hook, machine};
use crate::sandbox::{Place, each};

const CONNECT: &str = "ln -sfn remote.git $PWD.link";

/// Carries mail both ways on the code branch.
const EXCHANGE: &str = "msg commit && git pull -q --no-edit && git push -q";

/// Every message with what became of it, and every event, as one machine sees them.
fn state(place: &Place) -> (Vec<String>, Vec<String>) {
    let log = place.json("log --limit 0");
    let messages = log
        .as_array()
        .unwrap()
        .iter()
        .map(|event| &event["message"])
        .filter(|message| message.is_object());
    (
        messages
            .map(|message| format!("{} {}", message["body"], message["recipients"]))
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

/// Two rounds, so that the first machine also gets what the last one has.
fn everyone_syncs(machines: &[Machine]) {
    for machine in machines.iter().chain(machines) {
        machine
            .place
            .ok(&format!("{CONNECT} && {EXCHANGE} && msg sync"));
    }
}

fn play(seed: u64) {
    let mut rng = Rng::with_seed(seed);
    let remote = Place::remote();
    close_branch_while(&remote, "closed");
    let mut machines: Vec<Machine> = (0..3 + seed % 3)
        .map(|n| {
            let name = format!("m{n}");
            let place = machine(&remote, &name).named(&name);
            // While the link is gone, the machine is cut off.
            place.ok(&format!(
                "{CONNECT} && git remote set-url origin $PWD.link && msg init --remote origin"
            ));
            // Some use the code branch, and push no mail branch.
            if n % 3 == 1 {
                place.ok("msg init --track");
            }
            Machine {
                place,
                name,
                shown: HashSet::new(),
            }
        })
        .collect();

    let mut addressed: Vec<BTreeSet<String>> = vec![BTreeSet::new(); machines.len()];

    for step in 0..70 {
        let count = machines.len();
        let machine = &mut machines[rng.usize(..count)];
        match rng.u8(..14) {
            0..4 => {
                let to = BTreeSet::from([rng.usize(..count), rng.usize(..count)]);
                let body = format!("step{step}");
                let names: Vec<String> = to.iter().map(|n| format!("m{n}")).collect();
                machine
                    .place
                    .send(&format!("--new {} {body}", names.join(",")));
                for n in to {
                    addressed[n].insert(body.clone());
                }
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
            10 | 11 => drop(machine.place.run(EXCHANGE)),
            // Then mail goes only by the machines' own refs.
            12 => drop(
                remote.ok(rng
                    .choice(["touch closed", "rm -f closed", "rm -f closed"])
                    .unwrap()),
            ),
            _ => {
                let racing: Vec<_> = machines
                    .iter()
                    .map(|machine| machine.place.start("msg sync"))
                    .collect();
                for sync in racing {
                    sync.finish();
                }
            }
        }
    }

    remote.ok("rm -f closed");
    everyone_syncs(&machines);
    for machine in &mut machines {
        machine.read("");
    }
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
    seeds().for_each(play);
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
    for sender in running {
        sender.finish().ok();
    }
    for machine in &machines {
        machine.ok("msg sync");
        assert_eq!(
            machine.ok("git -C .agent-mail rev-parse HEAD"),
            remote.ok("git rev-parse agent-mail")
        );
        assert_eq!(machine.pending("bob").len(), 24);
        assert_eq!(state(machine), state(&machines[0]));
    }
}
