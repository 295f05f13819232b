//! Git's objects as bytes, without libgit2.
//!
//! This is only as much of git's format as adding a file to a tree takes: hashing an object,
//! finding a commit's tree, and putting an entry into a tree. Ids are always SHA-1.

use std::ffi::CStr;
use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Result};
use data_encoding::HEXLOWER;
use sha1::{Digest, Sha1};

/// The length of an object's id in bytes, and in hex digits.
pub const HASH_LENGTH: usize = 20;
pub const HEX_LENGTH: usize = 2 * HASH_LENGTH;

/// An object's id. Unlike a [`git2::Oid`], it can be made without starting libgit2.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectId(pub [u8; HASH_LENGTH]);

impl fmt::Display for ObjectId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&HEXLOWER.encode(&self.0))
    }
}

impl FromStr for ObjectId {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let bytes = HEXLOWER.decode(text.as_bytes())?;
        Ok(Self(bytes.as_slice().try_into()?))
    }
}

impl From<git2::Oid> for ObjectId {
    fn from(id: git2::Oid) -> Self {
        let mut bytes = [0; HASH_LENGTH];
        bytes.copy_from_slice(&id.as_bytes()[..HASH_LENGTH]);
        Self(bytes)
    }
}

impl TryFrom<ObjectId> for git2::Oid {
    type Error = git2::Error;

    fn try_from(id: ObjectId) -> Result<Self, git2::Error> {
        Self::from_bytes(&id.0)
    }
}

/// The kinds of object, with the numbers that they have in a pack.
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
        let header = format!("{} {}\0", kind.as_str(), content.len());
        let hash = Sha1::new()
            .chain_update(header)
            .chain_update(&content)
            .finalize();
        Self {
            id: ObjectId(hash.into()),
            kind,
            content,
        }
    }
}

pub fn tree_of_commit(commit: &[u8]) -> Result<ObjectId> {
    let hex = commit
        .strip_prefix(b"tree ")
        .and_then(|rest| rest.get(..HEX_LENGTH))
        .context("a commit names no tree")?;
    std::str::from_utf8(hex)?.parse()
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum EntryKind {
    File,
    Folder,
}

/// The position in a tree at which a name is, or at which the name would go.
pub struct TreeSlot<'a> {
    entries_before: &'a [u8],
    entries_after: &'a [u8],
    name: &'a str,
    kind: EntryKind,
    /// The object that the tree has under the name now.
    pub existing: Option<ObjectId>,
}

impl<'a> TreeSlot<'a> {
    pub fn find(tree: &'a [u8], name: &'a str, kind: EntryKind) -> Result<Self> {
        let mut insert_at = None;
        let mut offset = 0;

        // The search goes on past the sorted position: an entry of the same name but of the other
        // kind sorts elsewhere.
        while offset < tree.len() {
            let entry = parse_entry(&tree[offset..]).context("a tree is malformed")?;
            if entry.name == name.as_bytes() {
                return Ok(Self {
                    entries_before: &tree[..offset],
                    entries_after: &tree[offset + entry.length..],
                    name,
                    kind,
                    existing: Some(entry.id),
                });
            }
            if insert_at.is_none()
                && sort_key(entry.name, entry.kind).gt(sort_key(name.as_bytes(), kind))
            {
                insert_at = Some(offset);
            }
            offset += entry.length;
        }

        let (entries_before, entries_after) = tree.split_at(insert_at.unwrap_or(tree.len()));
        Ok(Self {
            entries_before,
            entries_after,
            name,
            kind,
            existing: None,
        })
    }

    /// Returns the content of a new tree, which has the object under the slot's name.
    pub fn tree_with(&self, id: ObjectId) -> Vec<u8> {
        let mode: &[u8] = match self.kind {
            EntryKind::File => b"100644 ",
            EntryKind::Folder => b"40000 ",
        };
        [
            self.entries_before,
            mode,
            self.name.as_bytes(),
            b"\0",
            &id.0,
            self.entries_after,
        ]
        .concat()
    }
}

/// Git sorts a folder as if its name ended in a slash.
fn sort_key(name: &[u8], kind: EntryKind) -> impl Iterator<Item = &u8> {
    let suffix: &[u8] = match kind {
        EntryKind::File => b"",
        EntryKind::Folder => b"/",
    };
    name.iter().chain(suffix)
}

struct TreeEntry<'a> {
    name: &'a [u8],
    kind: EntryKind,
    id: ObjectId,
    /// How many bytes of the tree the entry takes.
    length: usize,
}

/// Parses the first of a tree's entries, which has the form `<mode> <name>\0<id>`.
fn parse_entry(entries: &[u8]) -> Option<TreeEntry<'_>> {
    let mode_and_name = CStr::from_bytes_until_nul(entries).ok()?.to_bytes();
    let space = mode_and_name.iter().position(|byte| *byte == b' ')?;
    let mode = &mode_and_name[..space];
    let kind = if mode.ends_with(b"40000") {
        EntryKind::Folder
    } else {
        EntryKind::File
    };

    let id_offset = mode_and_name.len() + 1;
    let id = entries[id_offset..].first_chunk()?;

    Some(TreeEntry {
        name: &mode_and_name[space + 1..],
        kind,
        id: ObjectId(*id),
        length: id_offset + HASH_LENGTH,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The dot and the dash sort before the slash, and the other characters after it.
    fn random_name(rng: &mut fastrand::Rng) -> String {
        let mut name = "a".to_owned();
        for _ in 0..rng.usize(..3) {
            name.push(rng.choice(['.', '-', '0', 'a']).unwrap());
        }
        name
    }

    #[test]
    fn trees_come_out_as_libgit2_builds_them() {
        let folder = tempfile::tempdir().unwrap();
        let git = git2::Repository::init_bare(folder.path()).unwrap();
        let blob = git.blob(b"x").unwrap();
        let empty_tree = git.treebuilder(None).unwrap().write().unwrap();
        let mut rng = fastrand::Rng::with_seed(1);

        for _ in 0..50 {
            let mut builder = git.treebuilder(None).unwrap();
            let mut tree = Vec::new();

            for _ in 0..30 {
                let name = random_name(&mut rng);
                let existing = builder.get(&name).unwrap().map(|entry| entry.id());
                let random_object = if rng.bool() { empty_tree } else { blob };
                let id = existing.unwrap_or(random_object);
                let (kind, mode) = if id == empty_tree {
                    (EntryKind::Folder, 0o040000)
                } else {
                    (EntryKind::File, 0o100644)
                };

                let slot = TreeSlot::find(&tree, &name, kind).unwrap();
                assert_eq!(slot.existing, existing.map(ObjectId::from));
                tree = slot.tree_with(id.into());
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
        let slot = TreeSlot::find(b"", "a", EntryKind::File).unwrap();
        let tree = slot.tree_with(ObjectId([7; HASH_LENGTH]));

        for length in 1..tree.len() {
            let found = TreeSlot::find(&tree[..length], "b", EntryKind::File);
            assert!(found.is_err(), "{length}");
        }
    }
}
