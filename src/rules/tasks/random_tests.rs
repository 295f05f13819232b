//! Random histories of one task. The steps ignore the task's state, as those of machines that are
//! out of touch with each other do.

use fastrand::Rng;

use super::copies::Receipts;
use super::notices::notices_of;
use super::replay::replay;
use super::step::{Action, Answer, Assignment, Purpose, Step};
use crate::model::{
    Author, Check, CheckOutcome, Id, MachineId, Name, Offer, Priority, Return, Submission, Task,
    TaskState, Time,
};

const NAMES: [&str; 3] = ["alice", "bob", "carol"];

fn event_id(clock: i64) -> Id {
    format!("{clock:032}").parse().unwrap()
}

fn random_name(random: &mut Rng) -> Name {
    random.choice(NAMES).unwrap().parse().unwrap()
}

fn random_assignment(random: &mut Rng, purpose: Purpose) -> Action {
    let everyone = NAMES.map(|name| name.parse().unwrap()).to_vec();
    let offer = Offer {
        names: everyone.clone(),
        groups: Vec::new(),
        except: Vec::new(),
    };
    let (to, offer) = if random.bool() {
        (everyone, Some(offer))
    } else {
        (vec![random_name(random)], None)
    };

    Action::Assign(Box::new(Assignment {
        purpose,
        label: None,
        gist: "build".to_owned(),
        to,
        offer,
        priority: Priority::Normal,
        after: Vec::new(),
        time_allowed: None,
        expires: None,
    }))
}

fn random_action(random: &mut Rng, actor: &Name) -> Action {
    let attempt = random.u8(1..=3);
    match random.u8(0..12) {
        0..=3 => Action::Claim { attempt },
        4 | 5 => Action::Return {
            attempt,
            why: Return::Released,
            note: None,
        },
        6 | 7 => Action::Answer(Answer {
            name: actor.clone(),
            try_id: None,
            failed: random.bool(),
            names_earlier_holders: false,
            submission: None,
        }),
        8 => Action::Retract,
        9 => random_assignment(random, Purpose::Retry),
        _ => {
            let purpose = Purpose::Forward {
                relieves: vec![random_name(random)],
                handover: None,
            };
            random_assignment(random, purpose)
        }
    }
}

fn random_history(random: &mut Rng) -> Vec<Step> {
    let mut assignments = vec![event_id(0)];
    let mut steps = Vec::new();
    for clock in 0..30 {
        let actor = random_name(random);
        let action = match clock {
            0 => random_assignment(random, Purpose::NewTask),
            _ => random_action(random, &actor),
        };
        let about = random.choice(&assignments).unwrap().clone();
        if matches!(action, Action::Assign(_)) {
            assignments.push(event_id(clock));
        }

        steps.push(Step {
            about,
            event: event_id(clock),
            clock,
            time: "2026-01-01T00:00:00.000Z".parse::<Time>().unwrap(),
            actor,
            by: Author::Agent,
            machine: MachineId::from_key(&[random.u8(0..3); 32]),
            predates_tries: false,
            action,
        });
    }
    steps
}

fn task_after(steps: &[Step]) -> Task {
    replay(&steps[0], &steps[1..]).unwrap().task
}

#[test]
fn a_task_keeps_its_id_has_one_holder_at_most_and_leaves_its_end_only_on_purpose() {
    for seed in 0..300 {
        let steps = random_history(&mut Rng::with_seed(seed));
        let mut state_before = TaskState::Ready;

        for (position, step) in steps.iter().enumerate() {
            let task = task_after(&steps[..=position]);
            let place = format!("seed {seed}, step {position}: {task:#?}");
            let holders = task.holds.iter().filter(|hold| hold.is_open()).count();
            assert_eq!(task.id, event_id(0), "{place}");
            assert!(holders <= 1, "{place}");

            if !state_before.is_open() && task.state != state_before {
                let is_on_purpose = match &step.action {
                    Action::Assign(assignment) => matches!(assignment.purpose, Purpose::Retry),
                    Action::Retract => true,
                    _ => false,
                };
                assert!(is_on_purpose, "{place}");
            }
            state_before = task.state;
        }
    }
}

#[test]
fn the_owner_is_told_of_a_forward_that_did_not_reach_its_recipient() {
    let mut void_forwards = 0;
    for seed in 0..300 {
        let steps = random_history(&mut Rng::with_seed(seed));
        for (position, step) in steps.iter().enumerate() {
            let Action::Assign(assignment) = &step.action else {
                continue;
            };
            if !matches!(assignment.purpose, Purpose::Forward { .. }) || assignment.offer.is_some()
            {
                continue;
            }

            let life = replay(&steps[0], &steps[1..=position]).unwrap();
            let task = &life.task;
            let has_arrived = task.last_holds().any(|hold| hold.name == assignment.to[0]);
            let notices = notices_of(&life, &Receipts::default(), &[]);
            let is_told = notices.iter().any(|notice| {
                notice.cause == step.event
                    && notice.to == task.owner
                    && notice.line.contains("did not go to")
            });

            assert_eq!(is_told, !has_arrived, "seed {seed}, step {position}");
            void_forwards += usize::from(is_told);
        }
    }
    assert!(void_forwards > 0);
}

fn random_submission(random: &mut Rng) -> Submission {
    let mut uncommitted = Vec::new();
    if random.u8(0..5) == 0 {
        uncommitted.push("draft".to_owned());
    }
    Submission {
        commit: "c".repeat(40),
        uncommitted,
    }
}

/// A history in which every "done" submits work, and checks come for any earlier answer.
fn random_history_with_checks(random: &mut Rng) -> Vec<Step> {
    use CheckOutcome::{Blocked, Conflict, Landed, Red};

    let mut steps: Vec<Step> = Vec::new();
    let mut answers: Vec<Step> = Vec::new();
    for mut step in random_history(random) {
        if let Action::Answer(answer) = &mut step.action {
            answer.submission = Some(random_submission(random));
            answers.push(step.clone());
        }
        let clock = step.clock;
        steps.push(step);

        if let Some(answer) = answers.iter().rev().nth(random.usize(0..2))
            && random.bool()
        {
            let outcome = random.choice([Landed, Red, Conflict, Blocked]).unwrap();
            let check = Check::new(&answer.about, &answer.event, &"c".repeat(40), outcome);
            steps.push(Step {
                event: event_id(1000 + clock),
                action: Action::Check(Box::new(check)),
                ..answer.clone()
            });
        }
    }
    steps
}

#[test]
fn a_task_is_done_only_by_a_landing_and_does_not_stay_open_after_one() {
    let mut landings = 0;
    for seed in 0..300 {
        let steps = random_history_with_checks(&mut Rng::with_seed(seed));
        let mut before = task_after(&steps[..1]);

        for (position, step) in steps.iter().enumerate().skip(1) {
            let task = task_after(&steps[..=position]);
            let is_done = task.state == TaskState::Done;
            assert!(task.open_holds().count() <= 1, "seed {seed}: {task:#?}");
            assert!(
                !is_done || task.landing().is_some(),
                "seed {seed}: {task:#?}"
            );

            if let Action::Check(check) = &step.action
                && check.outcome == CheckOutcome::Landed
                && before.unlanded_answers.contains(&check.answer)
            {
                let has_newer_answer = task.open_holds().any(|hold| hold.submission.is_some());
                assert!(
                    !task.state.is_open() || has_newer_answer,
                    "seed {seed}: {task:#?}"
                );
                landings += usize::from(is_done);
            }
            before = task;
        }
    }
    assert!(landings > 0);
}
