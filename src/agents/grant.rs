//! What a started agent may do: giving that to its client, and saying it to the agent and to the
//! person.
//!
//! A definition records only which [`Grant`] a name has. The check and the landing branch are read
//! at each start, so a running agent keeps the rules that it was started with.

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::Result;

use super::environment;
use crate::child;
use crate::clients::permissions::{CheckGrant, Granting, Permissions, TeamSupport, Work};
use crate::clients::{self, CLIENTS, Client, SandboxPaths, Version, version_in};
use crate::context::Context;
use crate::env::Variables;
use crate::error::ErrorKind::Refused;
use crate::files::{self, Survive};
use crate::model::{Grant, Name, StartDefinition};
use crate::store::{GitDirs, Project};

const VERSION_TIMEOUT: Duration = Duration::from_secs(30);

/// What a grant adds to a client's start.
pub(super) struct Additions {
    /// These go before the person's own arguments.
    pub arguments: Vec<String>,
    pub variables: Vec<(&'static str, String)>,
    /// Sentences for the agent's prompt.
    pub advice: Vec<String>,
}

pub(super) fn additions(
    cx: &Context,
    name: &Name,
    definition: &StartDefinition,
) -> Result<Additions> {
    let client = clients::named(&definition.client)?;
    let permissions = permissions(cx, definition)?;
    let users_variables = environment::load(&cx.files, name)?;

    let options = (client.launch.permissions.options)(&Granting {
        permissions: &permissions,
        users_arguments: &definition.arguments,
        users_variables: &users_variables,
        has_restricted_mode: definition.mode.is_some(),
        ask_version: &|| ask_version(definition, &users_variables),
    });
    Ok(Additions {
        arguments: options.arguments,
        variables: options.variables,
        advice: advice(cx, client, &permissions)?,
    })
}

fn permissions(cx: &Context, definition: &StartDefinition) -> Result<Permissions> {
    // Some clients refuse to start if a folder that they are told of is missing.
    let attachments = cx.store.local_file("attachments");
    files::make_folder(&attachments, Survive::Kill)?;

    let work = match definition.grant {
        Grant::Mail => None,
        Grant::Team => Some(work(cx, definition)?),
    };
    Ok(Permissions { attachments, work })
}

fn work(cx: &Context, definition: &StartDefinition) -> Result<Work> {
    let project = Project::find(&definition.folder, cx.env.data_dir.as_deref());
    let git_folders = match project.and_then(|project| project.git) {
        Some(git) => folders_written_by_commit(&git)?,
        None => Vec::new(),
    };

    Ok(Work {
        worktree: definition.folder.clone(),
        landing_branch: cx.settings().task_branch.clone(),
        check: allow_check(cx)?,
        store: sandbox_paths(&cx.store.project)?,
        git_folders,
    })
}

/// Writes the check's script, if it needs one.
fn allow_check(cx: &Context) -> Result<CheckGrant> {
    let Some(check) = &cx.settings().task_check else {
        return Ok(CheckGrant::default());
    };
    if let Some(grant) = CheckGrant::as_written(check) {
        return Ok(grant);
    }

    // `set --` drops any arguments, which some clients' rules cannot forbid.
    let script = format!("#!/bin/sh\nset --\n{check}\n");
    files::write_with_mode(&check_script(cx), script.as_bytes(), Survive::Kill, 0o700)?;
    Ok(CheckGrant::through_script(&script_command(cx)?))
}

/// The script lies with the settings, where no agent is allowed to write.
fn check_script(cx: &Context) -> PathBuf {
    cx.store.project.settings_dir().join("check")
}

fn script_command(cx: &Context) -> Result<String> {
    let path = files::path_as_text(&check_script(cx))?;
    Ok(shlex::try_quote(&path)?.into_owned())
}

/// What a client's sandbox must let `msg` write.
pub fn sandbox_paths(project: &Project) -> Result<SandboxPaths> {
    // Our settings and the mail repository's git settings can each name a program, which a hook
    // would then run outside the sandbox.
    let read_only = [
        files::path_as_text(&project.settings_dir())?,
        files::path_as_text(&project.repo_dir().join("config"))?,
    ];
    Ok(SandboxPaths {
        writable: files::path_as_text(&project.store)?,
        read_only,
    })
}

/// Git's settings and hooks are not among these, since writing them would run code outside the
/// sandbox. Of the branches, only the folder that holds the worktree's own is.
fn folders_written_by_commit(git: &GitDirs) -> Result<Vec<PathBuf>> {
    let mut folders = vec![git.own.clone(), git.common.join("objects")];
    for name in ["logs", "lfs", "reftable"] {
        let folder = git.common.join(name);
        if folder.is_dir() {
            folders.push(folder);
        }
    }

    if let Some(branch) = git.head().branch
        && let Some(folder) = git.common.join("refs/heads").join(branch).parent()
    {
        // Git removes the folder when it packs the refs.
        files::make_folder(folder, Survive::Kill)?;
        folders.push(folder.to_owned());
    }
    Ok(folders)
}

fn ask_version(definition: &StartDefinition, variables: &Variables) -> Option<Version> {
    let mut command = Command::new(&definition.program);
    command.arg("--version").env_clear().envs(variables);
    let output = child::run(&mut command, Vec::new(), VERSION_TIMEOUT).ok()?;
    version_in(&output)
}

/// Most clients give a denial no reason that a model could act on, so the agent is told beforehand.
fn advice(cx: &Context, client: &Client, permissions: &Permissions) -> Result<Vec<String>> {
    let scheme = &client.launch.permissions;
    let mut sentences = Vec::new();

    if let Some(work) = &permissions.work {
        let check = cx.settings().task_check.as_deref();
        if let TeamSupport::Rules(_) = scheme.team {
            let allowed = allowed_work(check, &work.landing_branch);
            sentences.push(format!(
                "Nobody is here to approve anything. You may {allowed}. Other commands are denied."
            ));
            if check.is_some_and(|check| CheckGrant::as_written(check).is_none()) {
                let command = script_command(cx)?;
                sentences.push(format!(
                    "The check is allowed only as the script `{command}`."
                ));
            }
        } else if let Some(check) = check {
            sentences.push(format!("Work must pass the check, `{check}`."));
        }
    }
    if !scheme.takes_here_documents {
        sentences.push(
            "A here-document is denied in this client, so give `msg` its text in single quotes."
                .to_owned(),
        );
    }
    Ok(sentences)
}

/// The words that follow "may".
fn allowed_work(check: Option<&str>, landing_branch: &str) -> String {
    let mail_and_edits = "use the everyday `msg` commands, edit files in the worktree, commit them \
                          with `git add` and `git commit`";
    let merge = format!("run `git merge {landing_branch}`");
    match check {
        Some(check) => format!("{mail_and_edits}, {merge}, and run the check, `{check}`"),
        None => format!("{mail_and_edits}, and {merge}"),
    }
}

/// Says what a team's agents may do in a client, in sentences for the person. Fails for a client
/// that cannot run a team.
pub fn describe(client: &Client, check: Option<&str>, landing_branch: &str) -> Result<Vec<String>> {
    let mut sentences = Vec::new();
    let notes = match client.launch.permissions.team {
        TeamSupport::Rules(notes) => {
            sentences.push(format!(
                "Each agent may {}.",
                allowed_work(check, landing_branch)
            ));
            sentences.push(format!(
                "Anything else that {} would ask you about is denied, and listed on the board.",
                client.title
            ));
            notes
        }
        TeamSupport::Sandbox(notes) => {
            sentences.push(format!(
                "Each agent may run any command in {}'s sandbox, which has no network. There it \
                 can send mail, edit and commit in its worktree, and merge {landing_branch}.",
                client.title
            ));
            notes
        }
        TeamSupport::Impossible(why) => return Err(cannot_run_team(client, why)),
    };

    sentences.extend(notes.iter().copied().map(String::from));
    Ok(sentences)
}

fn cannot_run_team(client: &Client, why: &str) -> anyhow::Error {
    let mut able = Vec::new();
    for other in CLIENTS {
        if !matches!(other.launch.permissions.team, TeamSupport::Impossible(_)) {
            able.push(other.name);
        }
    }

    Refused.error(
        format!("{} cannot run a team, since {why}", client.title),
        format!("give --client one of: {}", able.join(", ")),
    )
}
