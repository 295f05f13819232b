//! The store's bare repository. libgit2 opens this and nothing else.

use std::path::{Path, PathBuf};
use std::sync::Once;

use anyhow::{Context, Result, ensure};
use git2::{ConfigLevel, ErrorCode, ObjectType, Oid, Repository, RepositoryOpenFlags, Signature, Tree};

use crate::event::{Sealed, Time};
use crate::files::{self, Survive};
use crate::{limits, text};

pub const BRANCH: &str = "refs/heads/agent-mail";
pub const FILE: i32 = 0o100644;
pub const FOLDER: i32 = 0o040000;

/// Git's own housekeeping stays off: ours knows when the spool may go.
const CONFIG: &str = "[core]\n\trepositoryformatversion = 0\n\tbare = true\n\tlogAllRefUpdates = false\n\
                      [gc]\n\tauto = 0\n[maintenance]\n\tauto = false\n";

pub struct Repo {
    pub git: Repository,
    dir: PathBuf,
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
                let _ = git2::opts::set_cache_max_size(32 << 20);
            }
            // It would read back every object that we have only just written.
            git2::opts::strict_object_creation(false);
        });
        let flags = RepositoryOpenFlags::NO_SEARCH | RepositoryOpenFlags::BARE | RepositoryOpenFlags::NO_DOTGIT;
        let git = Repository::open_ext(dir, flags, [] as [&str; 0]).context("cannot open the mail repository")?;
        Ok(Self { git, dir: dir.to_owned() })
    }

    /// Makes whatever is missing of an empty repository.
    pub fn make(dir: &Path) -> Result<Self> {
        for folder in ["objects/pack", "refs/heads"] {
            files::make_folder(&dir.join(folder), Survive::PowerCut)?;
        }
        for (file, content) in [("HEAD", format!("ref: {BRANCH}\n")), ("config", CONFIG.to_owned())] {
            if files::read(&dir.join(file))?.is_none_or(|found| found != content.as_bytes()) {
                files::write(&dir.join(file), content.as_bytes(), Survive::PowerCut)?;
            }
        }
        Self::open(dir)
    }

    /// The first commit. It is the same in every store, so all mail histories are related.
    pub fn root(&self) -> Result<Oid> {
        let tree = self.git.treebuilder(None)?.write()?;
        self.commit(tree, &[], "start the mail log\n", None, Time::from_millis(1_767_225_600_000))
    }

    pub fn head(&self) -> Result<Oid> {
        Ok(self.git.refname_to_id(BRANCH)?)
    }

    /// The caller holds the store's lock, so a lock file on the branch is a dead committer's.
    pub fn set_head(&self, commit: Oid) -> Result<()> {
        files::remove(&self.dir.join(format!("{BRANCH}.lock")))?;
        self.git.reference(BRANCH, commit, true, "")?;
        Ok(())
    }

    pub fn tree_of(&self, commit: Oid) -> Result<Tree<'_>> {
        Ok(self.git.find_commit(commit)?.tree()?)
    }

    pub fn contains(&self, tree: &Tree, path: &str) -> Result<bool> {
        match tree.get_path(Path::new(path)) {
            Err(error) if error.code() == ErrorCode::NotFound && error.class() == git2::ErrorClass::Tree => Ok(false),
            found => Ok(found.map(|_| true)?),
        }
    }

    /// An event's bytes. The size is checked first, so a huge blob is never loaded.
    pub fn read(&self, blob: Oid) -> Result<Vec<u8>> {
        let objects = self.git.odb()?;
        let (size, kind) = objects.read_header(blob)?;
        ensure!(kind == ObjectType::Blob && size <= limits::EVENT, "it is not a file within the size limit");
        Ok(objects.read(blob)?.data().to_vec())
    }

    /// Adds one commit for the event on top of `parent`, unless it is there already.
    pub fn append(&self, parent: Oid, sealed: &Sealed, now: Time) -> Result<Oid> {
        let path = sealed.path();
        let parts: Vec<&str> = path.split('/').collect();
        match self.insert(Some(&self.tree_of(parent)?), &parts, &sealed.bytes)? {
            Some(tree) => self.commit(tree, &[parent], &commit_message(sealed), Some(sealed), now),
            None => Ok(parent),
        }
    }

    fn insert(&self, tree: Option<&Tree>, parts: &[&str], bytes: &[u8]) -> Result<Option<Oid>> {
        let (name, below) = parts.split_first().context("an empty path")?;
        let existing = tree.and_then(|tree| tree.get_name(name));
        let (child, mode) = match existing {
            Some(_) if below.is_empty() => return Ok(None),
            None if below.is_empty() => (self.git.blob(bytes)?, FILE),
            _ => {
                let subtree = existing.map(|entry| self.git.find_tree(entry.id())).transpose()?;
                let Some(child) = self.insert(subtree.as_ref(), below, bytes)? else { return Ok(None) };
                (child, FOLDER)
            }
        };
        let mut builder = self.git.treebuilder(tree)?;
        builder.insert(name, child, mode)?;
        Ok(Some(builder.write()?))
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
        Ok(self.git.commit(None, &author, &committer, message, &self.git.find_tree(tree)?, &parents)?)
    }

    /// Visits each file of `new` that `old` lacks or has otherwise. It costs what differs.
    pub fn added(
        &self,
        old: Option<&Tree>,
        new: &Tree,
        prefix: &str,
        visit: &mut dyn FnMut(&str, Oid) -> Result<()>,
    ) -> Result<()> {
        for entry in new {
            let before = old.and_then(|tree| tree.get_name_bytes(entry.name_bytes()));
            if before.as_ref().is_some_and(|before| before.id() == entry.id()) {
                continue;
            }
            let path = format!("{prefix}{}", String::from_utf8_lossy(entry.name_bytes()));
            if entry.filemode() == FOLDER && prefix.matches('/').count() < 8 {
                let before = before.filter(|before| before.filemode() == FOLDER);
                let before = before.map(|before| self.git.find_tree(before.id())).transpose()?;
                self.added(before.as_ref(), &self.git.find_tree(entry.id())?, &format!("{path}/"), visit)?;
            } else {
                visit(&path, entry.id())?;
            }
        }
        Ok(())
    }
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
