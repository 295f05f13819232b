//! Running `git push` from the store, and reading what became of each ref.
//!
//! One push can change several refs, and the remote decides on each by itself. So a refused ref is
//! no error here: the caller asks the [`PushReport`] about the refs that it cares for.

use anyhow::Result;

use super::command::git_for;
use crate::git::GitOutput;
use crate::sync::remote::{ALIAS, Remote};
use crate::text;

const MAX_SUMMARY_LENGTH: usize = 200;

/// Flags that `git push --porcelain` prints before a ref.
const REJECTED_FLAG: &str = "!";
const CREATED_FLAG: &str = "*";

/// A change to one of the remote's refs.
#[derive(Clone)]
pub struct RefUpdate {
    pub reference: String,
    /// `None` deletes the ref.
    pub commit: Option<String>,
    pub replaces: Replaces,
}

/// Which commit of the remote's an update may replace.
#[derive(Clone)]
pub enum Replaces {
    /// A commit that the new commit descends from, as in a push that is not forced.
    Ancestor,
    /// Exactly this commit. An empty text means that the ref must not exist.
    Only(String),
    Anything,
}

impl RefUpdate {
    pub fn new(reference: &str, commit: &str, replaces: Replaces) -> Self {
        Self {
            reference: reference.to_owned(),
            commit: Some(commit.to_owned()),
            replaces,
        }
    }

    pub fn fast_forward(reference: &str, commit: &str) -> Self {
        Self::new(reference, commit, Replaces::Ancestor)
    }

    /// Deletes the ref, unless it has moved on from `expected_commit`.
    pub fn delete(reference: String, expected_commit: String) -> Self {
        Self {
            reference,
            commit: None,
            replaces: Replaces::Only(expected_commit),
        }
    }

    fn refspec(&self) -> String {
        let force = match self.replaces {
            Replaces::Anything => "+",
            Replaces::Ancestor | Replaces::Only(_) => "",
        };
        let commit = self.commit.as_deref().unwrap_or_default();
        format!("{force}{commit}:{}", self.reference)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum PushMode {
    /// Git judges by the remote's refs which objects to send.
    Normal,
    /// Git first asks the remote which commits it has.
    Negotiate,
    /// Git only reports what it would do.
    DryRun,
}

/// What became of one ref in a push.
pub enum RefStatus {
    Accepted,
    /// Our own git saw that the ref is not where we thought.
    Stale,
    /// The push failed for this reason. A remote may also report a lost race this way.
    Refused(String),
}

/// What became of a push.
pub struct PushReport {
    output: GitOutput,
}

/// The line of `git push --porcelain` for one ref.
struct RefLine {
    flag: String,
    summary: String,
}

impl PushReport {
    pub fn status_of(&self, reference: &str) -> RefStatus {
        let Some(line) = self.find_line(reference) else {
            return RefStatus::Refused(self.output.error_line());
        };
        if line.flag != REJECTED_FLAG {
            return RefStatus::Accepted;
        }
        if line.summary.starts_with("[rejected]") {
            return RefStatus::Stale;
        }
        let summary = text::line(&line.summary, MAX_SUMMARY_LENGTH);
        RefStatus::Refused(format!("{summary}; {}", self.output.error_line()))
    }

    /// Whether the ref is new to the remote.
    pub fn creates(&self, reference: &str) -> bool {
        self.find_line(reference)
            .is_some_and(|line| line.flag == CREATED_FLAG)
    }

    /// Whether the remote learned which refs we meant. A refused login ends a push before that.
    pub fn reached_remote(&self) -> bool {
        // A remote that hangs up on a large pack keeps git from reaching its total.
        let stderr = &self.output.stderr;
        let sent_pack = stderr.contains("Counting objects") || stderr.contains("Total ");
        let has_rejected_ref = self.output.stdout.windows(2).any(|pair| pair == b"!\t");
        sent_pack || has_rejected_ref
    }

    fn find_line(&self, reference: &str) -> Option<RefLine> {
        for line in String::from_utf8_lossy(&self.output.stdout).lines() {
            let fields: Vec<&str> = line.splitn(3, '\t').collect();
            if let [flag, refspec, summary] = fields[..]
                && let Some((_commit, destination)) = refspec.split_once(':')
                && destination == reference
            {
                return Some(RefLine {
                    flag: flag.to_owned(),
                    summary: summary.to_owned(),
                });
            }
        }
        None
    }
}

/// Pushes the commits exactly as they are given.
pub fn push(remote: &Remote, updates: &[RefUpdate], mode: PushMode) -> Result<PushReport> {
    let git = git_for(remote)?;
    let git = match mode {
        PushMode::Normal => git.set("push.negotiate", "false"),
        PushMode::Negotiate => git.set("push.negotiate", "true"),
        PushMode::DryRun => git,
    };

    let mut git = git.args([
        "push",
        "--porcelain",
        "--progress",
        "--no-verify",
        "--no-follow-tags",
        "--recurse-submodules=no",
    ]);
    if mode == PushMode::DryRun {
        git = git.arg("--dry-run");
    }
    for update in updates {
        if let Replaces::Only(commit) = &update.replaces {
            git = git.arg(format!("--force-with-lease={}:{commit}", update.reference));
        }
    }

    let refspecs = updates.iter().map(RefUpdate::refspec);
    let output = git.arg(ALIAS).args(refspecs).try_run()?;
    Ok(PushReport { output })
}
