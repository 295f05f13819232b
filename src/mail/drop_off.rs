//! Sending from a checkout that will not last, such as a CI job's: with no `msg init`, and none of the history.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::send;
use crate::context::{Context, FileContext, refuse_if_off};
use crate::env::{Env, resolve};
use crate::error::FaultKind::{self, Failed, Invalid, Refused};
use crate::model::{Draft, Name};
use crate::session::{Actor, presence};
use crate::settings::{self, Key};
use crate::share::publish::Sent;
use crate::store::Project;
use crate::store::database::settle;
use crate::sync::{Remote, drop_off};
use crate::{files, platform};

/// A store for one message. It is removed when this is dropped.
pub struct Scratch(PathBuf);

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = std::fs::remove_dir_all(&self.0);
    }
}

pub fn open(dir: &Path, mut env: Env) -> Result<(Scratch, Context)> {
    let dir = resolve(dir)?;
    refuse_if_off(&env)?;
    if !env.clients.is_empty() {
        // An agent may run `msg send` unasked, and so could send any file to any host.
        return Err(Refused.error(
            "--remote is not for agent sessions",
            "nothing was sent; `msg init` sets up their mail",
        ));
    } else if Project::find(&dir, env.data_dir.as_deref()).is_some() {
        // Its policy, its limits and its choice of remote would all be passed by.
        let hint = "leave out --remote; --sync pushes before the command ends";
        return Err(Invalid.error(
            "--remote is for a checkout in which `msg init` has not run",
            hint,
        ));
    }
    let folder =
        std::env::temp_dir().join(format!("agent-mail-{}", platform::random_token::<10>()?));
    let scratch = files::make_private_folder(&folder).map(|()| Scratch(folder))?;
    // No worker may outlast the store.
    env.is_our_binary = false;
    let project = Project::scratch(&dir, scratch.0.clone());
    settle::create(&Context::of(FileContext::of(project.clone(), env.without_key()))?.db)?;
    settings::file::write(&project.settings_file(), "sync.remote", Some(""))?;
    let cx = Context::of(FileContext::of(project, env))?;
    cx.settings().check().map(|()| (scratch, cx))
}

/// The roster is in the history, so each address is taken for a name. A relative path is read from `dir`.
pub fn send(
    cx: &Context,
    (dir, remote): (&Path, &str),
    actor: &Actor,
    to: &[Name],
    draft: Draft,
) -> Result<Sent> {
    let path = dir
        .join(remote)
        .canonicalize()
        .ok()
        .filter(|_| remote.starts_with('.'));
    let given = Key::named("sync.remote")?
        .check(path.as_deref().and_then(Path::to_str).unwrap_or(remote))?;
    let remote = Remote::named(cx.sharing(), &given).map_err(not_kept)?;
    drop_off::check(&remote).map_err(not_kept)?;
    let sent = send::send(
        cx,
        actor,
        to,
        Draft {
            allow_new: true,
            ..draft
        },
    )?;
    settle::refresh(&cx.db)?;
    drop_off::drop_off(&remote, &sent.message.id, &presence::here(&cx.files)?)
        .map(|()| sent)
        .map_err(not_kept)
}

/// A failed sync usually says that nothing is lost, which holds only for a store that stays.
fn not_kept(error: anyhow::Error) -> anyhow::Error {
    match FaultKind::of(&error) {
        Failed => Failed.error(
            format!("{error:#}"),
            "the message was not kept; send it again",
        ),
        _ => error,
    }
}
