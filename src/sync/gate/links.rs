//! The gate for links, which keeps encrypted mail out of projects that share in the clear.
//!
//! Receipts and answers cross a link too, so a link between such projects carries nothing either
//! way. A project that does not share its mail may take encrypted mail. From then on, it can share
//! only sealed.

use anyhow::Result;

use super::ledger;
use crate::error::ErrorKind;
use crate::model::Name;
use crate::store::Store;
use crate::sync::location;
use crate::sync::sharing::Sharing;

/// Fails unless mail may cross between this project and the one that it calls `name`.
pub fn check_link(near: Sharing, far: Sharing, name: &Name) -> Result<()> {
    if is_secret(far.db)? && shares_plainly(near) {
        return Err(ErrorKind::Refused.error(
            format!(
                "the mail of {name} is encrypted, and this project shares its mail in the clear, \
                 so nothing crosses between them"
            ),
            "`msg init --encrypt` here seals this project's mail too",
        ));
    }
    if is_secret(near.db)? && shares_plainly(far) {
        return Err(ErrorKind::Refused.error(
            format!(
                "this project's mail is encrypted, and {name} shares its mail in the clear, so \
                 nothing crosses between them"
            ),
            format!("run `msg init --encrypt` in a clone of {name}, and then `msg link` again"),
        ));
    }
    Ok(())
}

/// Call this before a link copies an event from `source` into `target`.
pub fn record_crossing(source: &Store, target: &Store) -> Result<()> {
    if is_secret(source)? {
        ledger::record_linked_sealed_mail(target)?;
    }
    Ok(())
}

fn is_secret(store: &Store) -> Result<bool> {
    Ok(store.keys.is_sealed() || location::is_sealed(store)? || ledger::has_team_encrypted(store)?)
}

fn shares_plainly(project: Sharing) -> bool {
    project.settings.is_shared() && !project.db.keys.is_sealed()
}
