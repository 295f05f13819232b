//! Turning addresses into the names that get a message.
//!
//! An address is a name, a group, `all`, or one of those in a linked project (`bob@api`). An
//! unknown address is an error, unless the sender passes `allow_new` for a name that has yet to
//! join.
//!
//! Mail for a linked project also needs a *carrier*: the one machine whose link takes it there.
//!
//! Resolving may fetch from the remote, so callers must hold no lock.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::Result;

use crate::context::{Context, links, person};
use crate::error::ErrorKind::{self, Failed, Invalid, NotFound};
use crate::model::{Content, Id, MachineId, Name, Offer};
use crate::rules::recipients;
use crate::share::exchange::slow_sync_failure;
use crate::store::database::commit;
use crate::sync::branch::{self, Push};
use crate::sync::{gate, machines};

/// The names that get mail for these addresses, each once. Those of this project come first.
pub(super) fn resolve(
    cx: &Context,
    sender: &Name,
    addresses: &[Name],
    allow_new: bool,
) -> Result<Vec<Name>> {
    let mut local_addresses = addresses.to_vec();
    local_addresses.retain(|address| !address.is_linked());
    let mut names = resolve_local(cx, sender, &local_addresses, allow_new)?;

    for (address, project) in addresses.iter().filter_map(Name::split) {
        names.extend(resolve_linked(cx, sender, address, &project, allow_new)?);
    }

    let mut seen = BTreeSet::new();
    names.retain(|name| seen.insert(name.clone()));
    Ok(names)
}

/// For an offer whose `addresses` came to these `names`: the addresses, if any is a group.
pub(super) fn offer_to(addresses: &[Name], names: &[Name]) -> Option<Offer> {
    let (named, groups): (Vec<Name>, Vec<Name>) = addresses
        .iter()
        .cloned()
        .partition(|address| names.contains(address));
    if groups.is_empty() {
        return None;
    }
    Some(Offer {
        names: named,
        groups,
        except: Vec::new(),
    })
}

/// Whether a word is the name of an agent or a person. A failed lookup counts as no.
pub fn is_known_name(cx: &Context, word: &str) -> bool {
    let Ok(name) = Name::try_from(word.to_owned()) else {
        return false;
    };
    is_known(cx, &name).unwrap_or(false)
}

/// Whether the name is in the history, or a session on this machine holds it.
pub(super) fn is_known(cx: &Context, name: &Name) -> Result<bool> {
    Ok(cx.db.names()?.record(name)?.is_some() || cx.store.sessions.holder(name)?.is_some())
}

/// Resolves addresses of this project, with fresher data at each of up to three attempts.
fn resolve_local(
    cx: &Context,
    sender: &Name,
    addresses: &[Name],
    allow_new: bool,
) -> Result<Vec<Name>> {
    // Plain, known names need not wait for another sender's commit.
    commit::refresh_within(&cx.db, Duration::ZERO)?;
    if let Ok(names) = expand(cx, sender, addresses, allow_new)
        && names == addresses
    {
        return Ok(names);
    }

    cx.refresh()?;
    let error = match expand(cx, sender, addresses, allow_new) {
        Ok(names) => return Ok(names),
        Err(error) => error,
    };

    // An unknown name may have joined on another machine since the last sync.
    if ErrorKind::of(&error) == NotFound && try_to_fetch(cx) {
        return expand(cx, sender, addresses, allow_new);
    }
    Err(error)
}

/// Fetches the mail branch, unless syncing is manual or the last sync was slow to fail. Returns
/// whether it fetched.
pub(super) fn try_to_fetch(cx: &Context) -> bool {
    if !cx.settings().syncs_by_itself() || slow_sync_failure(cx).is_some() {
        return false;
    }
    branch::exchange(cx.sharing_unattended(), Push::Never).is_ok()
}

/// Replaces groups and `all` with their members, going by the index as it is.
fn expand(cx: &Context, sender: &Name, addresses: &[Name], allow_new: bool) -> Result<Vec<Name>> {
    let mut names = Vec::new();
    for address in addresses {
        names.extend(expand_one(cx, sender, address, allow_new)?);
    }
    Ok(names)
}

fn expand_one(cx: &Context, sender: &Name, address: &Name, allow_new: bool) -> Result<Vec<Name>> {
    let record = cx.db.names()?.record(address)?;
    let has_joined = record
        .as_ref()
        .is_some_and(|record| record.joined.is_some());
    if has_joined || address.is_human() || cx.store.sessions.holder(address)?.is_some() {
        return Ok(vec![address.clone()]);
    }

    let records = cx.db.names()?.records()?;
    let sessions = cx.store.sessions.live()?;
    let live_names: Vec<Name> = sessions.into_iter().map(|session| session.name).collect();
    if let Some(members) = recipients::group_members(address, sender, &records, &live_names)? {
        return Ok(members.into_iter().collect());
    }

    if address.is_reserved() {
        return Err(Invalid.error(
            "notices from agent-mail take no answer",
            "write to the agent that it is about",
        ));
    }

    let is_acceptable = record.is_some()
        || allow_new
        || address == sender
        || *address == person(&cx.files)?
        || is_present_elsewhere(cx, address)?;
    if !is_acceptable {
        return Err(recipients::unknown_name_error(
            address,
            &records,
            &live_names,
        ));
    }
    Ok(vec![address.clone()])
}

/// Whether another machine reports a session of this name. A generated name may be in use there
/// before it is in the history.
fn is_present_elsewhere(cx: &Context, name: &Name) -> Result<bool> {
    let machines = machines::reported_presence(&cx.db)?;
    Ok(machines
        .iter()
        .any(|machine| machine.states.contains_key(name)))
}

/// The names that get mail for `address` in a linked project, each as `NAME@PROJECT`.
fn resolve_linked(
    cx: &Context,
    sender: &Name,
    address: Name,
    project: &Name,
    allow_new: bool,
) -> Result<Vec<Name>> {
    let full_address = address.at(project);
    let Some(link) = cx.store.links.all()?.remove(project) else {
        check_reachable_without_link(cx, &full_address, project, allow_new)?;
        return Ok(vec![full_address]);
    };
    if address.is_human() && link.is_remote {
        return Err(Invalid.error(
            format!("a remote has no one person, so {full_address} is nobody"),
            "write to a person's name; `msg who` lists them",
        ));
    }

    let linked_cx = links::open(cx, project, &link)?;
    gate::check_link(cx.sharing(), linked_cx.sharing(), project)?;

    let sender_there = sender.at(&link.known_as);
    let mut names = match resolve(&linked_cx, &sender_there, &[address], allow_new) {
        Ok(names) => names,
        // Opening the other project's index writes to it, which a sandbox forbids. So the address
        // is accepted unchecked.
        Err(error) if cx.env.sandboxed && ErrorKind::of(&error) == Failed => {
            return Ok(vec![full_address]);
        }
        Err(error) => return Err(error.context(format!("in {project}"))),
    };

    names.retain(|name| !name.is_linked());
    Ok(names.iter().map(|name| name.at(project)).collect())
}

/// A project that this machine has not linked can still be reached through another machine's link.
/// Then only the names that have written to us are known.
fn check_reachable_without_link(
    cx: &Context,
    name: &Name,
    project: &Name,
    allow_new: bool,
) -> Result<()> {
    let how_to_link = format!("`msg link {project} PATH` links it, or with a git URL");
    if last_carrier(cx, name)?.is_none() {
        let why = format!("no project is linked as \"{project}\"");
        return Err(NotFound.error(why, how_to_link));
    }
    if !allow_new && cx.db.names()?.record(name)?.is_none() {
        return Err(NotFound.error(
            format!("{name} has never written here"),
            format!("--new sends to it anyway, and {how_to_link}"),
        ));
    }
    Ok(())
}

/// Sets the carrier for each linked project among the recipients. Many machines may have a link, in
/// both projects, so the sender chooses one.
pub(super) fn choose_carriers(cx: &Context, content: &mut Content) -> Result<()> {
    for name in &content.to {
        let Some(project) = project_of(name) else {
            continue;
        };
        let Some(carrier) = find_carrier(cx, content, name, &project)? else {
            return Err(NotFound.error(
                format!("no project is linked as \"{project}\""),
                format!("`msg link {project} PATH` links it"),
            ));
        };
        content.via.entry(project).or_insert(carrier);
    }
    Ok(())
}

fn find_carrier(
    cx: &Context,
    content: &Content,
    recipient: &Name,
    project: &Name,
) -> Result<Option<MachineId>> {
    // An answer goes back the way that its question came, so it cannot reach a namesake behind
    // another machine's link.
    for id in referenced_ids(content) {
        if let Some(event) = cx.db.index()?.event(id)?
            && project_of(&event.head.actor).as_ref() == Some(project)
        {
            return Ok(Some(event.head.machine));
        }
    }

    if cx.store.links.all()?.contains_key(project) {
        return Ok(Some(cx.store.keys.key()?.machine()));
    }
    last_carrier(cx, recipient)
}

/// The earlier messages that this content follows from, the most closely related first.
fn referenced_ids(content: &Content) -> Vec<&Id> {
    let mut ids: Vec<&Id> = content.answers.iter().map(|answer| &answer.id).collect();
    ids.extend(&content.reply_to);
    ids.extend(&content.thread);
    ids
}

/// The machine whose link last brought an event from this name, or else from the name's project.
fn last_carrier(cx: &Context, name: &Name) -> Result<Option<MachineId>> {
    let project = project_of(name);
    let records = cx.db.names()?.records()?;
    let best = records
        .into_iter()
        .filter(|record| project_of(&record.name) == project)
        .max_by_key(|record| (record.name == *name, record.seen));
    Ok(best.map(|record| record.machine))
}

fn project_of(name: &Name) -> Option<Name> {
    let (_, project) = name.split()?;
    Some(project)
}
