//! Copying a long mail history from the project's repository into a new store.
//!
//! A fetch would hold every object's record in memory at once, hash them all again, and walk them a second time.
//! The user's own fetch has checked them already, so they are packed straight into the store, a slice at a time.

use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;

use anyhow::Result;

use super::Sharing;
use crate::files::{self, Survive};
use crate::git::Git;
use crate::store::database::merge;
use crate::store::history::Source;

/// The most commits in one pack.
const SLICE: usize = 20_000;
/// A shorter history than this is fetched.
const LONG: usize = 400;
const WORKERS: usize = 2;

/// Afterwards `tip` counts as fetched. It does nothing but at the first import, and fails in a shallow or partial clone.
pub(super) fn copy_long_history(sharing: Sharing, common: &Path, tip: &str) -> Result<()> {
    let store = sharing.db;
    if merge::fetched(store, Source::Pulled)?
        .or(merge::fetched(store, Source::Remote)?)
        .is_some()
    {
        return Ok(());
    }
    // In quotes, since a colon would end the path.
    let objects = format!(
        "\"{}\"",
        common
            .join("objects")
            .to_string_lossy()
            .replace('\\', "\\\\")
            .replace('"', "\\\"")
    );
    let repo = store.project.repo_dir();
    let git = || {
        let git = Git::bare(&repo).env("GIT_ALTERNATE_OBJECT_DIRECTORIES", &objects);
        let git = git
            .set("core.packedGitWindowSize", "8m")
            .set("core.packedGitLimit", "48m");
        git.set("core.deltaBaseCacheLimit", "16m").durable()
    };
    let commits = git().args(["rev-list", tip]).run()?;
    let count = commits.lines().count();
    if count < LONG {
        return Ok(());
    }
    // Newest first. Each slice is what its commit reaches and no later one in this list does.
    let slice = count.div_ceil(count.div_ceil(SLICE).next_multiple_of(WORKERS));
    let cuts: Vec<&str> = commits.lines().step_by(slice).collect();
    let packs = repo.join("objects/pack");
    let copy = |at: usize| {
        let range: String = cuts[at + 1..]
            .iter()
            .fold(format!("{}\n", cuts[at]), |all, it| all + "^" + it + "\n");
        let flags = [
            "--revs",
            "--window=0",
            "--no-use-bitmap-index",
            "--delta-base-offset",
            "-q",
        ];
        git()
            .arg("pack-objects")
            .args(flags)
            .arg(packs.join("pack"))
            .input(range)
            .run()
            .map(drop)
    };
    let (next, (tell, copied)) = (AtomicUsize::new(0), mpsc::channel());
    let work = |tell: mpsc::Sender<_>| {
        let slices = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed))
            .take_while(|at| *at < cuts.len());
        slices.map(copy).try_for_each(|copied| tell.send(copied))
    };
    std::thread::scope(|scope| {
        for tell in std::iter::repeat_n(tell, WORKERS) {
            scope.spawn(|| work(tell));
        }
        copied.into_iter().zip(1..).try_for_each(|(copied, done)| {
            copied.map(|()| store.progress("copying", (done * slice).min(count)))
        })
    })?;
    files::sync_folder(&packs)?;
    files::write(
        &repo.join(Source::Pulled.reference()),
        format!("{tip}\n").as_bytes(),
        Survive::Kill,
    )
}
