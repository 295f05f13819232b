//! What shows where and when a holder has worked: its receipts, and git's own record of commits.
//!
//! Git keeps times in whole seconds, so a commit in the same second as an event may be on either
//! side of it. Each caller chooses the safe side.

use std::time::{Duration, UNIX_EPOCH};

use anyhow::Result;

use crate::context::Context;
use crate::git::Git;
use crate::model::{Event, Name, Task, Time};
use crate::platform::clock;
use crate::store::Project;

const SECOND: Duration = Duration::from_secs(1);

/// How many of a worktree's latest steps are searched for commits.
const REFLOG_LIMIT: &str = "--max-count=200";

/// How the entries of a reflog start that have made a commit.
const COMMITTING_STEPS: [&str; 3] = ["commit", "cherry-pick", "revert"];

/// The second in which git did something.
#[derive(Clone, Copy)]
pub(super) struct GitTime(Time);

impl GitTime {
    pub fn parse(seconds: &str) -> Option<Self> {
        let real = UNIX_EPOCH.checked_add(Duration::from_secs(seconds.parse().ok()?))?;
        Some(Self(Time::at(clock::from_real(real))))
    }

    pub fn is_surely_before(self, time: Time) -> bool {
        self.0.plus(SECOND) <= time
    }

    pub fn is_surely_after(self, time: Time) -> bool {
        self.0 > time
    }
}

/// The events in which a name has received or answered a task, oldest first for each assignment.
pub(super) fn events_of(cx: &Context, task: &Task, name: &Name) -> Result<Vec<Event>> {
    let mut events = Vec::new();
    for hold in task.all_holds().filter(|hold| hold.name == *name) {
        events.extend(cx.db.messages()?.trail(&hold.assignment)?);
    }
    events.retain(|event| event.head.actor == *name && event.head.site.is_some());
    Ok(events)
}

/// The last commit that was made in a worktree, unless that was before `since`.
pub(super) fn last_commit_made(worktree: &Project, since: Time) -> Result<Option<String>> {
    let output = Git::at(&worktree.top)
        .args(["log", "--walk-reflogs", REFLOG_LIMIT, "--no-show-signature"])
        .args(["--format=%H %ct %gs", "HEAD", "--"])
        .try_run()?;

    for line in String::from_utf8_lossy(&output.stdout).lines() {
        let words: Vec<&str> = line.splitn(3, ' ').collect();
        if let [commit, time, step] = words[..]
            && COMMITTING_STEPS.iter().any(|start| step.starts_with(start))
        {
            let is_recent = GitTime::parse(time).is_some_and(|time| !time.is_surely_before(since));
            return Ok(is_recent.then(|| commit.to_owned()));
        }
    }
    Ok(None)
}
