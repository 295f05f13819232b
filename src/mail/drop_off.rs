//! Sending from a checkout that will not last, such as a CI job's.
//!
//! Such a checkout has had no `msg init`, and has none of the history. [`open`] makes a temporary
//! store, and [`send`] sends one message through it and pushes that message to the given remote.
//! The store is removed afterwards, so a message whose push fails is not kept.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Error, Result};

use crate::context::{Context, FileContext, refuse_if_off};
use crate::env::{Env, resolve};
use crate::error::ErrorKind::{self, Failed, Invalid, Refused};
use crate::model::{Draft, Name};
use crate::session::{Actor, presence};
use crate::settings::{self, Key};
use crate::share::publish::Sent;
use crate::store::Project;
use crate::store::database::commit;
use crate::sync::{Remote, drop_off};
use crate::{files, platform};

/// The folder of a store for one message. The folder is removed when this is dropped.
pub struct TemporaryStore {
    dir: PathBuf,
}

impl TemporaryStore {
    fn create() -> Result<Self> {
        let name = format!("agent-mail-{}", platform::random_token::<10>()?);
        let dir = std::env::temp_dir().join(name);
        files::make_private_folder(&dir)?;
        Ok(Self { dir })
    }
}

impl Drop for TemporaryStore {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.dir);
    }
}

/// Makes a temporary store for the checkout at `dir`. The context works until the store is dropped.
pub fn open_temporary_store(dir: &Path, mut env: Env) -> Result<(TemporaryStore, Context)> {
    let dir = resolve(dir)?;
    check_may_drop_off(&dir, &env)?;

    let store = TemporaryStore::create()?;
    let project = Project::scratch(&dir, store.dir.clone());
    // This keeps a worker from being started, since it would outlast the store.
    env.is_our_binary = false;
    initialize(&project, &env)?;

    let cx = Context::new(FileContext::new(project, env))?;
    cx.settings().check()?;
    Ok((store, cx))
}

fn check_may_drop_off(dir: &Path, env: &Env) -> Result<()> {
    refuse_if_off(env)?;

    // An agent may run `msg send` without asking its user, and so could send any file to any host.
    if !env.clients.is_empty() {
        return Err(Refused.error(
            "--remote is not for agent sessions",
            "nothing was sent; `msg init` sets up their mail",
        ));
    }

    // A temporary store would bypass the project's policy, its limits and its choice of remote.
    if Project::find(dir, env.data_dir.as_deref()).is_some() {
        return Err(Invalid.error(
            "--remote is for a checkout in which `msg init` has not run",
            "leave out --remote; --sync pushes before the command ends",
        ));
    }
    Ok(())
}

/// Creates an empty store that has no remote of its own to sync with.
fn initialize(project: &Project, env: &Env) -> Result<()> {
    let cx = Context::new(FileContext::new(project.clone(), env.without_key()))?;
    commit::create(&cx.db)?;
    settings::file::write(&project.settings_file(), "sync.remote", Some(""))?;
    Ok(())
}

/// Where a message is to be left.
pub struct Destination<'a> {
    /// A remote's name or URL. A relative path starts at `dir`.
    pub remote: &'a str,
    pub dir: &'a Path,
    /// The user has passed `--plain`.
    pub is_plain_chosen: bool,
}

/// Sends a message, and pushes it to the destination.
pub fn send(
    cx: &Context,
    destination: &Destination,
    actor: &Actor,
    to: &[Name],
    mut draft: Draft,
) -> Result<Sent> {
    let location = absolute_location(destination.dir, destination.remote);
    let location = Key::named("sync.remote")?.check(&location)?;
    let remote = Remote::named(cx.sharing(), &location).map_err(not_kept_error)?;
    drop_off::check(&remote, destination.is_plain_chosen).map_err(not_kept_error)?;

    // Names and groups are in the history, which this store lacks. So each address counts as a
    // name.
    draft.allow_new = true;
    let sent = super::send::send(cx, actor, to, draft)?;
    commit::refresh(&cx.db)?;

    let presence = presence::of_this_machine(&cx.files)?;
    drop_off::drop_off(&remote, &sent.message.id, &presence).map_err(not_kept_error)?;
    Ok(sent)
}

/// Resolves a remote such as `../mail.git`. Any other remote is returned as it is.
fn absolute_location(dir: &Path, remote: &str) -> String {
    if remote.starts_with('.')
        && let Ok(path) = dir.join(remote).canonicalize()
        && let Some(path) = path.to_str()
    {
        return path.to_owned();
    }
    remote.to_owned()
}

/// Replaces the hint of a failed sync. That hint usually says that nothing is lost, which holds
/// only for a store that stays.
fn not_kept_error(error: Error) -> Error {
    if ErrorKind::of(&error) != Failed {
        return error;
    }
    Failed.error(
        format!("{error:#}"),
        "the message was not kept; send it again",
    )
}
