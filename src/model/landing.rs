//! What is recorded of landing: the work that an answer submits, and what its check came to.
//!
//! A [`Submission`] is a member of an answer, and a [`Check`] is an event of its own. Both may come
//! from another machine, so each has a `validate` that holds it to the form that we write.

use std::fmt;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::words::words;
use super::{Attachment, Id, MachineId, Time, check_attachments, check_count, check_line};
use crate::limits;

/// The number of hex digits in a SHA-1 and in a SHA-256 commit id.
const COMMIT_ID_LENGTHS: [usize; 2] = [40, 64];

/// What a request says of landing, where its sender's machine has a check. It holds no command.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LandingTerms {
    /// The main checkout's commit when the task was assigned. Nothing in it is the task's work.
    pub base: String,
    /// The name of the landing branch on its remote, if it is shared.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shared_branch: Option<String>,
}

/// The work that an answer asks to have checked and landed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Submission {
    pub commit: String,
    /// The files that differed from the commit. If there are any, the task goes straight back.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub uncommitted: Vec<String>,
}

words! {
    /// What became of submitted work.
    CheckOutcome, "outcome":
    /// The merge passed the check, and is on the landing branch.
    Landed = "landed",
    /// The merge changed no file, so there was nothing to check.
    Unchanged = "unchanged",
    /// The check failed, or could not be run on this work.
    Red = "red",
    /// The work does not merge with the landing branch.
    Conflict = "conflict",
    /// The holder's worktree had changes that were not committed.
    Uncommitted = "uncommitted",
    /// The work includes that of another task, which was cancelled or given to someone else.
    Withdrawn = "withdrawn",
    /// The work cannot land, for a reason that is not the holder's to mend. It is tried again.
    Blocked = "blocked",
}

impl CheckOutcome {
    /// Whether the task goes back to its holder.
    pub fn is_return(self) -> bool {
        !matches!(self, Self::Landed | Self::Unchanged | Self::Blocked)
    }
}

/// The members of a `checked` event. `docs/format.md` describes each of them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Check {
    /// The assignment that was answered.
    pub message: Id,
    pub answer: Id,
    pub outcome: CheckOutcome,
    /// The holder's commit.
    pub commit: String,
    /// The landing branch, as `git merge` takes it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    /// The commit that the landing branch was at.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base: Option<String>,
    /// The merge of `base` and `commit`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tested: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    /// `None` if the command did not run, or was stopped at its time limit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub status: Option<i32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub duration_ms: Option<u64>,
    /// The files that conflict, are not committed, or belong to withdrawn work.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<String>,
    /// What went wrong, where the other members do not say.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub diffstat: Option<Diffstat>,
    /// The test files in `base` that the merge changes or deletes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub touched_tests: Vec<String>,
    /// The end of what a red check printed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output: Option<String>,
    /// All that a red check printed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<Attachment>,
}

/// The size of a change.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Diffstat {
    pub files: u64,
    pub insertions: u64,
    pub deletions: u64,
}

/// A holder's answer whose work has yet to be judged.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Submitted {
    pub answer: Id,
    pub commit: String,
    /// The machine that the answer was given on. No other machine checks it.
    pub machine: MachineId,
    pub at: Time,
}

/// A check as a task keeps it, without its output.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CheckRecord {
    pub event: Id,
    pub at: Time,
    pub check: Check,
}

/// Where an answer's work has landed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Landed {
    pub branch: String,
    pub commit: String,
}

impl LandingTerms {
    pub(super) fn validate(&self) -> Result<()> {
        validate_commit(&self.base)?;
        check_line("branch", self.shared_branch.as_deref())
    }
}

impl Submission {
    pub(super) fn validate(&self) -> Result<()> {
        validate_commit(&self.commit)?;
        validate_files(&self.uncommitted)
    }
}

impl Check {
    /// A check of which nothing is known but its outcome.
    pub fn new(assignment: &Id, answer: &Id, commit: &str, outcome: CheckOutcome) -> Self {
        Self {
            message: assignment.clone(),
            answer: answer.clone(),
            outcome,
            commit: commit.to_owned(),
            branch: None,
            base: None,
            tested: None,
            command: None,
            status: None,
            duration_ms: None,
            files: Vec::new(),
            reason: None,
            diffstat: None,
            touched_tests: Vec::new(),
            output: None,
            attachments: Vec::new(),
        }
    }

    /// Where the work is, if it has landed.
    pub fn landed(&self) -> Option<Landed> {
        if self.outcome != CheckOutcome::Landed {
            return None;
        }
        Some(Landed {
            branch: self.branch.clone()?,
            commit: self.tested.clone()?,
        })
    }

    pub(super) fn validate(&self) -> Result<()> {
        validate_commit(&self.commit)?;
        for commit in self.base.iter().chain(&self.tested) {
            validate_commit(commit)?;
        }
        check_line("branch", self.branch.as_deref())?;
        validate_files(&self.files)?;
        validate_files(&self.touched_tests)?;

        for text in [&self.command, &self.reason, &self.output] {
            let length = text.as_ref().map_or(0, |text| text.chars().count());
            ensure!(length <= limits::CHECK_TEXT, "its text is too long");
        }

        check_attachments(self.attachments.len())?;
        for attachment in &self.attachments {
            attachment.check()?;
        }
        Ok(())
    }
}

impl fmt::Display for Diffstat {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let plural = if self.files == 1 { "" } else { "s" };
        write!(
            formatter,
            "{} file{plural}, +{} -{}",
            self.files, self.insertions, self.deletions
        )
    }
}

/// Whether the text is the full id of a commit, and so cannot be taken for one of git's options.
pub fn is_commit_id(text: &str) -> bool {
    COMMIT_ID_LENGTHS.contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn validate_commit(commit: &str) -> Result<()> {
    ensure!(is_commit_id(commit), "it names a commit by no full id");
    Ok(())
}

fn validate_files(files: &[String]) -> Result<()> {
    check_count("files", files.len())?;
    for file in files {
        check_line("file's name", Some(file))?;
    }
    Ok(())
}
