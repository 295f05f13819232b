//! A session that acts in another project than its own.

use anyhow::Result;

use super::actor::Actor;
use super::around::session_around;
use crate::context::Context;
use crate::context::links::project_name;
use crate::error::FaultKind::Refused;
use crate::model::{Joined, Name};
use crate::store::Project;

/// For a session that has reached into this project with `-C`: its own project.
pub fn guest_of(cx: &Context) -> Option<Name> {
    if cx.env.clients.is_empty() || session_around(&cx.files).is_ok_and(|it| it.is_some()) {
        return None;
    }
    let own = Project::find(&std::env::current_dir().ok()?, cx.env.data_dir.as_deref())?;
    project_name(&own).filter(|_| own.store != cx.store.project.store)
}

/// The answer to a guest waits here under its name, which may be someone else's.
pub fn refuse_namesake(cx: &Context, actor: &Actor) -> Result<()> {
    let Some(home) = guest_of(cx).filter(|_| cx.env.usable_name().as_ref() == Some(&actor.name))
    else {
        return Ok(());
    };
    let is_another = |joined: Joined| joined.guest_of.as_ref() != Some(&home);
    let (name, here) = (
        &actor.name,
        project_name(&cx.store.project).map_or("NAME".to_owned(), |it| it.to_string()),
    );
    match cx.store.sessions.holder(name)?.is_some()
        || cx.db.names()?.record(name)?.and_then(|it| it.joined).is_some_and(is_another)
    {
        true => Err(Refused.error(
            format!("that project has a {name} of its own, who would get the answer"),
            format!(
                "run `msg link {here} PATH` here, and write to NAME@{here}; or act there with `--as {home}-{name}`"
            ),
        )),
        false => Ok(()),
    }
}
