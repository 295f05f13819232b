//! Compressing and joining the history's packs.
//!
//! `git repack`, even a geometric one, walks all of history. So the routine steps here give
//! `git pack-objects` just the objects to pack, and cost only what they pack. A new pack is always
//! synced to disk before the files that it replaces are removed. A pack is identified by the path
//! of its index file.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use git2::Oid;

use super::objects::{HEX_LENGTH, ObjectId};
use super::raw_pack;
use super::repo::PACKS_FOLDER;
use crate::files;
use crate::git::Git;

/// Packs are joined only up to this total size of their indexes. An index has 28 bytes for each
/// object, and this many objects keep git's memory near 250 MB.
const MAX_JOINED_INDEX_BYTES: u64 = 28 << 20;

/// A loose object's folder is named after this many digits of the id, and its file after the rest.
const LOOSE_FOLDER_DIGITS: usize = 2;

/// A pack that may be joined with others. The order of the fields makes packs sort by size.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct JoinablePack {
    index_size: u64,
    index: PathBuf,
}

pub struct Packs {
    pub repo_dir: PathBuf,
}

impl Packs {
    fn packs_dir(&self) -> PathBuf {
        self.repo_dir.join(PACKS_FOLDER)
    }

    /// A git command that syncs what it writes, and uses little memory and one core.
    fn git(&self) -> Git {
        Git::bare(&self.repo_dir)
            .durable()
            .set("core.packedGitWindowSize", "8m")
            .set("core.packedGitLimit", "48m")
            // `raw_pack::read_ids` reads the indexes that git writes, and knows only this version.
            .set("pack.indexVersion", "2")
            .set("repack.writeBitmaps", "false")
            .set("pack.threads", "1")
    }

    /// The index file of each pack, raw or not.
    pub fn indexes(&self) -> Result<Vec<PathBuf>> {
        let folder = self.packs_dir();
        let file_names = files::list(&folder)?;
        let indexes = file_names.iter().filter(|name| name.ends_with(".idx"));
        Ok(indexes.map(|name| folder.join(name)).collect())
    }

    /// Runs `git pack-objects`. Returns the new pack's index once the pack is safe on disk, or
    /// `None` if there was nothing to pack.
    fn write_pack(
        &self,
        flags: impl IntoIterator<Item = impl AsRef<OsStr>>,
        input: String,
    ) -> Result<Option<PathBuf>> {
        let hash = self
            .git()
            .args(["pack-objects", "--non-empty", "--delta-base-offset", "-q"])
            .args(flags)
            .arg(format!("{PACKS_FOLDER}/pack"))
            .input(input)
            .run()?;
        files::sync_folder(&self.packs_dir())?;

        if hash.is_empty() {
            return Ok(None);
        }
        Ok(Some(self.packs_dir().join(format!("pack-{hash}.idx"))))
    }

    /// As [`Self::write_pack`], but leaves out the objects that are in a compressed pack already.
    fn compress(&self, extra_flags: &[&str], input: String) -> Result<Option<PathBuf>> {
        let mut flags = Vec::new();
        for index in self.indexes()? {
            if !raw_pack::is_raw(&index)
                && let Some(stem) = index.file_stem().and_then(OsStr::to_str)
            {
                flags.push(format!("--keep-pack={stem}.pack"));
            }
        }
        flags.extend(extra_flags.iter().map(|flag| flag.to_string()));
        flags.push("--no-reuse-object".to_owned());
        // A tree's best base for a delta is the version next to it, which a short window finds.
        flags.push("--window=4".to_owned());

        self.write_pack(flags, input)
    }

    /// Compresses the commits since the checkpoint, and replaces `raw_indexes`: the raw packs that
    /// existed when `head` was read.
    pub fn pack_new(
        &self,
        head: Oid,
        checkpoint: Option<Oid>,
        raw_indexes: &[PathBuf],
    ) -> Result<()> {
        let packed = self.compress_commits(head, checkpoint)?;

        // The objects that are not on the branch are kept too. They may belong to a purge in the
        // making, or to history that the remote still has.
        let mut other_ids = String::new();
        for index in raw_indexes {
            for id in raw_pack::read_ids(index)? {
                if !packed.contains(&id) {
                    other_ids += &format!("{id}\n");
                }
            }
        }
        if !other_ids.is_empty() {
            self.compress(&[], other_ids)?;
        }

        for index in raw_indexes {
            remove_pack(index)?;
        }
        self.remove_loose_objects(|id| packed.contains(&id.into()))
    }

    /// Compresses the commits since the checkpoint, and returns the ids of the packed objects.
    fn compress_commits(&self, head: Oid, checkpoint: Option<Oid>) -> Result<HashSet<ObjectId>> {
        // Walking a range of commits tells git each tree's path, by which git finds deltas.
        let mut range = format!("{head}\n");
        if let Some(checkpoint) = checkpoint {
            range += &format!("^{checkpoint}\n");
        }

        let Some(index) = self.compress(&["--revs"], range)? else {
            return Ok(HashSet::new());
        };
        Ok(raw_pack::read_ids(&index)?.into_iter().collect())
    }

    /// Replaces all packs with one, which has only the objects that the refs reach.
    pub fn pack_all(&self) -> Result<()> {
        self.git().args(["repack", "-a", "-d", "-q", "-n"]).run()?;
        files::sync_folder(&self.packs_dir())?;
        Ok(())
    }

    /// Joins the small packs, and any loose objects, so that each pack is larger than all the
    /// smaller packs together. Returns whether there were any packs to join.
    pub fn roll_up(&self) -> Result<bool> {
        let mut packs = self.joinable_packs()?;
        packs.sort();
        packs.truncate(count_packs_to_join(&packs));
        if packs.is_empty() {
            return Ok(false);
        }

        let mut id_lines = String::new();
        for pack in packs.iter().rev() {
            id_lines += &self.list_ids_in_pack_order(&pack.index)?;
        }
        let loose: HashSet<Oid> = self
            .loose_objects()?
            .into_iter()
            .map(|(id, _)| id)
            .collect();
        for id in &loose {
            id_lines += &format!("{id}\n");
        }

        // With no window, git keeps the deltas that the packs have, and looks for no more.
        let joined = self
            .write_pack(["--window=0"], id_lines)?
            .filter(|index| index.exists())
            .context("git did not write the joined pack")?;

        for pack in &packs {
            if pack.index != joined {
                remove_pack(&pack.index)?;
            }
        }
        self.remove_loose_objects(|id| loose.contains(&id))?;
        Ok(true)
    }

    /// The compressed packs that are complete, and that no fetch is still using.
    fn joinable_packs(&self) -> Result<Vec<JoinablePack>> {
        let mut packs = Vec::new();
        for index in self.indexes()? {
            // A fetch marks its pack with `.keep` until a ref reaches the pack's objects.
            if raw_pack::is_raw(&index) || index.with_extension("keep").exists() {
                continue;
            }
            if index.with_extension("pack").exists()
                && let Ok(metadata) = fs::metadata(&index)
            {
                packs.push(JoinablePack {
                    index_size: metadata.len(),
                    index,
                });
            }
        }
        Ok(packs)
    }

    /// Lists a pack's ids, one to a line, in the order in which the pack stores the objects. Given
    /// that order, git reads the pack straight through.
    fn list_ids_in_pack_order(&self, index: &Path) -> Result<String> {
        let index_bytes = files::read(index)?.unwrap_or_default();
        let listing = self.git().arg("show-index").input(index_bytes).run()?;

        // Each line is `<offset> <id> (<crc>)`.
        let mut entries = Vec::new();
        for line in listing.lines() {
            if let Some((offset, rest)) = line.split_once(' ')
                && let Some(id) = rest.get(..HEX_LENGTH)
            {
                entries.push((offset.parse::<u64>().ok(), id));
            }
        }
        entries.sort_unstable();

        let mut id_lines = String::new();
        for (_, id) in entries {
            id_lines.push_str(id);
            id_lines.push('\n');
        }
        Ok(id_lines)
    }

    /// Each loose object's id and file.
    pub fn loose_objects(&self) -> Result<Vec<(Oid, PathBuf)>> {
        let objects_dir = self.repo_dir.join("objects");
        let mut objects = Vec::new();

        for folder_name in files::list(&objects_dir)? {
            if folder_name.len() != LOOSE_FOLDER_DIGITS {
                continue;
            }
            let folder = objects_dir.join(&folder_name);
            for file_name in files::list(&folder)? {
                let hex = format!("{folder_name}{file_name}");
                if hex.len() == HEX_LENGTH
                    && let Ok(id) = hex.parse()
                {
                    objects.push((id, folder.join(file_name)));
                }
            }
        }
        Ok(objects)
    }

    /// Removes the loose copies of packed objects. `git prune-packed` would also remove the empty
    /// folders, into which a fetch may be about to write.
    fn remove_loose_objects(&self, is_packed: impl Fn(Oid) -> bool) -> Result<()> {
        for (id, path) in self.loose_objects()? {
            if is_packed(id) {
                files::remove(&path)?;
            }
        }
        Ok(())
    }

    /// Removes the files that a killed fetch or repack leaves among the packs, and that git itself
    /// never removes.
    pub fn remove_leftovers(&self, older_than: Duration) -> Result<()> {
        for path in files::walk(&self.packs_dir()) {
            if is_leftover(&path) && files::age(&path).is_some_and(|age| age >= older_than) {
                files::remove(&path)?;
            }
        }
        Ok(())
    }
}

/// How many of the packs, which are sorted from small to large, should be joined. The run ends with
/// the last pack that is at most a quarter larger than all the smaller packs together.
fn count_packs_to_join(packs: &[JoinablePack]) -> usize {
    let mut count = 0;
    let mut smaller_total = 0;

    for (position, pack) in packs.iter().enumerate() {
        let is_small = pack.index_size <= smaller_total + smaller_total / 4;
        let fits_in_memory = smaller_total + pack.index_size <= MAX_JOINED_INDEX_BYTES;
        if is_small && fits_in_memory {
            count = position + 1;
        }
        smaller_total += pack.index_size;
    }
    count
}

/// Whether the file is a hidden temporary file, a `.keep`, which bars its pack from every repack,
/// or part of a pack that has no index.
fn is_leftover(path: &Path) -> bool {
    let is_hidden = path
        .file_name()
        .is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    let is_keep_marker = path
        .extension()
        .is_some_and(|extension| extension == "keep");
    if is_hidden || is_keep_marker {
        return true;
    }
    matches!(path.with_extension("idx").try_exists(), Ok(false))
}

/// The files of one pack. The index comes first, since git finds a pack through its index.
pub fn pack_files(index: &Path) -> [PathBuf; 3] {
    ["idx", "pack", "rev"].map(|extension| index.with_extension(extension))
}

fn remove_pack(index: &Path) -> Result<()> {
    for path in pack_files(index) {
        files::remove(&path)?;
    }
    Ok(())
}
