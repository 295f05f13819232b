//! One commit for each event.
//!
//! A commit has nine new objects. As loose files through libgit2 they would cost about a third of a send, so they
//! are built here and written as one raw pack. That pack also has all that the next commit usually needs to read.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::objects::{Kind, Object, ObjectId, Slot, tree_of_commit};
use super::raw_pack;
use super::repo::{PACKS, Repo};
use crate::format::SignedEvent;
use crate::model::{Id, Time};
use crate::text;

/// A commit, its tree, and the trees on the way to its event.
const SPINE: usize = 2 + Id::FOLDERS.len();
const COMMITTER: &str = "agent-mail";
/// A longer run of commits is written in several packs.
const MOST_BYTES: usize = 4 << 20;

pub struct Committer<'a> {
    dir: &'a Path,
    tip: ObjectId,
    now: Time,
    at_hand: HashMap<ObjectId, Object>,
    /// Oldest first.
    unwritten: Vec<ObjectId>,
    unwritten_bytes: usize,
    /// For what is not at hand.
    repo: OnceCell<Repo>,
}

impl<'a> Committer<'a> {
    /// Starts on top of `tip`, in the repository at `dir`. It moves no branch.
    pub fn on(dir: &'a Path, tip: ObjectId, now: Time) -> Self {
        let spine = raw_pack::read_start(&dir.join(PACKS), tip, SPINE);
        let at_hand = spine
            .into_iter()
            .map(|object| (object.id, object))
            .collect();
        Self {
            dir,
            tip,
            now,
            at_hand,
            unwritten: Vec::new(),
            unwritten_bytes: 0,
            repo: OnceCell::new(),
        }
    }

    /// Adds one commit for the event, unless it is there already.
    pub fn append(&mut self, signed: &SignedEvent) -> Result<()> {
        let (path, root) = (
            signed.path(),
            tree_of_commit(&self.read(self.tip, Kind::Commit)?)?,
        );
        let Some(tree) = self.insert(Some(root), &path, &signed.bytes)? else {
            return Ok(());
        };
        let head = signed.event.as_ref().ok().map(|event| &event.head);
        let author = head.map(|head| signature(head.actor.as_str(), &head.label, head.time));
        self.tip = self.add(commit(
            tree,
            &[self.tip],
            author,
            self.now,
            &commit_message(signed),
        ));
        if self.unwritten_bytes > MOST_BYTES {
            self.write()?;
            *self = Self {
                repo: std::mem::take(&mut self.repo),
                ..Self::on(self.dir, self.tip, self.now)
            };
        }
        Ok(())
    }

    /// Returns the last commit.
    pub fn finish(self) -> Result<ObjectId> {
        self.write().map(|()| self.tip)
    }

    fn write(&self) -> Result<()> {
        let newest_first: Vec<&Object> = self
            .unwritten
            .iter()
            .rev()
            .map(|id| &self.at_hand[id])
            .collect();
        raw_pack::write(&self.dir.join(PACKS), &newest_first)
    }

    /// The tree with the file added, or `None` if it has one at that path.
    fn insert(
        &mut self,
        tree: Option<ObjectId>,
        path: &str,
        bytes: &[u8],
    ) -> Result<Option<ObjectId>> {
        let tree = tree
            .map(|id| self.read(id, Kind::Tree))
            .transpose()?
            .unwrap_or_default();
        let (name, below) = path
            .split_once('/')
            .map_or((path, None), |(name, below)| (name, Some(below)));
        let slot = Slot::find(&tree, name, below.is_some())?;
        let child = match below {
            Some(below) => self.insert(slot.holds, below, bytes)?,
            None => slot
                .holds
                .is_none()
                .then(|| self.add(Object::new(Kind::Blob, bytes.to_vec()))),
        };
        Ok(child.map(|child| self.add(Object::new(Kind::Tree, slot.fill(child)))))
    }

    /// Each object is new, since each holds an event that the tip lacks.
    fn add(&mut self, object: Object) -> ObjectId {
        let id = object.id;
        self.unwritten.push(id);
        self.unwritten_bytes += object.content.len();
        self.at_hand.insert(id, object);
        id
    }

    fn read(&self, id: ObjectId, kind: Kind) -> Result<Vec<u8>> {
        if let Some(object) = self.at_hand.get(&id).filter(|object| object.kind == kind) {
            return Ok(object.content.clone());
        }
        let repo = match self.repo.get() {
            Some(repo) => repo,
            None => Repo::open(self.dir).map(|repo| self.repo.get_or_init(|| repo))?,
        };
        let objects = repo.git.odb()?;
        let object = objects
            .read(id.try_into()?)
            .context("cannot read the mail branch")?;
        ensure!(
            object.kind().str() == kind.as_str(),
            "object {id} of the mail branch is not a {}",
            kind.as_str()
        );
        Ok(object.data().to_vec())
    }
}

fn commit(
    tree: ObjectId,
    parents: &[ObjectId],
    author: Option<String>,
    now: Time,
    message: &str,
) -> Object {
    let parents: String = parents.iter().map(|id| format!("parent {id}\n")).collect();
    let committer = signature(COMMITTER, "localhost", now);
    let author = author.as_ref().unwrap_or(&committer);
    let text = format!("tree {tree}\n{parents}author {author}\ncommitter {committer}\n\n{message}");
    Object::new(Kind::Commit, text.into_bytes())
}

/// Names and labels hold nothing that means anything to git.
fn signature(name: &str, host: &str, time: Time) -> String {
    format!("{name} <{name}@{host}> {} +0000", time.millis() / 1000)
}

/// A subject that says what happened, and trailers for `git log --grep`.
fn commit_message(signed: &SignedEvent) -> String {
    let Ok(event) = &signed.event else {
        return format!(
            "keep {}, which this version cannot read\n\nEvent: {}\n",
            signed.id.short(),
            signed.id
        );
    };
    let mut message = format!(
        "{}\n\nEvent: {}\n",
        text::inert(&text::describe(event)),
        event.id
    );
    for id in event.kind.about() {
        message += &format!("Message: {id}\n");
    }
    if let crate::model::EventKind::Sent(content) = &event.kind
        && let Some(id) = &content.reply_to
    {
        message += &format!("Reply-To: {id}\n");
    }
    message
}

/// Whether a person or another program made the commit.
pub fn is_foreign(commit: &git2::Commit) -> bool {
    commit.committer().name_bytes() != COMMITTER.as_bytes()
}

/// The event that a commit of ours adds.
pub fn event_of(commit: &git2::Commit) -> Option<Id> {
    String::from_utf8_lossy(commit.message_bytes())
        .split_once("\n\nEvent: ")?
        .1
        .lines()
        .next()?
        .parse()
        .ok()
}

/// A commit that is for no one event, of a tree that is in the repository.
pub fn commit_tree(
    repo: &Repo,
    tree: git2::Oid,
    parents: &[git2::Oid],
    message: &str,
    now: Time,
) -> Result<git2::Oid> {
    let parents: Vec<ObjectId> = parents.iter().map(|id| (*id).into()).collect();
    let commit = commit(tree.into(), &parents, None, now, message);
    raw_pack::write(&repo.dir.join(PACKS), &[&commit])?;
    Ok(commit.id.try_into()?)
}

/// The first commit. It is the same in every store, so all mail histories are related.
pub fn root(repo: &Repo) -> Result<git2::Oid> {
    let tree = repo.git.treebuilder(None)?.write()?;
    commit_tree(
        repo,
        tree,
        &[],
        "start the mail log\n",
        Time::from_millis(1_767_225_600_000),
    )
}
