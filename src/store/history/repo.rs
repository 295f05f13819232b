//! The store's bare repository. libgit2 opens this and nothing else.

use std::path::{Path, PathBuf};
use std::sync::Once;

use anyhow::{Context, Result, ensure};
use git2::{
    ConfigLevel, ErrorCode, ObjectType, Oid, Repository, RepositoryOpenFlags, Tree, TreeEntry,
};

use super::objects::ObjectId;
use crate::files::{self, Survive};
use crate::limits;
use crate::model::Id;

pub const BRANCH: &str = "refs/heads/agent-mail";
pub const PACKS: &str = "objects/pack";
pub const FILE_MODE: i32 = 0o100644;
pub const TREE_MODE: i32 = 0o040000;

/// Git's own housekeeping stays off: ours knows when the spool may go.
const CONFIG: &str = "[core]\n\trepositoryformatversion = 0\n\tbare = true\n\tlogAllRefUpdates = false\n\
                      [gc]\n\tauto = 0\n[maintenance]\n\tauto = false\n";

/// The branch's commit, read without libgit2. `None` if the ref is damaged, or if git has packed it.
pub fn plain_head(dir: &Path) -> Result<Option<ObjectId>> {
    Ok(files::read(&dir.join(BRANCH))?
        .and_then(|text| std::str::from_utf8(text.trim_ascii()).ok()?.parse().ok()))
}

/// The caller holds the store's lock. Git's own lock on the ref is not taken, since a kill would leave it behind.
pub fn set_head(dir: &Path, commit: impl Into<ObjectId>) -> Result<()> {
    files::write(
        &dir.join(BRANCH),
        format!("{}\n", commit.into()).as_bytes(),
        Survive::Kill,
    )
}

pub struct Repo {
    pub git: Repository,
    pub dir: PathBuf,
}

impl Repo {
    pub fn open(dir: &Path) -> Result<Self> {
        static SETUP: Once = Once::new();
        SETUP.call_once(|| {
            // SAFETY: no other thread uses libgit2 before this has run.
            unsafe {
                // The user's settings have no say here, and a typo in them must not stop mail.
                for level in [ConfigLevel::System, ConfigLevel::XDG, ConfigLevel::Global] {
                    let _ = git2::opts::set_search_path(level, "");
                }
                let _ = git2::opts::set_verify_owner_validation(false);
                let _ = git2::opts::set_cache_max_size(16 << 20);
                // Mapped packs count as our memory, and a join reads through all of them.
                let _ = git2::opts::set_mwindow_size(8 << 20);
                let _ = git2::opts::set_mwindow_mapped_limit(48 << 20);
                // Raw packs can outnumber the files that a process may have open.
                let _ = git2::opts::set_mwindow_file_limit(64);
            }
            // It would read back every object that we have only just written.
            git2::opts::strict_object_creation(false);
        });
        // We never write this file. libgit2 would follow it to another repository's branch, and we would push that.
        if dir.join("commondir").exists() {
            files::remove(&dir.join("commondir"))?;
        }
        let flags = RepositoryOpenFlags::NO_SEARCH
            | RepositoryOpenFlags::BARE
            | RepositoryOpenFlags::NO_DOTGIT;
        let git = Repository::open_ext(dir, flags, [] as [&str; 0])
            .context("cannot open the mail repository")?;
        Ok(Self {
            git,
            dir: dir.to_owned(),
        })
    }

    /// Makes whatever is missing of an empty repository.
    pub fn make(dir: &Path) -> Result<Self> {
        for folder in [PACKS, "refs/heads"] {
            files::make_folder(&dir.join(folder), Survive::PowerCut)?;
        }
        for (file, content) in [
            ("HEAD", format!("ref: {BRANCH}\n")),
            ("config", CONFIG.to_owned()),
        ] {
            if files::read(&dir.join(file))?.is_none_or(|found| found != content.as_bytes()) {
                files::write(&dir.join(file), content.as_bytes(), Survive::PowerCut)?;
            }
        }
        Self::open(dir)
    }

    pub fn head(&self) -> Result<Oid> {
        Ok(self.git.refname_to_id(BRANCH)?)
    }

    pub fn tree_of(&self, commit: Oid) -> Result<Tree<'_>> {
        Ok(self.git.find_commit(commit)?.tree()?)
    }

    pub fn contains(&self, tree: &Tree, path: &str) -> Result<bool> {
        match tree.get_path(Path::new(path)) {
            Err(error)
                if error.code() == ErrorCode::NotFound
                    && error.class() == git2::ErrorClass::Tree =>
            {
                Ok(false)
            }
            found => Ok(found.map(|_| true)?),
        }
    }

    /// An event's bytes. The size is checked first, so a huge blob is never loaded.
    pub fn read(&self, blob: Oid) -> Result<Vec<u8>> {
        let objects = self.git.odb()?;
        let (size, kind) = objects.read_header(blob)?;
        ensure!(
            kind == ObjectType::Blob && size <= limits::EVENT,
            "it is not a file within the size limit"
        );
        Ok(objects.read(blob)?.data().to_vec())
    }

    /// The events of `new` that `old` lacks, each with its blob.
    pub fn events_added(&self, old: &Tree, new: &Tree) -> Result<Vec<(Id, Oid)>> {
        let mut found = Vec::new();
        let mut note = |path: &str, entry: &TreeEntry| {
            found.extend(Id::in_path(path).map(|id| (id, entry.id())));
            Ok(())
        };
        self.added(Some(old), new, "", &mut note).map(|()| found)
    }

    /// The tree of the files that both have alike, or `None` if there are none. It costs what differs.
    pub fn common(&self, a: &Tree, b: &Tree) -> Result<Option<Oid>> {
        let mut builder = self.git.treebuilder(None)?;
        for entry in a {
            let Some(other) = b.get_name_bytes(entry.name_bytes()) else {
                continue;
            };
            let shared = match (entry.filemode(), other.filemode()) {
                _ if entry.id() == other.id() => Some(entry.id()),
                (TREE_MODE, TREE_MODE) => self.common(
                    &self.git.find_tree(entry.id())?,
                    &self.git.find_tree(other.id())?,
                )?,
                _ => None,
            };
            shared
                .map(|id| builder.insert(entry.name_bytes(), id, entry.filemode()))
                .transpose()?;
        }
        Ok((!builder.is_empty()).then(|| builder.write()).transpose()?)
    }

    /// Visits each file of `new` that `old` lacks or has otherwise. It costs what differs.
    pub fn added(
        &self,
        old: Option<&Tree>,
        new: &Tree,
        prefix: &str,
        visit: &mut dyn FnMut(&str, &TreeEntry) -> Result<()>,
    ) -> Result<()> {
        for entry in new {
            let before = old.and_then(|tree| tree.get_name_bytes(entry.name_bytes()));
            if before
                .as_ref()
                .is_some_and(|before| before.id() == entry.id())
            {
                continue;
            }
            let path = format!("{prefix}{}", String::from_utf8_lossy(entry.name_bytes()));
            if entry.filemode() == TREE_MODE && prefix.matches('/').count() < 8 {
                let before = before.filter(|before| before.filemode() == TREE_MODE);
                let before = before
                    .map(|before| self.git.find_tree(before.id()))
                    .transpose()?;
                self.added(
                    before.as_ref(),
                    &self.git.find_tree(entry.id())?,
                    &format!("{path}/"),
                    visit,
                )?;
            } else {
                visit(&path, &entry)?;
            }
        }
        Ok(())
    }
}
