//! Taking a message, or a commit that is not mail, out of the history, here and on the remote.

use anyhow::Result;

use super::scrub::scrub_if_asked;
use crate::context::{Context, person};
use crate::error::FaultKind::Refused;
use crate::inbox::forward_chain::whole_chain;
use crate::limits;
use crate::model::{Author, EventKind, Id};
use crate::session::presence;
use crate::store::database::replay::foreign_commit;
use crate::sync::chosen_remote;
use crate::sync::rewrite::rewrite;

/// Only a person may. `confirm` is given what would go, and the remote branch that would be replaced. Returns what went.
pub fn purge(
    cx: &Context,
    id: &str,
    confirm: impl FnOnce(&[Id], Option<String>) -> Result<bool>,
) -> Result<Vec<Id>> {
    if !cx.env.is_person() {
        return Err(Refused.error(
            "only a person can purge mail",
            "run it in a terminal, outside any agent client",
        ));
    }
    let (ids, commit) = find(cx, id)?;
    let remote = cx
        .settings()
        .pushes_mail_branch()
        .then(|| chosen_remote(cx.sharing()))
        .transpose()?;
    if !confirm(
        &ids,
        remote.map(|it| format!("{} on {}", it.branch, it.shown())),
    )? {
        return Err(Refused.error("nothing was purged", "answer y to purge"));
    }
    // Asked anew after each fetch, since new mail may need the same parts.
    let tombstones = || {
        let all = [ids.clone(), cx.db.parts()?.only_for(&ids)?].concat();
        let sign = |ids: &[Id]| {
            cx.sign_next(
                &person(&cx.files)?,
                Author::Person,
                EventKind::Purged { ids: ids.to_vec() },
            )
        };
        all.chunks(limits::RECEIPT_IDS).map(sign).collect()
    };
    rewrite(
        cx.sharing(),
        &presence::here(&cx.files)?,
        commit.as_deref(),
        tombstones,
    )?;
    scrub_if_asked(cx).map(|()| ids)
}

/// What the tombstone is to name, and the foreign commit if it is one.
fn find(cx: &Context, id: &str) -> Result<(Vec<Id>, Option<String>)> {
    let found = cx.db.messages()?.find(id);
    let error = match found {
        Ok(message) => return Ok((whole_chain(cx, &message)?, None)),
        Err(error) => error,
    };
    if let Some(commit) = foreign_commit(&cx.db, id)? {
        // The start of a commit's name has the form of an id.
        return Ok((vec![commit[..32].parse()?], Some(commit)));
    }
    // It may be purged already, and pushed back by a clone that never heard of that.
    let purged = cx
        .db
        .index()?
        .purged()?
        .into_iter()
        .find(|it| id.len() >= 8 && it.as_str().starts_with(id));
    Ok((vec![purged.ok_or(error)?], None))
}
