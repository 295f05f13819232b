//! Taking a whole history into an empty store. Each event is read once, and indexed while its signature is checked.

use std::sync::mpsc;

use anyhow::{Result, anyhow};
use git2::Oid;

use super::repo::{Repo, set_head};
use super::{Merged, Store};

/// Undoes the indexing.
#[derive(Debug)]
struct NotPlain;

impl std::fmt::Display for NotPlain {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("the history needs an ordinary merge")
    }
}

impl Store {
    /// The caller holds the store's lock. `None`, with nothing changed, if their tree has anything but valid events.
    pub(super) fn first_merge(&self, theirs: Oid) -> Result<Option<Merged>> {
        let (project, on_progress, purged) = (self.project.clone(), self.on_progress, self.index()?.purged()?);
        let (queue, events) = mpsc::sync_channel(32);
        let check = move || {
            let store = Self { on_progress, ..Self::open(project) };
            let repo = Repo::open(&store.repo_dir())?;
            let tree = repo.tree_of(theirs)?;
            let union = store.hopeful_union(&repo, None, &tree, purged, &|sealed| drop(queue.send(sealed)))?;
            anyhow::Ok(union.filter(|union| union.tree == Some(tree.id())).map(|union| union.merged))
        };
        let mut merged = None;
        let folded = self.fold(theirs.into(), |index, changes| {
            index.prepare_for_bulk()?;
            merged = std::thread::scope(|scope| {
                let checker = scope.spawn(check);
                events.into_iter().try_for_each(|sealed| index.add(&sealed, changes))?;
                checker.join().map_err(|_| anyhow!("checking the history panicked"))?
            })?;
            if merged.is_none() || !changes.purged.is_empty() {
                return Err(anyhow::Error::msg(NotPlain));
            }
            set_head(&self.repo_dir(), theirs)
        });
        match folded {
            Err(error) if error.is::<NotPlain>() => Ok(None),
            folded => folded.map(|()| merged),
        }
    }
}
