//! Crashing one scene at each of its steps in turn.
//!
//! Each trial has a copy of the scene to itself. Crashes at neighbouring steps often leave the same
//! files behind, apart from random names, and each such state is checked only once.
//!
//! Three variables steer a sweep. It runs one trial in `CRASH_EVERY`, on `CRASH_JOBS` threads, and
//! `CRASH_SEED` varies the sample and the random power cuts.

use std::collections::HashSet;
use std::fs;
use std::hash::{BuildHasher, RandomState};
use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::check::{Aftermath, Crash};
use super::disk::Loss;
use super::recording::{Moment, Recording};
use super::scene::reboot;
use super::snapshot::Snapshot;
use super::step::{Operation, Step};
use super::tracer::Verdict;
use crate::sandbox::{Output, Shell};

const KILLED_EXIT_CODE: i32 = 128 + libc::SIGKILL;

/// A failure that the tracer injects into a running command.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Injection {
    Kill,
    /// ENOSPC, at the chosen step and at each later step that needs space.
    DiskFull,
    /// EIO, at the chosen step alone.
    IoError,
}

impl Injection {
    fn applies_to(self, step: &Step) -> bool {
        match self {
            // A kill before a read leaves the same files as a kill before the next change.
            Self::Kill => step.operation != Operation::Read,
            Self::DiskFull => step.needs_space(),
            Self::IoError => true,
        }
    }

    fn verdict(self) -> Verdict {
        match self {
            Self::Kill => Verdict::Kill,
            Self::DiskFull => Verdict::Fail(libc::ENOSPC),
            Self::IoError => Verdict::Fail(libc::EIO),
        }
    }
}

#[derive(Clone, Copy)]
enum Trial {
    /// `position` counts only the steps that the injection applies to.
    Inject {
        injection: Injection,
        position: usize,
    },
    /// `moment` is a position in [`Recording::moments`].
    PowerCut { moment: usize, loss: Loss },
}

pub struct Sweep {
    recording: Recording,
    seed: usize,
    /// The [`Self::state_key`] of each state that has been checked.
    checked_states: Mutex<HashSet<String>>,
}

fn number_from_env(name: &str, default: usize) -> usize {
    match std::env::var(name) {
        Ok(value) => value.parse().unwrap(),
        Err(_) => default,
    }
}

impl Sweep {
    pub fn new(recording: Recording) -> Self {
        Self {
            recording,
            seed: number_from_env("CRASH_SEED", 0),
            checked_states: Mutex::default(),
        }
    }

    /// Cuts the power just after the command has exited. Returns what went wrong, if anything did.
    pub fn cut_power_at_the_end(&self, loss: Loss) -> Option<String> {
        let moment = self.recording.moments.len() - 1;
        self.run_trial(Trial::PowerCut { moment, loss }, 0)
    }

    /// Runs the sample of trials, and panics with a list of those that broke a promise.
    pub fn run(&self) {
        let mut trials = self.injection_trials();
        trials.extend(self.power_cut_trials());

        let every = number_from_env("CRASH_EVERY", 29);
        let sample: Vec<usize> = (self.seed % every..trials.len()).step_by(every).collect();
        let failures = self.run_in_parallel(&trials, &sample);

        self.print_summary(sample.len(), trials.len());
        assert!(
            failures.is_empty(),
            "{} crashes broke a promise:\n{}",
            failures.len(),
            failures.join("\n")
        );
    }

    /// Runs the trials whose numbers are in `sample`, and returns their failures.
    fn run_in_parallel(&self, trials: &[Trial], sample: &[usize]) -> Vec<String> {
        let next = AtomicUsize::new(0);
        let failures = Mutex::new(Vec::new());
        std::thread::scope(|scope| {
            for _ in 0..number_from_env("CRASH_JOBS", 1) {
                scope.spawn(|| {
                    while let Some(&number) = sample.get(next.fetch_add(1, Ordering::Relaxed)) {
                        if let Some(failure) = self.run_trial(trials[number], number) {
                            failures.lock().unwrap().push(failure);
                        }
                    }
                });
            }
        });
        failures.into_inner().unwrap()
    }

    fn print_summary(&self, tried: usize, possible: usize) {
        let Recording { scene, steps, .. } = &self.recording;
        let changes = steps.iter().filter(|step| step.changes_the_disk()).count();
        let states = self.checked_states.lock().unwrap().len();
        println!(
            "{:?}: {} steps, {changes} of them changes; \
             {tried} of {possible} crashes left {states} states",
            scene.kind,
            steps.len()
        );
    }

    fn injection_trials(&self) -> Vec<Trial> {
        let mut trials = Vec::new();
        for injection in [Injection::Kill, Injection::DiskFull, Injection::IoError] {
            let steps = self.recording.steps.iter();
            let count = steps.filter(|step| injection.applies_to(step)).count();
            for position in 0..count {
                trials.push(Trial::Inject {
                    injection,
                    position,
                });
            }
        }
        trials
    }

    /// Many power cuts leave the very same files. Only the first of those becomes a trial.
    fn power_cut_trials(&self) -> Vec<Trial> {
        let hasher = RandomState::new();
        let mut known_outcomes = HashSet::new();
        let mut trials = Vec::new();

        for (position, moment) in self.recording.moments.iter().enumerate() {
            let mixed = Loss::Mixed((self.seed * 10_000 + position) as u64);
            for loss in [Loss::Dropped, Loss::Emptied, Loss::Truncated, mixed] {
                let files = moment.disk.after_power_cut(loss);
                let has_exited = moment.next_step.is_none();
                let outcome = hasher.hash_one((files, &moment.outside_project, has_exited));
                if known_outcomes.insert(outcome) {
                    trials.push(Trial::PowerCut {
                        moment: position,
                        loss,
                    });
                }
            }
        }
        trials
    }

    /// Crashes a copy of the scene, and checks it. Returns what went wrong, if anything did.
    fn run_trial(&self, trial: Trial, number: usize) -> Option<String> {
        let scene = &self.recording.scene;
        let root = scene.root().with_file_name(format!("trial-{number}"));
        let project = scene.project.at(&format!("{}/project", root.display()));

        let crash = match trial {
            Trial::Inject {
                injection,
                position,
            } => {
                self.recording.start.write_to(&root);
                self.inject(injection, position, &project)
            }
            Trial::PowerCut { moment, loss } => {
                cut_power(&self.recording.moments[moment], loss, &root, &project)
            }
        };

        let state = self.state_key(trial, number, &crash, &root);
        let is_new = self.checked_states.lock().unwrap().insert(state);
        let aftermath = Aftermath {
            scene,
            project: &project,
            crash: &crash,
            hook_goes_first: (number + self.seed).is_multiple_of(2),
        };
        let result = if is_new { aftermath.check() } else { Ok(()) };

        let log = fs::read_to_string(project.store_path("local/hook.log")).unwrap_or_default();
        fs::remove_dir_all(root).unwrap();

        let error = result.err()?.to_string();
        Some(format!(
            "- {:.400}\n  {error:.600}\n  {log:.400}",
            crash.description
        ))
    }

    /// A text that is equal for two crashes if checking one of them is enough.
    fn state_key(&self, trial: Trial, number: usize, crash: &Crash, root: &Path) -> String {
        let cause = match trial {
            // It matters which objects a mixed loss has damaged, and the differences do not say.
            Trial::PowerCut {
                loss: Loss::Mixed(_),
                ..
            } => return number.to_string(),
            Trial::PowerCut { loss, .. } => format!("{loss:?}"),
            Trial::Inject { .. } => crash.may_leave_git_locks.to_string(),
        };
        let differences = Snapshot::take(root).differences_from(&self.recording.start);
        format!("{cause} {:?} {differences:?}", crash.exit_code)
    }

    /// Runs the command, and injects a failure at one step.
    fn inject(&self, injection: Injection, position: usize, project: &Shell) -> Crash {
        let mut steps_passed = 0;
        let mut hit_step: Option<Step> = None;
        let output = self.recording.scene.run(project, |step| {
            if !injection.applies_to(step) {
                return Verdict::Proceed;
            }
            if steps_passed < position {
                steps_passed += 1;
                return Verdict::Proceed;
            }
            if hit_step.is_none() {
                hit_step = Some(step.clone());
                return injection.verdict();
            }
            match injection {
                Injection::DiskFull => injection.verdict(),
                Injection::Kill | Injection::IoError => Verdict::Proceed,
            }
        });

        // A run may end before the chosen step. Random names make runs differ by a few steps, as
        // when the folder of a new object exists already.
        let when = hit_step
            .as_ref()
            .map_or("no step".to_owned(), Step::to_string);
        let may_leave_git_locks = hit_step.is_some_and(|step| {
            step.by_git && (injection == Injection::Kill || step.operation == Operation::Remove)
        });
        let Output { code, stderr, .. } = output;
        Crash {
            description: format!("{injection:?} at {when}; exit {code} {stderr:?}"),
            exit_code: if code == KILLED_EXIT_CODE {
                None
            } else {
                Some(code)
            },
            is_power_cut: false,
            may_leave_git_locks,
        }
    }
}

/// Writes the scene to `root`, as a power cut at this moment leaves it.
fn cut_power(moment: &Moment, loss: Loss, root: &Path, project: &Shell) -> Crash {
    moment.outside_project.write_to(root);
    moment.disk.after_power_cut(loss).write_to(&project.dir);
    reboot(project);

    let when = moment
        .next_step
        .as_ref()
        .map_or("the end".to_owned(), Step::to_string);
    Crash {
        description: format!("power cut, {loss:?}, at {when}"),
        exit_code: if moment.next_step.is_none() {
            Some(0)
        } else {
            None
        },
        is_power_cut: true,
        may_leave_git_locks: true,
    }
}
