//! Reading and editing the git hooks of one worktree.
//!
//! Only our own section of git's configuration, and our own marked lines of a file, are ever
//! changed. If adding the hook would mean editing a file of the user's, they get advice instead.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::scripts::{self, PRE_PUSH_FLAG};
use crate::clients::{Version, version_in};
use crate::files::{self, Survive};
use crate::git::Git;
use crate::store::{GitDirs, Store};
use crate::text::region;

const FIRST_GIT_WITH_CONFIG_HOOKS: Version = [2, 54, 0];
const FIRST_GIT_WITH_REFERENCE_TRANSACTION: Version = [2, 28, 0];

const CONFIG_SECTION: &str = "hook.agent-mail";
const HOOK_FILE: &str = "reference-transaction";
const HOOK_FILE_MODE: u32 = 0o755;
const SHEBANG: &[u8] = b"#!/bin/sh\n";

/// What came of adding the hook.
pub enum HookInstallation {
    WasThere,
    /// The text says where the hook was added.
    Added(String),
    /// There is no file or setting that is ours to take. The text says what the user can do.
    Lacking(String),
}

/// The hooks of the worktree that we are in.
pub(super) struct Hooks<'a> {
    pub worktree: &'a Path,
    pub git_dirs: &'a GitDirs,
    /// Where git looks for this worktree's hook files.
    pub folder: PathBuf,
}

impl<'a> Hooks<'a> {
    /// Returns `None` if the project is not a git repository.
    pub fn find(store: &'a Store) -> Result<Option<Self>> {
        let Some(git_dirs) = &store.project.git else {
            return Ok(None);
        };
        let worktree = store.project.worktree();
        let hooks_path = Git::as_configured(worktree)
            .args(["rev-parse", "--git-path", "hooks"])
            .run()?;
        let folder = worktree.join(hooks_path);
        Ok(Some(Self {
            worktree,
            git_dirs,
            folder: folder.canonicalize().unwrap_or(folder),
        }))
    }

    /// The folders that may hold our file. It may lie in `.git/hooks` from before a tool chose
    /// another folder.
    pub fn folders(&self) -> [PathBuf; 2] {
        [self.git_dirs.common.join("hooks"), self.folder.clone()]
    }

    pub fn is_in_git_dir(&self) -> bool {
        let common = self.git_dirs.common.canonicalize();
        common.is_ok_and(|common| self.folder.starts_with(common))
    }

    pub fn has_our_file(&self) -> bool {
        fs::read(self.folder.join(HOOK_FILE)).is_ok_and(|text| region::is_in(&text))
    }

    /// The command of our hook in git's configuration, if it is there.
    pub fn configured_command(&self) -> Option<String> {
        let key = format!("{CONFIG_SECTION}.command");
        self.git_config().arg(key).run().ok()
    }

    /// Whether the user has followed our advice, and calls us from their own `pre-push` hook.
    pub fn is_called_by_users_hook(&self) -> bool {
        fs::read(self.users_pre_push())
            .is_ok_and(|text| String::from_utf8_lossy(&text).contains(PRE_PUSH_FLAG))
    }

    /// Tells the user of `problem`, and how to call us from their own `pre-push` hook.
    pub fn advice(&self, problem: &str) -> String {
        format!(
            "{problem}. For every push to carry mail, update git to 2.54, or add this line to \
             {}:\n    hook-prompt {PRE_PUSH_FLAG} \"$1\" \"$2\" </dev/null || true",
            self.users_pre_push().display()
        )
    }

    /// Adds our hook in the best form that this git has.
    pub fn install(&self) -> Result<HookInstallation> {
        let find_program = scripts::find_program()?;
        let version_text = Git::at(self.worktree).arg("version").run()?;
        let version = version_in(&version_text).unwrap_or_default();

        if version >= FIRST_GIT_WITH_CONFIG_HOOKS {
            for folder in self.folders() {
                remove_from_folder(&folder)?;
            }
            return self.install_in_config(&find_program);
        }

        // The hook file itself stays in both folders, since another worktree may still use it.
        for folder in self.folders() {
            for path in hook_file_and_copies(&folder) {
                if !path.ends_with(HOOK_FILE) {
                    remove_from_file(&path)?;
                }
            }
        }
        self.install_as_file(&find_program, version)
    }

    /// Returns whether git's configuration had our hook.
    pub fn remove_from_config(&self) -> Result<bool> {
        if self.configured_command().is_none() {
            return Ok(false);
        }
        self.git_config()
            .args(["--remove-section", CONFIG_SECTION])
            .run()?;
        Ok(true)
    }

    fn install_in_config(&self, find_program: &str) -> Result<HookInstallation> {
        let command = scripts::pre_push_command(find_program);
        if self.configured_command().as_ref() == Some(&command) {
            return Ok(HookInstallation::WasThere);
        }

        // The command is set first, because git takes an event without a command for an error.
        self.git_config()
            .args([&format!("{CONFIG_SECTION}.command"), &command])
            .run()?;
        self.git_config()
            .args([&format!("{CONFIG_SECTION}.event"), "pre-push"])
            .run()?;
        Ok(HookInstallation::Added(format!(
            "git's setting {CONFIG_SECTION}"
        )))
    }

    fn install_as_file(
        &self,
        find_program: &str,
        git_version: Version,
    ) -> Result<HookInstallation> {
        let path = self.folder.join(HOOK_FILE);
        let old_text = files::read(&path)?.filter(|text| region::is_in(text));
        let is_ours_or_absent = old_text.is_some() || fs::symlink_metadata(&path).is_err();
        let may_write = git_version >= FIRST_GIT_WITH_REFERENCE_TRANSACTION
            && is_ours_or_absent
            && (self.is_in_git_dir() || self.is_generated());
        if !may_write {
            if self.is_called_by_users_hook() {
                return Ok(HookInstallation::WasThere);
            }
            let problem = "no git hook was added, since that would mean editing yours";
            return Ok(HookInstallation::Lacking(self.advice(problem)));
        }

        let lines = scripts::reference_transaction_lines(find_program);
        let base_text = old_text.as_deref().unwrap_or(SHEBANG);
        let new_text = region::with(base_text, &lines, SHEBANG.len());
        if old_text.as_ref() == Some(&new_text) {
            return Ok(HookInstallation::WasThere);
        }

        files::write_with_mode(&path, &new_text, Survive::PowerCut, HOOK_FILE_MODE)?;
        let short_path = path.strip_prefix(self.worktree).unwrap_or(&path);
        Ok(HookInstallation::Added(short_path.display().to_string()))
    }

    fn git_config(&self) -> Git {
        Git::at(self.worktree).args(["config", "--local"])
    }

    /// Whether git ignores the folder. Then a tool such as husky makes it in each clone.
    fn is_generated(&self) -> bool {
        Git::at(self.worktree)
            .args(["check-ignore", "-q"])
            .arg(self.folder.join(HOOK_FILE))
            .run()
            .is_ok()
    }

    /// The file for the user's own `pre-push` lines. The hooks in a generated folder run the hooks
    /// in the folder above.
    fn users_pre_push(&self) -> PathBuf {
        let folder = match self.folder.parent() {
            Some(parent) if parent != self.worktree && self.is_generated() => parent,
            _ => &self.folder,
        };
        folder.join("pre-push")
    }
}

/// Takes our lines out of the hooks in `folder`. Returns whether any hook had them.
pub(super) fn remove_from_folder(folder: &Path) -> Result<bool> {
    let mut has_removed = false;
    for path in hook_file_and_copies(folder) {
        has_removed |= remove_from_file(&path)?;
    }
    Ok(has_removed)
}

/// Hook managers rename the hooks that they find, by adding to their names.
fn hook_file_and_copies(folder: &Path) -> Vec<PathBuf> {
    files::list(folder)
        .unwrap_or_default()
        .into_iter()
        .filter(|name| name.starts_with(HOOK_FILE))
        .map(|name| folder.join(name))
        .filter(|path| path.is_file())
        .collect()
}

/// Takes our lines out of the file, and deletes it if it has no others. Returns whether the file
/// had our lines.
fn remove_from_file(path: &Path) -> Result<bool> {
    let text = fs::read(path).unwrap_or_default();
    if !region::is_in(&text) {
        return Ok(false);
    }

    let rest = region::without(&text);
    if rest == SHEBANG {
        files::remove(path)?;
    } else {
        files::replace_users_file(path, &rest)?;
    }
    Ok(true)
}
