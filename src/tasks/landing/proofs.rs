//! Passed checks whose landing is not on record yet.
//!
//! Moving the branch and recording the event cannot be one step. So the check is saved first, and
//! removed last. After a crash, a saved check whose tested commit is on the branch has landed, and
//! needs only its event. A saved check also spares blocked work from being checked again.

use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::context::Context;
use crate::files::{self, Survive};
use crate::model::{Check, Id, Name};

const FOLDER: &str = "landing/proofs";

#[derive(Serialize, Deserialize)]
pub struct Proof {
    pub holder: Name,
    /// The event to record once the branch has moved.
    pub check: Check,
}

fn file(cx: &Context, answer: &Id) -> PathBuf {
    cx.store.local_file(FOLDER).join(answer.as_str())
}

pub fn save(cx: &Context, proof: &Proof) -> Result<()> {
    files::write_json(&file(cx, &proof.check.answer), proof, Survive::PowerCut)
}

pub fn load(cx: &Context, answer: &Id) -> Result<Option<Proof>> {
    files::read_json(&file(cx, answer))
}

pub fn remove(cx: &Context, answer: &Id) -> Result<()> {
    files::remove(&file(cx, answer))?;
    Ok(())
}

/// The answers that have a saved check.
pub(super) fn list(cx: &Context) -> Result<Vec<Id>> {
    let names = files::list(&cx.store.local_file(FOLDER))?;
    Ok(names.iter().filter_map(|name| name.parse().ok()).collect())
}
