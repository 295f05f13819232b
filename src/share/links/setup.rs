//! Making and ending a link.

use std::path::Path;

use anyhow::{Context as _, Result};

use crate::context::links::{open, project_name};
use crate::context::{Context, FileContext};
use crate::error::FaultKind::{Invalid, NotFound, Refused};
use crate::error::one_line;
use crate::files::{self, Survive};
use crate::git::{Git, without_passwords};
use crate::model::Name;
use crate::rules::names::refuse_reserved;
use crate::settings::{self, Key};
use crate::share::exchange::{Urgency, exchange};
use crate::store::database::settle;
use crate::store::links::{Link, Progress};
use crate::store::{Job, Project};
use crate::sync::{chosen_remote, has_mail_branch, sealed};

/// `target` is a checkout, read from `dir`, or a git URL.
pub fn add(
    cx: &Context,
    name: &Name,
    (dir, target): (&Path, &str),
    known_as: Option<Name>,
) -> Result<()> {
    let (earlier, progress) = (
        cx.store.links.all()?.remove(name),
        cx.store.links.progress(name)?,
    );
    let known_as = known_as
        .or(progress.ends.as_ref().map(|(_, known_as)| known_as.clone()))
        .or_else(|| project_name(&cx.store.project));
    let known_as = known_as.ok_or_else(|| {
        Invalid.error(
            "this project's folder makes no name",
            "give one with --known-as",
        )
    })?;
    [name, &known_as]
        .into_iter()
        .try_for_each(refuse_reserved)?;
    let path = dir.join(target).canonicalize().ok();
    let is_bare = path.as_ref().is_some_and(|it| {
        it.is_file() || (it.join("HEAD").is_file() && it.join("objects").is_dir())
    });
    let (target, is_remote) = match path {
        Some(path) if !is_bare => (checkout(cx, &path)?, false),
        Some(path) => (path.to_string_lossy().into_owned(), true),
        None if target.contains(':') => (Key::named("sync.remote")?.check(target)?, true),
        None => {
            return Err(NotFound.error(
                format!("there is nothing at {target}"),
                "give a project's folder, or a git URL",
            ));
        }
    };
    let link = Link {
        target,
        is_remote,
        known_as,
    };
    if earlier.is_some_and(|it| it.is_remote && it.target != link.target) {
        return Err(Invalid.error(
            format!("{name} is linked to another remote"),
            format!("`msg link {name} --remove` ends that first"),
        ));
    }
    // A checkout may move, and keeps its key.
    let far = if is_remote {
        without_passwords(&link.target)
    } else {
        open(cx, name, &link)?
            .store
            .keys
            .key()?
            .machine()
            .fingerprint()
    };
    let ends = Some((far, link.known_as.clone()));
    if progress.ends.is_some() && progress.ends != ends && has_mail_under_way(cx, name)? {
        let why = format!(
            "mail to {name} is still under way, and would be stranded or go to another project"
        );
        return Err(Refused.error(
            why,
            "`msg board` and `msg sent` show it; wait for it, retract it, or choose another name",
        ));
    }
    if is_remote && open(cx, name, &link).is_err() {
        join(cx, name, &link)
            .inspect_err(|_| drop(std::fs::remove_dir_all(cx.store.links.folder(name))))?;
    }
    let far = open(cx, name, &link)?;
    if is_remote {
        // Encrypted mail is linked before this machine is approved.
        exchange(&far, far.sharing(), Urgency::Now)
            .map(drop)
            .unwrap_or_else(|error| cx.remark(one_line(&error)));
    }
    // A link that is made again goes over all that happened meanwhile.
    let cursors = match progress.ends {
        None => [
            cx.db.stream()?.end()?.to_string(),
            far.db.stream()?.end()?.to_string(),
        ],
        Some(_) => Default::default(),
    };
    cx.store.links.save_progress(
        name,
        &Progress {
            cursors,
            stamp: String::new(),
            ends,
        },
    )?;
    cx.store.links.set(name, Some(link.clone()))?;
    cx.store.jobs.ask_for(Job::Monitor)
}

fn has_mail_under_way(cx: &Context, project: &Name) -> Result<bool> {
    let is_there = |name: &Name| name.split().is_some_and(|(_, it)| it == *project);
    let messages = cx.db.messages()?;
    Ok(!messages.pending_at(project)?.is_empty()
        || messages.open_copies()?.iter().any(|it| is_there(&it.name)))
}

fn checkout(cx: &Context, path: &Path) -> Result<String> {
    let missing = || {
        NotFound.error(
            format!("there is no mail store for {}", path.display()),
            "run `msg init` there, or give its git URL",
        )
    };
    let project = Project::find(path, cx.env.data_dir.as_deref()).ok_or_else(missing)?;
    match project.store == cx.store.project.store {
        true => Err(Invalid.error(
            "that is this project",
            "its worktrees share their mail already",
        )),
        false => Ok(project.main.to_string_lossy().into_owned()),
    }
}

/// Makes an empty project whose mail is shared through that remote.
fn join(cx: &Context, name: &Name, link: &Link) -> Result<()> {
    let dir = cx.store.links.folder(name);
    files::make_folder(&dir, Survive::PowerCut)?;
    Git::at(&dir).args(["init", "-q", "--template="]).run()?;
    let project = Project::repository_around(&dir)
        .filter(|it| it.top == dir)
        .context("cannot make the link's folder")?;
    let far = Context::of(FileContext::of(project, cx.env.without_key()))?;
    cx.store.keys.share_with(&far.store.keys)?;
    // Its mail is for other clones to act on.
    let own = [
        ("sync.remote", &*link.target),
        ("sync.push", "true"),
        ("agents.most", "0"),
        ("machine.label", &cx.files.label()),
    ];
    own.into_iter().try_for_each(|(key, value)| {
        settings::file::write(&far.files.settings_file(), key, Some(value))
    })?;
    settle::create(&far.db)?;
    let far = open(cx, name, link)?;
    let remote = chosen_remote(far.sharing())?;
    if sealed::is_at(&remote)? {
        return sealed::turn_on(far.sharing(), sealed::KeySource::Remote);
    }
    let lacks = || {
        NotFound.error(
            format!("{} carries no mail", without_passwords(&link.target)),
            "someone there must run `msg init --remote origin`",
        )
    };
    has_mail_branch(&remote)?.then_some(()).ok_or_else(lacks)
}

/// What has crossed stays in both histories.
pub fn remove(cx: &Context, name: &Name) -> Result<()> {
    let unknown = || {
        NotFound.error(
            format!("no project is linked as \"{name}\""),
            "`msg link` lists them",
        )
    };
    let link = cx.store.links.all()?.remove(name).ok_or_else(unknown)?;
    cx.store.links.set(name, None)?;

    if link.is_remote {
        let _ = std::fs::remove_dir_all(cx.store.links.folder(name));
    }
    Ok(())
}
