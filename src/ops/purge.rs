//! Taking a message out of the history, here and on the remote.

use anyhow::Result;

use super::forward_chain::whole_chain;
use super::identity::person;
use super::run::run;
use super::{Context, upkeep};
use crate::error::FaultKind::Refused;
use crate::model::{Author, EventKind, Id};
use crate::sync::Remote;
use crate::sync::rewrite::rewrite;

/// Only a person may. `confirm` is given what would go, and the remote branch that would be replaced. Returns what went.
pub fn purge(cx: &Context, id: &str, confirm: impl FnOnce(&[Id], Option<String>) -> Result<bool>) -> Result<Vec<Id>> {
    if !cx.env.is_person() {
        return Err(Refused.error("only a person can purge mail", "run it in a terminal, outside any agent client"));
    }
    run(cx, || {
        let found = cx.db.messages()?.find(id);
        let ids = match found {
            Ok(message) => whole_chain(cx, &message)?,
            // It may be purged already, and pushed back by a clone that never heard of that.
            Err(error) => vec![
                cx.db
                    .index()?
                    .purged()?
                    .into_iter()
                    .find(|it| id.len() >= 8 && it.as_str().starts_with(id))
                    .ok_or(error)?,
            ],
        };
        let remote = cx.settings().pushes_mail_branch().then(|| Remote::chosen(cx.sharing())).transpose()?;
        if !confirm(&ids, remote.map(|it| format!("{} on {}", it.branch, it.shown())))? {
            return Err(Refused.error("nothing was purged", "answer y to purge"));
        }
        rewrite(cx.sharing(), || cx.sign_next(&person(cx)?, Author::Person, EventKind::Purged { ids: ids.clone() }))?;
        upkeep::scrub_if_asked(cx).map(|()| ids)
    })
}
