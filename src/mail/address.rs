//! Turning addresses into the names that get a message.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::Result;

use crate::context::links::open;
use crate::context::{Context, person};
use crate::error::FaultKind::{self, Invalid, NotFound};
use crate::model::{Content, Event, MachineId, Name};
use crate::rules::recipients;
use crate::share::exchange::hanging;
use crate::store::database::settle;
use crate::sync::branch::{self, Push};
use crate::sync::machines;

/// The names that get mail for `address` in that project.
pub fn resolve_linked(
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
    let mut names = match resolve(&far, &sender.at(&link.known_as), &[address], allow_new) {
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
pub fn choose_carriers(cx: &Context, content: &mut Content) -> Result<()> {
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

/// The names that get mail for these addresses. An unknown name is looked for on the remote.
pub fn resolve(cx: &Context, sender: &Name, to: &[Name], allow_new: bool) -> Result<Vec<Name>> {
    let own: Vec<Name> = to
        .iter()
        .filter(|name| !name.is_linked())
        .cloned()
        .collect();
    let mut names = resolve_here(cx, sender, &own, allow_new)?;
    for address in to.iter().filter_map(Name::split) {
        names.extend(resolve_linked(cx, sender, address, allow_new)?);
    }
    let mut seen = BTreeSet::new();
    names.retain(|name| seen.insert(name.clone()));
    Ok(names)
}

fn resolve_here(cx: &Context, sender: &Name, to: &[Name], allow_new: bool) -> Result<Vec<Name>> {
    // Plain, known names need not wait for another sender's commit.
    settle::refresh_within(&cx.db, Duration::ZERO)?;
    let mut names = expand(cx, sender, to, allow_new);
    if !names.as_ref().is_ok_and(|names| names == to) {
        cx.refresh()?;
        names = expand(cx, sender, to, allow_new);
    }
    let is_unknown = names
        .as_ref()
        .is_err_and(|error| FaultKind::of(error) == NotFound);
    let may_look = || cx.settings().syncs_by_itself() && hanging(cx).is_none();
    if is_unknown && may_look() && branch::exchange(cx.sharing_unattended(), Push::Never).is_ok() {
        names = expand(cx, sender, to, allow_new);
    }
    names
}

/// Whether a word is the name of an agent or a person.
pub fn is_a_name(cx: &Context, word: &str) -> bool {
    let is_known = |name: Name| {
        anyhow::Ok(
            cx.db.names()?.record(&name)?.is_some() || cx.store.sessions.holder(&name)?.is_some(),
        )
    };
    Name::try_from(word.to_owned())
        .and_then(is_known)
        .unwrap_or(false)
}

/// Expands groups and `all`. With `allow_new`, an unknown address is taken for a name that has yet to join.
fn expand(cx: &Context, sender: &Name, addresses: &[Name], allow_new: bool) -> Result<Vec<Name>> {
    let mut names = Vec::new();
    for address in addresses {
        let record = cx.db.names()?.record(address)?;
        let has_joined = record
            .as_ref()
            .is_some_and(|record| record.joined.is_some());
        if has_joined || address.is_human() || cx.store.sessions.holder(address)?.is_some() {
            names.push(address.clone());
            continue;
        }
        let records = cx.db.names()?.records()?;
        let live: Vec<Name> = cx
            .store
            .sessions
            .live()?
            .into_iter()
            .map(|session| session.name)
            .collect();
        match recipients::group(address, sender, &records, &live)? {
            Some(group) => names.extend(group),
            None if address.is_reserved() => {
                return Err(Invalid.error(
                    "notices from agent-mail take no answer",
                    "write to the agent that it is about",
                ));
            }
            None if record.is_some()
                || allow_new
                || address == sender
                || *address == person(&cx.files)? =>
            {
                names.push(address.clone())
            }
            // A session on another machine may have a generated name that is not in the history yet.
            None if machines::heard(&cx.db)?
                .iter()
                .any(|it| it.states.contains_key(address)) =>
            {
                names.push(address.clone())
            }
            None => return Err(recipients::unknown(address, &records, &live)),
        }
    }
    Ok(names)
}
