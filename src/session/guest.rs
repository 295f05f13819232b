//! Guests: sessions that act in another project than their own, with `msg -C`.
//!
//! A guest has no record in the project that it visits, so it is recognized by its current
//! directory. Answers to a guest wait in the visited project under the guest's name, which is a
//! danger if an agent there has the same name.

use anyhow::Result;

use super::actor::Actor;
use super::enclosing::enclosing_session;
use crate::context::Context;
use crate::context::links::default_project_name;
use crate::error::ErrorKind::Refused;
use crate::model::Name;

/// If this process runs in a session that is a guest here, the name of that session's own project.
pub fn guest_home_project(cx: &Context) -> Option<Name> {
    if cx.env.clients.is_empty() {
        return None;
    }
    let has_record_here = matches!(enclosing_session(&cx.files), Ok(Some(_)));
    if has_record_here {
        return None;
    }

    let current_dir = std::env::current_dir().ok()?;
    let home_project = cx.other_project_at(&current_dir)?;
    default_project_name(&home_project)
}

/// Fails if the actor is a guest under its own `AGENT_MAIL_NAME`, and that name is someone else's
/// here. The answer would go to that other agent.
pub fn refuse_guest_name_clash(cx: &Context, actor: &Actor) -> Result<()> {
    let Some(home) = guest_home_project(cx) else {
        return Ok(());
    };
    let name = &actor.name;
    let acts_under_own_name = cx.env.usable_name().as_ref() == Some(name);
    if !acts_under_own_name || !is_used_by_another(cx, name, &home)? {
        return Ok(());
    }

    let visited = match default_project_name(&cx.store.project) {
        Some(project) => project.to_string(),
        None => "NAME".to_owned(),
    };
    Err(Refused.error(
        format!("that project has a {name} of its own, who would get the answer"),
        format!(
            "run `msg link {visited} PATH` here, and write to NAME@{visited}; or act there with \
             `--as {home}-{name}`"
        ),
    ))
}

/// Whether anyone but a guest from the project `home` has held or joined under the name.
fn is_used_by_another(cx: &Context, name: &Name, home: &Name) -> Result<bool> {
    if cx.store.sessions.holder(name)?.is_some() {
        return Ok(true);
    }

    let record = cx.db.names()?.record(name)?;
    let Some(joined) = record.and_then(|record| record.joined) else {
        return Ok(false);
    };
    Ok(joined.guest_of.as_ref() != Some(home))
}
