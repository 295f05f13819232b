//! Git's packs. Each step costs what it packs: `git repack`, even a geometric one, walks all of history.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use git2::Oid;

use super::raw_pack;
use super::repo::PACKS;
use crate::files;
use crate::git::Git;

/// A pack's index has 28 bytes an object. This many keep git's memory near 250 MB.
const MOST_INDEX_BYTES: u64 = 28 << 20;

pub struct Packs {
    pub repo_dir: PathBuf,
}

impl Packs {
    fn packs_dir(&self) -> PathBuf {
        self.repo_dir.join(PACKS)
    }

    fn packer(&self) -> Git {
        let git = Git::bare(&self.repo_dir).durable();
        let git = git
            .set("core.packedGitWindowSize", "8m")
            .set("core.packedGitLimit", "48m");
        // We read the indexes that it writes.
        git.set("pack.indexVersion", "2")
            .set("repack.writeBitmaps", "false")
            .set("pack.threads", "1")
    }

    /// The index file of each pack, raw or not.
    pub fn indexes(&self) -> Result<Vec<PathBuf>> {
        let (folder, names) = (self.packs_dir(), files::list(&self.packs_dir())?);
        Ok(names
            .iter()
            .filter(|name| name.ends_with(".idx"))
            .map(|name| folder.join(name))
            .collect())
    }

    /// Returns the new pack's index, once it is safe on disk, or `None` if there was nothing to pack.
    fn write_pack(
        &self,
        flags: impl IntoIterator<Item = impl AsRef<OsStr>>,
        input: String,
    ) -> Result<Option<PathBuf>> {
        let git = self
            .packer()
            .args(["pack-objects", "--non-empty", "--delta-base-offset", "-q"])
            .args(flags);
        let hash = git.arg(format!("{PACKS}/pack")).input(input).run()?;
        files::sync_folder(&self.packs_dir())?;
        Ok((!hash.is_empty()).then(|| self.packs_dir().join(format!("pack-{hash}.idx"))))
    }

    /// Compresses those of the objects that are only raw or loose.
    fn compress(&self, flags: &[&str], input: String) -> Result<Option<PathBuf>> {
        let done = self
            .indexes()?
            .into_iter()
            .filter(|index| !raw_pack::is_raw(index));
        let kept = done
            .filter_map(|index| Some(format!("--keep-pack={}.pack", index.file_stem()?.to_str()?)));
        // A tree's best base is the version next to it, so a short window finds it.
        let flags = flags
            .iter()
            .chain(&["--no-reuse-object", "--window=4"])
            .map(|flag| flag.to_string());
        self.write_pack(kept.chain(flags), input)
    }

    /// Packs the commits since the checkpoint, and replaces the raw packs that were there when `head` was read.
    pub fn pack_new(&self, head: Oid, checkpoint: Option<Oid>, raw: &[PathBuf]) -> Result<()> {
        // The walk tells git each tree's path, by which it finds deltas.
        let range = format!(
            "{head}\n{}",
            checkpoint
                .map(|old| format!("^{old}\n"))
                .unwrap_or_default()
        );
        let packed = self
            .compress(&["--revs"], range)?
            .map(|index| raw_pack::ids_in(&index))
            .transpose()?;
        let packed: HashSet<_> = packed.into_iter().flatten().collect();
        // What is not on the branch may be a purge in the making, or history that the remote still has.
        let mut others = String::new();
        for index in raw {
            others.extend(
                raw_pack::ids_in(index)?
                    .iter()
                    .filter(|id| !packed.contains(id))
                    .map(|id| format!("{id}\n")),
            );
        }
        if !others.is_empty() {
            self.compress(&[], others)?;
        }
        raw.iter().try_for_each(|index| remove_pack(index))?;
        self.drop_loose(|id| packed.contains(&id.into()))
    }

    /// `git prune-packed` would also remove the empty folders, into which a fetch may be about to write.
    fn drop_loose(&self, is_packed: impl Fn(Oid) -> bool) -> Result<()> {
        let mut packed = self
            .loose_objects()?
            .into_iter()
            .filter(|(id, _)| is_packed(*id));
        packed.try_for_each(|(_, path)| files::remove(&path).map(drop))
    }

    /// One pack, with only what the refs reach.
    pub fn pack_all(&self) -> Result<()> {
        self.packer()
            .args(["repack", "-a", "-d", "-q", "-n"])
            .run()?;
        Ok(files::sync_folder(&self.packs_dir())?)
    }

    /// Joins the small packs, and any loose objects, so that each pack is larger than all the smaller ones
    /// together. Returns whether there were any to join.
    pub fn roll_up(&self) -> Result<bool> {
        let mut packs: Vec<(u64, PathBuf)> = self
            .indexes()?
            .into_iter()
            // A fetch marks its pack with `.keep` until a ref reaches it.
            .filter(|path| !raw_pack::is_raw(path) && !path.with_extension("keep").exists())
            .filter(|path| path.with_extension("pack").exists())
            .filter_map(|path| Some((fs::metadata(&path).ok()?.len(), path)))
            .collect();
        packs.sort();
        let (mut total, mut count) = (0, 0);
        for (at, (size, _)) in packs.iter().enumerate() {
            if *size <= total + total / 4 && total + size <= MOST_INDEX_BYTES {
                count = at + 1;
            }
            total += size;
        }
        if count == 0 {
            return Ok(false);
        }

        let mut ids = String::new();
        for (_, index) in packs[..count].iter().rev() {
            let listed = self
                .packer()
                .arg("show-index")
                .input(files::read(index)?.unwrap_or_default())
                .run()?;
            let entries = listed.lines().filter_map(|line| line.split_once(' '));
            let mut entries: Vec<_> = entries
                .map(|(offset, rest)| (offset.parse::<u64>().ok(), rest.get(..40)))
                .collect();
            // In the order of the pack, so that git reads it straight through.
            entries.sort_unstable();
            ids.extend(
                entries
                    .into_iter()
                    .filter_map(|(_, id)| id)
                    .flat_map(|id| [id, "\n"]),
            );
        }
        let loose: HashSet<Oid> = self
            .loose_objects()?
            .into_iter()
            .map(|(id, _)| id)
            .collect();
        ids.extend(loose.iter().map(|id| format!("{id}\n")));
        // The deltas that they have are kept, and no more are looked for.
        let joined = self
            .write_pack(["--window=0"], ids)?
            .filter(|index| index.exists());
        let joined = joined.context("git did not write the joined pack")?;
        packs[..count]
            .iter()
            .filter(|(_, index)| *index != joined)
            .try_for_each(|(_, index)| remove_pack(index))?;
        self.drop_loose(|id| loose.contains(&id))?;
        Ok(true)
    }

    pub fn loose_objects(&self) -> Result<Vec<(Oid, PathBuf)>> {
        let (objects, mut found) = (self.repo_dir.join("objects"), Vec::new());
        for folder in files::list(&objects)?
            .iter()
            .filter(|folder| folder.len() == 2)
        {
            for file in files::list(&objects.join(folder))?
                .iter()
                .filter(|file| file.len() == 38)
            {
                found.extend(
                    format!("{folder}{file}")
                        .parse()
                        .ok()
                        .map(|id| (id, objects.join(folder).join(file))),
                );
            }
        }
        Ok(found)
    }

    /// Removes what a killed fetch or repack leaves among the packs, and git never would: a `.keep`,
    /// which bars its pack from every repack, and the parts of a pack that has no index.
    pub fn drop_leftovers(&self, older_than: Duration) -> Result<()> {
        for path in files::walk(&self.packs_dir()) {
            let is_hidden = path
                .file_name()
                .is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
            let is_leftover = is_hidden
                || path.extension().is_some_and(|end| end == "keep")
                || path
                    .with_extension("idx")
                    .try_exists()
                    .is_ok_and(|has_index| !has_index);
            if is_leftover && files::age(&path).is_some_and(|age| age >= older_than) {
                files::remove(&path)?;
            }
        }
        Ok(())
    }
}

/// The index comes first, since git finds a pack through it.
pub fn pack_files(index: &Path) -> [PathBuf; 3] {
    ["idx", "pack", "rev"].map(|end| index.with_extension(end))
}

fn remove_pack(index: &Path) -> Result<()> {
    pack_files(index)
        .iter()
        .try_for_each(|path| files::remove(path).map(drop))
}
