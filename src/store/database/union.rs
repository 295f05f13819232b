//! The union of two trees of events.
//!
//! Our tree is trusted. Their tree may hold anything, so only its valid events are taken, and every
//! other entry is passed over and recorded. Subtrees that are the same on both sides are skipped,
//! so the cost follows what is new.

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
use crate::store::history::commit::commit_tree;
use crate::store::history::repo::{FILE_MODE, Repo, TREE_MODE};

/// At most this many events wait for the thread that checks signatures.
const SIGNATURE_QUEUE_LENGTH: usize = 256;

/// Is given each new event that a walk admits, and the number of such events so far.
pub(super) type OnEvent<'a> = &'a dyn Fn(SignedEvent, usize);

pub(super) struct Union {
    /// Our tree with their valid events added, or `None` if their tree adds nothing.
    pub tree: Option<Oid>,
    pub ingest: Ingest,
}

/// Adds the valid events of `theirs` to `ours`. It writes trees, but no commit.
pub(super) fn union(
    db: &Database,
    repo: &Repo,
    ours: Option<&Tree>,
    theirs: &Tree,
    source: Source,
) -> Result<Union> {
    let on_event: OnEvent = &|_, done| db.report_progress("checking", done);
    if let Some(union) = optimistic_union(repo, ours, theirs, start_ingest(db, source)?, on_event)?
    {
        return Ok(union);
    }
    // A signature was wrong, which is rare. This walk checks each event before it takes the event.
    walk_trees(repo, ours, theirs, start_ingest(db, source)?, on_event)
}

fn start_ingest(db: &Database, source: Source) -> Result<Ingest> {
    let mut ingest = Ingest::new(db)?;
    ingest.may_predate_purge = source != Source::Remote;
    Ok(ingest)
}

/// Builds the union on the assumption that signatures are good, while a second thread checks them.
/// Returns `None` if that thread finds a wrong signature.
pub(super) fn optimistic_union(
    repo: &Repo,
    ours: Option<&Tree>,
    theirs: &Tree,
    mut ingest: Ingest,
    on_event: OnEvent,
) -> Result<Option<Union>> {
    let (sender, receiver) = mpsc::sync_channel(SIGNATURE_QUEUE_LENGTH);
    ingest.signature_queue = Some(sender);

    std::thread::scope(|scope| {
        let checker = scope.spawn(move || {
            let mut verifier = Verifier::default();
            receiver
                .iter()
                .all(|signed| verifier.check(&signed).is_ok())
        });
        let union = walk_trees(repo, ours, theirs, ingest, on_event);

        let signatures_are_good = checker.join().unwrap_or(false);
        if !signatures_are_good {
            return Ok(None);
        }
        Ok(Some(union?))
    })
}

fn walk_trees(
    repo: &Repo,
    ours: Option<&Tree>,
    theirs: &Tree,
    ingest: Ingest,
    on_event: OnEvent,
) -> Result<Union> {
    let mut walk = Walk {
        repo,
        ingest,
        on_event,
        visited: HashSet::new(),
    };
    let tree = walk.merge_folder(ours, theirs, "")?;
    // Closing the queue ends the thread that checks signatures.
    walk.ingest.signature_queue = None;
    Ok(Union {
        tree,
        ingest: walk.ingest,
    })
}

struct Walk<'a> {
    repo: &'a Repo,
    ingest: Ingest,
    on_event: OnEvent<'a>,
    /// Their subtrees so far. A tree that names one subtree many times would take for ever to walk.
    visited: HashSet<Oid>,
}

/// What becomes of one entry of their tree.
enum Verdict {
    /// The object goes into the union under the entry's name.
    Take {
        object: Oid,
        mode: i32,
    },
    /// The entry is a folder that adds no event.
    NothingNew,
    Refuse(anyhow::Error),
}

impl<'a> Walk<'a> {
    /// Writes our folder with their valid events added, or returns `None` if they add nothing.
    /// `prefix` is the folder's path with a slash at its end, and is empty for the root.
    fn merge_folder(
        &mut self,
        ours: Option<&Tree>,
        theirs: &Tree,
        prefix: &str,
    ) -> Result<Option<Oid>> {
        let mut builder = self.repo.git.treebuilder(ours)?;
        let mut taken_names = HashSet::new();
        // At the depth where the folders end, the entries must be events.
        let depth = prefix.matches('/').count();
        let subfolder_shape = Id::FOLDERS.get(depth);

        for entry in theirs {
            let our_entry = ours.and_then(|tree| tree.get_name_bytes(entry.name_bytes()));
            let our_object = our_entry.map(|our_entry| our_entry.id());
            if our_object == Some(entry.id()) {
                continue;
            }

            let name = String::from_utf8_lossy(entry.name_bytes()).into_owned();
            let path = format!("{prefix}{name}");
            let verdict = if taken_names.contains(&name) {
                // Git would not write such a tree. The second entry must not replace what the first
                // entry has brought.
                Verdict::Refuse(anyhow!("it is there twice"))
            } else if let Some(shape) = subfolder_shape {
                self.visit_subfolder(our_object, &entry, shape, &path)?
            } else {
                self.visit_file(&entry, &path)
            };

            match verdict {
                Verdict::Take { object, mode } => {
                    builder.insert(&name, object, mode)?;
                    taken_names.insert(name);
                }
                Verdict::NothingNew => {}
                // A failure of our own disk is no reason to pass over the event.
                Verdict::Refuse(why) if is_os_error(&why) => return Err(why),
                Verdict::Refuse(why) => self.ingest.skip(&path, &entry.id().to_string(), &why)?,
            }
        }

        if taken_names.is_empty() {
            return Ok(None);
        }
        Ok(Some(builder.write()?))
    }

    fn visit_subfolder(
        &mut self,
        our_object: Option<Oid>,
        entry: &TreeEntry,
        shape: &str,
        path: &str,
    ) -> Result<Verdict> {
        let theirs = match self.open_subfolder(entry, shape) {
            Ok(tree) => tree,
            Err(why) => return Ok(Verdict::Refuse(why)),
        };
        let ours = match our_object {
            Some(object) => Some(self.repo.git.find_tree(object)?),
            None => None,
        };
        match self.merge_folder(ours.as_ref(), &theirs, &format!("{path}/"))? {
            Some(object) => Ok(Verdict::Take {
                object,
                mode: TREE_MODE,
            }),
            None => Ok(Verdict::NothingNew),
        }
    }

    fn visit_file(&mut self, entry: &TreeEntry, path: &str) -> Verdict {
        match self.ingest.admit_entry(self.repo, path, entry) {
            Ok(signed) => {
                (self.on_event)(signed, self.ingest.received.events);
                Verdict::Take {
                    object: entry.id(),
                    mode: FILE_MODE,
                }
            }
            Err(why) => Verdict::Refuse(why),
        }
    }

    /// Loads one of their folders, or says why the folder is refused.
    fn open_subfolder(&mut self, entry: &TreeEntry, shape: &str) -> Result<Tree<'a>> {
        ensure!(
            Id::has_shape(entry.name_bytes(), shape),
            "no event has such a path"
        );
        ensure!(entry.filemode() == TREE_MODE, "a directory should be there");

        let (size, _) = self.repo.git.odb()?.read_header(entry.id())?;
        ensure!(size <= limits::TREE, "the directory is over the size limit");

        let is_first_visit = self.visited.insert(entry.id());
        ensure!(is_first_visit, "it is a copy of another directory");
        Ok(self.repo.git.find_tree(entry.id())?)
    }
}

fn is_os_error(error: &anyhow::Error) -> bool {
    let git_error = error.downcast_ref::<git2::Error>();
    git_error.is_some_and(|error| error.class() == git2::ErrorClass::Os)
}

/// Returns the tree, or writes the empty tree if there is none.
pub(super) fn tree_or_empty(repo: &Repo, tree: Option<Oid>) -> Result<Oid> {
    match tree {
        Some(tree) => Ok(tree),
        None => Ok(repo.git.treebuilder(None)?.write()?),
    }
}

/// Commits `clean_tree`, which is the tree of `parent` without the files that are not valid events.
pub(super) fn commit_cleaned_tree(
    db: &Database,
    repo: &Repo,
    clean_tree: Oid,
    parent: Oid,
) -> Result<Oid> {
    commit_tree(
        repo,
        clean_tree,
        &[parent],
        "drop what is not mail\n",
        (db.clock)(),
    )
}
