//! From the sealed refs that a fetch has brought to the plain refs that a merge reads.

use std::collections::{BTreeMap, HashSet};
use std::io::{Seek, Write};

use anyhow::{Context, Result, ensure};
use git2::{Commit, Oid};
use sha1::{Digest, Sha1};

use super::chain::line_from;
use super::{Batch, Chain};
use crate::files::{self, Survive};
use crate::format::{Label, Member, Secrets, Spot};
use crate::git::Git;
use crate::model::MachineId;
use crate::store::Database;
use crate::store::history::repo::Repo;
use crate::store::history::{SEALED_MACHINES, Source};

/// Fewer objects than this are written loose, as git's own fetch does.
const FEW: u32 = 100;

/// A batch's label, and who signed it.
type Signed = (Label, MachineId);

struct Opener<'a> {
    repo: &'a Repo,
    secrets: &'a Secrets,
    members: &'a [Member],
    /// The batches whose objects we lack, each after those that it builds on.
    wanted: Vec<Oid>,
    seen: HashSet<Oid>,
    objects: u32,
}

/// Whatever no member has signed is passed over, and so is a commit that was changed or moved.
pub fn open(db: &Database, chain: &mut Chain, secrets: &Secrets, members: &[Member]) -> Result<()> {
    let repo = &db.repo()?;
    let mut opener = Opener {
        repo,
        secrets,
        members,
        wanted: Vec::new(),
        seen: HashSet::new(),
        objects: 0,
    };
    let tip = chain
        .tip
        .as_ref()
        .map(|tip| repo.git.find_commit(tip.parse()?))
        .transpose()?;
    chain.batch = None;
    for commit in
        line_from(tip).filter(|it| it.tree().is_ok_and(|tree| tree.get_name("0").is_some()))
    {
        match opener.want(&commit) {
            Ok(head) => {
                chain.batch = Some(Batch {
                    sealed: commit.id().to_string(),
                    head,
                });
                break;
            }
            Err(why) => db.damage.pass_over(
                "a batch on the sealed branch",
                &commit.id().to_string(),
                &format!("{why:#}"),
            )?,
        }
    }
    let (plain, mut machines) = (repo.dir.join(Source::Machines.reference()), BTreeMap::new());
    let fetched = repo.dir.join(SEALED_MACHINES);
    for name in files::list(&fetched)?
        .into_iter()
        .filter(|name| fetched.join(name).is_file())
    {
        let Ok(id) = repo.git.refname_to_id(&format!("{SEALED_MACHINES}{name}")) else {
            continue;
        };
        let is_open = |(sealed, head): &(String, Option<String>)| {
            *sealed == id.to_string() && head.is_some() && plain.join(&name).exists()
        };
        let open = || {
            (
                id.to_string(),
                repo.git
                    .find_commit(id)
                    .ok()
                    .and_then(|commit| opener.want(&commit).ok()),
            )
        };
        let found = chain
            .machines
            .remove(&name)
            .filter(is_open)
            .unwrap_or_else(open);
        machines.insert(name, found);
    }
    opener.unpack(db)?;

    let point = |path: &std::path::Path, head: Option<&String>| match head
        .map(|head| format!("{head}\n").into_bytes())
    {
        Some(text) if files::read(path)?.as_ref() == Some(&text) => Ok(()),
        Some(text) => files::write(path, &text, Survive::Kill),
        None => files::remove(path).map(drop),
    };
    point(
        &repo.dir.join(Source::Remote.reference()),
        chain.batch.as_ref().map(|it| &it.head),
    )?;
    for name in files::list(&plain)?
        .iter()
        .chain(machines.keys())
        .filter(|name| !plain.join(name).is_dir())
    {
        point(
            &plain.join(name),
            machines.get(name).and_then(|(_, head)| head.as_ref()),
        )?;
    }
    chain.machines = machines;
    Ok(())
}

impl Opener<'_> {
    /// Returns its plain commit. A member's signature also vouches for the batches that it builds on.
    fn want(&mut self, commit: &Commit) -> Result<String> {
        let (mut label, signer) = self.label(commit)?;
        ensure!(
            self.members.iter().any(|it| it.machine == signer),
            "its machine is not a member"
        );
        let (head, mut id, mut wanted) = (label.head.clone(), commit.id(), Vec::new());
        while !self.seen.contains(&id) && !self.has(label.head.parse()?)? {
            wanted.push((id, label.objects));
            let Some(earlier) = label.follows else { break };
            id = earlier.parse()?;
            label = self.label(&self.repo.git.find_commit(id)?)?.0;
        }
        for (id, objects) in wanted.into_iter().rev() {
            self.objects = self.objects.saturating_add(objects);
            self.seen.insert(id);
            self.wanted.push(id);
        }
        Ok(head)
    }

    /// Only what our branch reaches is known to be whole. A machine's ref adds one commit, and no file.
    fn has(&self, head: Oid) -> Result<bool> {
        let (git, ours) = (&self.repo.git, self.repo.head()?);
        let Ok(commit) = git.find_commit(head) else {
            return Ok(false);
        };
        let is_ours = |id| id == ours || git.graph_descendant_of(ours, id).unwrap_or(false);
        let adds_nothing = |parent: Commit| {
            commit.parent_count() == 1
                && parent.tree_id() == commit.tree_id()
                && is_ours(parent.id())
        };
        Ok(commit.parent(0).is_ok_and(adds_nothing) || is_ours(head))
    }

    fn label(&self, commit: &Commit) -> Result<Signed> {
        self.chunk(commit, 0)
            .and_then(|(_, label)| label.context("it has no label"))
    }

    /// Its part of the pack, and if it is the first, the label.
    fn chunk(&self, commit: &Commit, number: usize) -> Result<(Vec<u8>, Option<Signed>)> {
        let (tree, parent) = (
            commit.tree()?,
            commit
                .parent_id(0)
                .map(|id| id.to_string())
                .unwrap_or_default(),
        );
        let (spot, blob) = (
            Spot {
                parent: &parent,
                number,
                of: tree.len(),
            },
            tree.get_name(&number.to_string()),
        );
        let mut bytes = self.secrets.open(
            &spot,
            &self.repo.read(blob.context("a chunk is missing")?.id())?,
        )?;
        if number > 0 {
            return Ok((bytes, None));
        }
        let verified = self.secrets.label(&spot, &bytes)?;
        let objects = bytes.split_off(verified.objects_start);
        Ok((objects, Some((verified.label, verified.signer))))
    }

    /// All the batches go to git as one pack, so that a join starts one process.
    fn unpack(&self, db: &Database) -> Result<()> {
        if self.objects == 0 {
            return Ok(());
        }
        let (mut pack, mut sum) = (db.attachments.scratch()?, Sha1::new());
        let mut add = |bytes: &[u8]| {
            sum.update(bytes);
            pack.write_all(bytes)
        };
        add(&[
            &b"PACK"[..],
            &2u32.to_be_bytes(),
            &self.objects.to_be_bytes(),
        ]
        .concat())?;
        for id in &self.wanted {
            let commit = self.repo.git.find_commit(*id)?;
            for number in 0..commit.tree()?.len() {
                add(&self
                    .chunk(&commit, number)
                    .with_context(|| format!("the sealed commit {id} is damaged"))?
                    .0)?;
            }
        }
        pack.write_all(&sum.finalize())?;
        let git = |arguments: &[&str]| {
            let mut input = pack.try_clone()?;
            input.rewind()?;
            Git::bare(&self.repo.dir)
                .set("core.deltaBaseCacheLimit", "32m")
                .args(arguments)
                .with_files(Some(input), None)
                .run()
        };
        // An index cannot be made of a pack that holds the base of a delta twice.
        let is_packed =
            self.objects >= FEW && git(&["index-pack", "--stdin", "--fix-thin"]).is_ok();
        if is_packed {
            Ok(())
        } else {
            git(&["unpack-objects", "-q"]).map(drop)
        }
    }
}
