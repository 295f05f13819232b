//! Changing which machines this clone hears.
//!
//! A machine that comes to be heard has all its events take effect, however old. A machine that
//! stops being heard keeps those that had taken effect, as `rules::trust` explains.

use std::collections::{BTreeSet, HashSet};

use anyhow::Result;

use super::Database;
use super::commit::commit_spool_locked;
use crate::model::Id;
use crate::rules::trust::{KeptEvents, Trust};

/// Applies `change`. `disowned` is the fingerprint of a machine of whose events none is to be kept.
pub fn change_trust(
    db: &Database,
    disowned: Option<&str>,
    change: impl FnOnce(&mut Trust),
) -> Result<()> {
    db.with_store_lock(|| {
        commit_spool_locked(db)?;
        let mut trust = db.keys.trust()?;
        change(&mut trust);

        let kept = events_to_keep(db, &trust, disowned)?;
        db.keys.save_trust_keeping(trust, &KeptEvents::new(&kept))?;
        commit_spool_locked(db)
    })
}

/// The events that are in effect, and that `trust` would hold back.
fn events_to_keep(db: &Database, trust: &Trust, disowned: Option<&str>) -> Result<BTreeSet<Id>> {
    let mut unheard = HashSet::new();
    for machine in db.names()?.machines()? {
        let is_disowned = disowned == Some(machine.id.fingerprint().as_str());
        if trust.objection(&machine.id).is_some() && !is_disowned {
            unheard.insert(machine.id);
        }
    }

    if unheard.is_empty() {
        return Ok(BTreeSet::new());
    }
    db.names()?.events_in_effect(&unheard)
}
