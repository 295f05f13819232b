//! Any order of sends, reads, partitions and syncs ends with the same mail on every machine.

use std::collections::BTreeSet;

use fastrand::Rng;
use serde_json::json;

use crate::sandbox::{Shell, pluck};
use crate::sharing::harness::{
    CONNECT, close_branch_while, connect_or_disconnect, machine, partitionable_machine, race_syncs,
    seeds,
};

/// Carries mail both ways on the code branch.
const EXCHANGE: &str = "msg commit && git pull -q --no-edit && git push -q";

/// The mail as one machine sees it.
#[derive(Debug, PartialEq)]
struct View {
    /// Each message's body, with its status for each recipient.
    messages: Vec<String>,
    event_ids: Vec<String>,
}

impl View {
    fn of(machine: &Shell) -> Self {
        let log = machine.json("log --limit 0");
        let mut messages = Vec::new();
        for event in log.as_array().unwrap() {
            let message = &event["message"];
            if message.is_object() {
                messages.push(format!("{} {}", message["body"], message["recipients"]));
            }
        }

        Self {
            messages,
            event_ids: pluck(&log, "id"),
        }
    }
}

/// A clone with one name, and the bodies that were sent to that name and shown to it.
struct Machine {
    shell: Shell,
    name: String,
    addressed: BTreeSet<String>,
    shown: BTreeSet<String>,
}

impl Machine {
    fn new(remote: &Shell, number: u64) -> Self {
        let name = format!("m{number}");
        let shell = partitionable_machine(remote, &name).named(&name);
        // Some machines use the code branch, and push no mail branch.
        if number % 3 == 1 {
            shell.ok("msg init --track");
        }

        Self {
            shell,
            name,
            addressed: BTreeSet::new(),
            shown: BTreeSet::new(),
        }
    }

    fn read_inbox(&mut self, flags: &str) {
        let inbox = self.shell.json(&format!("inbox {flags}"));
        for body in pluck(&inbox, "body") {
            self.record_shown(&body);
        }
    }

    fn call_hook(&mut self) {
        let answer = self.shell.call_hook(&[], &json!({}));
        for body in answer.bodies() {
            self.record_shown(body);
        }
    }

    fn record_shown(&mut self, body: &str) {
        let is_new = self.shown.insert(body.to_owned());
        assert!(is_new, "{} was shown {body} twice", self.name);
    }
}

struct Simulation {
    seed: u64,
    rng: Rng,
    remote: Shell,
    machines: Vec<Machine>,
}

impl Simulation {
    fn new(seed: u64) -> Self {
        let remote = Shell::remote();
        close_branch_while(&remote, "closed");
        let machines = (0..3 + seed % 3)
            .map(|number| Machine::new(&remote, number))
            .collect();

        Self {
            seed,
            rng: Rng::with_seed(seed),
            remote,
            machines,
        }
    }

    fn take_random_step(&mut self, step: usize) {
        let position = self.rng.usize(..self.machines.len());
        let machine = &mut self.machines[position];
        match self.rng.u8(..14) {
            0..4 => self.send(position, &format!("step{step}")),
            4 => machine.read_inbox("--limit 2"),
            5 => machine.read_inbox("--clear"),
            6 => machine.call_hook(),
            7 => connect_or_disconnect(&machine.shell, &mut self.rng),
            // These two scripts fail while the machine is cut off.
            8 | 9 => {
                machine.shell.run("msg sync");
            }
            10 | 11 => {
                machine.shell.run(EXCHANGE);
            }
            12 => self.close_or_open_branch(),
            _ => race_syncs(self.machines.iter().map(|machine| &machine.shell)),
        }
    }

    /// Sends a message to one or two random names.
    fn send(&mut self, sender: usize, body: &str) {
        let count = self.machines.len();
        let recipients = BTreeSet::from([self.rng.usize(..count), self.rng.usize(..count)]);

        let mut names = Vec::new();
        for position in recipients {
            let recipient = &mut self.machines[position];
            recipient.addressed.insert(body.to_owned());
            names.push(recipient.name.clone());
        }
        self.machines[sender]
            .shell
            .send(&format!("--new {} {body}", names.join(",")));
    }

    /// While the mail branch is closed, a sync carries mail only by the machines' own refs.
    fn close_or_open_branch(&mut self) {
        let scripts = ["touch closed", "rm -f closed", "rm -f closed"];
        self.remote.ok(self.rng.choice(scripts).unwrap());
    }

    /// Ends all partitions, lets every name read its mail, and spreads the receipts.
    fn finish(&mut self) {
        self.remote.ok("rm -f closed");
        self.sync_everyone();
        for machine in &mut self.machines {
            machine.read_inbox("");
        }
        self.sync_everyone();
    }

    /// It takes two rounds for the first machine to get what the last one has.
    fn sync_everyone(&self) {
        for _ in 0..2 {
            for machine in &self.machines {
                machine
                    .shell
                    .ok(&format!("{CONNECT} && {EXCHANGE} && msg sync"));
            }
        }
    }

    fn assert_converged(&self) {
        let first = View::of(&self.machines[0].shell);
        assert!(first.messages.len() > 10, "{first:?}");
        for message in &first.messages {
            assert!(!message.contains("pending"), "{first:?}");
        }

        for machine in &self.machines {
            let case = format!("seed {}, {}", self.seed, machine.name);
            assert_eq!(machine.shown, machine.addressed, "{case}");
            assert_eq!(View::of(&machine.shell), first, "{case}");
            machine.shell.assert_healthy();
        }
    }
}

#[test]
#[ignore = "slow; scripts/slow-tests.sh runs it"]
fn random_histories_converge_with_nothing_lost_or_shown_twice() {
    for seed in seeds() {
        let mut simulation = Simulation::new(seed);
        for step in 0..70 {
            simulation.take_random_step(step);
        }
        simulation.finish();
        simulation.assert_converged();
    }
}

#[test]
#[ignore = "slow; scripts/slow-tests.sh runs it"]
fn eight_clones_that_sync_at_once_converge() {
    let remote = Shell::remote();
    remote.ok("git config receive.denyNonFastForwards true");
    let machines: Vec<Shell> = (0..8).map(|n| machine(&remote, &format!("m{n}"))).collect();
    // A slow remote makes the pushes collide.
    remote.write_script("hooks/pre-receive", "#!/bin/sh\nsleep 0.05\n");

    let script = "for n in 1 2 3; do msg send bob --new \"$PWD $n\" && msg sync || exit; done";
    let senders: Vec<_> = machines
        .iter()
        .map(|machine| machine.start(script))
        .collect();
    for sender in senders {
        sender.finish().ok();
    }

    for machine in &machines {
        machine.ok("msg sync");
        assert_eq!(
            machine.ok("git -C .agent-mail rev-parse HEAD"),
            remote.ok("git rev-parse agent-mail")
        );
        assert_eq!(machine.pending("bob").len(), 24);
        assert_eq!(View::of(machine), View::of(&machines[0]));
    }
}
