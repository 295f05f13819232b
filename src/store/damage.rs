//! Files that could not be used, and the reasons why.
//!
//! A damaged file of the store's is moved to `local/damaged/`. A bad file in git stays where it is,
//! and is skipped. Either way, a report in a `.why` file gives the reason, and an alert is raised.
//! Nothing damaged is ever deleted, apart from git's files after a purge.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::alerts::{Alert, Alerts};
use crate::files::{self, Survive};
use crate::model::Id;
use crate::platform::random_token;
use crate::text;

/// A remote can hold any number of bad files. Once the folder has this many entries, further bad
/// files get no report, and only git's history has them.
const MAX_REPORTS: usize = 200;

const MAX_REPORT_LENGTH: usize = 400;
const MAX_PATH_LENGTH: usize = 120;
const REPORT_SUFFIX: &str = ".why";

#[derive(Clone)]
pub struct Damage {
    local: PathBuf,
    alerts: Alerts,
}

impl Damage {
    pub(super) fn at(local: &Path) -> Self {
        Self {
            local: local.to_owned(),
            alerts: Alerts::at(local),
        }
    }

    pub fn dir(&self) -> PathBuf {
        self.local.join("damaged")
    }

    /// The folder for git's damaged files.
    pub(super) fn objects_dir(&self) -> PathBuf {
        self.dir().join("objects")
    }

    /// Moves a damaged file of the store's out of the way, and reports why.
    pub(super) fn set_aside(&self, path: &Path, reason: &str) -> Result<()> {
        let old_name = path.file_name().unwrap_or_default().to_string_lossy();
        let new_name = format!("{}-{old_name}", random_token::<5>()?);
        files::relocate(path, &self.dir().join(&new_name))?;

        let store_root = self.local.parent().unwrap_or(&self.local);
        let shown_path = path.strip_prefix(store_root).unwrap_or(path).display();
        self.write_report(&new_name, &format!("set aside {shown_path}: {reason}"))
    }

    /// Reports, once, a file in git that is not a valid event. The object stays where it is.
    pub fn report_skipped(&self, path: &str, object_id: &str, reason: &str) -> Result<()> {
        let name = Id::of(format!("{path} {object_id}").as_bytes());
        let existing = files::list(&self.dir())?;
        if existing.len() >= MAX_REPORTS || existing.contains(&format!("{name}{REPORT_SUFFIX}")) {
            return Ok(());
        }

        let shown_path = text::line(path, MAX_PATH_LENGTH);
        let report = format!("passed over {shown_path} (object {object_id}): {reason}");
        self.write_report(name.as_str(), &report)
    }

    fn write_report(&self, name: &str, report: &str) -> Result<()> {
        let report = text::line(report, MAX_REPORT_LENGTH);
        let path = self.dir().join(format!("{name}{REPORT_SUFFIX}"));
        files::write(&path, report.as_bytes(), Survive::Kill)?;

        let alert = Alert {
            text: format!("{report} (msg doctor)"),
            message: None,
        };
        self.alerts.raise("damage", &alert)
    }

    /// One line for each file that was set aside or skipped, sorted.
    pub fn notes(&self) -> Result<Vec<String>> {
        let mut reports = Vec::new();
        for file_name in files::list(&self.dir())? {
            if file_name.ends_with(REPORT_SUFFIX) {
                let bytes = files::read(&self.dir().join(file_name))?.unwrap_or_default();
                reports.push(text::line(
                    &String::from_utf8_lossy(&bytes),
                    MAX_REPORT_LENGTH,
                ));
            }
        }
        reports.sort();
        Ok(reports)
    }
}
