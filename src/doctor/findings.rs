//! What a check is given, and what it reports.

use std::path::PathBuf;

use serde::Serialize;

use crate::context::Context;

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Ok,
    /// Something is worth knowing, but mail still flows.
    Warning,
    Fault,
}

#[derive(Serialize)]
pub struct Finding {
    /// The name of the check that found this.
    pub check: &'static str,
    pub level: Level,
    pub detail: String,
    pub remedy: Option<String>,
}

/// Collects the findings of one run, each under the name of the check that is in progress.
pub struct Doctor<'a> {
    pub cx: &'a Context,
    search_path: &'a [PathBuf],
    current_check: &'static str,
    findings: Vec<Finding>,
}

impl<'a> Doctor<'a> {
    pub fn new(cx: &'a Context, search_path: &'a [PathBuf]) -> Self {
        Self {
            cx,
            search_path,
            current_check: "",
            findings: Vec::new(),
        }
    }

    pub fn start_check(&mut self, name: &'static str) {
        self.current_check = name;
    }

    pub fn into_findings(self) -> Vec<Finding> {
        self.findings
    }

    pub fn pass(&mut self, detail: String) {
        self.add(Level::Ok, detail, "");
    }

    pub fn warn(&mut self, detail: impl Into<String>, remedy: &str) {
        self.add(Level::Warning, detail.into(), remedy);
    }

    pub fn fault(&mut self, detail: impl Into<String>, remedy: &str) {
        self.add(Level::Fault, detail.into(), remedy);
    }

    fn add(&mut self, level: Level, detail: String, remedy: &str) {
        let remedy = if remedy.is_empty() {
            None
        } else {
            Some(remedy.to_owned())
        };
        self.findings.push(Finding {
            check: self.current_check,
            level,
            detail,
            remedy,
        });
    }

    /// Whether the check that is in progress has reported anything.
    pub fn has_reported(&self) -> bool {
        let mut findings = self.findings.iter();
        findings.any(|finding| finding.check == self.current_check)
    }

    pub fn has_fault_from(&self, check: &str) -> bool {
        let mut findings = self.findings.iter();
        findings.any(|finding| finding.check == check && finding.level == Level::Fault)
    }

    /// Finds a program as a shell in the main checkout would: by its path if it has a slash, and
    /// otherwise on `PATH`.
    pub fn find_program(&self, program: &str) -> Option<PathBuf> {
        if program.contains('/') {
            let path = self.cx.store.project.main.join(program);
            return path.is_file().then_some(path);
        }
        let mut candidates = self.search_path.iter().map(|folder| folder.join(program));
        candidates.find(|path| path.is_file())
    }
}
