//! One unharmed run of a scene: its steps, and the state of the disk before each change. A power
//! cut is worked out from those states, and needs no further run.

use std::path::Path;

use super::disk::Disk;
use super::scene::Scene;
use super::snapshot::Snapshot;
use super::step::{Operation, Step};
use super::tracer::Verdict;

pub struct Recording {
    pub scene: Scene,
    /// The scene's folder before the run.
    pub start: Snapshot,
    pub steps: Vec<Step>,
    /// One moment before each step that changes the disk, and one after the last.
    pub moments: Vec<Moment>,
}

pub struct Moment {
    /// `None` once the command has exited.
    pub next_step: Option<Step>,
    pub disk: Disk,
    /// The rest of the scene's folder, which a power cut does not reach: the remote, and the
    /// command's output.
    pub outside_project: Snapshot,
}

impl Recording {
    pub fn of(scene: Scene) -> Self {
        Self::with_lossy_disk(scene, |_| true)
    }

    /// Records on a disk that ignores an fsync unless `honours_sync` is true of its path.
    pub fn with_lossy_disk(scene: Scene, honours_sync: fn(&Path) -> bool) -> Self {
        // A trial runs in another folder, and so writes these two files anew. The recording must
        // have those steps too.
        scene
            .project
            .ok("cd .git/agent-mail/local && rm -f site.json project.json");
        let start = Snapshot::take(scene.root());
        let mut recorder = Recorder {
            root: scene.root(),
            honours_sync,
            disk: scene.disk.clone(),
            moments: Vec::new(),
        };

        let mut steps = Vec::new();
        let output = scene.run(&scene.project, |step| {
            if step.changes_the_disk() {
                recorder.record_moment(Some(step));
            }
            steps.push(step.clone());
            Verdict::Proceed
        });
        output.ok();
        recorder.record_moment(None);

        let moments = recorder.moments;
        Self {
            scene,
            start,
            steps,
            moments,
        }
    }
}

struct Recorder<'a> {
    root: &'a Path,
    honours_sync: fn(&Path) -> bool,
    disk: Disk,
    moments: Vec<Moment>,
}

impl Recorder<'_> {
    fn record_moment(&mut self, next_step: Option<&Step>) {
        let mut project = Snapshot::default();
        let mut outside_project = Snapshot::default();
        for (path, entry) in Snapshot::take(self.root).entries {
            if let Ok(inside) = path.strip_prefix("project") {
                project.entries.insert(inside.to_owned(), entry);
            } else if path.extension().is_none_or(|extension| extension != "lock") {
                // The remote's git survives the power cut and removes its locks, so those are left
                // out.
                outside_project.entries.insert(path, entry);
            }
        }

        self.disk.observe(&project);
        self.moments.push(Moment {
            next_step: next_step.cloned(),
            disk: self.disk.clone(),
            outside_project,
        });

        // An fsync takes effect after the moment that precedes it.
        if let Some(step) = next_step
            && step.operation == Operation::Sync
            && (self.honours_sync)(&self.root.join(&step.path))
            && let Ok(inside) = step.path.strip_prefix("project")
        {
            self.disk.sync(&project, inside);
        }
    }
}
