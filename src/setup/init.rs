//! `msg init`: making the store, installing the clients' hooks, and starting to share mail.
//!
//! The project, the clients' files and the remote's name are checked before anything is written.
//! The record is saved before the user's files change, so `msg uninstall` can also undo a run that
//! was killed half-way.

use std::fs;
use std::path::Path;

use anyhow::Result;

use super::known_paths::KnownPaths;
use super::options::InitOptions;
use super::record::Record;
use super::report::Report;
use super::{git_wiring, hooks, packaging, sharing};
use crate::context::{Context, FileContext};
use crate::env::{Env, resolve};
use crate::error::ErrorKind;
use crate::platform;
use crate::store::database::{OnProgress, commit};
use crate::store::{FOLDER, Project, Store, access};
use crate::worker::upkeep;

/// Sets up the project that contains `dir`. A second run adds only what is missing.
pub fn init(
    dir: &Path,
    env: Env,
    options: &InitOptions,
    on_progress: Option<OnProgress>,
) -> Result<(Context, Report)> {
    let dir = resolve(dir)?;
    let project = find_project(&dir, &env)?;
    let store = Store::open(project.clone(), env.clock);
    access::check_owner(&store)?;
    refuse_foreign_folder(&store)?;

    let mut record = Record::load(&store)?;
    let mut report = Report::for_project(&project);
    let known_paths = KnownPaths::load_with_current(&project)?;
    let edits = hooks::plan_edits(
        &mut record.hooks,
        &project,
        options,
        &known_paths,
        &mut report,
    )?;
    let sharing_options = sharing::resolve_options(&project, &dir, &env, &options.sharing)?;

    let is_new_store = !project.has_store();
    git_wiring::update_excludes(&project, &record)?;
    create_store(&project, &env)?;
    if is_new_store {
        report.add_change(format!("made the mail store, and {FOLDER}/ to show it"));
    }

    record.save(&store)?;
    for edit in edits {
        edit.apply(&mut report)?;
    }
    known_paths.save(&project)?;
    packaging::add_ignore_line(&project, &mut report)?;

    if is_new_store {
        warn_of_other_owner(&project, &mut report);
    }
    if lacks_main_checkout(&project) {
        report.add_note(
            "this repository has no main checkout, so run `msg init` in each worktree; they \
             share one mailbox",
        );
    }

    let cx = Context::new(FileContext::new(project, env))?.with_progress(on_progress);
    cx.settings().check()?;
    let cx = sharing::start(cx, &sharing_options, &mut report)?;
    upkeep::finish(&cx);
    Ok((cx, report))
}

fn find_project(dir: &Path, env: &Env) -> Result<Project> {
    let Some(project) = Project::for_init(dir, env.data_dir.as_deref()) else {
        return Err(ErrorKind::NotFound.error(
            "this is not a git repository, and HOME is not set",
            "run `git init` first, or set HOME",
        ));
    };
    if project.git.is_none() && dir.ancestors().any(is_bare_repository) {
        return Err(ErrorKind::Refused.error(
            "this is a bare repository",
            "run `msg init` in a worktree of it",
        ));
    }
    Ok(project)
}

fn is_bare_repository(dir: &Path) -> bool {
    dir.join("HEAD").is_file() && dir.join("objects").is_dir() && dir.join("refs").is_dir()
}

/// Fails if the project has an `.agent-mail` folder that is not ours.
fn refuse_foreign_folder(store: &Store) -> Result<()> {
    if store.mirror.is_foreign() {
        let folder = store.project.folder();
        return Err(ErrorKind::Refused.error(
            format!("{} belongs to another tool", folder.display()),
            "nothing was changed; move it away if that tool is no longer in use",
        ));
    }
    Ok(())
}

/// Creates whatever part of the store is missing.
fn create_store(project: &Project, env: &Env) -> Result<()> {
    let cx = Context::new(FileContext::new(project.clone(), env.without_key()))?;
    commit::create(&cx.db)?;
    Ok(())
}

/// Only the store's owner may write mail, so a store that is made in another user's checkout locks
/// that user out.
fn warn_of_other_owner(project: &Project, report: &mut Report) {
    if let Some(user) = owner_of(&project.main)
        && owner_of(&project.store) != Some(user)
    {
        report.add_note(format!(
            "this checkout belongs to user {user}, who cannot write to the mail that you made"
        ));
    }
}

fn owner_of(path: &Path) -> Option<u32> {
    let metadata = fs::metadata(path).ok()?;
    Some(platform::owner(&metadata))
}

/// Whether a linked worktree stands in for the main checkout, as it does for a bare repository.
fn lacks_main_checkout(project: &Project) -> bool {
    let Some(git) = &project.git else {
        return false;
    };
    let is_linked_worktree = git.own != git.common;
    is_linked_worktree && project.main == project.top
}
