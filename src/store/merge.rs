//! Merging another machine's history: a union of trees, which takes only valid events.

use std::collections::HashSet;

use anyhow::{Result, anyhow, ensure};
use git2::{Oid, Tree, TreeEntry};

use super::heal::REBUILT;
use super::repo::{FILE, FOLDER, Repo};
use super::settle::Checked;
use super::{Chore, Store, Trust};
use crate::error::FaultKind::Refused;
use crate::event::{Id, Sealed, Time, Verifier, What};
use crate::{files, limits};

/// The names of the folders on an event's path, with 0 for any digit.
const SHAPE: [&str; 6] = ["events", "0000-00", "00", "00", "00", "00"];

/// Where a history came from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Source {
    /// Straight from the remote.
    Remote,
    /// From the project's tracking ref, which may be old.
    Pulled,
}

impl Source {
    /// The store's ref that a fetch from there updates.
    pub fn reference(self) -> &'static str {
        match self {
            Self::Remote => "refs/incoming/remote",
            Self::Pulled => "refs/incoming/pulled",
        }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Merged {
    pub events: usize,
    pub messages: usize,
    pub passed_over: usize,
}

impl std::ops::AddAssign for Merged {
    fn add_assign(&mut self, other: Self) {
        self.events += other.events;
        self.messages += other.messages;
        self.passed_over += other.passed_over;
    }
}

impl Merged {
    pub fn count(&mut self, sealed: &Sealed) {
        self.events += 1;
        self.messages += usize::from(sealed.event.as_ref().is_ok_and(|event| matches!(event.what, What::Sent(_))));
    }
}

impl Store {
    pub fn head(&self) -> Result<String> {
        Ok(Repo::open(&self.repo_dir())?.head()?.to_string())
    }

    /// The commit that was last fetched from a source.
    pub fn fetched(&self, source: Source) -> Result<Option<String>> {
        Ok(Repo::open(&self.repo_dir())?.git.refname_to_id(source.reference()).ok().map(|id| id.to_string()))
    }

    /// Takes in a commit that is in the store's repository. Afterwards our branch descends from it.
    pub fn merge(&self, theirs: &str, source: Source) -> Result<Merged> {
        let theirs: Oid = theirs.parse()?;
        self.locked(|| {
            self.settle_locked()?;
            let repo = Repo::open(&self.repo_dir())?;
            let ours = repo.head()?;
            let was_rebuilt = source == Source::Remote && self.local(REBUILT).exists();
            let forget_rebuild = || if was_rebuilt { files::remove(&self.local(REBUILT)) } else { Ok(false) };
            if ours == theirs || repo.git.graph_descendant_of(ours, theirs)? {
                forget_rebuild()?;
                return Ok(Merged::default());
            }
            let (our_tree, their_tree) = (repo.tree_of(ours)?, repo.tree_of(theirs)?);
            if their_tree.get_name("events").is_none() && repo.git.merge_base(ours, theirs).is_err() {
                return Err(Refused.error(
                    "the remote's branch of that name holds something other than mail",
                    "choose another with `msg config sync.branch NAME`",
                ));
            }
            let mut union = Union::new(self, &repo)?;
            let tree = union.of(Some(&our_tree), &their_tree, "")?.unwrap_or(our_tree.id());
            let was_purged = union.tombstones > 0;
            let head = if was_purged {
                // Their history was rebuilt. Linking ours to it would bring back what was purged.
                let clean = Union::new(self, &repo)?.of(None, &their_tree, "")?;
                let base = match clean.filter(|clean| *clean != their_tree.id()) {
                    Some(clean) => repo.commit(clean, &[theirs], "drop what is not mail\n", None, Time::now())?,
                    None => theirs,
                };
                replay(&repo, base, &our_tree, &union.purged)?
            } else if was_rebuilt && union.merged.passed_over == 0 {
                // A merge would show an event twice in the log: in the commit that we lost, and in its successor.
                replay(&repo, theirs, &our_tree, &union.purged)?
            } else if source == Source::Pulled
                && self.index()?.tombstones()?.iter().any(|path| !repo.contains(&their_tree, path).unwrap_or(false))
            {
                // The tracking ref is from before a purge.
                replay(&repo, ours, &repo.git.find_tree(tree)?, &union.purged)?
            } else if tree == their_tree.id() && repo.git.graph_descendant_of(theirs, ours)? {
                theirs
            } else {
                repo.commit(tree, &[ours, theirs], "merge mail from the remote\n", None, Time::now())?
            };
            if was_purged {
                self.ask_for(Chore::Scrub)?;
                files::remove(&self.repo_dir().join(Source::Pulled.reference()))?;
                self.drop_checkpoint()?;
            }
            repo.set_head(head)?;
            forget_rebuild()?;
            self.catch_up(&repo, Checked::Yes)?;
            Ok(union.merged)
        })
    }

    /// Commits our own tree without what a merge would not have taken. Returns whether there was any.
    pub(super) fn drop_invalid_files(&self, repo: &Repo) -> Result<bool> {
        let head = repo.head()?;
        let (tree, mut union) = (repo.tree_of(head)?, Union::new(self, repo)?);
        let clean = union.of(None, &tree, "")?.map_or_else(|| repo.git.treebuilder(None)?.write(), Ok)?;
        if clean != tree.id() {
            repo.set_head(repo.commit(clean, &[head], "drop what is not mail\n", None, Time::now())?)?;
        }
        Ok(clean != tree.id())
    }

    /// Builds, beside the branch, a history that has the tombstone and never had what it names.
    pub fn history_without(&self, tombstone: &Sealed) -> Result<String> {
        let gone = tombstone.event.as_ref().map_or(&[][..], |event| event.what.about());
        let (repo, index) = (Repo::open(&self.repo_dir())?, self.index()?);
        let (mut head, mut done) = (repo.root()?, 0);
        index.each_event_after(0, |sealed| {
            if !gone.contains(&sealed.id) {
                head = repo.append(head, &sealed, sealed.time)?;
            }
            done += 1;
            self.progress("rebuilding history", done);
            Ok(())
        })?;
        Ok(repo.append(head, tombstone, Time::now())?.to_string())
    }
}

/// Commits anew, on top of `base`, each event of `tree` that it lacks.
fn replay(repo: &Repo, base: Oid, tree: &Tree, purged: &HashSet<Id>) -> Result<Oid> {
    let mut head = base;
    repo.added(Some(&repo.tree_of(base)?), tree, "", &mut |path, blob| {
        if Id::in_path(path).is_some_and(|id| !purged.contains(&id)) {
            head = repo.append(head, &Sealed::parse(repo.read(blob)?)?, Time::now())?;
        }
        Ok(())
    })?;
    Ok(head)
}

struct Union<'a> {
    store: &'a Store,
    repo: &'a Repo,
    trust: Trust,
    verifier: Verifier,
    /// A tree that names one subtree many times over would take for ever to walk.
    walked: HashSet<Oid>,
    purged: HashSet<Id>,
    tombstones: usize,
    merged: Merged,
}

impl<'a> Union<'a> {
    fn new(store: &'a Store, repo: &'a Repo) -> Result<Self> {
        Ok(Self {
            store,
            repo,
            trust: store.trust()?,
            verifier: Verifier::default(),
            walked: HashSet::new(),
            purged: store.index()?.purged()?,
            tombstones: 0,
            merged: Merged::default(),
        })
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
            let taken = match SHAPE.get(prefix.matches('/').count()) {
                // Git would not write such a tree. The second entry must not replace what the first has brought.
                _ if taken_names.contains(&name) => Err(anyhow!("it is there twice")),
                Some(shape) => match self.folder(&entry, shape) {
                    Ok(below) => {
                        let mine = mine.map(|mine| self.repo.git.find_tree(mine.id())).transpose()?;
                        Ok(self.of(mine.as_ref(), &below, &format!("{path}/"))?.map(|tree| (tree, FOLDER)))
                    }
                    Err(why) => Err(why),
                },
                None => self.event(&entry, &path).map(|is_new| is_new.then_some((entry.id(), FILE))),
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
                Err(why) => {
                    self.merged.passed_over += 1;
                    if self.merged.passed_over <= 50 {
                        self.store.pass_over(&path, &entry.id().to_string(), &format!("{why:#}"))?;
                    }
                }
            }
        }
        Ok((!taken_names.is_empty()).then(|| builder.write()).transpose()?)
    }

    fn folder(&mut self, entry: &TreeEntry, shape: &str) -> Result<Tree<'a>> {
        let name = entry.name_bytes().iter().map(|b| if b.is_ascii_digit() { b'0' } else { *b });
        ensure!(name.eq(shape.bytes()), "no event has such a path");
        ensure!(entry.filemode() == FOLDER, "a directory should be there");
        ensure!(
            self.repo.git.odb()?.read_header(entry.id())?.0 <= limits::TREE,
            "the directory is over the size limit"
        );
        ensure!(self.walked.insert(entry.id()), "it is a copy of another directory");
        Ok(self.repo.git.find_tree(entry.id())?)
    }

    /// Whether the entry is an event to keep.
    fn event(&mut self, entry: &TreeEntry, path: &str) -> Result<bool> {
        ensure!(matches!(entry.filemode(), FILE | 0o100755), "it is not a regular file");
        let sealed = self.verifier.open_at(path, self.repo.read(entry.id())?)?;
        ensure!(
            !self.purged.contains(&sealed.id),
            "it was purged, but the remote has it again; run `msg purge` once more"
        );
        if let Ok(event) = &sealed.event
            && let What::Purged { ids } = &event.what
            && self.trust.objection(&event.head.machine).is_none()
        {
            self.purged.extend(ids.iter().cloned());
            self.tombstones += 1;
        }
        self.merged.count(&sealed);
        self.store.progress("checking", self.merged.events);
        Ok(true)
    }
}
