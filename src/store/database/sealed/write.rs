//! Making the commits of a sealed branch. None of them holds or names a plain object.

use std::io::{Read, Seek, Write};

use anyhow::Result;
use git2::Oid;

use super::{ASK, Batch, CHANGE, CHUNK, Chain, PACK_ENDS};
use crate::files::{self, Survive};
use crate::format::{Label, Roster, Secrets, Spot, Statement};
use crate::git::Git;
use crate::store::Database;
use crate::store::history::SEALED_BRANCH;
use crate::store::history::commit::commit_tree;
use crate::store::history::repo::{FILE_MODE, Repo};

/// Adds commits to a chain. It moves no ref.
pub struct Writer<'a> {
    db: &'a Database,
    repo: Repo,
    tip: Option<String>,
    batch: Option<Batch>,
}

impl<'a> Writer<'a> {
    pub fn on(db: &'a Database, chain: &Chain) -> Result<Self> {
        Ok(Self {
            db,
            repo: db.repo()?,
            tip: chain.tip.clone(),
            batch: chain.batch.clone(),
        })
    }

    pub fn ask(&mut self, ask: &Statement) -> Result<String> {
        self.statement(ASK, ask)
    }

    /// Adds the roster's changes after the first so many, and then what the branch lacks of `head`.
    pub fn branch(
        &mut self,
        (roster, present): (&Roster, usize),
        secrets: &Secrets,
        head: &str,
    ) -> Result<String> {
        roster
            .changes()
            .iter()
            .skip(present)
            .try_for_each(|it| self.statement(CHANGE, it).map(drop))?;
        let sealed = self.aside(secrets, head)?;
        (self.tip, self.batch) = (
            Some(sealed.clone()),
            Some(Batch {
                sealed: sealed.clone(),
                head: head.to_owned(),
            }),
        );
        Ok(sealed)
    }

    /// A batch that the next commit does not build on, as a machine's ref is.
    pub fn aside(&self, secrets: &Secrets, head: &str) -> Result<String> {
        let (mut pack, mut start) = (self.pack(head)?, [0; PACK_ENDS.0 as usize]);
        let length = pack.metadata()?.len() - PACK_ENDS.0 - PACK_ENDS.1;
        pack.rewind().and_then(|()| pack.read_exact(&mut start))?;
        let [.., a, b, c, d] = start;
        let follows = self.batch.as_ref().map(|it| it.sealed.clone());
        let label = Label {
            head: head.to_owned(),
            follows,
            objects: u32::from_be_bytes([a, b, c, d]),
        };
        let (mut objects, mut files, of) = (
            pack.take(length),
            Vec::new(),
            length.div_ceil(CHUNK).max(1) as usize,
        );
        for number in 0..of {
            let spot = Spot {
                parent: self.tip.as_deref().unwrap_or_default(),
                number,
                of,
            };
            let mut bytes = if number == 0 {
                secrets.sign(&spot, &label, self.db.keys.key()?)?
            } else {
                Vec::new()
            };
            objects.by_ref().take(CHUNK).read_to_end(&mut bytes)?;
            files.push((
                number.to_string(),
                self.repo.git.blob(&secrets.seal(&spot, &bytes)?)?,
            ));
        }
        self.commit(&files)
    }

    /// Notes that the remote has taken the branch, so that the next fetch does not bring it back.
    pub fn note_pushed(&self) -> Result<()> {
        let note = |tip| {
            files::write(
                &self.repo.dir.join(SEALED_BRANCH),
                format!("{tip}\n").as_bytes(),
                Survive::Kill,
            )
        };
        self.tip.iter().try_for_each(note)
    }

    /// The objects that `head` adds to the last batch's, as deltas on those where that is shorter.
    fn pack(&self, head: &str) -> Result<std::fs::File> {
        let (mut pack, commit) = (
            self.db.attachments.scratch()?,
            self.repo.git.find_commit(head.parse()?)?,
        );
        let base = self.batch.as_ref().map(|it| it.head.as_str());
        let is_base = |it: git2::Commit| {
            base == Some(&it.id().to_string()) && it.tree_id() == commit.tree_id()
        };
        // Every push has one of these, a machine's presence, and it is not worth a process.
        if commit.parent_count() == 1 && commit.parent(0).is_ok_and(is_base) {
            let (mut builder, mut bytes) = (self.repo.git.packbuilder()?, git2::Buf::new());
            builder
                .insert_object(commit.id(), None)
                .and_then(|()| builder.write_buf(&mut bytes))?;
            return Ok(pack.write_all(&bytes).map(|()| pack)?);
        }
        let range = format!(
            "{head}\n{}",
            base.map(|base| format!("^{base}\n")).unwrap_or_default()
        );
        let git = Git::bare(&self.repo.dir)
            .set("core.bigFileThreshold", "512k")
            .set("pack.threads", "1");
        let git = git.args([
            "pack-objects",
            "--revs",
            "--thin",
            "--delta-base-offset",
            "--stdout",
            "-q",
        ]);
        git.input(range)
            .with_files(None, Some(pack.try_clone()?))
            .run()
            .map(|_| pack)
    }

    fn statement(&mut self, name: &str, statement: &Statement) -> Result<String> {
        let commit = self.commit(&[(
            name.to_owned(),
            self.repo.git.blob(&serde_json::to_vec(statement)?)?,
        )])?;
        Ok(self.tip.insert(commit).clone())
    }

    fn commit(&self, files: &[(String, Oid)]) -> Result<String> {
        let mut tree = self.repo.git.treebuilder(None)?;
        files
            .iter()
            .try_for_each(|(name, blob)| tree.insert(name, *blob, FILE_MODE).map(drop))?;
        let parent = self
            .tip
            .iter()
            .map(|tip| tip.parse())
            .collect::<Result<Vec<Oid>, _>>()?;
        Ok(commit_tree(
            &self.repo,
            tree.write()?,
            &parent,
            "sealed\n",
            (self.db.clock)(),
        )?
        .to_string())
    }
}
