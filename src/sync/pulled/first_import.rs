//! Copying a long mail history from the project's repository into a new store.
//!
//! A fetch would hold a record of every object in memory, hash the objects again, and walk them a
//! second time. The user's own fetch has checked them already. So they are packed straight into
//! the store, one slice of the history at a time. This fails in a shallow or partial clone.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Sender};
use std::thread;

use anyhow::Result;

use crate::files::{self, Survive};
use crate::git::Git;
use crate::store::Database;
use crate::store::database::merge;
use crate::store::history::Source;

const MAX_COMMITS_PER_SLICE: usize = 20_000;
/// A history with fewer commits than this is left to an ordinary fetch.
const MIN_COMMITS: usize = 400;
const THREADS: usize = 2;

/// Copies the history of `head`, which then counts as fetched. Does nothing if the history is
/// short, or if the store has fetched before.
pub(super) fn copy_long_history(db: &Database, common_git_dir: &Path, head: &str) -> Result<()> {
    if merge::fetched_commit(db, Source::Pulled)?.is_some()
        || merge::fetched_commit(db, Source::Remote)?.is_some()
    {
        return Ok(());
    }

    let copier = Copier::new(db, common_git_dir);
    let commits = copier.git().args(["rev-list", head]).run()?;
    let commit_count = commits.lines().count();
    if commit_count < MIN_COMMITS {
        return Ok(());
    }

    let slice_count = commit_count
        .div_ceil(MAX_COMMITS_PER_SLICE)
        .next_multiple_of(THREADS);
    let slice_length = commit_count.div_ceil(slice_count);
    let slice_heads: Vec<&str> = commits.lines().step_by(slice_length).collect();
    copier.copy_slices(&slice_heads, |slices_done| {
        db.report_progress("copying", (slices_done * slice_length).min(commit_count));
    })?;

    files::sync_folder(&copier.pack_folder())?;
    let pulled_ref = copier.store_repo.join(Source::Pulled.reference());
    files::write(&pulled_ref, format!("{head}\n").as_bytes(), Survive::Kill)
}

struct Copier {
    store_repo: PathBuf,
    /// The project's folder of objects, as a value of GIT_ALTERNATE_OBJECT_DIRECTORIES.
    project_objects: String,
    /// The index of the first slice that no thread has taken.
    next_slice: AtomicUsize,
}

impl Copier {
    fn new(db: &Database, common_git_dir: &Path) -> Self {
        let escaped_path = common_git_dir
            .join("objects")
            .to_string_lossy()
            .replace('\\', "\\\\")
            .replace('"', "\\\"");
        Self {
            store_repo: db.project.repo_dir(),
            // The path is in quotes, since a colon would otherwise end it.
            project_objects: format!("\"{escaped_path}\""),
            next_slice: AtomicUsize::new(0),
        }
    }

    fn pack_folder(&self) -> PathBuf {
        self.store_repo.join("objects/pack")
    }

    /// Git on the store, able to read the project's objects, and with little memory for caches.
    fn git(&self) -> Git {
        Git::bare(&self.store_repo)
            .env("GIT_ALTERNATE_OBJECT_DIRECTORIES", &self.project_objects)
            .set("core.packedGitWindowSize", "8m")
            .set("core.packedGitLimit", "48m")
            .set("core.deltaBaseCacheLimit", "16m")
            .durable()
    }

    /// `slice_heads` has the newest first. `on_progress` is given the number of finished slices.
    fn copy_slices(&self, slice_heads: &[&str], on_progress: impl Fn(usize)) -> Result<()> {
        thread::scope(|scope| {
            let (sender, results) = mpsc::channel();
            for _ in 0..THREADS {
                let sender = sender.clone();
                scope.spawn(move || self.copy_untaken_slices(slice_heads, sender));
            }
            drop(sender);

            for (index, result) in results.into_iter().enumerate() {
                result?;
                on_progress(index + 1);
            }
            Ok(())
        })
    }

    /// Stops when no slice is left, or when the receiver has given up after a failure.
    fn copy_untaken_slices(&self, slice_heads: &[&str], results: Sender<Result<()>>) {
        loop {
            let index = self.next_slice.fetch_add(1, Ordering::Relaxed);
            let Some(head) = slice_heads.get(index) else {
                return;
            };
            let result = self.copy_slice(head, &slice_heads[index + 1..]);
            if results.send(result).is_err() {
                return;
            }
        }
    }

    /// Writes one pack of the objects that `head` reaches and none of `older_heads` does.
    fn copy_slice(&self, head: &str, older_heads: &[&str]) -> Result<()> {
        let mut revisions = format!("{head}\n");
        for older_head in older_heads {
            revisions += &format!("^{older_head}\n");
        }

        self.git()
            .args(["pack-objects", "--revs", "--window=0"])
            .args(["--no-use-bitmap-index", "--delta-base-offset", "-q"])
            .arg(self.pack_folder().join("pack"))
            .input(revisions)
            .run()?;
        Ok(())
    }
}
