//! The landing branch as a whole: what it has that the main checkout lacks.

use anyhow::Result;
use serde::Serialize;

use super::branch::{Branch, MAIN_HEAD, git, is_on};
use super::changes::{diffstat, merge_base};
use crate::context::Context;
use crate::model::Diffstat;

#[derive(Serialize)]
pub struct Summary {
    /// The name that `git merge` takes.
    pub branch: String,
    pub tip: String,
    /// The last commit that the main checkout's HEAD has too.
    pub base: String,
    pub diffstat: Diffstat,
    /// The command that brings the branch into the main checkout.
    pub merge_command: String,
}

/// Returns `None` if no check is set, or the branch has yet to start. It uses no network.
pub fn summary(cx: &Context) -> Result<Option<Summary>> {
    if !is_on(&cx.files) {
        return Ok(None);
    }
    let branch = Branch::of(cx)?;
    let Some(tip) = branch.tip(cx)? else {
        return Ok(None);
    };
    let Some(head) = git(cx).resolve(MAIN_HEAD)? else {
        return Ok(None);
    };
    let base = merge_base(cx, &head, &tip)?.unwrap_or(head);

    // A shared branch is only a local one until its first landing.
    let mut name = branch.shown();
    if let Some(shared) = branch.shared()
        && git(cx).resolve(&shared.tracking_ref())?.is_none()
    {
        name = branch.name().to_owned();
    }

    Ok(Some(Summary {
        diffstat: diffstat(cx, &base, &tip)?,
        merge_command: format!("git merge {name}"),
        branch: name,
        tip,
        base,
    }))
}
