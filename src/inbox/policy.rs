//! Applying the policy, which says which roles may send what to whom.
//!
//! This module looks up the two roles, and `rules::policy` decides. Roles are in the index, so a
//! hook call needs the database only if a policy applies to the message.

use anyhow::Result;

use crate::context::{Context, MaybeDatabase};
use crate::model::{Author, MessageType, Name};
use crate::rules::policy::{self, Party};

/// Why the policy forbids a message, or `None` if the policy allows it.
pub fn policy_objection(
    cx: &impl MaybeDatabase,
    from: &Name,
    by: Author,
    kind: MessageType,
    to: &Name,
) -> Result<Option<String>> {
    let settings = cx.files().settings();
    if !policy::applies(settings, by, to) {
        return Ok(None);
    }

    let cx = cx.with_database()?;
    let sender = look_up_party(cx, from)?;
    let recipient = look_up_party(cx, to)?;
    let has_session_here = cx.store.sessions.holder(to)?.is_some();

    Ok(policy::objection(
        settings,
        kind,
        &sender,
        &recipient,
        has_session_here,
    ))
}

fn look_up_party<'a>(cx: &Context, name: &'a Name) -> Result<Party<'a>> {
    let record = cx.db.names()?.record(name)?;
    let joined = record.and_then(|record| record.joined).unwrap_or_default();
    Ok(Party { name, joined })
}
