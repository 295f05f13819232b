//! Saying what one is doing.

use anyhow::Result;

use crate::context::Context;
use crate::error::FaultKind::Refused;
use crate::model::{EventKind, Progress};
use crate::rules::secrets;
use crate::session::rate::count_against_rate;
use crate::session::{Actor, record};

/// Says what the actor is doing. An empty report clears the last one.
pub fn report(cx: &Context, actor: &Actor, mut progress: Progress) -> Result<()> {
    if progress.text.is_none() && progress != Progress::default() {
        // With no new text, it is the same work that has come further.
        let last = cx
            .db
            .names()?
            .record(&actor.name)?
            .and_then(|record| record.progress)
            .unwrap_or_default();
        progress = Progress {
            text: last.text,
            phase: progress.phase.or(last.phase),
            progress: progress.progress.or(last.progress),
        };
    }
    if let Some(kind) = [&progress.text, &progress.phase]
        .into_iter()
        .flatten()
        .find_map(|text| secrets::find(text))
    {
        return Err(Refused.error(
            format!("the status looks like it holds {kind}"),
            "leave that out: mail stays in git for good",
        ));
    }
    count_against_rate(cx, actor)?;
    record(cx, actor, EventKind::Progress(progress))
}
