//! Taking a whole history into an empty store. Each event is read once, and indexed while its signature is checked.

use std::sync::mpsc;

use anyhow::{Result, anyhow, ensure};
use git2::Oid;

use super::repo::{Repo, set_head};
use super::{Merged, Store};

impl Store {
    /// The caller holds the store's lock. `None`, with nothing changed, if their tree has anything but valid events.
    pub(super) fn first_merge(&self, theirs: Oid) -> Result<Option<Merged>> {
        let (project, on_progress, purged) = (self.project.clone(), self.on_progress, self.index()?.purged()?);
        let (queue, events) = mpsc::sync_channel(32);
        let check = move || {
            let store = Self { on_progress, ..Self::open(project) };
            let repo = Repo::open(&store.repo_dir())?;
            let tree = repo.tree_of(theirs)?;
            let union = store.hopeful_union(&repo, None, &tree, purged, &|signed| drop(queue.send(signed)))?;
            anyhow::Ok(union.filter(|union| union.tree == Some(tree.id())).map(|union| union.merged))
        };
        let (mut merged, mut is_plain) = (None, true);
        let folded = self.fold(theirs.into(), |index, changes| {
            index.prepare_for_bulk()?;
            merged = std::thread::scope(|scope| {
                let checker = scope.spawn(check);
                events.into_iter().try_for_each(|signed| index.add(&signed, changes))?;
                checker.join().map_err(|_| anyhow!("checking the history panicked"))?
            })?;
            is_plain = merged.is_some() && changes.purged.is_empty();
            // Failing undoes the indexing.
            ensure!(is_plain, "the history needs an ordinary merge");
            set_head(&self.repo_dir(), theirs)
        });
        if is_plain { folded.map(|()| merged) } else { Ok(None) }
    }
}
