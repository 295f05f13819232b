//! Folding what the branch has and the index lacks. Old mail can arrive late, so this compares trees.

use std::sync::mpsc;

use anyhow::{Result, anyhow};
use git2::Oid;

use super::Store;
use super::repo::Repo;
use crate::format::{SignedEvent, Verifier};
use crate::model::Id;

/// Whether the signatures of the events that the index lacks have just been checked.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Checked {
    Yes,
    No,
}

/// A file's path and object, and its event or why it is none.
type Found = (String, Oid, Result<SignedEvent>);

#[derive(Clone, Copy)]
struct Gap {
    folded: Option<Oid>,
    head: Oid,
    checked: Checked,
}

impl Store {
    pub(super) fn catch_up(&self, repo: &Repo, checked: Checked) -> Result<()> {
        let folded = self.index()?.meta::<String>("head")?.and_then(|commit| commit.parse().ok());
        let (gap, mut done) = (Gap { folded, head: repo.head()?, checked }, 0);
        self.fold(gap.head.into(), |index, changes| {
            let mut take = |(path, blob, opened): Found| {
                done += 1;
                self.progress("indexing", done);
                match opened {
                    Ok(signed) => index.add(&signed, changes),
                    Err(why) => self.pass_over(&path, &blob.to_string(), &format!("{why:#}")),
                }
            };
            if index.last_seq()? > 0 {
                return gap.read(repo, |id| index.has(id).unwrap_or(false), take);
            }
            // A rebuild takes everything, so one thread can read git while this one writes the index.
            index.prepare_for_bulk()?;
            let ((queue, found), dir) = (mpsc::sync_channel(16), self.repo_dir());
            let pass_on = move |it| queue.send(it).map_err(|_| anyhow!("the index takes no more"));
            std::thread::scope(|scope| {
                let reader = scope.spawn(move || gap.read(&Repo::open(&dir)?, |_| false, pass_on));
                found.into_iter().try_for_each(&mut take)?;
                reader.join().map_err(|_| anyhow!("reading the branch panicked"))?
            })
        })
    }
}

impl Gap {
    fn read(
        self,
        repo: &Repo,
        is_known: impl Fn(&Id) -> bool,
        mut take: impl FnMut(Found) -> Result<()>,
    ) -> Result<()> {
        let (folded, mut verifier) = (self.folded.and_then(|commit| repo.tree_of(commit).ok()), Verifier::default());
        repo.added(folded.as_ref(), &repo.tree_of(self.head)?, "", &mut |path, blob| {
            if Id::in_path(path).is_some_and(|id| is_known(&id)) {
                return Ok(());
            }
            let opened = match repo.read(blob) {
                Err(error) if error.is::<git2::Error>() => return Err(error),
                Ok(bytes) if self.checked == Checked::Yes => SignedEvent::parse(bytes),
                bytes => bytes.and_then(|bytes| verifier.open_at(path, bytes)),
            };
            take((path.to_owned(), blob, opened))
        })
    }
}
