//! Making the history's commits, one for each event.
//!
//! A commit has nine new objects. As loose files through libgit2 they would cost about a third of a
//! send, so they are built here and written as one raw pack. That pack also has all that the next
//! commit usually needs to read, so libgit2 is seldom started. Nothing here moves the branch, or
//! syncs to disk.
//!
//! The author is the event's actor, and the committer is the user. A header of our own tells these
//! commits from those that the same user makes with git.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::objects::{EntryKind, Kind, Object, ObjectId, TreeSlot, tree_of_commit};
use super::repo::{PACKS_FOLDER, Repo};
use super::{identity, raw_pack};
use crate::format::SignedEvent;
use crate::model::{EventKind, Id, Time};
use crate::text;

/// How many objects the next commit reads: the tip, its root tree, and the trees on the way to its
/// event. A raw pack starts with these objects.
const TIP_OBJECTS: usize = 2 + Id::FOLDERS.len();

/// The author of a commit that has no actor, and the committer if the user has no git identity.
const OWN_NAME: &str = "agent-mail";
const OWN_IDENTITY: &str = "agent-mail <agent-mail@localhost>";

/// The header that marks a commit as ours. It repeats the id of the commit's tree, because
/// `git commit --amend` keeps headers while it changes the files.
const OWN_HEADER: &str = "agent-mail";

/// A run of commits that is larger than this is written in several packs.
const MAX_PACK_BYTES: usize = 4 << 20;

/// The time of the first commit in every history: the start of 2026, in UTC.
const ROOT_COMMIT_MILLIS: i64 = 1_767_225_600_000;

/// Builds a run of commits in memory, and writes them as raw packs.
pub struct Committer<'a> {
    repo_dir: &'a Path,
    tip: ObjectId,
    stamp: Stamp,
    /// The objects of the last tip that was written, and all unwritten objects.
    cache: HashMap<ObjectId, Object>,
    /// The ids of the objects that are in no pack yet, oldest first.
    unwritten: Vec<ObjectId>,
    unwritten_bytes: usize,
    /// Opened only when an object is not in the cache.
    repo: OnceCell<Repo>,
}

impl<'a> Committer<'a> {
    /// Starts a run of commits on top of `tip`.
    pub fn on(repo_dir: &'a Path, tip: ObjectId, now: Time) -> Self {
        Self {
            repo_dir,
            tip,
            stamp: Stamp::new(repo_dir, now),
            cache: read_tip_objects(repo_dir, tip),
            unwritten: Vec::new(),
            unwritten_bytes: 0,
            repo: OnceCell::new(),
        }
    }

    /// Adds one commit for the event, unless the tip already has the event.
    pub fn append(&mut self, signed: &SignedEvent) -> Result<()> {
        let tip_commit = self.read_object(self.tip, Kind::Commit)?;
        let old_tree = tree_of_commit(&tip_commit)?;
        let Some(new_tree) = self.insert_file(Some(old_tree), &signed.path(), &signed.bytes)?
        else {
            return Ok(());
        };

        let author = author_signature(signed);
        let message = commit_message(signed);
        let commit = build_commit(new_tree, &[self.tip], author, &self.stamp, &message);
        self.tip = self.add_object(commit);

        if self.unwritten_bytes > MAX_PACK_BYTES {
            self.write_pack()?;
            self.cache = read_tip_objects(self.repo_dir, self.tip);
            self.unwritten.clear();
            self.unwritten_bytes = 0;
        }
        Ok(())
    }

    /// Writes the remaining objects, and returns the last commit.
    pub fn finish(self) -> Result<ObjectId> {
        self.write_pack()?;
        Ok(self.tip)
    }

    fn write_pack(&self) -> Result<()> {
        let newest_first: Vec<&Object> = self
            .unwritten
            .iter()
            .rev()
            .map(|id| &self.cache[id])
            .collect();
        raw_pack::write(&self.repo_dir.join(PACKS_FOLDER), &newest_first)
    }

    /// Adds a file to a tree, or to an empty tree if `tree_id` is `None`. Returns the new tree, or
    /// `None` if the tree already has a file at that path.
    fn insert_file(
        &mut self,
        tree_id: Option<ObjectId>,
        path: &str,
        bytes: &[u8],
    ) -> Result<Option<ObjectId>> {
        let tree = match tree_id {
            Some(id) => self.read_object(id, Kind::Tree)?,
            None => Vec::new(),
        };

        let new_tree = if let Some((folder, rest_of_path)) = path.split_once('/') {
            let slot = TreeSlot::find(&tree, folder, EntryKind::Folder)?;
            let Some(subtree) = self.insert_file(slot.existing, rest_of_path, bytes)? else {
                return Ok(None);
            };
            slot.tree_with(subtree)
        } else {
            let slot = TreeSlot::find(&tree, path, EntryKind::File)?;
            if slot.existing.is_some() {
                return Ok(None);
            }
            let blob = self.add_object(Object::new(Kind::Blob, bytes.to_vec()));
            slot.tree_with(blob)
        };

        Ok(Some(self.add_object(Object::new(Kind::Tree, new_tree))))
    }

    /// Queues an object for the next pack. No object is queued twice, since each holds an event
    /// that the tip lacks.
    fn add_object(&mut self, object: Object) -> ObjectId {
        let id = object.id;
        self.unwritten.push(id);
        self.unwritten_bytes += object.content.len();
        self.cache.insert(id, object);
        id
    }

    fn read_object(&self, id: ObjectId, kind: Kind) -> Result<Vec<u8>> {
        if let Some(object) = self.cache.get(&id)
            && object.kind == kind
        {
            return Ok(object.content.clone());
        }

        let objects = self.repo()?.git.odb()?;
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

    fn repo(&self) -> Result<&Repo> {
        if let Some(repo) = self.repo.get() {
            return Ok(repo);
        }
        let repo = Repo::open(self.repo_dir)?;
        Ok(self.repo.get_or_init(|| repo))
    }
}

/// Reads the tip's objects from the tip's raw pack. The map is empty if there is no such pack.
fn read_tip_objects(repo_dir: &Path, tip: ObjectId) -> HashMap<ObjectId, Object> {
    let objects = raw_pack::read_first_objects(&repo_dir.join(PACKS_FOLDER), tip, TIP_OBJECTS);
    objects
        .into_iter()
        .map(|object| (object.id, object))
        .collect()
}

/// Who commits, and when.
struct Stamp {
    /// The user's git identity, if there is one.
    user: Option<String>,
    time: Time,
}

impl Stamp {
    fn new(repo_dir: &Path, time: Time) -> Self {
        let user = identity::read(repo_dir);
        Self { user, time }
    }
}

/// Builds a commit object. With no `author`, the author is agent-mail.
fn build_commit(
    tree: ObjectId,
    parents: &[ObjectId],
    author: Option<String>,
    stamp: &Stamp,
    message: &str,
) -> Object {
    let parents: String = parents.iter().map(|id| format!("parent {id}\n")).collect();
    let author = author.unwrap_or_else(|| signature(OWN_IDENTITY, stamp.time));
    let committer = signature(stamp.user.as_deref().unwrap_or(OWN_IDENTITY), stamp.time);

    let mut headers = format!("tree {tree}\n{parents}author {author}\ncommitter {committer}\n");
    if stamp.user.is_some() {
        headers += &format!("{OWN_HEADER} {tree}\n");
    }
    Object::new(Kind::Commit, format!("{headers}\n{message}").into_bytes())
}

/// The event's actor as a commit's author, or `None` if this version cannot read the event.
///
/// Nothing is escaped, since names and labels hold no character that is special to git.
fn author_signature(signed: &SignedEvent) -> Option<String> {
    let header = &signed.event.as_ref().ok()?.head;
    let identity = format!("{0} <{0}@{1}>", header.actor, header.label);
    Some(signature(&identity, header.time))
}

fn signature(identity: &str, time: Time) -> String {
    let seconds = time.millis() / 1000;
    format!("{identity} {seconds} +0000")
}

/// Builds a subject that says what happened, and trailers for `git log --grep`.
fn commit_message(signed: &SignedEvent) -> String {
    let Ok(event) = &signed.event else {
        return format!(
            "keep {}, which this version cannot read\n\nEvent: {}\n",
            signed.id.short(),
            signed.id
        );
    };

    let description = text::describe(event);
    let mut message = format!("{}\n\nEvent: {}\n", text::defuse(&description), event.id);
    for id in event.kind.message_ids() {
        message += &format!("Message: {id}\n");
    }
    if let EventKind::Sent(content) = &event.kind
        && let Some(id) = &content.reply_to
    {
        message += &format!("Reply-To: {id}\n");
    }
    message
}

/// Whether a person or another program made the commit.
pub fn is_foreign(commit: &git2::Commit) -> bool {
    let tree = commit.tree_id().to_string();
    let has_own_header = commit
        .header_field_bytes(OWN_HEADER)
        .is_ok_and(|value| *value == *tree.as_bytes());
    !has_own_header && commit.committer().name_bytes() != OWN_NAME.as_bytes()
}

/// Whether the commit has the committer that a new commit would get, given the `user`'s identity.
pub fn is_committed_by(commit: &git2::Commit, user: Option<&str>) -> bool {
    commit.committer().to_string() == user.unwrap_or(OWN_IDENTITY)
}

/// The id of the event that a commit of ours adds, from the commit's trailer.
pub fn event_of(commit: &git2::Commit) -> Option<Id> {
    let message = String::from_utf8_lossy(commit.message_bytes());
    let (_, after_label) = message.split_once("\n\nEvent: ")?;
    after_label.lines().next()?.parse().ok()
}

/// Writes a commit that stands for no single event, such as a merge. The tree must already be in
/// the repository.
pub fn commit_tree(
    repo: &Repo,
    tree: git2::Oid,
    parents: &[git2::Oid],
    message: &str,
    now: Time,
) -> Result<git2::Oid> {
    let parents: Vec<ObjectId> = parents.iter().copied().map(ObjectId::from).collect();
    let stamp = Stamp::new(&repo.dir, now);
    let commit = build_commit(tree.into(), &parents, None, &stamp, message);
    raw_pack::write(&repo.dir.join(PACKS_FOLDER), &[&commit])?;
    Ok(commit.id.try_into()?)
}

/// Writes the empty commit at which a history starts. It depends on nothing but the committer.
pub fn root(repo: &Repo) -> Result<git2::Oid> {
    let empty_tree = repo.git.treebuilder(None)?.write()?;
    let time = Time::from_millis(ROOT_COMMIT_MILLIS);
    commit_tree(repo, empty_tree, &[], "start the mail log\n", time)
}
