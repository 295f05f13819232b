//! Offers among five machines, with partitions, kills and races in random order.
//!
//! The test learns who holds a task only from the prompts, as the agents do. So all ids in its own
//! records are the short ids that an envelope shows.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use fastrand::Rng;

use crate::sandbox::{Session, Shell, pluck, wait_until};
use crate::sharing::harness::{
    CONNECT, connect_or_disconnect, partitionable_machine, race_syncs, seeds,
};

/// After this many tries, an offer is stuck.
const MAX_TRIES: usize = 3;

/// A clone with one session.
struct Agent {
    machine: Shell,
    name: String,
    session: Session,
    /// The task that the session was shown, and has not yet given up.
    held_task: Option<String>,
}

impl Agent {
    fn new(remote: &Shell, number: usize) -> Self {
        let name = format!("w{number}");
        let machine = partitionable_machine(remote, &name);
        Self {
            session: machine.session(&name),
            machine,
            name,
            held_task: None,
        }
    }

    /// Submits a prompt. Returns the task that the prompt newly shows, if any.
    fn prompt(&mut self) -> Option<String> {
        let shown = self.session.prompt().context;
        let new_offers: Vec<&str> = shown
            .lines()
            .filter(|line| line.contains("release=") && !line.contains("again="))
            .collect();
        let held = new_offers.len() + usize::from(self.held_task.is_some());
        assert!(held <= 1, "{} holds two: {shown}", self.name);

        // The id is the envelope's first attribute.
        let id = new_offers.first()?.split('"').nth(1)?.to_owned();
        self.held_task = Some(id.clone());
        Some(id)
    }

    fn release(&mut self) {
        if let Some(id) = self.held_task.take() {
            self.session.ok(&format!("msg release {id}"));
        }
    }

    fn die_and_restart(&mut self) {
        self.session.kill();
        // A session that took the name at once would inherit the task.
        if let Some(id) = self.held_task.take() {
            self.machine.fast_forward_until("the death is seen", || {
                self.machine.task(&id)["holder"] != *self.name
            });
        }
        self.session = self.machine.session(&self.name);
    }

    /// Starts a sync, and kills it at a random point.
    fn interrupt_sync(&self, rng: &mut Rng) {
        let sync = self.machine.start("msg sync");
        std::thread::sleep(Duration::from_millis(rng.u64(..200)));
        drop(sync);
    }

    fn task_states(&self) -> Vec<String> {
        pluck(&self.machine.json("board"), "state")
    }
}

struct Simulation {
    seed: u64,
    rng: Rng,
    agents: Vec<Agent>,
    task_count: usize,
    /// How often each task was given to an agent.
    tries: BTreeMap<String, usize>,
    done: BTreeSet<String>,
}

impl Simulation {
    fn new(seed: u64) -> Self {
        let remote = Shell::remote();
        Self {
            seed,
            rng: Rng::with_seed(seed),
            agents: (0..5).map(|number| Agent::new(&remote, number)).collect(),
            task_count: 0,
            tries: BTreeMap::new(),
            done: BTreeSet::new(),
        }
    }

    fn take_random_step(&mut self, step: usize) {
        let position = self.rng.usize(..self.agents.len());
        let agent = &mut self.agents[position];
        match self.rng.u8(..16) {
            0..3 => {
                agent
                    .machine
                    .assign(&format!("w0,w1,w2,w3,w4 --new --one --as lead step{step}"));
                self.task_count += 1;
            }
            3 | 4 => self.reply(position),
            5 => agent.release(),
            6 | 7 => agent.die_and_restart(),
            8 | 9 => connect_or_disconnect(&agent.machine, &mut self.rng),
            10 | 11 => agent.interrupt_sync(&mut self.rng),
            _ => race_syncs(self.agents.iter().map(|agent| &agent.machine)),
        }

        for position in 0..self.agents.len() {
            self.prompt(position);
        }
    }

    /// Prompts an agent. If it is shown a task, asserts that the task was free.
    fn prompt(&mut self, position: usize) {
        let Some(id) = self.agents[position].prompt() else {
            return;
        };

        let holders = self
            .agents
            .iter()
            .filter(|agent| agent.held_task.as_ref() == Some(&id))
            .count();
        assert_eq!(holders, 1, "seed {}: the holders of {id}", self.seed);
        assert!(
            !self.done.contains(&id),
            "seed {}: {id} was done",
            self.seed
        );

        *self.tries.entry(id).or_default() += 1;
    }

    fn reply(&mut self, position: usize) {
        let agent = &mut self.agents[position];
        if let Some(id) = agent.held_task.take() {
            agent.session.ok(&format!("msg reply {id} done"));
            self.done.insert(id);
        }
    }

    /// Ends all partitions, and lets the agents answer all that they are given.
    fn finish(&mut self) {
        wait_until("every task ends or is stuck, on all machines alike", || {
            for position in 0..self.agents.len() {
                self.agents[position]
                    .machine
                    .ok(&format!("{CONNECT} && msg sync"));
                self.prompt(position);
                self.reply(position);
            }
            self.is_finished()
        });
    }

    fn is_finished(&self) -> bool {
        let states = self.agents[0].task_states();
        states.len() == self.task_count
            && states
                .iter()
                .all(|state| state == "done" || state == "stuck")
            && self
                .agents
                .iter()
                .all(|agent| agent.task_states() == states)
    }

    fn assert_no_task_is_lost(&self) {
        let seed = self.seed;
        let board = self.agents[0].machine.json("board");
        for task in board.as_array().unwrap() {
            let id = &task["id"].as_str().unwrap()[..8];
            let is_answered = self.done.contains(id);
            assert_eq!(task["state"] == "done", is_answered, "seed {seed}: {task}");
            assert!(
                is_answered || task["tries"] == MAX_TRIES,
                "seed {seed}: {task}"
            );
        }

        for count in self.tries.values() {
            assert!(*count <= MAX_TRIES, "seed {seed}: {:?}", self.tries);
        }
    }
}

#[test]
#[ignore = "slow; scripts/slow-tests.sh runs it"]
fn five_clones_with_partitions_and_kills_never_have_two_holders_or_lose_a_task() {
    let mut has_second_try = false;
    for seed in seeds() {
        let mut simulation = Simulation::new(seed);
        for step in 0..110 {
            simulation.take_random_step(step);
        }
        simulation.finish();
        simulation.assert_no_task_is_lost();

        has_second_try |= simulation.tries.values().any(|count| *count > 1);
    }
    assert!(has_second_try, "no task went to a second holder");
}
