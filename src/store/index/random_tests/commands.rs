//! The task commands, as the events that they record.
//!
//! Each command goes by its own machine's board, and records nothing where the real command would
//! refuse.

use fastrand::Rng;

use super::machine::{Machine, PERSON};
use crate::model::{
    Answer, Check, CheckOutcome, Content, EventKind, Forward, Hold, Id, MessageType, Name, Return,
    Stall, Submission, Task, Transfer, TransferredDuty,
};
use crate::rules::fixtures::name;
use crate::rules::tasks::{Change, allows};
use crate::store::index::Messages;

const AGENTS: [&str; 4] = ["alice", "bob", "carol", "lead"];

/// The text of a task that goes to two names at once. Any other task has one holder at most.
pub const FOR_TWO: &str = "for two";

/// A history has few tasks, so that much happens to each.
const MAX_TASKS: usize = 5;

/// Runs one command, of those that the machine's board allows.
pub fn run_random_command(machine: &mut Machine, random: &mut Rng) {
    let board = machine.board();
    while !machine.commit() {
        let mut commands = Commands {
            machine,
            random,
            board: &board,
        };
        commands.try_one();
    }
}

struct Commands<'a> {
    machine: &'a mut Machine,
    random: &'a mut Rng,
    board: &'a [Task],
}

impl Commands<'_> {
    fn try_one(&mut self) {
        let Some(task) = self.random.choice(self.board) else {
            return self.assign();
        };
        match self.random.u8(0..38) {
            0..=3 => self.assign(),
            4..=9 => self.take(task),
            10..=14 => self.read_inbox(),
            15..=20 => self.reply(task),
            21..=23 => self.release(task),
            24 | 25 => self.forward(task),
            26 => self.handover(),
            27 | 28 => self.retry(task),
            29 => self.cancel(task),
            30 => self.retract_answer(task),
            31..=36 => self.check(task),
            _ => self.report_death(task),
        }
    }

    fn agents(&mut self, count: usize) -> Vec<Name> {
        let mut agents = AGENTS.map(name).to_vec();
        self.random.shuffle(&mut agents);
        agents.truncate(count);
        agents
    }

    fn agent(&mut self) -> Name {
        self.agents(1).remove(0)
    }

    fn owner_or_person(&mut self, task: &Task) -> Name {
        if self.random.bool() {
            task.owner.clone()
        } else {
            name(PERSON)
        }
    }

    fn open_hold<'t>(&mut self, task: &'t Task) -> Option<&'t Hold> {
        let holds: Vec<&Hold> = task.open_holds().collect();
        self.random.choice(holds)
    }

    fn send(&mut self, actor: &Name, content: Content) -> Id {
        let kind = EventKind::Sent(Box::new(content));
        self.machine.record(actor, kind)
    }

    /// A request for two names if its text says so, and otherwise for one name or one of three.
    fn new_request(&mut self, text: &str, after: Vec<Id>) -> Content {
        if text == FOR_TWO {
            return request(self.agents(2), text, after);
        }
        if self.random.bool() {
            return request(self.agents(1), text, after);
        }
        Content {
            one: true,
            ..request(self.agents(3), text, after)
        }
    }

    fn assign(&mut self) {
        if self.board.len() >= MAX_TASKS {
            return;
        }
        let mut after = Vec::new();
        for earlier in self.board {
            if self.random.u8(0..3) == 0 {
                after.push(earlier.id.clone());
            }
        }

        let text = self.random.choice(["build", "test", FOR_TWO]).unwrap();
        let content = self.new_request(text, after);
        let sender = self.agent();
        self.send(&sender, content);
    }

    fn take(&mut self, task: &Task) {
        if let Some(offer) = &task.offer
            && task.is_on_offer()
            && let Some(taker) = self.random.choice(&offer.names)
        {
            let claim = EventKind::Claimed {
                message: task.assignment.clone(),
                attempt: count_claims(task) + 1,
                earlier: None,
            };
            self.machine.record(taker, claim);
        }
    }

    fn read_inbox(&mut self) {
        let reader = self.agent();
        let mut ids = Vec::new();
        for (id, recipient) in Messages(&self.machine.index).all_pending().unwrap() {
            if recipient == reader {
                ids.push(id);
            }
        }
        if !ids.is_empty() {
            self.machine.record(&reader, EventKind::Delivered { ids });
        }
    }

    fn reply(&mut self, task: &Task) {
        let Some(hold) = self.open_hold(task) else {
            return;
        };
        if !allows(task.state, Change::Answer) {
            return;
        }

        let mut content = answer(task, hold);
        match self.random.u8(0..6) {
            0 => content.failed = true,
            1 => {
                content.open = true;
                content.answers.clear();
            }
            2 | 3 => {
                content.submission = Some(Submission {
                    commit: "c".repeat(40),
                    uncommitted: Vec::new(),
                })
            }
            _ => {}
        }
        self.send(&hold.name, content);
    }

    /// Only the machine that an answer was given on checks it.
    fn check(&mut self, task: &Task) {
        if let Some(hold) = self.open_hold(task)
            && let Some(submitted) = hold.awaiting_check()
            && submitted.machine == self.machine.id
            && !task.is_waiting()
        {
            let outcomes = [
                CheckOutcome::Landed,
                CheckOutcome::Red,
                CheckOutcome::Blocked,
            ];
            let outcome = self.random.choice(outcomes).unwrap();
            let check = Check::new(
                &hold.assignment,
                &submitted.answer,
                &submitted.commit,
                outcome,
            );
            self.machine
                .record(&hold.name, EventKind::Checked(Box::new(check)));
        }
    }

    fn release(&mut self, task: &Task) {
        let Some(hold) = task.claimed_hold() else {
            return;
        };
        let returned = EventKind::Returned {
            message: hold.assignment.clone(),
            attempt: count_claims(task),
            why: self
                .random
                .choice([Return::Released, Return::Gone])
                .unwrap(),
            note: None,
        };
        self.machine.record(&hold.name, returned);
    }

    fn forward(&mut self, task: &Task) {
        if !allows(task.state, Change::Move) {
            return;
        }
        let hold = self.open_hold(task);
        let actor = match hold {
            Some(hold) if self.random.bool() => hold.name.clone(),
            _ => self.owner_or_person(task),
        };

        let stays_offer = task.offer.is_some() && self.random.bool();
        let to = self.agents(if stays_offer { 2 } else { 1 });
        let content = Content {
            one: stays_offer,
            ..forward_of(task, hold, to, None)
        };
        self.send(&actor, content);
    }

    fn handover(&mut self) {
        let [from, to] = <[Name; 2]>::try_from(self.agents(2)).unwrap();
        let actor = self.random.choice([from.clone(), name(PERSON)]).unwrap();
        let summary = self.send(&actor, Content::new(vec![to.clone()], "summary".to_owned()));

        let mut offered = Vec::new();
        let mut owned = Vec::new();
        for task in self.board {
            if let Some(hold) = task.open_hold_of(&from) {
                let content = forward_of(task, Some(hold), vec![to.clone()], Some(&summary));
                self.send(&actor, content);
            } else if let Some(offer) = &task.offer
                && offer.names.contains(&from)
                && task.state.is_open()
            {
                offered.push(task.id.clone());
            }
            if task.owner == from {
                owned.push(task.id.clone());
            }
        }

        for (duty, ids) in [
            (TransferredDuty::Offer, offered),
            (TransferredDuty::Owner, owned),
        ] {
            let transfer = Transfer {
                ids,
                duty,
                from: from.clone(),
                to: to.clone(),
                handover: summary.clone(),
            };
            self.machine
                .record(&actor, EventKind::Transferred(transfer));
        }
    }

    fn retry(&mut self, task: &Task) {
        if !allows(task.state, Change::Retry) && task.holdup.is_none() {
            return;
        }
        let content = Content {
            retries: Some(task.id.clone()),
            ..self.new_request(&task.gist, task.after.clone())
        };
        let actor = self.owner_or_person(task);
        self.send(&actor, content);
    }

    fn cancel(&mut self, task: &Task) {
        if allows(task.state, Change::Cancel) {
            let actor = self.owner_or_person(task);
            let message = task.assignment.clone();
            self.machine
                .record(&actor, EventKind::Retracted { message });
        }
    }

    /// The answer may be that of an earlier try. It is retracted once, where it was given.
    fn retract_answer(&mut self, task: &Task) {
        let holds: Vec<&Hold> = task.all_holds().collect();
        if let Some(hold) = self.random.choice(holds)
            && let Some(answer) = hold.answer()
            && self.is_own_and_unretracted(&answer.event)
        {
            let message = answer.event.clone();
            self.machine
                .record(&hold.name, EventKind::Retracted { message });
        }
    }

    fn is_own_and_unretracted(&self, id: &Id) -> bool {
        let machine = &self.machine;
        let is_own = machine
            .events()
            .any(|event| event.id == *id && event.head.machine == machine.id);
        let is_retracted = machine
            .events()
            .any(|event| matches!(&event.kind, EventKind::Retracted { message } if message == id));
        is_own && !is_retracted
    }

    fn report_death(&mut self, task: &Task) {
        if let Some(hold) = self.open_hold(task)
            && !task.is_waiting()
        {
            let report = EventKind::Stalled {
                message: hold.assignment.clone(),
                tell: task.owner.clone(),
                why: Stall::Gone,
                detail: None,
                part_of: None,
            };
            self.machine.record(&hold.name, report);
        }
    }
}

fn count_claims(task: &Task) -> u8 {
    task.takers().count().try_into().unwrap()
}

fn request(to: Vec<Name>, text: &str, after: Vec<Id>) -> Content {
    Content {
        kind: MessageType::Request,
        after,
        ..Content::new(to, text.to_owned())
    }
}

/// Moves one hold, or with `None` an offer that nobody holds.
fn forward_of(task: &Task, hold: Option<&Hold>, to: Vec<Name>, handover: Option<&Id>) -> Content {
    let forward = Forward {
        id: hold
            .map_or(&task.assignment, |hold| &hold.assignment)
            .clone(),
        origin: task.from.clone(),
        relieves: hold.map_or(task.to.clone(), |hold| vec![hold.name.clone()]),
        handover: handover.cloned(),
    };
    Content {
        forwards: Some(forward),
        ..request(to, &task.gist, task.after.clone())
    }
}

/// The reply that ends a hold as done.
pub fn answer(task: &Task, hold: &Hold) -> Content {
    let closes = Answer {
        id: hold.assignment.clone(),
        name: hold.name.clone(),
        try_id: Some(hold.began_with().clone()),
    };
    Content {
        kind: MessageType::Response,
        reply_to: Some(task.id.clone()),
        answers: vec![closes],
        ..Content::new(vec![task.owner.clone()], "result".to_owned())
    }
}
