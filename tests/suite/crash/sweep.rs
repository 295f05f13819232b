//! Crashing one scene at each of its steps in turn.

use std::collections::HashSet;
use std::fs;
use std::hash::{BuildHasher, RandomState};
use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::check::Aftermath;
use super::disk::{Disk, Loss};
use super::image::Image;
use super::scene::{Scene, reboot};
use super::step::{Act, Step};
use super::tracer::Verdict;
use crate::sandbox::Place;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    Kill,
    /// ENOSPC, at this step and at each later one that needs space.
    DiskFull,
    /// EIO, at this step alone.
    IoError,
}

impl Fault {
    /// Dying before a read leaves what dying before the next change does.
    fn applies_to(self, step: &Step) -> bool {
        match self {
            Self::Kill => step.act != Act::Read,
            Self::DiskFull => step.needs_space(),
            Self::IoError => true,
        }
    }
}

/// The scene at the moment before a step, or after the last.
struct Moment {
    step: Option<Step>,
    disk: Disk,
    /// The remote and the command's output, which no power cut of ours reaches.
    elsewhere: Image,
}

enum Trial {
    /// At the nth of the steps that the fault applies to.
    Fault(Fault, usize),
    PowerCut(usize, Loss),
}

pub struct Sweep {
    scene: Scene,
    start: Image,
    steps: Vec<Step>,
    moments: Vec<Moment>,
    /// Crashes at neighbouring steps often leave the same files behind, and those are checked once.
    checked: Mutex<HashSet<String>>,
}

/// A setting of `scripts/crash.sh`.
fn setting(name: &str, default: usize) -> usize {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

impl Sweep {
    /// Runs the scene once, unharmed. The disk ignores the fsyncs that `is_heeded` turns down.
    pub fn record(scene: Scene, is_heeded: impl Fn(&Path) -> bool) -> Self {
        let (start, mut disk) = (Image::of(scene.root()), scene.disk.clone());
        let (mut steps, mut moments) = (Vec::new(), Vec::<Moment>::new());
        let mut observe = |step: Option<&Step>| {
            let (mut project, mut elsewhere) = (Image::default(), Image::default());
            for (path, item) in Image::of(scene.root()).0 {
                match path.strip_prefix("project") {
                    Ok(inside) => project.0.insert(inside.to_owned(), item),
                    // The remote's git lives on, and lets go of its locks.
                    Err(_) if path.extension().is_some_and(|end| end == "lock") => None,
                    Err(_) => elsewhere.0.insert(path, item),
                };
            }
            disk.observe(&project);
            moments.push(Moment {
                step: step.cloned(),
                disk: disk.clone(),
                elsewhere,
            });
            let synced = step
                .filter(|step| step.act == Act::Sync && is_heeded(&scene.root().join(&step.path)));
            if let Some(path) = synced.and_then(|step| step.path.strip_prefix("project").ok()) {
                disk.sync(&project, path);
            }
        };
        let (code, stderr) = scene.play(&scene.project, |step| {
            if step.changes_the_disk() {
                observe(Some(step));
            }
            steps.push(step.clone());
            Verdict::Proceed
        });
        assert_eq!(code, 0, "{stderr}");
        observe(None);
        Self {
            scene,
            start,
            steps,
            moments,
            checked: Mutex::default(),
        }
    }

    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// What goes wrong if the power is cut just after the command has exited.
    pub fn cut_at_the_end(&self, loss: Loss) -> Option<String> {
        self.attempt(&Trial::PowerCut(self.moments.len() - 1, loss), 0)
    }

    /// Tries every nth crash, and fails with a list of those that broke a promise.
    pub fn run(&self) {
        let (every, seed) = (setting("CRASH_EVERY", 29), setting("CRASH_SEED", 0));
        let all = self.trials(seed);
        let chosen: Vec<_> = all
            .iter()
            .enumerate()
            .skip(seed % every)
            .step_by(every)
            .collect();
        let (next, failures) = (AtomicUsize::new(0), Mutex::new(Vec::new()));
        let work = || {
            while let Some((number, trial)) = chosen.get(next.fetch_add(1, Ordering::Relaxed)) {
                let failure = self.attempt(trial, *number);
                failures.lock().unwrap().extend(failure);
            }
        };
        std::thread::scope(|scope| {
            (0..setting("CRASH_JOBS", 1)).for_each(|_| drop(scope.spawn(work)))
        });
        let (name, steps, failures) = (
            self.scene.name,
            self.steps.len(),
            failures.into_inner().unwrap(),
        );
        let changes = self
            .steps
            .iter()
            .filter(|step| step.changes_the_disk())
            .count();
        let (tried, all, states) = (chosen.len(), all.len(), self.checked.lock().unwrap().len());
        println!(
            "{name}: {steps} steps, {changes} of them changes; {tried} of {all} crashes left {states} states"
        );
        assert!(
            failures.is_empty(),
            "{} crashes broke a promise:\n{}",
            failures.len(),
            failures.join("\n")
        );
    }

    fn trials(&self, seed: usize) -> Vec<Trial> {
        let mut trials = Vec::new();
        for fault in [Fault::Kill, Fault::DiskFull, Fault::IoError] {
            let count = self
                .steps
                .iter()
                .filter(|step| fault.applies_to(step))
                .count();
            trials.extend((0..count).map(|nth| Trial::Fault(fault, nth)));
        }
        let (mut known, hasher) = (HashSet::new(), RandomState::new());
        for (at, moment) in self.moments.iter().enumerate() {
            for loss in [
                Loss::Dropped,
                Loss::Emptied,
                Loss::Truncated,
                Loss::Mixed((seed * 10_000 + at) as u64),
            ] {
                // Many cuts leave the very same files.
                let left = (
                    moment.disk.after_power_cut(loss),
                    &moment.elsewhere,
                    moment.step.is_none(),
                );
                trials.extend(
                    known
                        .insert(hasher.hash_one(left))
                        .then_some(Trial::PowerCut(at, loss)),
                );
            }
        }
        trials
    }

    fn attempt(&self, trial: &Trial, number: usize) -> Option<String> {
        let root = self.scene.root().with_file_name(format!("trial-{number}"));
        let project = self
            .scene
            .project
            .at(&format!("{}/project", root.display()));
        let (what, code, git_was_hit) = match *trial {
            Trial::Fault(fault, nth) => {
                self.start.write_to(&root);
                self.inflict(fault, nth, &project)
            }
            Trial::PowerCut(at, loss) => {
                let Moment {
                    step,
                    disk,
                    elsewhere,
                } = &self.moments[at];
                elsewhere.write_to(&root);
                disk.after_power_cut(loss).write_to(&project.dir);
                reboot(&project);
                let when = step.as_ref().map_or("the end".to_owned(), Step::to_string);
                (
                    format!("power cut, {loss:?}, at {when}"),
                    step.is_none().then_some(0),
                    true,
                )
            }
        };
        let hook_goes_first = (number + setting("CRASH_SEED", 0)).is_multiple_of(2);
        let state = match trial {
            // Which of the objects it has lost matters, and an outline does not say.
            Trial::PowerCut(_, Loss::Mixed(_)) => number.to_string(),
            Trial::PowerCut(_, loss) => format!(
                "{loss:?} {code:?} {:?}",
                Image::of(&root).outline(&self.start)
            ),
            Trial::Fault(..) => format!(
                "{git_was_hit} {code:?} {:?}",
                Image::of(&root).outline(&self.start)
            ),
        };
        let is_new = self.checked.lock().unwrap().insert(state);
        let was_power_cut = matches!(trial, Trial::PowerCut(..));
        let aftermath = Aftermath {
            scene: &self.scene,
            project: &project,
            code,
            was_power_cut,
            git_was_hit,
            hook_goes_first,
        };
        let checked = if is_new { aftermath.check() } else { Ok(()) };
        let log = fs::read_to_string(project.store("local/hook.log")).unwrap_or_default();
        fs::remove_dir_all(root).unwrap();
        checked
            .err()
            .map(|error| format!("- {what:.400}\n  {:.600}\n  {log:.400}", error.to_string()))
    }

    /// Returns what was done, the exit code, and whether git may have had to leave a lock.
    fn inflict(&self, fault: Fault, nth: usize, project: &Place) -> (String, Option<i32>, bool) {
        let (mut seen, mut hit) = (0, None);
        let (code, stderr) = self.scene.play(project, |step| {
            seen += usize::from(fault.applies_to(step));
            let is_it = seen == nth + 1 && hit.is_none();
            if is_it {
                hit = Some(step.clone());
            }
            match fault {
                Fault::Kill if is_it => Verdict::Kill,
                Fault::IoError if is_it => Verdict::Fail(libc::EIO),
                Fault::DiskFull if hit.is_some() && step.needs_space() => {
                    Verdict::Fail(libc::ENOSPC)
                }
                _ => Verdict::Proceed,
            }
        });
        // Random names make a run a few steps shorter or longer, as when an object's folder is there already.
        let when = hit.as_ref().map_or("no step".to_owned(), Step::to_string);
        let git_was_hit = hit
            .is_some_and(|step| step.by_git && (fault == Fault::Kill || step.act == Act::Remove));
        let was_killed = code == 128 + libc::SIGKILL;
        (
            format!("{fault:?} at {when}; exit {code} {stderr:?}"),
            (!was_killed).then_some(code),
            git_was_hit,
        )
    }
}
