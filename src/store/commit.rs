//! One commit for each event, made with git2's tree builder and no index.

use anyhow::{Context, Result};
use git2::{ObjectType, Odb, Oid, Repository, Signature, Tree};

use super::repo::{FILE, FOLDER, Repo};
use crate::event::{Sealed, Time};
use crate::files::{self, Survive};
use crate::text;

impl Repo {
    /// Adds one commit for the event on top of `parent`, unless it is there already.
    pub fn append(&self, parent: Oid, sealed: &Sealed, now: Time) -> Result<Oid> {
        let path = sealed.path();
        let parts: Vec<&str> = path.split('/').collect();
        let memory = Odb::new()?;
        memory.add_new_mempack_backend(1)?;
        match self.insert(&Repository::from_odb(memory)?, Some(&self.tree_of(parent)?), &parts, &sealed.bytes)? {
            Some(tree) => self.commit(tree, &[parent], &commit_message(sealed), Some(sealed), now),
            None => Ok(parent),
        }
    }

    /// Trees are built in `scratch`, a repository in memory.
    fn insert(&self, scratch: &Repository, tree: Option<&Tree>, parts: &[&str], bytes: &[u8]) -> Result<Option<Oid>> {
        let (name, below) = parts.split_first().context("an empty path")?;
        let existing = tree.and_then(|tree| tree.get_name(name));
        let (child, mode) = match existing {
            Some(_) if below.is_empty() => return Ok(None),
            None if below.is_empty() => (self.write_object(ObjectType::Blob, bytes)?, FILE),
            _ => {
                let subtree = existing.map(|entry| self.git.find_tree(entry.id())).transpose()?;
                let Some(child) = self.insert(scratch, subtree.as_ref(), below, bytes)? else { return Ok(None) };
                (child, FOLDER)
            }
        };
        let mut builder = scratch.treebuilder(tree)?;
        builder.insert(name, child, mode)?;
        self.write_object(ObjectType::Tree, scratch.odb()?.read(builder.write()?)?.data()).map(Some)
    }

    pub fn commit(&self, tree: Oid, parents: &[Oid], message: &str, of: Option<&Sealed>, now: Time) -> Result<Oid> {
        let sign = |name: &str, host: &str, time: Time| {
            Signature::new(name, &format!("{name}@{host}"), &git2::Time::new(time.millis() / 1000, 0))
        };
        let committer = sign("agent-mail", "localhost", now)?;
        let author = match of.and_then(|sealed| sealed.event.as_ref().ok()) {
            Some(event) => sign(event.head.actor.as_str(), &event.head.label, event.head.time)?,
            None => committer.clone(),
        };
        let parents = parents.iter().map(|id| self.git.find_commit(*id)).collect::<Result<Vec<_>, _>>()?;
        let parents: Vec<_> = parents.iter().collect();
        let text = self.git.commit_create_buffer(&author, &committer, message, &self.git.find_tree(tree)?, &parents)?;
        self.write_object(ObjectType::Commit, &text)
    }

    /// Writes a loose object with no compression, which is the next repack's job. For each object, libgit2 would
    /// search every pack twice and set up a compressor, and a commit has nine.
    fn write_object(&self, kind: ObjectType, content: &[u8]) -> Result<Oid> {
        let id = Oid::hash_object(kind, content)?;
        let object = [format!("{} {}\0", kind.str(), content.len()).as_bytes(), content].concat();
        let name = id.to_string();
        let path = self.dir.join("objects").join(&name[..2]).join(&name[2..]);
        files::write_with_mode(&path, &stored(&object), Survive::Kill, 0o444).map(|()| id)
    }
}

/// A zlib stream of uncompressed blocks (RFC 1950 and 1951). `bytes` is not empty.
fn stored(bytes: &[u8]) -> Vec<u8> {
    let mut stream = vec![0x78, 0x01];
    let mut blocks = bytes.chunks(u16::MAX.into()).peekable();
    while let Some(block) = blocks.next() {
        let length = block.len() as u16;
        stream.push(blocks.peek().is_none().into());
        stream.extend([length.to_le_bytes(), (!length).to_le_bytes()].as_flattened());
        stream.extend(block);
    }
    stream.extend(adler2::adler32_slice(bytes).to_be_bytes());
    stream
}

/// A subject that says what happened, and trailers for `git log --grep`.
fn commit_message(sealed: &Sealed) -> String {
    let Ok(event) = &sealed.event else {
        return format!("keep {}, which this version cannot read\n\nEvent: {}\n", sealed.id.short(), sealed.id);
    };
    let mut message = format!("{}\n\nEvent: {}\n", text::describe(event), event.id);
    for id in event.what.about() {
        message += &format!("Message: {id}\n");
    }
    if let crate::event::What::Sent(letter) = &event.what
        && let Some(id) = &letter.reply_to
    {
        message += &format!("Reply-To: {id}\n");
    }
    message
}
