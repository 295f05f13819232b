//! A name's start definition: the folder, the client, and what the client is run with.
//!
//! The person makes a definition with `msg start`, and every later start uses it. It follows the
//! name's last session in two things: a worktree that the session entered, and a mode that
//! restricted it. It never follows a session onto the main checkout, and a folder that has gone is
//! an error. A definition names a program, so it lies in the settings folder, which an agent in a
//! sandbox cannot write.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::environment;
use crate::clients::{self, Client};
use crate::context::{Context, FileContext};
use crate::error::ErrorKind::{NotFound, Refused};
use crate::model::{Grant, MachineId, Name, Session, StartDefinition};
use crate::rules::names::refuse_reserved;
use crate::settings::{self, START};
use crate::store::Project;
use crate::{files, programs};

/// What the person has chosen for a start. Whatever is left out stays as it was last defined.
#[derive(Clone, Default)]
pub struct Choices {
    pub folder: Option<PathBuf>,
    pub client: Option<&'static Client>,
    pub arguments: Vec<String>,
    pub lead: Option<Name>,
    pub lead_machine: Option<MachineId>,
    pub grant: Option<Grant>,
}

fn folder(cx: &FileContext) -> PathBuf {
    cx.store.project.settings_dir().join("starts")
}

pub fn load(cx: &FileContext, name: &Name) -> Result<Option<StartDefinition>> {
    files::read_json(&folder(cx).join(name.as_str()))
}

pub fn list(cx: &FileContext) -> Result<BTreeMap<Name, StartDefinition>> {
    let mut definitions = BTreeMap::new();
    for file_name in files::list(&folder(cx))? {
        if let Ok(name) = Name::try_from(file_name)
            && let Some(definition) = load(cx, &name)?
        {
            definitions.insert(name, definition);
        }
    }
    Ok(definitions)
}

/// Records the name's definition, with the environment of this process.
pub fn define(cx: &Context, name: &Name, choices: Choices) -> Result<StartDefinition> {
    let definition = draft(cx, name, choices)?;
    environment::record(&cx.files, name)?;
    files::update_json(&folder(&cx.files).join(name.as_str()), &definition, 0o600)?;
    Ok(definition)
}

/// The definition to use when a start command runs `msg start`. What that command chooses holds for
/// this start alone, and is not recorded.
pub(super) fn for_start_command(
    cx: &Context,
    name: &Name,
    choices: Choices,
) -> Result<StartDefinition> {
    let Some(recorded) = load(&cx.files, name)? else {
        return define(cx, name, choices);
    };

    let mut definition = draft(cx, name, choices)?;
    definition.lead = recorded.lead;
    if definition.client == recorded.client {
        definition.program = recorded.program;
    }
    Ok(definition)
}

/// Forgets the name's definition, its environment and its `start.NAME`.
pub fn remove(cx: &Context, name: &Name) -> Result<()> {
    let key = format!("{START}{name}");
    settings::file::write(&cx.files.settings_file(), &key, None)?;
    environment::forget(&cx.files, name)?;
    files::remove(&folder(&cx.files).join(name.as_str()))?;
    Ok(())
}

/// The root of the worktree that this process runs in.
pub fn current_folder(cx: &Context) -> PathBuf {
    cx.store.project.worktree().to_owned()
}

/// The last session on this machine that had the name, if it ran in a client.
pub fn last_session(cx: &Context, name: &Name) -> Result<Option<Session>> {
    let holder = cx.store.sessions.holder(name)?;
    Ok(holder.filter(|session| session.name == *name && !session.is_connection()))
}

/// Puts the choices together with the recorded definition and the last session. Records nothing.
fn draft(cx: &Context, name: &Name, choices: Choices) -> Result<StartDefinition> {
    refuse_reserved(name)?;
    let recorded = load(&cx.files, name)?;
    let session = last_session(cx, name)?.filter(|session| is_newer(cx, session, &recorded));

    let client = choose_client(name, &choices, recorded.as_ref(), session.as_ref())?;
    let folder = match choices.folder {
        Some(folder) => folder.canonicalize().unwrap_or(folder),
        None => last_folder(cx, recorded.as_ref(), session.as_ref()),
    };
    check_folder(cx, name, &folder)?;

    let mut definition = StartDefinition {
        folder,
        client: client.name.to_owned(),
        program: find_program(client),
        arguments: choices.arguments,
        mode: None,
        lead: choices.lead.or_else(|| cx.env.lead.clone()),
        lead_machine: choices.lead_machine,
        grant: choices.grant.unwrap_or_default(),
        defined_at: cx.now(),
    };
    if let Some(recorded) = recorded {
        keep_what_was_not_chosen(&mut definition, recorded, choices.grant);
    }
    if let Some(session) = session
        && session.client == client.name
        && choices.grant.is_none()
    {
        definition.mode = session.restricted_mode;
    }
    Ok(definition)
}

/// Whether the session has run since the definition was made.
fn is_newer(cx: &Context, session: &Session, recorded: &Option<StartDefinition>) -> bool {
    let Some(recorded) = recorded else {
        return true;
    };
    let last_hook = cx.store.sessions.activity(&session.id);
    last_hook.is_some_and(|(_, seen)| seen >= recorded.defined_at)
}

/// A caller that chooses the grant makes the definition anew, and keeps nothing.
fn keep_what_was_not_chosen(
    definition: &mut StartDefinition,
    recorded: StartDefinition,
    chosen_grant: Option<Grant>,
) {
    if chosen_grant.is_some() {
        return;
    }
    definition.grant = recorded.grant;
    definition.lead_machine = recorded.lead_machine;
    if definition.lead.is_none() {
        definition.lead = recorded.lead;
    }

    // One client's arguments and modes mean nothing to another.
    if definition.client == recorded.client {
        definition.mode = recorded.mode;
        if definition.arguments.is_empty() {
            definition.arguments = recorded.arguments;
        }
    }
}

fn choose_client(
    name: &Name,
    choices: &Choices,
    recorded: Option<&StartDefinition>,
    session: Option<&Session>,
) -> Result<&'static Client> {
    let last_name = match recorded {
        Some(recorded) => Some(&recorded.client),
        None => session.map(|session| &session.client),
    };
    let last_client = last_name.and_then(|name| clients::named(name).ok());
    let client = choices.client.or(last_client).unwrap_or(clients::DEFAULT);

    if client.waker.is_none() {
        return Err(Refused.error(
            format!("{} cannot be started from here", client.title),
            format!("`msg config start.{name} COMMAND` sets a command of your own"),
        ));
    }
    Ok(client)
}

/// A client that is not installed yet keeps its bare name, and is looked for at each start.
fn find_program(client: &Client) -> PathBuf {
    let program = client.install.program;
    programs::on_path(program).unwrap_or_else(|| program.into())
}

fn last_folder(
    cx: &Context,
    recorded: Option<&StartDefinition>,
    session: Option<&Session>,
) -> PathBuf {
    let project = &cx.store.project;
    match (recorded, session) {
        (Some(_), Some(session)) if session.worktree != project.main => session.worktree.clone(),
        (Some(recorded), _) => recorded.folder.clone(),
        (None, Some(session)) => session.worktree.clone(),
        (None, None) => current_folder(cx),
    }
}

/// The folder must be the root of a worktree of this very clone. An empty folder that a worktree
/// has left inside the main checkout is not, nor is a worktree of the clone that this is a copy of.
fn check_folder(cx: &Context, name: &Name, folder: &Path) -> Result<()> {
    let found = Project::find(folder, cx.env.data_dir.as_deref());
    let is_worktree = found
        .is_some_and(|project| project.top == folder && project.store == cx.store.project.store);
    if is_worktree {
        return Ok(());
    }

    Err(NotFound.error(
        format!("{name}'s worktree {} is missing", folder.display()),
        format!("run `msg start {name} --here` in the worktree that it should use"),
    ))
}
