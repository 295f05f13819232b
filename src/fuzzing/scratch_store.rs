//! A real store in a temporary directory, into which a fuzz target merges made-up remote trees.
//!
//! The trees are written as raw bytes, so they can hold what git itself would refuse. Each merge
//! checks its own promises, and the directory is removed when the store is dropped.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;

use git2::{Commit, ObjectType, Oid, Repository, Signature};

use crate::format::{SignedEvent, Verifier};
use crate::model::Time;
use crate::platform::random_token;
use crate::store::database::merge;
use crate::store::history::Source;
use crate::store::index::{Messages, Tasks};
use crate::store::{Database, Project, Store};

const FILE_MODE: &str = "100644";
const FOLDER_MODE: &str = "40000";

/// A file in a remote's tree. Two may have one path, since nothing checks a remote's trees.
#[derive(Clone)]
pub struct RemoteFile {
    pub path: String,
    /// The git file mode, in octal.
    pub mode: &'static str,
    pub bytes: Vec<u8>,
}

impl RemoteFile {
    pub fn new(path: String, bytes: Vec<u8>) -> Self {
        Self {
            path,
            mode: FILE_MODE,
            bytes,
        }
    }

    pub fn of_event(event: &SignedEvent) -> Self {
        Self::new(event.path(), event.bytes.clone())
    }
}

pub struct ScratchStore {
    database: Database,
    directory: PathBuf,
}

impl ScratchStore {
    pub fn new() -> Self {
        let token = random_token::<5>().unwrap();
        let directory = std::env::temp_dir().join(format!("agent-mail-fuzz-{token}"));
        fs::create_dir(&directory).unwrap();

        let project = Project {
            top: directory.clone(),
            main: directory.clone(),
            store: directory.join("store"),
            git: None,
            is_scratch: false,
        };
        let database = Database::new(Store::open(project, Time::default).into(), None);
        crate::store::database::commit::create(&database).unwrap();
        Self {
            database,
            directory,
        }
    }

    fn open_repository(&self) -> Repository {
        Repository::open_bare(self.database.project.repo_dir()).unwrap()
    }

    /// Merges a remote's commit that has these files. The merge must lose no event, count the new
    /// events rightly, leave a branch that can be pushed, and find nothing new when it is repeated.
    pub fn merge(&self, files: &[RemoteFile]) {
        let git = self.open_repository();
        let paths_before = self.event_paths();
        let theirs = write_remote_commit(&git, files);

        let new_events = self.merge_commit(theirs);
        let paths_after = self.event_paths();
        assert!(paths_after.is_superset(&paths_before));
        assert_eq!(new_events, paths_after.len() - paths_before.len());

        let head = git.refname_to_id("HEAD").unwrap();
        let is_fast_forward = head == theirs || git.graph_descendant_of(head, theirs).unwrap();
        assert!(is_fast_forward, "our push would be refused");

        assert_eq!(self.merge_commit(theirs), 0);
    }

    /// Returns how many events the merge has added.
    fn merge_commit(&self, commit: Oid) -> usize {
        let merged = merge::merge(&self.database, &commit.to_string(), Source::Remote).unwrap();
        merged.events
    }

    /// The paths of the files on the branch. Each must be a valid event that the index has.
    pub fn event_paths(&self) -> BTreeSet<String> {
        let git = self.open_repository();
        let mut verifier = Verifier::default();
        let mut paths = BTreeSet::new();

        let root = git.head().unwrap().peel_to_tree().unwrap();
        let mut unvisited = vec![(String::new(), root)];
        while let Some((prefix, tree)) = unvisited.pop() {
            for entry in &tree {
                let path = format!("{prefix}{}", String::from_utf8_lossy(entry.name_bytes()));
                if let Ok(subtree) = git.find_tree(entry.id()) {
                    unvisited.push((format!("{path}/"), subtree));
                    continue;
                }

                assert_eq!(entry.filemode_raw(), 0o100644, "{path}");
                let bytes = git.find_blob(entry.id()).unwrap().content().to_vec();
                let event = verifier.open_at(&path, bytes).unwrap();
                let index = self.database.index().unwrap();
                assert!(index.has(&event.id).unwrap(), "{path}");
                assert!(paths.insert(path));
            }
        }
        paths
    }

    /// Describes what each message's recipients have done with it, where each task stands, and what
    /// is in each name's inbox.
    pub fn describe_mail(&self, events: &[SignedEvent], names: &[&str]) -> Vec<String> {
        let index = self.database.index().unwrap();
        let mut lines = Vec::new();
        for event in events {
            let message = Messages(&*index).message(&event.id).unwrap();
            let task = Tasks(&*index).get(&event.id).unwrap();
            lines.push(format!("{message:?} {task:?}"));
        }
        for name in names {
            let entries = self
                .database
                .inboxes
                .entries(&name.parse().unwrap())
                .unwrap();
            lines.push(format!("{name}: {entries:?}"));
        }
        lines
    }
}

impl Drop for ScratchStore {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.directory);
    }
}

/// Writes a commit with these files on top of the root commit, as another machine might have.
fn write_remote_commit(git: &Repository, files: &[RemoteFile]) -> Oid {
    let root = find_root_commit(git);
    let tree = git.find_tree(write_tree(git, files)).unwrap();
    let author = Signature::new("remote", "remote@localhost", &git2::Time::new(1, 0)).unwrap();
    git.commit(None, &author, &author, "theirs", &tree, &[&root])
        .unwrap()
}

fn find_root_commit(git: &Repository) -> Commit<'_> {
    let mut history = git.revwalk().unwrap();
    history.push_head().unwrap();
    history
        .map(|id| git.find_commit(id.unwrap()).unwrap())
        .find(|commit| commit.parent_count() == 0)
        .unwrap()
}

/// Writes a tree as raw bytes, so that it can be unsorted, and have names that git would refuse.
fn write_tree(git: &Repository, files: &[RemoteFile]) -> Oid {
    let mut tree = Vec::new();
    let mut folders: BTreeMap<&str, Vec<RemoteFile>> = BTreeMap::new();
    for file in files {
        if let Some((folder, rest)) = file.path.split_once('/') {
            let inner = RemoteFile {
                path: rest.to_owned(),
                ..file.clone()
            };
            folders.entry(folder).or_default().push(inner);
        } else {
            let blob = git.blob(&file.bytes).unwrap();
            append_entry(&mut tree, file.mode, &file.path, blob);
        }
    }
    for (name, inner_files) in &folders {
        append_entry(&mut tree, FOLDER_MODE, name, write_tree(git, inner_files));
    }
    git.odb().unwrap().write(ObjectType::Tree, &tree).unwrap()
}

fn append_entry(tree: &mut Vec<u8>, mode: &str, name: &str, id: Oid) {
    tree.extend(format!("{mode} {name}\0").as_bytes());
    tree.extend(id.as_bytes());
}
