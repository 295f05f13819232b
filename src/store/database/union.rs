//! The union of two trees of events. Of theirs it takes only what is valid, and notes the rest.

use std::collections::HashSet;
use std::sync::mpsc;

use anyhow::{Result, anyhow, ensure};
use git2::{Oid, Tree, TreeEntry};

use super::Database;
use super::ingest::Ingest;
use crate::format::{SignedEvent, Verifier};
use crate::limits;
use crate::model::Id;
use crate::store::history::Source;
use crate::store::history::repo::{FILE_MODE, Repo, TREE_MODE};

/// Is given each new event that a walk takes for valid, and how many there are so far.
pub(super) type Sink<'a> = &'a dyn Fn(SignedEvent, usize);

pub(super) struct Union {
    /// `None` if their tree adds nothing to ours.
    pub tree: Option<Oid>,
    pub ingest: Ingest,
}

/// In the rare case that the helper thread finds a wrong signature, the walk starts again without it.
pub(super) fn union(
    db: &Database,
    repo: &Repo,
    ours: Option<&Tree>,
    theirs: &Tree,
    source: Source,
) -> Result<Union> {
    let ingest = || {
        let mut ingest = Ingest::new(db)?;
        ingest.may_be_old = source != Source::Remote;
        anyhow::Ok(ingest)
    };
    let sink = |_, done| db.progress("checking", done);
    match hopeful_union(repo, ours, theirs, ingest()?, &sink)? {
        Some(union) => Ok(union),
        None => walk(repo, ours, theirs, ingest()?, &sink),
    }
}

/// Assumes that signatures are good while a second thread checks them. `None` if one of those was wrong.
pub(super) fn hopeful_union(
    repo: &Repo,
    ours: Option<&Tree>,
    theirs: &Tree,
    mut ingest: Ingest,
    sink: Sink,
) -> Result<Option<Union>> {
    std::thread::scope(|scope| {
        let ((queue, events), mut verifier) = (mpsc::sync_channel(256), Verifier::default());
        ingest.helper = Some(queue);
        let helper =
            scope.spawn(move || events.iter().all(|signed| verifier.check(&signed).is_ok()));
        let union = walk(repo, ours, theirs, ingest, sink);
        helper.join().unwrap_or(false).then_some(union).transpose()
    })
}

fn walk(
    repo: &Repo,
    ours: Option<&Tree>,
    theirs: &Tree,
    ingest: Ingest,
    sink: Sink,
) -> Result<Union> {
    let mut walk = Walk {
        repo,
        ingest,
        sink,
        walked: HashSet::new(),
    };
    let tree = walk.of(ours, theirs, "")?;
    // This ends the helper thread.
    walk.ingest.helper = None;
    Ok(Union {
        tree,
        ingest: walk.ingest,
    })
}

struct Walk<'a> {
    repo: &'a Repo,
    ingest: Ingest,
    sink: Sink<'a>,
    /// A tree that names one subtree many times over would take for ever to walk.
    walked: HashSet<Oid>,
}

impl<'a> Walk<'a> {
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
                        let mine = mine
                            .map(|mine| self.repo.git.find_tree(mine.id()))
                            .transpose()?;
                        Ok(self
                            .of(mine.as_ref(), &below, &format!("{path}/"))?
                            .map(|tree| (tree, TREE_MODE)))
                    }
                    Err(why) => Err(why),
                },
                None => self
                    .ingest
                    .admit_entry(self.repo, &path, &entry)
                    .map(|signed| {
                        (self.sink)(signed, self.ingest.received.events);
                        Some((entry.id(), FILE_MODE))
                    }),
            };
            match taken {
                Ok(Some((id, mode))) => {
                    builder.insert(&name, id, mode)?;
                    taken_names.insert(name);
                }
                Ok(None) => {}
                // Our own disk failing is no fault of the event's.
                Err(why)
                    if why
                        .downcast_ref()
                        .is_some_and(|git: &git2::Error| git.class() == git2::ErrorClass::Os) =>
                {
                    return Err(why);
                }
                Err(why) => self
                    .ingest
                    .pass_over(&path, &entry.id().to_string(), &why)?,
            }
        }
        Ok((!taken_names.is_empty())
            .then(|| builder.write())
            .transpose()?)
    }

    fn folder(&mut self, entry: &TreeEntry, shape: &str) -> Result<Tree<'a>> {
        ensure!(
            Id::has_shape(entry.name_bytes(), shape),
            "no event has such a path"
        );
        ensure!(entry.filemode() == TREE_MODE, "a directory should be there");
        ensure!(
            self.repo.git.odb()?.read_header(entry.id())?.0 <= limits::TREE,
            "the directory is over the size limit"
        );
        ensure!(
            self.walked.insert(entry.id()),
            "it is a copy of another directory"
        );
        Ok(self.repo.git.find_tree(entry.id())?)
    }
}
