//! Opening the sealed refs that a fetch has brought, to give the plain refs that a merge reads.
//!
//! First the labels say which batches hold objects that we lack. Those batches are then decrypted
//! into one pack for git. The plain refs are written last, once their objects are there.

use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::io::{Seek, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use git2::{Commit, Oid};
use sha1::{Digest, Sha1};
use sha2::{Digest as _, Sha256};

use super::chain::{Batch, Chain, SealedRef, write_if_changed};
use super::layout::{FIRST_CHUNK_FILE, PACK_SIGNATURE};
use crate::files;
use crate::format::{ChunkPosition, Label, Member, Secrets};
use crate::git::Git;
use crate::model::MachineId;
use crate::store::Database;
use crate::store::database::replay::{first_parents, is_in_history};
use crate::store::history::repo::Repo;
use crate::store::history::{SEALED_MACHINES, Source};

/// Fewer objects than this are written loose, as git's own fetch does.
const MIN_OBJECTS_TO_PACK: u32 = 100;

/// Opens the sealed branch and the machines' refs, and records the result in `chain`.
///
/// A batch that no member has signed is passed over, and so is a batch that was changed or moved.
pub fn open(db: &Database, chain: &mut Chain, secrets: &Secrets, members: &[Member]) -> Result<()> {
    let repo = db.repo()?;
    let mut opener = Opener {
        db,
        repo: &repo,
        secrets,
        members,
        checked_batch: chain.batch.as_ref().map(|batch| batch.sealed.clone()),
        queue: Vec::new(),
        queued: HashSet::new(),
        queued_objects: 0,
    };
    chain.batch = opener.queue_branch(chain.tip.as_deref())?;
    let machines = opener.queue_machine_refs(&mut chain.machines)?;
    opener.unpack_queue()?;

    let branch_head = chain.batch.as_ref().map(|batch| batch.head.as_str());
    set_ref(&repo.dir.join(Source::Remote.reference()), branch_head)?;
    set_plain_machine_refs(&repo, &machines)?;
    chain.machines = machines;
    Ok(())
}

/// Removes the machines' plain refs that an earlier [`open`] wrote, so that no merge takes them in.
pub fn close(db: &Database) -> Result<()> {
    set_plain_machine_refs(&db.repo()?, &BTreeMap::new())
}

/// Writes the plain ref of each machine whose sealed ref was opened, and removes all the others.
fn set_plain_machine_refs(repo: &Repo, machines: &BTreeMap<String, SealedRef>) -> Result<()> {
    let folder = repo.dir.join(Source::Machines.reference());
    let existing = files::list(&folder)?;
    for name in existing.iter().chain(machines.keys()) {
        let path = folder.join(name);
        if !path.is_dir() {
            let head = machines
                .get(name)
                .and_then(|sealed_ref| sealed_ref.head.as_deref());
            set_ref(&path, head)?;
        }
    }
    Ok(())
}

/// Points the ref's file at a commit, or removes the file.
fn set_ref(path: &Path, commit: Option<&str>) -> Result<()> {
    if let Some(commit) = commit {
        write_if_changed(path, format!("{commit}\n").as_bytes())?;
    } else {
        files::remove(path)?;
    }
    Ok(())
}

struct SignedLabel {
    label: Label,
    signer: MachineId,
}

/// One decrypted file of a batch.
struct Chunk {
    /// Only the first chunk has a label.
    label: Option<SignedLabel>,
    pack_bytes: Vec<u8>,
}

struct Opener<'a> {
    db: &'a Database,
    repo: &'a Repo,
    secrets: &'a Secrets,
    members: &'a [Member],
    /// The batch that the last fetch accepted. Every poll meets it again, and need not hash it.
    checked_batch: Option<String>,
    /// The batches whose objects we lack, each after the batches that it builds on.
    queue: Vec<Oid>,
    /// The same batches, as a set.
    queued: HashSet<Oid>,
    /// How many objects the queued batches hold.
    queued_objects: u32,
}

impl Opener<'_> {
    /// Finds the newest valid batch on the sealed branch, and queues it.
    fn queue_branch(&mut self, tip: Option<&str>) -> Result<Option<Batch>> {
        let Some(tip) = tip else {
            return Ok(None);
        };
        let tip = self.repo.git.find_commit(tip.parse()?)?;

        for commit in first_parents(Some(tip)).filter(is_batch) {
            let sealed = commit.id().to_string();
            match self.queue_batch(&commit) {
                Ok(head) => return Ok(Some(Batch { sealed, head })),
                Err(why) => {
                    let why = format!("{why:#}");
                    self.db
                        .damage
                        .report_skipped("a batch on the sealed branch", &sealed, &why)?;
                }
            }
        }
        Ok(None)
    }

    /// Returns all the fetched refs of machines, and queues those that are not open yet. `known`
    /// holds the refs as of the last fetch.
    fn queue_machine_refs(
        &mut self,
        known: &mut BTreeMap<String, SealedRef>,
    ) -> Result<BTreeMap<String, SealedRef>> {
        let repo = self.repo;
        let sealed_folder = repo.dir.join(SEALED_MACHINES);
        let plain_folder = repo.dir.join(Source::Machines.reference());

        let mut machines = BTreeMap::new();
        for name in files::list(&sealed_folder)? {
            if !sealed_folder.join(&name).is_file() {
                continue;
            }
            let Ok(id) = repo.git.refname_to_id(&format!("{SEALED_MACHINES}{name}")) else {
                continue;
            };
            let sealed = id.to_string();

            if let Some(already_open) = known.remove(&name)
                && already_open.sealed == sealed
                && already_open.head.is_some()
                && plain_folder.join(&name).exists()
            {
                machines.insert(name, already_open);
                continue;
            }

            let head = match repo.git.find_commit(id) {
                Ok(commit) => self.queue_batch(&commit).ok(),
                Err(_) => None,
            };
            machines.insert(name, SealedRef { sealed, head });
        }
        Ok(machines)
    }

    /// Queues a batch and the batches that it builds on, as far back as we lack their objects.
    /// Returns the batch's plain commit.
    ///
    /// Only this batch must be a member's: the signature also vouches for the earlier batches.
    fn queue_batch(&mut self, commit: &Commit) -> Result<String> {
        let SignedLabel { mut label, signer } = self.read_label(commit)?;
        let is_member = self.members.iter().any(|member| member.machine == signer);
        ensure!(is_member, "its machine is not a member");
        let head = label.head.clone();

        let mut lacking = Vec::new();
        let mut id = commit.id();
        while !self.queued.contains(&id) && !self.has_objects_of(label.head.parse()?)? {
            lacking.push((id, label.objects));
            let Some(earlier) = label.follows else {
                break;
            };
            id = earlier.parse()?;
            label = self.read_label(&self.repo.git.find_commit(id)?)?.label;
        }

        for (id, objects) in lacking.into_iter().rev() {
            self.queued_objects = self.queued_objects.saturating_add(objects);
            self.queued.insert(id);
            self.queue.push(id);
        }
        Ok(head)
    }

    /// Whether we have a plain commit and all that it reaches. Only what our own branch reaches is
    /// known to be whole.
    fn has_objects_of(&self, head: Oid) -> Result<bool> {
        let ours = self.repo.head()?;
        let Ok(commit) = self.repo.git.find_commit(head) else {
            return Ok(false);
        };
        // A machine's ref adds one commit and no file, so it is whole if its parent is.
        if let Some(parent) = parent_with_same_tree(&commit)
            && is_in_history(self.repo, parent, ours)
        {
            return Ok(true);
        }
        Ok(is_in_history(self.repo, head, ours))
    }

    /// Reads a batch's label, and checks that the batch has the objects that were signed. Whoever
    /// once had the secret could seal other objects behind the same label.
    fn read_label(&self, commit: &Commit) -> Result<SignedLabel> {
        let first_chunk = self.read_chunk(commit, 0)?;
        let signed = first_chunk.label.context("it has no label")?;
        if signed.label.sha256.is_none() || self.checked_batch == Some(commit.id().to_string()) {
            return Ok(signed);
        }

        let mut hash = Sha256::new_with_prefix(&first_chunk.pack_bytes);
        for number in 1..commit.tree()?.len() {
            hash.update(&self.read_chunk(commit, number)?.pack_bytes);
        }
        signed.label.check_objects(hash)?;
        Ok(signed)
    }

    fn read_chunk(&self, commit: &Commit, number: usize) -> Result<Chunk> {
        let tree = commit.tree()?;
        let parent = match commit.parent_id(0) {
            Ok(id) => id.to_string(),
            Err(_) => String::new(),
        };
        let spot = ChunkPosition {
            parent: &parent,
            number,
            of: tree.len(),
        };

        let entry = tree
            .get_name(&number.to_string())
            .context("a chunk is missing")?;
        let sealed_bytes = self.repo.read(entry.id())?;
        let mut bytes = self.secrets.open(&spot, &sealed_bytes)?;
        if number > 0 {
            return Ok(Chunk {
                label: None,
                pack_bytes: bytes,
            });
        }

        let verified = self.secrets.label(&spot, &bytes)?;
        Ok(Chunk {
            label: Some(SignedLabel {
                label: verified.label,
                signer: verified.signer,
            }),
            pack_bytes: bytes.split_off(verified.objects_start),
        })
    }

    /// Gives all the queued batches to git as one pack, so that a join starts only one process.
    fn unpack_queue(&self) -> Result<()> {
        if self.queued_objects == 0 {
            return Ok(());
        }
        let pack = self.write_pack()?;

        // Git cannot index a pack that holds the base of a delta twice, but it can unpack the pack.
        if self.queued_objects >= MIN_OBJECTS_TO_PACK
            && self
                .feed_to_git(&pack, &["index-pack", "--stdin", "--fix-thin"])
                .is_ok()
        {
            return Ok(());
        }
        self.feed_to_git(&pack, &["unpack-objects", "-q"])
    }

    /// Decrypts the queued batches into a temporary file, with a pack's header and checksum.
    fn write_pack(&self) -> Result<File> {
        let mut pack = self.db.attachments.temporary_file()?;
        let mut checksum = Sha1::new();

        let header = [PACK_SIGNATURE, &self.queued_objects.to_be_bytes()].concat();
        checksum.update(&header);
        pack.write_all(&header)?;

        for id in &self.queue {
            let commit = self.repo.git.find_commit(*id)?;
            for number in 0..commit.tree()?.len() {
                let chunk = self
                    .read_chunk(&commit, number)
                    .with_context(|| format!("the sealed commit {id} is damaged"))?;
                checksum.update(&chunk.pack_bytes);
                pack.write_all(&chunk.pack_bytes)?;
            }
        }

        pack.write_all(&checksum.finalize())?;
        Ok(pack)
    }

    fn feed_to_git(&self, pack: &File, arguments: &[&str]) -> Result<()> {
        let mut input = pack.try_clone()?;
        input.rewind()?;
        Git::bare(&self.repo.dir)
            .set("core.deltaBaseCacheLimit", "32m")
            .args(arguments)
            .input_file(input)
            .run()?;
        Ok(())
    }
}

fn is_batch(commit: &Commit) -> bool {
    commit
        .tree()
        .is_ok_and(|tree| tree.get_name(FIRST_CHUNK_FILE).is_some())
}

/// The commit's only parent, if the commit changes no file. The commit of a machine's ref is such a
/// commit.
pub(super) fn parent_with_same_tree(commit: &Commit) -> Option<Oid> {
    if commit.parent_count() != 1 {
        return None;
    }
    let parent = commit.parent(0).ok()?;
    if parent.tree_id() != commit.tree_id() {
        return None;
    }
    Some(parent.id())
}
