//! The commit that holds the team's directory. See `docs/format.md`.
//!
//! It has no parent, so fetching it brings no history. For encrypted mail the directory is sealed,
//! and the roster lies beside it, which gives a member the key without the sealed branch.

use anyhow::{Context, Result};
use git2::Tree;

use super::Database;
use crate::files::{self, Survive};
use crate::format::{ChunkPosition, Roster, Secrets};
use crate::rules::directory::Directory;
use crate::store::history::DIRECTORY;
use crate::store::history::commit::commit_tree;
use crate::store::history::repo::{FILE_MODE, Repo};

const DIRECTORY_FILE: &str = "directory";
const ROSTER_FILE: &str = "roster";

/// No batch has such a parent, so a batch and a directory cannot pass for each other.
const POSITION: ChunkPosition = ChunkPosition {
    parent: "directory",
    number: 0,
    of: 1,
};

/// The files of a directory's commit.
pub struct StoredDirectory {
    /// `None` if the directory is in the clear.
    pub roster: Option<Roster>,
    bytes: Vec<u8>,
}

impl StoredDirectory {
    /// Reads the commit, and checks every signature of its roster.
    pub fn read(db: &Database, commit: &str) -> Result<Self> {
        let repo = db.repo()?;
        let tree = repo.tree_of(commit.parse()?)?;
        let bytes = read_file(&repo, &tree, DIRECTORY_FILE)?.context("it has no names")?;
        let roster = match read_file(&repo, &tree, ROSTER_FILE)? {
            Some(json) => Some(Roster::from_changes(serde_json::from_slice(&json)?)?),
            None => None,
        };
        Ok(Self { roster, bytes })
    }

    /// Returns `None` if the directory is sealed, and this machine is not a member.
    pub fn open(&self, db: &Database) -> Result<Option<Directory>> {
        let Some(roster) = &self.roster else {
            return Ok(Some(serde_json::from_slice(&self.bytes)?));
        };
        let Some(secrets) = roster.secrets(db.keys.key()?)? else {
            return Ok(None);
        };
        let json = secrets.open(&POSITION, &self.bytes)?;
        Ok(Some(serde_json::from_slice(&json)?))
    }
}

fn read_file(repo: &Repo, tree: &Tree, name: &str) -> Result<Option<Vec<u8>>> {
    match tree.get_name(name) {
        Some(entry) => Ok(Some(repo.read(entry.id())?)),
        None => Ok(None),
    }
}

pub fn commit_plain(db: &Database, directory: &Directory) -> Result<String> {
    commit_files(db, &[(DIRECTORY_FILE, serde_json::to_vec(directory)?)])
}

pub fn commit_sealed(
    db: &Database,
    directory: &Directory,
    roster: &Roster,
    secrets: &Secrets,
) -> Result<String> {
    let sealed = secrets.seal(&POSITION, &serde_json::to_vec(directory)?)?;
    let changes = serde_json::to_vec(roster.changes())?;
    commit_files(db, &[(DIRECTORY_FILE, sealed), (ROSTER_FILE, changes)])
}

/// Each file is a name and its bytes.
fn commit_files(db: &Database, files: &[(&str, Vec<u8>)]) -> Result<String> {
    let repo = db.repo()?;
    let mut tree = repo.git.treebuilder(None)?;
    for (name, bytes) in files {
        tree.insert(name, repo.git.blob(bytes)?, FILE_MODE)?;
    }
    let commit = commit_tree(&repo, tree.write()?, &[], "directory\n", (db.clock)())?;
    Ok(commit.to_string())
}

/// The remote's directory as of the last fetch or push, if it had one.
pub fn known_commit(db: &Database) -> Result<Option<String>> {
    let Some(bytes) = files::read(&db.project.repo_dir().join(DIRECTORY))? else {
        return Ok(None);
    };
    Ok(Some(String::from_utf8_lossy(&bytes).trim().to_owned()))
}

/// Records that the remote has accepted the commit, so that no fetch downloads it.
pub fn record_pushed(db: &Database, commit: &str) -> Result<()> {
    let path = db.project.repo_dir().join(DIRECTORY);
    files::write(&path, format!("{commit}\n").as_bytes(), Survive::Kill)
}
