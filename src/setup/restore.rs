//! Putting back the hooks that `git clean -x` has removed, and adding them to new worktrees.
//!
//! Without its hooks a session gets no mail and cannot be paused, so every command checks for them.
//! That costs a read of the record, and a look at each file in each worktree. The worker checks too
//! when a session is to be stopped. The sessions that still lack hooks are recorded, so that they are
//! not reported as paused.
//!
//! Only what `msg init` chose is restored: the same clients, and the same paths. A file that is meant
//! to be committed comes and goes with git, and is left alone. So is a file that still has any hook
//! of ours, since the user may have changed it on purpose.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};

use super::handlers::HOOK_PROGRAM;
use super::hooks::{self, ClientFile};
use super::known_paths::{KnownPaths, describe_stale_paths};
use super::record::{self, InstalledHooks, Record};
use super::report::Report;
use crate::clients::{CLIENTS, Client, settings_watch};
use crate::context::Context;
use crate::error::ErrorKind::Failed;
use crate::error::one_line;
use crate::files;
use crate::git::Git;
use crate::model::{Message, Session, Signal};
use crate::store::{Lock, Project, access};

/// A private file of a client that one worktree lacks, or that has lost our hooks.
struct Missing {
    client: &'static Client,
    worktree: PathBuf,
    file: ClientFile,
}

impl Missing {
    fn path(&self) -> PathBuf {
        self.worktree.join(self.file.path())
    }

    /// Whether the session runs no hooks for lack of this file.
    fn disarms(&self, project: &Project, session: &Session) -> bool {
        let install = &self.client.install;
        let has_hooks_elsewhere = session.via.as_deref() == Some("plugin")
            || (install.settings.is_some() && matches!(self.file, ClientFile::Own(_)));
        if session.client != self.client.name || has_hooks_elsewhere {
            return false;
        }

        if let Some(settings) = &install.settings
            && !lacks_hooks(&session.worktree.join(settings.shared))
        {
            return false;
        }
        if install.is_per_worktree {
            self.worktree == session.worktree
        } else {
            self.worktree == project.main
        }
    }
}

/// Restores whatever is missing. What was done, and what could not be, goes into the notes of `cx`.
pub fn restore_hooks(cx: &Context) {
    if let Err(error) = restore_if_missing(cx) {
        cx.add_note(format!(
            "the clients' hooks could not be checked or restored: {}",
            one_line(&error)
        ));
    }
}

/// Fails if the message is a pause or an abort for a live session whose hooks are still missing.
pub fn check_enforced(cx: &Context, message: &Message) -> Result<()> {
    if !matches!(message.signal, Some(Signal::Pause | Signal::Abort)) {
        return Ok(());
    }

    let project = &cx.store.project;
    let missing = find_missing(project, &InstalledHooks::load(&cx.store)?);
    for name in &message.to {
        let Some(session) = cx.store.sessions.live_holder(name)? else {
            continue;
        };
        if let Some(lack) = missing.iter().find(|lack| lack.disarms(project, &session)) {
            return Err(Failed.error(
                format!(
                    "{name} is not stopped, since {} lacks the hooks",
                    lack.path().display()
                ),
                "run `msg init`; the signal is sent, and holds once the hooks are back",
            ));
        }
    }
    Ok(())
}

fn restore_if_missing(cx: &Context) -> Result<()> {
    let store = &cx.store;
    // A sandbox keeps the clients' settings out of reach.
    if cx.env.sandboxed || access::is_read_only(store) {
        return Ok(());
    }
    if find_missing(&store.project, &InstalledHooks::load(store)?).is_empty() {
        return store.sessions.set_without_hooks(&[]);
    }
    cx.files.check_owner()?;

    // After a move or a copy, the recorded paths are another project's. Only `msg init` mends that.
    let restored = if describe_stale_paths(cx).is_some() {
        Ok(())
    } else {
        store.locks.with_lock(Lock::Hooks, || restore_locked(cx))
    };
    record_sessions_without_hooks(cx)?;
    restored
}

fn record_sessions_without_hooks(cx: &Context) -> Result<()> {
    let project = &cx.store.project;
    let missing = find_missing(project, &InstalledHooks::load(&cx.store)?);

    let mut ids = Vec::new();
    for session in cx.store.sessions.live()? {
        if missing.iter().any(|lack| lack.disarms(project, &session)) {
            ids.push(session.id);
        }
    }
    cx.store.sessions.set_without_hooks(&ids)
}

fn restore_locked(cx: &Context) -> Result<()> {
    let project = &cx.store.project;
    let known_paths = KnownPaths::load(project)?;
    if known_paths.is_empty() {
        return Ok(());
    }
    let mut record = Record::load(&cx.store)?;
    record.hooks.follow_moves(project);

    // One file that cannot be restored must not keep the others from being so.
    let mut report = Report::default();
    let mut first_error = None;
    for missing in find_missing(project, &record.hooks) {
        if let Err(error) = restore_file(cx, &missing, &mut record, &known_paths, &mut report) {
            first_error.get_or_insert(error);
        }
    }

    if !report.changes.is_empty() {
        cx.add_note("added the clients' hooks where they were missing".to_owned());
    }
    first_error.map_or(Ok(()), Err)
}

fn restore_file(
    cx: &Context,
    missing: &Missing,
    record: &mut Record,
    known_paths: &KnownPaths,
    report: &mut Report,
) -> Result<()> {
    let project = &cx.store.project;
    if !stays_in_worktree(missing) {
        return Ok(());
    }
    ensure!(
        project.git.is_none() || !is_stashed(missing),
        "{} is in git's stash; `git stash pop` or `msg init` brings it back",
        missing.path().display()
    );

    let edits = hooks::plan_one_file(
        &mut record.hooks,
        project,
        known_paths,
        missing.client,
        &missing.worktree,
        missing.file,
    )?;
    for edit in edits {
        // The record comes first, so that `msg uninstall` knows of the file even after a kill.
        record.save(&cx.store)?;
        edit.apply(report)?;
        if matches!(missing.file, ClientFile::Settings(_)) {
            make_sessions_reload(cx, missing.client)?;
        }
    }
    Ok(())
}

/// Has the client's live sessions notice that their hooks are back. No setting of the user's changes.
fn make_sessions_reload(cx: &Context, client: &Client) -> Result<()> {
    for session in cx.store.sessions.live()? {
        if session.client == client.name
            && let Some(path) = settings_watch::watched_file(&session)
        {
            touch_settings(&path)
                .with_context(|| format!("{} must be restarted to get them", session.name))?;
        }
    }
    Ok(())
}

/// Gives a settings file a new time stamp, or makes it with no settings in it.
fn touch_settings(path: &Path) -> Result<()> {
    let is_new = files::write_new(path, b"{}\n", 0o666)?;
    if !is_new {
        files::touch(path)?;
    }
    Ok(())
}

/// A checkout can bring a symlink in place of a client's folder. Nobody has asked for this write, so
/// it must not follow a link out of the worktree.
fn stays_in_worktree(missing: &Missing) -> bool {
    let path = missing.path();
    let nearest_existing = path.ancestors().find_map(|part| part.canonicalize().ok());
    nearest_existing.is_some_and(|real| real.starts_with(&missing.worktree))
}

/// Whether `git stash --all` has just taken the file. A new copy would make `git stash pop` fail.
fn is_stashed(missing: &Missing) -> bool {
    if missing.path().exists() {
        return false;
    }
    // A stash keeps untracked files in its third parent.
    let object = format!("refs/stash^3:{}", missing.file.path());
    let lookup = Git::at(&missing.worktree).args(["cat-file", "-e", &object]);
    lookup.run().is_ok()
}

fn find_missing(project: &Project, installed: &InstalledHooks) -> Vec<Missing> {
    let private_files = installed.private_files();
    let mut worktrees = vec![project.main.clone()];
    worktrees.extend(record::linked_worktrees(project));

    let mut missing = Vec::new();
    for client in CLIENTS {
        for worktree in &worktrees {
            for file in files_of(client, *worktree == project.main) {
                if private_files.contains(&file.path()) && is_missing(worktree, file) {
                    missing.push(Missing {
                        client,
                        worktree: worktree.clone(),
                        file,
                    });
                }
            }
        }
    }
    missing
}

/// The files that `msg init` writes for a client in one worktree.
fn files_of(client: &'static Client, is_main_checkout: bool) -> Vec<ClientFile> {
    let mut files = Vec::new();
    if let Some(settings) = &client.install.settings
        && (is_main_checkout || client.install.is_per_worktree)
    {
        files.push(ClientFile::Settings(settings));
    }
    files.extend(client.install.files.iter().map(ClientFile::Own));
    files
}

fn is_missing(worktree: &Path, file: ClientFile) -> bool {
    let path = worktree.join(file.path());
    match file {
        // A client may make its settings file anew, with only what it has just been told to keep.
        ClientFile::Settings(_) => lacks_hooks(&path),
        ClientFile::Own(_) => fs::symlink_metadata(path).is_err(),
    }
}

/// A sandbox puts a device in the place of a settings file, and that says nothing of the real file.
fn lacks_hooks(settings_file: &Path) -> bool {
    if !settings_file.exists() {
        return true;
    }
    settings_file.is_file()
        && fs::read_to_string(settings_file).is_ok_and(|text| !text.contains(HOOK_PROGRAM))
}
