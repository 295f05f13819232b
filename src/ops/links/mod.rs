//! Mail between projects. A link is this clone's alone: it carries both ways, and the other project needs no link back.
//!
//! What crosses is a copy, signed by this machine, in which `bob` has become `bob@api` and the reverse.

mod carry;
mod crossing;
mod setup;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;

pub use setup::{add, remove};

use super::upkeep::{self, Urgency};
use super::who::{self, Agent};
use super::{Context, Light, send, waiting};
use crate::error::FaultKind::{self, Invalid, NotFound};
use crate::error::one_line;
use crate::model::{Content, Event, MachineId, Name};
use crate::store::links::Link;
use crate::store::{Job, Lock, Project, Stuck};

pub fn list(cx: &Context) -> Result<Vec<(Name, Link)>> {
    Ok(cx.store.links.all()?.into_iter().collect())
}

/// The other project.
fn open(cx: &Context, name: &Name, link: &Link) -> Result<Context> {
    let dir = if link.is_remote {
        cx.store.links.folder(name)
    } else {
        PathBuf::from(&link.target)
    };
    let gone = || {
        NotFound.error(
            format!("the mail of {name} is no longer at {}", dir.display()),
            format!("`msg link {name} PATH` says where it is"),
        )
    };
    let project = Project::find(&dir, cx.env.data_dir.as_deref())
        .filter(|it| it.main == dir)
        .ok_or_else(gone)?;
    // In a checkout that is not ours, we are another machine.
    let far = Context::of(Light::of(
        project,
        if link.is_remote {
            cx.env.clone()
        } else {
            cx.env.without_key()
        },
    ))?;
    far.set_timeout(cx.store.locks.within_deadline(Duration::MAX));
    Ok(far)
}

/// Why each link that cannot be used cannot.
pub fn troubles(cx: &Context) -> Result<Vec<String>> {
    let trouble = |(name, link): &(Name, Link)| match open(cx, name, link) {
        Ok(far) => crate::sync::trouble::current(&far.store)
            .map(|it| format!("the link {name} fails: {}", it.why)),
        Err(error) => Some(one_line(&error)),
    };
    Ok(list(cx)?.iter().filter_map(trouble).collect())
}

/// The names that get mail for `address` in that project.
pub(super) fn resolve(
    cx: &Context,
    sender: &Name,
    (address, project): (Name, Name),
    allow_new: bool,
) -> Result<Vec<Name>> {
    let whole = address.at(&project);
    let Some(link) = cx.store.links.all()?.remove(&project) else {
        let how = format!("`msg link {project} PATH` links it, or with a git URL");
        return match last_carrier(cx, &whole)? {
            Some(_) if allow_new || cx.db.names()?.record(&whole)?.is_some() => Ok(vec![whole]),
            Some(_) => Err(NotFound.error(
                format!("{whole} has never written here"),
                format!("--new sends to it anyway, and {how}"),
            )),
            None => Err(NotFound.error(format!("no project is linked as \"{project}\""), how)),
        };
    };
    if address.is_human() && link.is_remote {
        return Err(Invalid.error(
            format!("a remote has no one person, so {whole} is nobody"),
            "write to a person's name; `msg who` lists them",
        ));
    }
    let far = open(cx, &project, &link)?;
    let mut names = match send::resolve(&far, &sender.at(&link.known_as), &[address], allow_new) {
        // Its index cannot be opened without writing to it.
        Err(error) if cx.env.sandboxed && FaultKind::of(&error) == FaultKind::Failed => {
            return Ok(vec![whole]);
        }
        names => names.map_err(|error| error.context(format!("in {project}")))?,
    };
    names.retain(|name| !name.is_linked());
    Ok(names.iter().map(|name| name.at(&project)).collect())
}

/// The machine whose link last brought word from that name, or else from its project.
fn last_carrier(cx: &Context, name: &Name) -> Result<Option<MachineId>> {
    let project_of = |name: &Name| name.split().map(|(_, project)| project);
    let known = cx
        .db
        .names()?
        .records()?
        .into_iter()
        .filter(|it| project_of(&it.name) == project_of(name));
    Ok(known
        .max_by_key(|it| (it.name == *name, it.seen))
        .map(|it| it.machine))
}

/// Many machines may have a link, in both projects, so the sender chooses one. An answer goes back the way that its
/// question came, and so never to a namesake.
pub(super) fn choose_carriers(cx: &Context, content: &mut Content) -> Result<()> {
    let earlier = content
        .answers
        .iter()
        .map(|it| &it.id)
        .chain(&content.reply_to)
        .chain(&content.thread);
    for (name, (_, project)) in content
        .to
        .iter()
        .filter_map(|name| Some((name, name.split()?)))
    {
        let events = earlier
            .clone()
            .filter_map(|id| cx.db.index().and_then(|it| it.event(id)).transpose());
        let is_from_there = |it: &Event| it.head.actor.split().is_some_and(|(_, it)| it == project);
        let machine = match events
            .collect::<Result<Vec<_>>>()?
            .into_iter()
            .find(is_from_there)
        {
            Some(copy) => Some(copy.head.machine),
            None if cx.store.links.all()?.contains_key(&project) => {
                Some(cx.store.keys.key()?.machine())
            }
            None => last_carrier(cx, name)?,
        };
        let unknown = || {
            NotFound.error(
                format!("no project is linked as \"{project}\""),
                format!("`msg link {project} PATH` links it"),
            )
        };
        let machine = machine.ok_or_else(unknown)?;
        content.via.entry(project).or_insert(machine);
    }
    Ok(())
}

/// Everyone in the linked projects, as far as those can be read.
pub(super) fn agents(cx: &Context, everyone: bool) -> Result<Vec<Agent>> {
    let mut all = Vec::new();
    for (name, link) in list(cx)? {
        let agents = open(cx, &name, &link).and_then(|far| {
            far.refresh()
                .and_then(|()| who::of_this_project(&far, everyone))
        });
        let agents = agents
            .inspect_err(|error| cx.remark(format!("{name} is left out: {}", one_line(error))));
        all.extend(
            agents
                .into_iter()
                .flatten()
                .filter(|it| !it.name.is_linked() && !it.name.is_reserved())
                .map(|it| it.in_project(&name)),
        );
    }
    Ok(all)
}

/// Carries what is due, and leaves the network to the other store's worker. A failure must not stop the caller's own work.
pub(super) fn carry_quietly(cx: &Context) {
    if cx.env.sandboxed {
        return;
    }
    for (name, link) in list(cx).unwrap_or_default() {
        // `msg doctor` and the next send say that it has gone.
        let Ok(far) = open(cx, &name, &link) else {
            continue;
        };
        // Nobody waits long for another project's lock: the next command or the worker tries again.
        if cx.env.is_our_binary {
            far.set_timeout(Duration::ZERO);
        }
        match carry::carry(cx, &far, &name, &link) {
            Err(error) if error.is::<Stuck>() => {
                cx.remark(format!("the link {name} is held up: {}", one_line(&error)))
            }
            carried => carried.unwrap_or_else(|error| cx.log("link", &error)),
        }
        if link.is_remote && !far.store.locks.is_held(Lock::Worker) && upkeep::is_unpushed(&far) {
            upkeep::hand_over(&far);
        }
    }
}

/// For a wait, and for the worker: has the linked projects' remotes looked at.
pub(super) fn poll(cx: &Context) -> Result<()> {
    if cx.env.sandboxed {
        return if cx.store.links.has_any() {
            cx.store.jobs.ask_for(Job::Monitor)
        } else {
            Ok(())
        };
    }
    for far in list(cx)?
        .iter()
        .flat_map(|(name, link)| open(cx, name, link))
    {
        waiting::poll_own(&far, true).unwrap_or_else(|error| cx.log("link", &error));
    }
    carry_quietly(cx);
    Ok(())
}

/// Both ways and through the network, for these links or for all. One that fails does not stop the rest.
///
/// Unless it `insists`, a remote that is known to hang is left to its worker.
pub(super) fn sync(cx: &Context, insists: bool, is_wanted: impl Fn(&Name) -> bool) -> Result<()> {
    let sync = |(name, link): &(Name, Link)| {
        let far = open(cx, name, link)?;
        carry::carry(cx, &far, name, link)?;
        if let Some(why) = send::hanging(&far).filter(|_| !insists) {
            anyhow::bail!("the link {name}: {why}");
        }
        if far.settings().pushes_mail_branch() {
            upkeep::exchange(&far, far.sharing(), Urgency::Now)
                .map_err(|error| error.context(format!("the link {name}")))?;
        }
        carry::carry(cx, &far, name, link)
    };
    list(cx)?
        .iter()
        .filter(|(name, _)| is_wanted(name))
        .map(sync)
        .fold(Ok(()), Result::and)
}
