//! Git's objects as bytes: as much of their format as adding a file to a tree takes.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Result};
use data_encoding::HEXLOWER;
use sha1::{Digest, Sha1};

/// Unlike [`git2::Oid`], it can be made without starting libgit2.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectId(pub [u8; 20]);

impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&HEXLOWER.encode(&self.0))
    }
}

impl FromStr for ObjectId {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        Ok(Self(HEXLOWER.decode(text.as_bytes())?[..].try_into()?))
    }
}

impl From<git2::Oid> for ObjectId {
    fn from(id: git2::Oid) -> Self {
        Self(std::array::from_fn(|at| id.as_bytes()[at]))
    }
}

impl TryFrom<ObjectId> for git2::Oid {
    type Error = git2::Error;

    fn try_from(id: ObjectId) -> Result<Self, git2::Error> {
        Self::from_bytes(&id.0)
    }
}

/// The numbers are those that a pack uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Commit = 1,
    Tree = 2,
    Blob = 3,
}

impl Kind {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Commit => "commit",
            Self::Tree => "tree",
            Self::Blob => "blob",
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Object {
    pub id: ObjectId,
    pub kind: Kind,
    pub content: Vec<u8>,
}

impl Object {
    pub fn new(kind: Kind, content: Vec<u8>) -> Self {
        let hash = Sha1::new()
            .chain_update(format!("{} {}\0", kind.as_str(), content.len()))
            .chain_update(&content);
        Self {
            id: ObjectId(hash.finalize().into()),
            kind,
            content,
        }
    }
}

pub fn tree_of_commit(commit: &[u8]) -> Result<ObjectId> {
    let id = commit
        .strip_prefix(b"tree ")
        .and_then(|rest| rest.get(..40))
        .context("a commit names no tree")?;
    std::str::from_utf8(id)?.parse()
}

/// The place in a tree where a name is, or where it would go.
pub struct Slot<'a> {
    before: &'a [u8],
    after: &'a [u8],
    name: &'a str,
    is_folder: bool,
    pub holds: Option<ObjectId>,
}

impl<'a> Slot<'a> {
    pub fn find(tree: &'a [u8], name: &'a str, is_folder: bool) -> Result<Self> {
        // Git sorts a folder as if its name ended in a slash.
        let key = |name: &'a [u8], is_folder: bool| name.iter().chain(is_folder.then_some(&b'/'));
        let (mut rest, mut first_later) = (tree, None);
        while !rest.is_empty() {
            let (other, after) = first_entry(rest).context("a tree is malformed")?;
            let before = &tree[..tree.len() - rest.len()];
            if other.name == name.as_bytes() {
                return Ok(Self {
                    before,
                    after,
                    name,
                    is_folder,
                    holds: Some(other.id),
                });
            }
            if first_later.is_none()
                && key(other.name, other.is_folder).cmp(key(name.as_bytes(), is_folder))
                    == Ordering::Greater
            {
                first_later = Some(before.len());
            }
            rest = after;
        }
        let (before, after) = tree.split_at(first_later.unwrap_or(tree.len()));
        Ok(Self {
            before,
            after,
            name,
            is_folder,
            holds: None,
        })
    }

    /// The tree with this object under the name.
    pub fn fill(&self, id: ObjectId) -> Vec<u8> {
        let mode: &[u8] = if self.is_folder {
            b"40000 "
        } else {
            b"100644 "
        };
        [
            self.before,
            mode,
            self.name.as_bytes(),
            b"\0",
            &id.0,
            self.after,
        ]
        .concat()
    }
}

struct Entry<'a> {
    name: &'a [u8],
    is_folder: bool,
    id: ObjectId,
}

/// Also returns the entries after it.
fn first_entry(entries: &[u8]) -> Option<(Entry<'_>, &[u8])> {
    let label = std::ffi::CStr::from_bytes_until_nul(entries)
        .ok()?
        .to_bytes();
    let space = label.iter().position(|byte| *byte == b' ')?;
    let (id, after) = entries[label.len() + 1..].split_first_chunk()?;
    Some((
        Entry {
            name: &label[space + 1..],
            is_folder: label[..space].ends_with(b"40000"),
            id: ObjectId(*id),
        },
        after,
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn trees_come_out_as_libgit2_builds_them() {
        let folder = tempfile::tempdir().unwrap();
        let git = git2::Repository::init_bare(folder.path()).unwrap();
        let (blob, empty) = (
            git.blob(b"x").unwrap(),
            git.treebuilder(None).unwrap().write().unwrap(),
        );
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..50 {
            let (mut builder, mut tree) = (git.treebuilder(None).unwrap(), Vec::new());
            for _ in 0..30 {
                // The dot and the dash sort before the slash, and the others after it.
                let tail: String = (0..rng.usize(..3))
                    .filter_map(|_| rng.choice(['.', '-', '0', 'a']))
                    .collect();
                let name = format!("a{tail}");
                let known = builder.get(&name).unwrap().map(|entry| entry.id());
                let is_folder = known.map_or(rng.bool(), |id| id == empty);
                let (id, mode) = if is_folder {
                    (empty, 0o040000)
                } else {
                    (blob, 0o100644)
                };
                let slot = Slot::find(&tree, &name, is_folder).unwrap();
                assert_eq!(slot.holds, known.map(ObjectId::from));
                tree = slot.fill(id.into());
                builder.insert(&name, id, mode).unwrap();
            }
            assert_eq!(
                Object::new(Kind::Tree, tree).id,
                builder.write().unwrap().into()
            );
        }
    }

    #[test]
    fn a_tree_that_is_cut_short_is_an_error() {
        let tree = Slot::find(b"", "a", false).unwrap().fill(ObjectId([7; 20]));
        for length in 1..tree.len() {
            assert!(Slot::find(&tree[..length], "b", false).is_err(), "{length}");
        }
    }
}
