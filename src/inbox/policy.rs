//! Applying the policy to a message.

use anyhow::Result;

use crate::context::MaybeDatabase;
use crate::model::{Author, MessageType, Name};
use crate::rules::policy;

/// Why the policy forbids a message, if it does.
pub fn forbidden(
    cx: &impl MaybeDatabase,
    from: &Name,
    by: Author,
    kind: MessageType,
    to: &Name,
) -> Result<Option<String>> {
    if !policy::applies(cx.files().settings(), by, to) {
        return Ok(None);
    }
    let names = cx.with_database()?.db.names()?;
    let with_role = |name| {
        anyhow::Ok(policy::Party {
            name,
            joined: names
                .record(name)?
                .and_then(|it| it.joined)
                .unwrap_or_default(),
        })
    };
    Ok(policy::objection(
        cx.files().settings(),
        kind,
        &with_role(from)?,
        &with_role(to)?,
        cx.files().store.sessions.holder(to)?.is_some(),
    ))
}
