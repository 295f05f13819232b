//! Looking at a mail branch that has nothing in common with our history, before it is merged.
//!
//! Only the oldest and the newest events are looked at, so the cost does not depend on the length
//! of the history. Nothing is verified here, and whatever cannot be read is passed over.

use anyhow::Result;
use git2::Oid;

use super::Database;
use crate::format::SignedEvent;
use crate::model::{Header, Id};
use crate::store::history::repo::Repo;

/// How many events are looked at from each end of the history.
const SAMPLE_SIZE: usize = 200;

/// A tree can name one folder any number of times, so a walk ends after this many folders.
const MAX_FOLDERS: usize = 2000;

/// Returns the headers of the commit's newest events, or none if it shares an event with us.
pub fn sample(db: &Database, commit: &str) -> Result<Vec<Header>> {
    let repo = db.repo()?;
    let Ok(tree) = repo.tree_of(commit.parse()?) else {
        return Ok(Vec::new());
    };

    let index = db.index()?;
    for file in Walk::new(&repo, tree.id(), Order::OldestFirst).take(SAMPLE_SIZE) {
        if index.has(&file.id)? {
            return Ok(Vec::new());
        }
    }

    let mut headers = Vec::new();
    for file in Walk::new(&repo, tree.id(), Order::NewestFirst).take(SAMPLE_SIZE) {
        if index.has(&file.id)? {
            return Ok(Vec::new());
        }
        if let Ok(signed) = repo.read(file.blob).and_then(SignedEvent::parse)
            && let Ok(event) = signed.event
        {
            headers.push(event.head);
        }
    }
    Ok(headers)
}

#[derive(PartialEq)]
enum Order {
    OldestFirst,
    NewestFirst,
}

struct EventFile {
    id: Id,
    blob: Oid,
}

/// The event files of a tree. Their paths are times, so git's order is theirs.
struct Walk<'a> {
    repo: &'a Repo,
    order: Order,
    /// The paths and objects that are still to be visited, with the next one last.
    stack: Vec<(String, Oid)>,
    folders_opened: usize,
}

impl<'a> Walk<'a> {
    fn new(repo: &'a Repo, tree: Oid, order: Order) -> Self {
        let mut walk = Self {
            repo,
            order,
            stack: Vec::new(),
            folders_opened: 0,
        };
        walk.open_folder("", tree);
        walk
    }

    fn open_folder(&mut self, prefix: &str, object: Oid) {
        self.folders_opened += 1;
        let Ok(folder) = self.repo.git.find_tree(object) else {
            return;
        };

        let start = self.stack.len();
        for entry in &folder {
            let name = String::from_utf8_lossy(entry.name_bytes());
            self.stack.push((format!("{prefix}{name}"), entry.id()));
        }
        if self.order == Order::OldestFirst {
            self.stack[start..].reverse();
        }
    }
}

impl Iterator for Walk<'_> {
    type Item = EventFile;

    fn next(&mut self) -> Option<EventFile> {
        while self.folders_opened < MAX_FOLDERS {
            let (path, object) = self.stack.pop()?;
            if let Some(id) = Id::in_path(&path) {
                return Some(EventFile { id, blob: object });
            }
            if path.matches('/').count() < Id::FOLDERS.len() {
                self.open_folder(&format!("{path}/"), object);
            }
        }
        None
    }
}
