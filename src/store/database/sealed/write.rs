//! Making the commits of a sealed branch.
//!
//! No sealed commit holds or names a plain object, so pushing one sends nothing in the clear. A
//! batch holds only the objects that the batch before it lacks.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};

use anyhow::Result;
use data_encoding::HEXLOWER;
use git2::Oid;
use sha2::{Digest, Sha256};

use super::chain::{Batch, Chain};
use super::layout::{
    ASK_FILE, CHANGE_FILE, CHUNK_BYTES, PACK_CHECKSUM_BYTES, PACK_HEADER_BYTES, PACK_SIGNATURE,
};
use super::open::parent_with_same_tree;
use crate::files::{self, Survive};
use crate::format::{ChunkPosition, Label, Roster, Secrets, Statement};
use crate::git::Git;
use crate::store::Database;
use crate::store::history::SEALED_BRANCH;
use crate::store::history::commit::commit_tree;
use crate::store::history::repo::{FILE_MODE, Repo};

/// Adds commits to a chain. No ref moves until [`Writer::note_pushed`].
pub struct Writer<'a> {
    db: &'a Database,
    repo: Repo,
    /// The parent of the next commit.
    tip: Option<String>,
    /// The batch that the next batch builds on.
    batch: Option<Batch>,
    /// How many of the roster's changes the chain had at the start.
    changes_in_chain: usize,
}

impl<'a> Writer<'a> {
    pub fn on(db: &'a Database, chain: &Chain) -> Result<Self> {
        Ok(Self {
            db,
            repo: db.repo()?,
            tip: chain.tip.clone(),
            batch: chain.batch.clone(),
            changes_in_chain: chain.changes,
        })
    }

    /// Appends a request to join, and returns its commit.
    pub fn append_join_request(&mut self, ask: &Statement) -> Result<String> {
        self.append_statement(ASK_FILE, ask)
    }

    /// Appends the roster's changes that the chain lacks, and returns the last commit.
    pub fn append_changes(&mut self, roster: &Roster) -> Result<String> {
        for change in roster.changes().iter().skip(self.changes_in_chain) {
            self.append_statement(CHANGE_FILE, change)?;
        }
        Ok(self.tip.clone().unwrap_or_default())
    }

    /// Appends the roster's changes that the chain lacks, and then a batch that brings the chain up
    /// to the plain commit `head`. Returns the batch's commit.
    pub fn append_batch(
        &mut self,
        roster: &Roster,
        secrets: &Secrets,
        head: &str,
    ) -> Result<String> {
        self.append_changes(roster)?;

        let sealed = self.commit_side_batch(secrets, head)?;
        self.tip = Some(sealed.clone());
        self.batch = Some(Batch {
            sealed: sealed.clone(),
            head: head.to_owned(),
        });
        Ok(sealed)
    }

    /// Commits a batch for the plain commit `head`, and returns the batch's commit. The next commit
    /// does not build on this batch, which suits a machine's ref.
    pub fn commit_side_batch(&self, secrets: &Secrets, head: &str) -> Result<String> {
        let mut pack = self.pack_new_objects(head)?;
        let body_length = pack.metadata()?.len() - PACK_HEADER_BYTES - PACK_CHECKSUM_BYTES;
        let sha256 = hash_objects(&mut pack, body_length)?;
        let label = Label {
            head: head.to_owned(),
            follows: self.batch.as_ref().map(|batch| batch.sealed.clone()),
            objects: read_object_count(&mut pack)?,
            sha256: Some(sha256),
        };

        let mut body = pack.take(body_length);
        // Even a pack with no objects needs one chunk, for the label.
        let chunk_count = body_length.div_ceil(CHUNK_BYTES).max(1) as usize;
        let mut chunks = Vec::new();
        for number in 0..chunk_count {
            let spot = ChunkPosition {
                parent: self.tip.as_deref().unwrap_or_default(),
                number,
                of: chunk_count,
            };
            let mut bytes = if number == 0 {
                secrets.sign(&spot, &label, self.db.keys.key()?)?
            } else {
                Vec::new()
            };
            body.by_ref().take(CHUNK_BYTES).read_to_end(&mut bytes)?;

            let blob = self.repo.git.blob(&secrets.seal(&spot, &bytes)?)?;
            chunks.push((number.to_string(), blob));
        }
        self.commit_files(&chunks)
    }

    /// Records that the remote has accepted the branch, so that the next fetch does not download
    /// the same commits.
    pub fn record_pushed(&self) -> Result<()> {
        let Some(tip) = &self.tip else {
            return Ok(());
        };
        let path = self.repo.dir.join(SEALED_BRANCH);
        files::write(&path, format!("{tip}\n").as_bytes(), Survive::Kill)
    }

    /// Packs the objects that `head` adds to the last batch into a temporary file. An object is
    /// stored as a delta on an earlier object where that is shorter.
    fn pack_new_objects(&self, head: &str) -> Result<File> {
        let mut pack = self.db.attachments.temporary_file()?;
        let commit = self.repo.git.find_commit(head.parse()?)?;
        let base = self.batch.as_ref().map(|batch| batch.head.as_str());

        // Every push has a commit that adds only a machine's presence. Packing that one object is
        // not worth starting a process.
        if let Some(parent) = parent_with_same_tree(&commit)
            && base == Some(parent.to_string().as_str())
        {
            let mut builder = self.repo.git.packbuilder()?;
            builder.insert_object(commit.id(), None)?;
            let mut bytes = git2::Buf::new();
            builder.write_buf(&mut bytes)?;
            pack.write_all(&bytes)?;
            return Ok(pack);
        }

        let revisions = match base {
            Some(base) => format!("{head}\n^{base}\n"),
            None => format!("{head}\n"),
        };
        // New objects may still be in raw packs, and git would copy those uncompressed. A first batch
        // is the whole history, most of which is compressed already.
        let reuse = match base {
            Some(_) => "--no-reuse-object",
            None => "--reuse-object",
        };
        Git::bare(&self.repo.dir)
            .set("core.bigFileThreshold", "512k")
            .set("pack.threads", "1")
            .args(["pack-objects", "--revs", "--thin", reuse])
            .args(["--delta-base-offset", "--stdout", "-q"])
            .input(revisions)
            .output_file(pack.try_clone()?)
            .run()?;
        Ok(pack)
    }

    fn append_statement(&mut self, file: &str, statement: &Statement) -> Result<String> {
        let blob = self.repo.git.blob(&serde_json::to_vec(statement)?)?;
        let commit = self.commit_files(&[(file.to_owned(), blob)])?;
        self.tip = Some(commit.clone());
        Ok(commit)
    }

    /// Makes a commit on top of the tip that has only these files, each a name and a blob.
    fn commit_files(&self, files: &[(String, Oid)]) -> Result<String> {
        let mut tree = self.repo.git.treebuilder(None)?;
        for (name, blob) in files {
            tree.insert(name, *blob, FILE_MODE)?;
        }

        let mut parents = Vec::new();
        if let Some(tip) = &self.tip {
            parents.push(tip.parse()?);
        }
        let commit = commit_tree(
            &self.repo,
            tree.write()?,
            &parents,
            "sealed\n",
            (self.db.clock)(),
        )?;
        Ok(commit.to_string())
    }
}

/// Reads the number of objects from a pack's header, and leaves the file at the first object.
fn read_object_count(pack: &mut File) -> Result<u32> {
    pack.seek(SeekFrom::Start(PACK_SIGNATURE.len() as u64))?;
    let mut count = [0; 4];
    pack.read_exact(&mut count)?;
    Ok(u32::from_be_bytes(count))
}

/// The SHA-256 of a pack without its header and checksum, which leaves `length` bytes.
fn hash_objects(pack: &mut File, length: u64) -> Result<String> {
    pack.seek(SeekFrom::Start(PACK_HEADER_BYTES))?;
    let mut objects = pack.take(length);

    let mut hash = Sha256::new();
    let mut chunk = Vec::new();
    while objects.by_ref().take(CHUNK_BYTES).read_to_end(&mut chunk)? > 0 {
        hash.update(&chunk);
        chunk.clear();
    }
    Ok(HEXLOWER.encode(&hash.finalize()))
}
