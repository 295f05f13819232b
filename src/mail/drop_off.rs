//! Sending from a checkout that will not last, such as a CI job's.
//!
//! Such a checkout has had no `msg init`, and has none of the history. [`open_temporary_store`]
//! makes a store, and [`send`] addresses one message by the team's directory and pushes it to the
//! given remote. The store is removed afterwards, so a message whose push fails is not kept.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Error, Result};

use super::address::offer_to;
use super::post::post;
use crate::context::{Context, FileContext, person, refuse_if_off};
use crate::env::{Env, resolve};
use crate::error::ErrorKind::{self, Failed, Invalid, NotFound, Refused};
use crate::model::{Content, Draft, Name};
use crate::rules::directory::Directory;
use crate::session::{Actor, presence};
use crate::settings::{self, Key};
use crate::share::publish::Sent;
use crate::store::Project;
use crate::store::database::commit;
use crate::sync::drop_off;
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
    draft: Draft,
) -> Result<Sent> {
    let location = absolute_location(destination.dir, destination.remote);
    let location = Key::named("sync.remote")?.check(&location)?;
    let team = drop_off::find_team(cx.sharing(), &location, destination.is_plain_chosen)
        .map_err(not_kept_error)?;

    let mut names = Vec::new();
    for address in to {
        names.extend(expand(cx, &team.directory, &actor.name, address, &draft)?);
    }
    let mut seen = BTreeSet::new();
    names.retain(|name| seen.insert(name.clone()));

    let mut content = Content::new(names, String::new());
    if draft.one {
        content.offer = offer_to(to, &content.to);
    }
    let sent = post(cx, actor, draft, |_draft| Ok(content))?;
    commit::refresh(&cx.db)?;

    let presence = presence::of_this_machine(&cx.files)?;
    drop_off::drop_off(&team.remote, &sent.message.id, &presence).map_err(not_kept_error)?;
    Ok(sent)
}

/// The names that get mail for one address. An address whose meaning the directory cannot tell is
/// refused.
fn expand(
    cx: &Context,
    directory: &Directory,
    sender: &Name,
    address: &Name,
    draft: &Draft,
) -> Result<Vec<Name>> {
    if address.is_linked() {
        return Err(Invalid.error(
            format!("{address} is in another project, and --remote follows no link"),
            "send from outside this checkout, with that project's URL as --remote",
        ));
    }
    if address.as_str() == "all" && draft.signal.is_some_and(|signal| signal.is_switch()) {
        return Err(Invalid.error(
            "a pause or resume of all must reach every session, and --remote knows of none",
            drop_off::USE_INIT_HINT,
        ));
    }
    if !address.is_human() {
        return directory.expand(address, sender, draft.allow_new);
    }

    let person = person(&cx.files)?;
    if !directory.has(&person) && !draft.allow_new {
        return Err(NotFound.error(
            format!("human means {person} here, and the team has no such person"),
            "write to a person's name; `msg who` in a teammate's clone lists them",
        ));
    }
    Ok(vec![address.clone()])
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
