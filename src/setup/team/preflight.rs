//! What must hold before `msg team` changes anything: a person asks, and the project has a commit.
//!
//! Telling a person from an agent is no authentication. It keeps an agent from starting more agents
//! in good faith, and the client's permissions are what keep it from trying harder.

use std::path::Path;

use anyhow::{Error, Result};

use crate::clients::Client;
use crate::context::{Context, person};
use crate::env::{Env, resolve};
use crate::error::ErrorKind::{Invalid, NotFound, Refused};
use crate::git::Git;
use crate::model::{Author, Name, Naming};
use crate::session::{Actor, identify};
use crate::setup::Report;
use crate::store::Project;
use crate::{platform, programs, text};

/// Fails inside an agent's client. This needs no store.
pub(super) fn refuse_client(env: &Env) -> Result<()> {
    if !env.clients.is_empty() || env.sandboxed {
        return Err(agent_error());
    }
    Ok(())
}

/// The person, if it is they who run this, at a terminal or from a script.
pub fn person_at_work(cx: &Context, given_name: Option<Name>) -> Result<Actor> {
    refuse_client(&cx.env)?;
    if is_below_session(cx)? {
        return Err(agent_error());
    }

    let actor = identify::of_command(cx, given_name)?;
    if actor.name != person(&cx.files)? {
        return Err(Refused.error(
            format!("only a person runs a team, and this acts as {}", actor.name),
            "leave out --as, and unset AGENT_MAIL_NAME",
        ));
    }
    Ok(Actor {
        by: Author::Person,
        naming: Naming::Person,
        ..actor
    })
}

/// An agent's command may have lost the client's variables, and still has the client above it.
fn is_below_session(cx: &Context) -> Result<bool> {
    let sessions = cx.store.sessions.live()?;
    let processes = sessions.iter().flat_map(|session| &session.process);
    let pids: Vec<u32> = processes.map(|process| process.pid).collect();
    Ok(platform::ancestors().any(|ancestor| pids.contains(&ancestor.pid)))
}

fn agent_error() -> Error {
    Refused.error(
        "only a person runs a team, and this is an agent's session",
        "run it in a terminal or a script of your own; an agent can ask with `msg send human`",
    )
}

/// The project around `dir`, which must be a git repository with a commit.
pub(super) fn find_project(dir: &Path, env: &Env) -> Result<Project> {
    let project = Project::for_init(&resolve(dir)?, env.data_dir.as_deref());
    let Some(project) = project.filter(|project| project.git.is_some()) else {
        return Err(Invalid.error(
            "a team works in a git checkout, and this folder is in none",
            "run `git init`, and commit what is here",
        ));
    };

    if head_of(&project.main)?.is_none() {
        return Err(Invalid.error(
            "this repository has no commit yet, and the team's branches start from one",
            "run `git add -A && git commit --allow-empty -m Start`",
        ));
    }
    Ok(project)
}

pub(super) fn find_client(client: &Client) -> Result<()> {
    let program = client.install.program;
    if programs::on_path(program).is_none() {
        return Err(NotFound.error(
            format!("{program} is not on PATH"),
            format!(
                "install {}, or choose another client with --client",
                client.title
            ),
        ));
    }
    Ok(())
}

fn head_of(worktree: &Path) -> Result<Option<String>> {
    let lookup = ["rev-parse", "--quiet", "--verify", "HEAD^{commit}"];
    let output = Git::at(worktree).args(lookup).try_run()?;
    if !output.ok {
        return Ok(None);
    }
    Ok(Some(
        String::from_utf8_lossy(&output.stdout).trim().to_owned(),
    ))
}

/// Notes what the person has in this checkout that the team, which starts from `tip`, does not see.
pub(super) fn note_unseen_work(
    cx: &Context,
    tip: &str,
    branch: &str,
    report: &mut Report,
) -> Result<()> {
    let here = &cx.store.project.top;

    let status = ["--no-optional-locks", "status", "--porcelain"];
    let changes = Git::at(here).args(status).run()?.lines().count();
    if changes > 0 {
        report.add_note(format!(
            "this checkout has {} not committed, which the team neither sees nor touches",
            text::count(changes, "change")
        ));
    }

    if head_of(here)?.is_none() {
        return Ok(());
    }
    let range = format!("{tip}..HEAD");
    let missing: usize = Git::at(here)
        .args(["rev-list", "--count", &range])
        .run()?
        .parse()?;
    if missing > 0 {
        report.add_note(format!(
            "the team works on {branch}, which lacks {} of this checkout's HEAD; \
             `--branch NAME` starts a new branch from the main checkout",
            text::count(missing, "commit")
        ));
    }
    Ok(())
}
