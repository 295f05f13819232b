//! The union of two trees of events. Of theirs it takes only what is valid, and notes the rest.

use std::collections::HashSet;
use std::sync::mpsc::{self, SyncSender};

use anyhow::{Result, anyhow, ensure};
use git2::{Oid, Tree, TreeEntry};

use super::repo::{FILE_MODE, Repo, TREE_MODE};
use super::{Merged, Store, Trust};
use crate::format::{SignedEvent, Verifier};
use crate::limits;
use crate::model::{EventKind, Id};

/// After this many events, a second thread helps to check signatures.
const LONG_RUN: usize = 200;
/// Only events up to this size are queued for it, which bounds the memory.
const SMALL: usize = 16 << 10;

#[derive(Default)]
pub(super) struct Union {
    /// `None` if their tree adds nothing to ours.
    pub tree: Option<Oid>,
    /// What we had purged, and what their new tombstones name.
    pub purged: HashSet<Id>,
    pub tombstones: usize,
    pub merged: Merged,
}

/// Is given each new event that a walk takes for valid.
pub(super) type Sink<'a> = &'a dyn Fn(SignedEvent);

impl Store {
    /// In the rare case that the helper finds a wrong signature, the walk starts again alone.
    pub(super) fn union(&self, repo: &Repo, ours: Option<&Tree>, theirs: &Tree) -> Result<Union> {
        let (purged, sink) = (self.index()?.purged()?, &drop);
        match self.hopeful_union(repo, ours, theirs, purged.clone(), sink)? {
            Some(union) => Ok(union),
            None => self.walk(repo, purged, sink, None)?.over(ours, theirs),
        }
    }

    /// Takes for valid what it leaves to a helper thread. `None` if one of those was not.
    pub(super) fn hopeful_union(
        &self,
        repo: &Repo,
        ours: Option<&Tree>,
        theirs: &Tree,
        purged: HashSet<Id>,
        sink: Sink,
    ) -> Result<Option<Union>> {
        std::thread::scope(|scope| {
            let (queue, events) = mpsc::sync_channel::<SignedEvent>(256);
            let mut verifier = Verifier::default();
            let helper = scope.spawn(move || events.iter().all(|signed| verifier.check(&signed).is_ok()));
            let union = self.walk(repo, purged, sink, Some(queue))?.over(ours, theirs);
            helper.join().unwrap_or(false).then_some(union).transpose()
        })
    }

    fn walk<'a>(
        &'a self,
        repo: &'a Repo,
        purged: HashSet<Id>,
        sink: Sink<'a>,
        helper: Option<SyncSender<SignedEvent>>,
    ) -> Result<Walk<'a>> {
        let (trust, verifier, walked) = (self.trust()?, Verifier::default(), HashSet::new());
        Ok(Walk {
            store: self,
            repo,
            trust,
            verifier,
            helper,
            sink,
            walked,
            union: Union { purged, ..Union::default() },
        })
    }
}

struct Walk<'a> {
    store: &'a Store,
    repo: &'a Repo,
    trust: Trust,
    verifier: Verifier,
    helper: Option<SyncSender<SignedEvent>>,
    sink: Sink<'a>,
    /// A tree that names one subtree many times over would take for ever to walk.
    walked: HashSet<Oid>,
    union: Union,
}

impl<'a> Walk<'a> {
    fn over(mut self, ours: Option<&Tree>, theirs: &Tree) -> Result<Union> {
        Ok(Union { tree: self.of(ours, theirs, "")?, ..self.union })
    }

    /// Our tree with their valid events added, or `None` if they add nothing.
    fn of(&mut self, ours: Option<&Tree>, theirs: &Tree, prefix: &str) -> Result<Option<Oid>> {
        let (mut builder, mut taken_names) = (self.repo.git.treebuilder(ours)?, HashSet::new());
        for entry in theirs {
            let mine = ours.and_then(|tree| tree.get_name_bytes(entry.name_bytes()));
            if mine.as_ref().is_some_and(|mine| mine.id() == entry.id()) {
                continue;
            }
            let name = String::from_utf8_lossy(entry.name_bytes()).into_owned();
            let path = format!("{prefix}{name}");
            let taken = match Id::FOLDERS.get(prefix.matches('/').count()) {
                // Git would not write such a tree. The second entry must not replace what the first has brought.
                _ if taken_names.contains(&name) => Err(anyhow!("it is there twice")),
                Some(shape) => match self.folder(&entry, shape) {
                    Ok(below) => {
                        let mine = mine.map(|mine| self.repo.git.find_tree(mine.id())).transpose()?;
                        Ok(self.of(mine.as_ref(), &below, &format!("{path}/"))?.map(|tree| (tree, TREE_MODE)))
                    }
                    Err(why) => Err(why),
                },
                None => self.event(&entry, &path).map(|is_new| is_new.then_some((entry.id(), FILE_MODE))),
            };
            match taken {
                Ok(Some((id, mode))) => {
                    builder.insert(&name, id, mode)?;
                    taken_names.insert(name);
                }
                Ok(None) => {}
                // Our own disk failing is no fault of the event's.
                Err(why) if why.downcast_ref().is_some_and(|git: &git2::Error| git.class() == git2::ErrorClass::Os) => {
                    return Err(why);
                }
                Err(why) => self.store.pass_over_in(
                    &mut self.union.merged,
                    &path,
                    &entry.id().to_string(),
                    &format!("{why:#}"),
                )?,
            }
        }
        Ok((!taken_names.is_empty()).then(|| builder.write()).transpose()?)
    }

    fn folder(&mut self, entry: &TreeEntry, shape: &str) -> Result<Tree<'a>> {
        ensure!(Id::has_shape(entry.name_bytes(), shape), "no event has such a path");
        ensure!(entry.filemode() == TREE_MODE, "a directory should be there");
        ensure!(
            self.repo.git.odb()?.read_header(entry.id())?.0 <= limits::TREE,
            "the directory is over the size limit"
        );
        ensure!(self.walked.insert(entry.id()), "it is a copy of another directory");
        Ok(self.repo.git.find_tree(entry.id())?)
    }

    /// Whether the entry is an event to keep.
    fn event(&mut self, entry: &TreeEntry, path: &str) -> Result<bool> {
        ensure!(matches!(entry.filemode(), FILE_MODE | 0o100755), "it is not a regular file");
        let signed = SignedEvent::parse_at(path, self.repo.read(entry.id())?)?;
        let is_long_run = self.union.merged.events >= LONG_RUN && signed.bytes.len() <= SMALL;
        if self.helper.as_ref().filter(|_| is_long_run).is_none_or(|helper| helper.try_send(signed.clone()).is_err()) {
            self.verifier.check(&signed)?;
        }
        ensure!(
            !self.union.purged.contains(&signed.id),
            "it was purged, but the remote has it again; run `msg purge` once more"
        );
        if let Ok(event) = &signed.event
            && let EventKind::Purged { ids } = &event.kind
            && self.trust.objection(&event.head.machine).is_none()
        {
            self.union.purged.extend(ids.iter().cloned());
            self.union.tombstones += 1;
        }
        self.union.merged.count(&signed);
        self.store.progress("checking", self.union.merged.events);
        (self.sink)(signed);
        Ok(true)
    }
}
