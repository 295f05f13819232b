//! Mail between projects. A link is this clone's alone: it carries both ways, and the other project needs no set-up.
//!
//! What crosses is a copy, signed by this machine, in which `bob` has become `bob@api` and the reverse.

mod carry;
mod crossing;
mod setup;

use std::path::PathBuf;

use anyhow::Result;

pub use setup::{add, remove};

use super::upkeep::{self, Urgency};
use super::who::{self, Agent};
use super::{Context, Light, send, waiting};
use crate::error::FaultKind::{self, NotFound};
use crate::error::one_line;
use crate::model::Name;
use crate::store::links::Link;
use crate::store::{Job, Project};

pub fn list(cx: &Context) -> Result<Vec<(Name, Link)>> {
    Ok(cx.store.links.all()?.into_iter().collect())
}

/// The other project.
fn open(cx: &Context, name: &Name, link: &Link) -> Result<Context> {
    let dir = if link.is_remote { cx.store.links.folder(name) } else { PathBuf::from(&link.target) };
    let gone = || {
        NotFound.error(
            format!("the mail of {name} is no longer at {}", dir.display()),
            format!("`msg link {name} PATH` says where it is"),
        )
    };
    let project = Project::find(&dir, cx.env.data_dir.as_deref()).filter(|it| it.main == dir).ok_or_else(gone)?;
    // In a checkout that is not ours, we are another machine.
    Context::of(Light::of(project, if link.is_remote { cx.env.clone() } else { cx.env.without_key() }))
}

/// Why each link that cannot be used cannot.
pub fn troubles(cx: &Context) -> Result<Vec<String>> {
    let trouble = |(name, link): &(Name, Link)| match open(cx, name, link) {
        Ok(far) => crate::sync::trouble::current(&far.store).map(|it| format!("the link {name} fails: {}", it.why)),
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
    // It has written to us by a link of its own, which will fetch this.
    if cx.db.names()?.latest(&whole)?.is_some_and(|it| it.head.origin.is_some_and(|origin| origin.is_their_link)) {
        return Ok(vec![whole]);
    }
    let unknown = || {
        NotFound.error(
            format!("no project is linked as \"{project}\""),
            format!("`msg link {project} PATH` links it, or with a git URL"),
        )
    };
    let link = cx.store.links.all()?.remove(&project).ok_or_else(unknown)?;
    let far = open(cx, &project, &link)?;
    let mut names = match send::resolve(&far, &sender.at(&link.known_as), &[address], allow_new) {
        // Its index cannot be opened without writing to it.
        Err(error) if cx.env.sandboxed && FaultKind::of(&error) == FaultKind::Failed => return Ok(vec![whole]),
        names => names.map_err(|error| error.context(format!("in {project}")))?,
    };
    names.retain(|name| !name.is_linked());
    Ok(names.iter().map(|name| name.at(&project)).collect())
}

/// Everyone in the linked projects, as far as those can be read.
pub(super) fn agents(cx: &Context, everyone: bool) -> Result<Vec<Agent>> {
    let mut all = Vec::new();
    for (name, link) in list(cx)? {
        let agents =
            open(cx, &name, &link).and_then(|far| far.refresh().and_then(|()| who::of_this_project(&far, everyone)));
        let agents = agents.inspect_err(|error| cx.remark(format!("{name} is left out: {}", one_line(error))));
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
        let Ok(far) = open(cx, &name, &link) else { continue };
        carry::carry(cx, &far, &name, &link).unwrap_or_else(|error| cx.log("link", &error));
    }
}

/// For a wait, and for the worker: has the linked projects' remotes looked at.
pub(super) fn poll(cx: &Context) -> Result<()> {
    if cx.env.sandboxed {
        return if cx.store.links.has_any() { cx.store.jobs.ask_for(Job::Monitor) } else { Ok(()) };
    }
    for far in list(cx)?.iter().flat_map(|(name, link)| open(cx, name, link)) {
        waiting::poll_own(&far, true).unwrap_or_else(|error| cx.log("link", &error));
    }
    carry_quietly(cx);
    Ok(())
}

/// Both ways and through the network, for these links or for all. One that fails does not stop the rest.
pub(super) fn sync(cx: &Context, is_wanted: impl Fn(&Name) -> bool) -> Result<()> {
    let sync = |(name, link): &(Name, Link)| {
        let far = open(cx, name, link)?;
        carry::carry(cx, &far, name, link)?;
        if far.settings().pushes_mail_branch() {
            upkeep::exchange(&far, far.sharing(), Urgency::Now)
                .map_err(|error| error.context(format!("the link {name}")))?;
        }
        carry::carry(cx, &far, name, link)
    };
    list(cx)?.iter().filter(|(name, _)| is_wanted(name)).map(sync).fold(Ok(()), Result::and)
}
