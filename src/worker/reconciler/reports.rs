//! Telling the person what the reconciler cannot mend.
//!
//! Each report is an alert, and is made once. An outage remembers its own report. The stuck tasks
//! that have been reported are listed in `local/unheard.json`, for as long as they stay stuck.

use std::path::PathBuf;

use anyhow::Result;

use crate::agents::launch::{self, Log};
use crate::context::Context;
use crate::files::{self, Survive};
use crate::inbox::outages;
use crate::model::{Id, Name, OutageCause, Task};
use crate::session::outage;
use crate::store::Alert;
use crate::tasks::board;
use crate::text;

/// How much of a reason an alert quotes.
const REASON_CHARS: usize = 300;

const MAX_LISTED_NAMES: usize = 8;

fn alert(cx: &Context, key: &str, text: String) -> Result<()> {
    let message = None;
    cx.store.alerts.raise(key, &Alert { text, message })
}

pub fn report_outage(cx: &Context, name: &Name) -> Result<()> {
    let Some(outage) = outage::current(&cx.files, name)? else {
        return Ok(());
    };

    let mut what = text::outage(outage.cause, name);
    if outage.cause == OutageCause::FailedStart {
        what = launch::explain_failure(&cx.files, name, Log::StartCommand, &what);
    }
    let lasted = text::span(cx.now().since(outage.unexplained_since()));
    let text = format!(
        "{}. That has lasted {lasted}. Its work is kept, and it goes on being tried.",
        text::line(&what, REASON_CHARS)
    );

    alert(cx, &format!("outage-{name}"), text)?;
    outages::mark_reported(&cx.files, name)
}

pub fn report_billing(cx: &Context, name: &Name, stopped: &[Name]) -> Result<()> {
    let mut text = format!("{}.", text::outage(OutageCause::Billing, name));
    if !stopped.is_empty() {
        text += &format!(
            " Stopped: {}. The tasks are kept; add credit, and start again.",
            text::join(stopped, MAX_LISTED_NAMES)
        );
    }
    alert(cx, "billing", text)
}

fn reported_file(cx: &Context) -> PathBuf {
    cx.store.local_file("unheard.json")
}

fn load_reported(cx: &Context) -> Result<Vec<Id>> {
    Ok(files::read_json(&reported_file(cx))?.unwrap_or_default())
}

/// Which of all the stuck tasks have been reported. Any other task is forgotten, so that it is
/// reported anew if it gets stuck again.
pub fn reported_among(cx: &Context, stuck: &[Task]) -> Result<Vec<Id>> {
    let mut reported = load_reported(cx)?;
    let count_before = reported.len();
    reported.retain(|id| stuck.iter().any(|task| task.id == *id));

    if reported.len() != count_before {
        files::write_json(&reported_file(cx), &reported, Survive::Kill)?;
    }
    Ok(reported)
}

pub fn report_stuck(cx: &Context, ids: &[Id]) -> Result<()> {
    if let Some(first) = ids.first()
        && let Some(row) = board::of_request(cx, first)?
    {
        let id = row.id.short();
        let why = text::line(row.why.as_deref().unwrap_or_default(), REASON_CHARS);
        let mut text = format!(
            "{id} is stuck ({why}), and its owner {} is not there to hear it",
            row.owner
        );
        if ids.len() > 1 {
            text += &format!(
                ". The like holds for {}",
                text::count(ids.len() - 1, "more task")
            );
        }
        alert(cx, &format!("unheard-{id}"), text + "; see `msg board`")?;
    }

    let mut reported = load_reported(cx)?;
    reported.extend_from_slice(ids);
    files::write_json(&reported_file(cx), &reported, Survive::Kill)
}
