//! `msg doctor`: checks of the set-up and the store, each finding with its remedy.

mod setup;
mod store;

use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;

use crate::context::Context;
use crate::error::hint_for;
use crate::store::database::settle;
use crate::sync::pulled;
use crate::worker::jobs;

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Ok,
    /// Worth knowing, and mail flows all the same.
    Warning,
    Fault,
}

#[derive(Serialize)]
pub struct Finding {
    pub check: &'static str,
    pub level: Level,
    pub detail: String,
    pub remedy: Option<String>,
}

struct Doctor<'a> {
    cx: &'a Context,
    search_path: &'a [PathBuf],
    check: &'static str,
    findings: Vec<Finding>,
}

impl Doctor<'_> {
    fn note(&mut self, level: Level, detail: impl Into<String>, remedy: &str) {
        let remedy = (!remedy.is_empty()).then(|| remedy.to_owned());
        self.findings.push(Finding {
            check: self.check,
            level,
            detail: detail.into(),
            remedy,
        });
    }

    fn warn(&mut self, detail: impl Into<String>, remedy: &str) {
        self.note(Level::Warning, detail, remedy);
    }

    fn fault(&mut self, detail: impl Into<String>, remedy: &str) {
        self.note(Level::Fault, detail, remedy);
    }
}

/// Checks all of git's objects, and rebuilds all derived state. Returns what it had to mend.
pub fn repair(cx: &Context) -> Result<Vec<String>> {
    let mended = settle::repair(&cx.db)?;
    pulled::watch_for_pulls(cx.sharing())?;
    pulled::import_if_pulled(cx.sharing());
    jobs::do_quick_jobs(cx).map(|()| mended)
}

/// Runs every check. Each returns what to say if it found nothing, and one that fails is a fault itself.
pub fn examine(cx: &Context, search_path: &[PathBuf]) -> Vec<Finding> {
    type Check = fn(&mut Doctor) -> Result<String>;
    let checks: [(&str, Check); 16] = [
        ("settings", setup::settings),
        ("hooks", setup::hooks),
        ("clients", setup::clients),
        ("path", setup::path),
        ("versions", setup::own_versions),
        ("failures", setup::failures),
        ("ownership", store::ownership),
        ("disk", store::disk),
        ("locks", store::locks),
        ("spool", store::spool),
        ("history", store::history),
        ("held", store::held),
        ("damage", store::damage),
        ("clock", store::clock),
        ("remote", setup::remote),
        ("links", setup::links),
    ];
    let mut doctor = Doctor {
        cx,
        search_path,
        check: "",
        findings: Vec::new(),
    };
    for (name, check) in checks {
        let before = doctor.findings.len();
        doctor.check = name;
        match check(&mut doctor) {
            Ok(all_well) if doctor.findings.len() == before => doctor.note(Level::Ok, all_well, ""),
            Ok(_) => {}
            Err(error) => {
                let hint = hint_for(&error).filter(|hint| !hint.contains("`msg doctor`"));
                doctor.fault(
                    crate::text::line(&format!("{error:#}"), 600),
                    hint.as_deref().unwrap_or(store::REPAIR),
                );
            }
        }
    }
    doctor.findings
}
