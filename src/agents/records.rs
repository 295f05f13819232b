//! This machine's record of the starts of each name.
//!
//! A record names processes that `msg stop` will end, and says whether the name may be started at
//! all. So it lies in the settings folder, which an agent in a sandbox cannot write.

use std::path::PathBuf;

use anyhow::Result;

use crate::context::FileContext;
use crate::files::{self, Survive};
use crate::model::{Name, StartRecord};
use crate::store::Lock;

fn folder(cx: &FileContext) -> PathBuf {
    cx.store.project.settings_dir().join("runs")
}

pub fn load(cx: &FileContext, name: &Name) -> Result<StartRecord> {
    let record = files::read_json(&folder(cx).join(name.as_str()))?;
    Ok(record.unwrap_or_default())
}

/// The names that have a record.
pub fn names(cx: &FileContext) -> Result<Vec<Name>> {
    let file_names = files::list(&folder(cx))?;
    let names = file_names
        .into_iter()
        .filter_map(|file_name| Name::try_from(file_name).ok());
    Ok(names.collect())
}

/// Changes the name's record under the lock of all records, and saves the record if it differs.
pub fn change<T>(
    cx: &FileContext,
    name: &Name,
    change: impl FnOnce(&mut StartRecord) -> Result<T>,
) -> Result<T> {
    cx.store.locks.with_lock(Lock::Starts, || {
        let before = load(cx, name)?;
        let mut after = before.clone();
        let result = change(&mut after)?;

        // A stop that a power cut undid would start agents that nobody expects.
        if after != before {
            files::write_json(&folder(cx).join(name.as_str()), &after, Survive::PowerCut)?;
        }
        Ok(result)
    })
}

/// Records that the name's last attempt has worked or failed.
pub fn close_attempt(cx: &FileContext, name: &Name) -> Result<()> {
    change(cx, name, |record| {
        record.close_attempt();
        Ok(())
    })
}
