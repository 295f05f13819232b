//! The store's bare repository: making and opening it, moving its branch, and comparing trees.
//!
//! libgit2 opens this repository and no other, and is kept from the user's git settings. The branch
//! is read and written as a plain file, so that a usual send need not start libgit2.

use std::path::{Path, PathBuf};
use std::sync::Once;

use anyhow::{Context, Result, ensure};
use git2::{
    ConfigLevel, ErrorClass, ErrorCode, ObjectType, Oid, Repository, RepositoryOpenFlags, Tree,
    TreeEntry,
};

use super::objects::ObjectId;
use crate::files::{self, Survive};
use crate::limits;
use crate::model::Id;

pub const BRANCH: &str = "refs/heads/agent-mail";
pub const PACKS_FOLDER: &str = "objects/pack";
pub const FILE_MODE: i32 = 0o100644;
pub const TREE_MODE: i32 = 0o040000;

/// A walk enters no more folders than this, however deep a remote's tree is nested.
const MAX_FOLDER_DEPTH: usize = 8;

const MIB: usize = 1 << 20;

/// Git's own housekeeping stays off: only our maintenance knows when the spool may be emptied.
const CONFIG: &str = "[core]\n\
                      \trepositoryformatversion = 0\n\
                      \tbare = true\n\
                      \tlogAllRefUpdates = false\n\
                      [gc]\n\
                      \tauto = 0\n\
                      [maintenance]\n\
                      \tauto = false\n";

/// Reads the branch's commit without libgit2. Returns `None` if the ref is damaged, or if git has
/// packed the ref.
pub fn read_head_file(dir: &Path) -> Result<Option<ObjectId>> {
    let Some(bytes) = files::read(&dir.join(BRANCH))? else {
        return Ok(None);
    };
    let Ok(hex) = std::str::from_utf8(bytes.trim_ascii()) else {
        return Ok(None);
    };
    Ok(hex.parse().ok())
}

/// Moves the branch. The caller holds the store's lock. Git's own lock on the ref is not taken,
/// since a kill would leave git's lock file behind.
pub fn set_head(dir: &Path, commit: impl Into<ObjectId>) -> Result<()> {
    let line = format!("{}\n", commit.into());
    files::write(&dir.join(BRANCH), line.as_bytes(), Survive::Kill)
}

/// Whether a merge failed because libgit2 cannot parse a commit or a tree of the other history.
pub fn is_malformed(error: &anyhow::Error) -> bool {
    let Some(git_error) = error.downcast_ref::<git2::Error>() else {
        return false;
    };
    matches!(
        git_error.class(),
        ErrorClass::Invalid | ErrorClass::Object | ErrorClass::Tree
    )
}

pub struct Repo {
    pub git: Repository,
    pub dir: PathBuf,
}

impl Repo {
    pub fn open(dir: &Path) -> Result<Self> {
        configure_libgit2_once();

        // We never write `commondir`. libgit2 would follow that file to another repository's
        // branch, which we would then push.
        let commondir = dir.join("commondir");
        if commondir.exists() {
            files::remove(&commondir)?;
        }

        let flags = RepositoryOpenFlags::NO_SEARCH
            | RepositoryOpenFlags::BARE
            | RepositoryOpenFlags::NO_DOTGIT;
        let ceiling_dirs: [&str; 0] = [];
        let git = Repository::open_ext(dir, flags, ceiling_dirs)
            .context("cannot open the mail repository")?;
        Ok(Self {
            git,
            dir: dir.to_owned(),
        })
    }

    /// Makes whatever is missing or wrong of an empty repository, and opens the repository.
    pub fn create(dir: &Path) -> Result<Self> {
        files::make_folder(&dir.join(PACKS_FOLDER), Survive::PowerCut)?;
        files::make_folder(&dir.join("refs/heads"), Survive::PowerCut)?;
        write_if_different(&dir.join("HEAD"), &format!("ref: {BRANCH}\n"))?;
        write_if_different(&dir.join("config"), CONFIG)?;
        Self::open(dir)
    }

    pub fn head(&self) -> Result<Oid> {
        Ok(self.git.refname_to_id(BRANCH)?)
    }

    pub fn tree_of(&self, commit: Oid) -> Result<Tree<'_>> {
        Ok(self.git.find_commit(commit)?.tree()?)
    }

    /// Whether the tree has an entry at the path. A missing object on the way is an error.
    pub fn contains(&self, tree: &Tree, path: &str) -> Result<bool> {
        match tree.get_path(Path::new(path)) {
            Ok(_) => Ok(true),
            Err(error)
                if error.code() == ErrorCode::NotFound && error.class() == ErrorClass::Tree =>
            {
                Ok(false)
            }
            Err(error) => Err(error.into()),
        }
    }

    /// Reads an event's bytes. The size is checked first, so a huge blob is never loaded.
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
        let mut events = Vec::new();
        self.for_each_added(Some(old), new, "", &mut |path, entry| {
            if let Some(id) = Id::in_path(path) {
                events.push((id, entry.id()));
            }
            Ok(())
        })?;
        Ok(events)
    }

    /// Writes the tree of the files that are the same in both trees, or returns `None` if there are
    /// no such files. The cost grows only with what differs.
    ///
    /// This serves to drop a remote's invalid files, and to test whether one commit has all the
    /// events of another.
    pub fn common_tree(&self, left: &Tree, right: &Tree) -> Result<Option<Oid>> {
        let mut builder = self.git.treebuilder(None)?;
        for entry in left {
            if let Some(other) = right.get_name_bytes(entry.name_bytes())
                && let Some(shared) = self.intersect_entries(&entry, &other)?
            {
                builder.insert(entry.name_bytes(), shared, entry.filemode())?;
            }
        }

        if builder.is_empty() {
            return Ok(None);
        }
        Ok(Some(builder.write()?))
    }

    /// The object that holds what two entries of the same name share, if they share anything. For
    /// two folders that differ, this may write a new tree.
    fn intersect_entries(&self, left: &TreeEntry, right: &TreeEntry) -> Result<Option<Oid>> {
        if left.id() == right.id() {
            return Ok(Some(left.id()));
        }
        if !is_folder(left) || !is_folder(right) {
            return Ok(None);
        }

        let left_tree = self.git.find_tree(left.id())?;
        let right_tree = self.git.find_tree(right.id())?;
        self.common_tree(&left_tree, &right_tree)
    }

    /// Visits each file of `new` that is missing or different in `old`. `prefix` is the path of
    /// both trees. A folder that is nested too deeply is visited as if it were a file. The cost
    /// grows only with what differs.
    pub fn for_each_added(
        &self,
        old: Option<&Tree>,
        new: &Tree,
        prefix: &str,
        visit: &mut dyn FnMut(&str, &TreeEntry) -> Result<()>,
    ) -> Result<()> {
        let depth = prefix.matches('/').count();

        for entry in new {
            let old_entry = old.and_then(|tree| tree.get_name_bytes(entry.name_bytes()));
            if let Some(old_entry) = &old_entry
                && old_entry.id() == entry.id()
            {
                continue;
            }

            let path = format!("{prefix}{}", String::from_utf8_lossy(entry.name_bytes()));
            if !is_folder(&entry) || depth >= MAX_FOLDER_DEPTH {
                visit(&path, &entry)?;
                continue;
            }

            let old_subtree = match old_entry {
                Some(old_entry) if is_folder(&old_entry) => {
                    Some(self.git.find_tree(old_entry.id())?)
                }
                _ => None,
            };
            let new_subtree = self.git.find_tree(entry.id())?;
            self.for_each_added(
                old_subtree.as_ref(),
                &new_subtree,
                &format!("{path}/"),
                visit,
            )?;
        }
        Ok(())
    }
}

fn is_folder(entry: &TreeEntry) -> bool {
    entry.filemode() == TREE_MODE
}

fn write_if_different(path: &Path, content: &str) -> Result<()> {
    if files::read(path)?.as_deref() == Some(content.as_bytes()) {
        return Ok(());
    }
    files::write(path, content.as_bytes(), Survive::PowerCut)
}

/// Sets libgit2's options, which hold for the whole process.
fn configure_libgit2_once() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        // SAFETY: no other thread uses libgit2 before this closure has run.
        unsafe {
            // The user's settings have no say here, and a typo in them must not stop mail.
            for level in [ConfigLevel::System, ConfigLevel::XDG, ConfigLevel::Global] {
                let _ = git2::opts::set_search_path(level, "");
            }
            let _ = git2::opts::set_verify_owner_validation(false);
            let _ = git2::opts::set_cache_max_size(16 * MIB as isize);

            // Mapped packs count as our memory, and a join reads through all of them.
            let _ = git2::opts::set_mwindow_size(8 * MIB);
            let _ = git2::opts::set_mwindow_mapped_limit(48 * MIB);

            // Raw packs can outnumber the files that a process may have open.
            let _ = git2::opts::set_mwindow_file_limit(64);
        }

        // Strict creation would read back every object that we have only just written.
        git2::opts::strict_object_creation(false);
    });
}
