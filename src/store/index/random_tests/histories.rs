//! Playing the random histories.
//!
//! `AGENT_MAIL_TEST_SEEDS=1000` plays more of them than the few that every run has time for.

use anyhow::{Context, Result, ensure};
use fastrand::Rng;

use super::commands::{answer, run_random_command};
use super::machine::Machine;
use super::promises::{self, pending_lines};
use crate::model::{EventKind, Hold, Task};

const HISTORIES: u64 = 40;
const COMMANDS: u32 = 45;

#[test]
fn tasks_keep_their_promises_and_all_machines_agree_whatever_the_order_of_events() {
    let histories = match std::env::var("AGENT_MAIL_TEST_SEEDS") {
        Ok(count) => count.parse().unwrap(),
        Err(_) => HISTORIES,
    };
    let mut machines = [0, 1, 2].map(Machine::new);

    let mut failures = Vec::new();
    for seed in 0..histories {
        if let Err(error) = play(&mut machines, &mut Rng::with_seed(seed)) {
            failures.push(format!("seed {seed}: {error:?}"));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}

fn play(machines: &mut [Machine], random: &mut Rng) -> Result<()> {
    for machine in machines.iter_mut() {
        machine.forget_everything();
    }

    // In some histories the machines are nearly in step, and in others they seldom meet.
    let sync_chance = random.f32().max(0.2);
    for minute in 1..=COMMANDS {
        let news = machines[random.usize(..machines.len())].known.clone();
        let machine = &mut machines[random.usize(..machines.len())];
        if random.f32() < sync_chance {
            machine.receive(news, random);
        }

        machine.minute = minute;
        run_random_command(machine, random);
        promises::check(machine).with_context(|| format!("in minute {minute}"))?;
    }

    check_agreement(machines, random)?;
    check_late_answers(&mut machines[0])
}

/// Gives every event to every machine. One of them then starts afresh twice: with the events in any
/// order, and with all of them in one batch, as when an index is rebuilt.
fn check_agreement(machines: &mut [Machine], random: &mut Rng) -> Result<()> {
    let mut events = Vec::new();
    for machine in machines.iter() {
        events.extend_from_slice(&machine.known);
    }
    for machine in machines.iter_mut() {
        machine.receive(events.clone(), random);
        promises::check(machine).context("with all events")?;
    }

    let (first, others) = machines.split_first_mut().unwrap();
    for other in others.iter() {
        compare(first, other).context("after a sync")?;
    }

    let newcomer = &mut others[0];
    newcomer.forget_everything();
    newcomer.receive(events, random);
    promises::check(newcomer).context("in a random order")?;
    compare(first, newcomer).context("in a random order")?;

    newcomer.forget_everything();
    newcomer.index_batch(&first.known);
    compare(first, newcomer).context("in one batch")
}

fn compare(here: &Machine, there: &Machine) -> Result<()> {
    let [board, other_board] = [here, there].map(shared_board);
    ensure!(
        board == other_board,
        "the boards differ: {board:#?}\n{other_board:#?}"
    );

    let lines = pending_lines(here)?;
    let other_lines = pending_lines(there)?;
    ensure!(
        lines == other_lines,
        "the notices differ: {lines:#?}\n{other_lines:#?}"
    );
    Ok(())
}

/// The board, without the one member that depends on where it is read.
fn shared_board(machine: &Machine) -> Vec<Task> {
    let mut board = machine.board();
    for task in &mut board {
        task.is_remote = false;
    }
    board
}

/// Everyone who has ever lost a task answers it, and no task changes hands or ends by that.
fn check_late_answers(machine: &mut Machine) -> Result<()> {
    let before = machine.board();
    machine.minute = COMMANDS + 1;
    for task in &before {
        for hold in task.all_holds().filter(|hold| !hold.is_open()) {
            let reply = EventKind::Sent(Box::new(answer(task, hold)));
            machine.record(&hold.name, reply);
        }
    }
    machine.commit();

    for (before, after) in before.iter().zip(machine.board()) {
        let holds: Vec<&Hold> = before.all_holds().collect();
        ensure!(
            before.state == after.state && after.all_holds().eq(holds),
            "a late answer has changed {before:#?}\ninto {after:#?}"
        );
    }
    promises::check(machine).context("after the late answers")
}
