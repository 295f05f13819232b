//! Comparing commits: what a landing changes, and whether it brings in work that must not land.
//!
//! Mail that is committed in `.agent-mail/` is not code, so every comparison leaves it out.

use anyhow::Result;
use serde::Serialize;

use super::branch::{MAIN_HEAD, git, has_commits_beyond};
use super::queue::Pending;
use super::traces::{self, GitTime};
use crate::context::Context;
use crate::error::ErrorKind::NotFound;
use crate::git::Git;
use crate::model::{Diffstat, Ending, EventKind, Hold, Task};
use crate::rules::tasks::{is_test_file, title};
use crate::store::FOLDER;
use crate::{limits, text};

/// The most bytes of a diff that are shown.
const MAX_DIFF_BYTES: usize = 2 << 20;

/// What a landed task changed. Its serde form is the HTTP API's response.
#[derive(Serialize)]
pub struct Diff {
    pub base: String,
    pub commit: String,
    pub diff: String,
    /// Whether the end of the diff is left out.
    pub cut: bool,
}

/// Another task's work, which was not to land and is in a merge all the same.
pub struct WithdrawnWork {
    pub reason: String,
    pub files: Vec<String>,
}

/// Ends a git command with the paths that count as code.
pub(super) fn only_code(git: Git) -> Git {
    git.args(["--", ":/"])
        .arg(format!(":(top,exclude){FOLDER}"))
}

/// Paths as an event can hold them.
pub(super) fn for_event(paths: Vec<String>) -> Vec<String> {
    let listed = paths.iter().take(limits::LIST);
    listed
        .map(|path| text::tail(path, limits::LINE).replace(['\n', '\r'], " "))
        .collect()
}

/// The fields of git's output under `-z`.
pub(super) fn fields(output: &[u8]) -> Vec<String> {
    let text = String::from_utf8_lossy(output);
    text.split_terminator('\0').map(str::to_owned).collect()
}

fn compare(cx: &Context, from: &str, to: &str, options: &[&str]) -> Result<Vec<u8>> {
    let git = git(cx).args(["diff-tree", "-r"]).args(options);
    only_code(git.args([from, to])).bytes()
}

fn changed_files(cx: &Context, from: &str, to: &str) -> Result<Vec<String>> {
    Ok(fields(&compare(cx, from, to, &["-z", "--name-only"])?))
}

/// Whether the history of `tip` has `commit`. A commit that git no longer has is in no history.
pub fn contains(cx: &Context, tip: &str, commit: &str) -> Result<bool> {
    if git(cx).resolve(commit)?.is_none() {
        return Ok(false);
    }
    Ok(!has_commits_beyond(cx, commit, &[tip.to_owned()])?)
}

/// `None` if the two share no history.
pub fn merge_base(cx: &Context, first: &str, second: &str) -> Result<Option<String>> {
    git(cx).args(["merge-base", first, second]).query()
}

pub fn diffstat(cx: &Context, from: &str, to: &str) -> Result<Diffstat> {
    let mut diffstat = Diffstat::default();
    for line in fields(&compare(cx, from, to, &["-z", "--numstat"])?) {
        // A binary file has a dash in place of each number.
        let mut numbers = line.split('\t').map(|word| word.parse().unwrap_or(0));
        diffstat.files += 1;
        diffstat.insertions += numbers.next().unwrap_or(0);
        diffstat.deletions += numbers.next().unwrap_or(0);
    }
    Ok(diffstat)
}

/// The test files in `from` that `to` has changed, deleted or moved. New tests are no concern.
pub fn touched_tests(cx: &Context, from: &str, to: &str) -> Result<Vec<String>> {
    let options = ["-z", "--name-only", "--diff-filter=MDT"];
    let mut files = fields(&compare(cx, from, to, &options)?);
    files.retain(|file| is_test_file(file));
    Ok(for_event(files))
}

/// A holder may go on to its next task on top of work that was cancelled or given to someone else.
/// This finds the files in which `merge` would bring such work to the branch.
pub fn withdrawn_work(
    cx: &Context,
    pending: &Pending,
    tip: &str,
    merge: &str,
) -> Result<Option<WithdrawnWork>> {
    let mut tasks = cx.db.tasks()?.with_withdrawn_work()?;
    tasks.retain(|task| task.id != pending.task.id);
    if tasks.is_empty() {
        return Ok(None);
    }
    let new_commits = git(cx).args(["rev-list", merge, "--not", tip]).run()?;
    let earlier = commits_from_before(cx, pending, tip)?;

    for task in &tasks {
        for hold in task.all_holds().filter(|hold| hold.is_withdrawn()) {
            let mut commit = hold.last_submitted_commit();
            if commit.is_none() && hold.name == pending.hold.name {
                commit = last_made_during(task, hold, &earlier);
            }
            if let Some(commit) = commit
                && new_commits.contains(commit)
                && let Some(base) = merge_base(cx, tip, commit)?
            {
                let files = files_with_work(cx, &base, commit, tip, merge)?;
                if !files.is_empty() {
                    return Ok(Some(WithdrawnWork {
                        reason: describe_withdrawal(task, hold),
                        files: for_event(files),
                    }));
                }
            }
        }
    }
    Ok(None)
}

/// The files in which `merge` brings to `tip` some of what was done from `base` to `commit`: those
/// that it has exactly as that work left them, and those that still have a line of it.
fn files_with_work(
    cx: &Context,
    base: &str,
    commit: &str,
    tip: &str,
    merge: &str,
) -> Result<Vec<String>> {
    let arriving = changed_files(cx, tip, merge)?;
    let changed_since = changed_files(cx, commit, merge)?;
    let commits = git(cx).args(["rev-list", commit, "--not", base]).run()?;

    let mut files = Vec::new();
    for file in changed_files(cx, base, commit)? {
        if !arriving.contains(&file) {
            continue;
        }
        if !changed_since.contains(&file) || has_line_from(cx, &commits, merge, &file)? {
            files.push(file);
        }
    }
    Ok(files)
}

/// Whether one of `commits` wrote a line that the file has in `merge`. A line with no letter or
/// digit, such as a closing brace, does not count. Nor does a file that `merge` lacks.
fn has_line_from(cx: &Context, commits: &str, merge: &str, file: &str) -> Result<bool> {
    let blame = git(cx)
        .args([
            "blame",
            "--porcelain",
            "--ignore-revs-file=",
            merge,
            "--",
            file,
        ])
        .try_run()?;
    let blame = String::from_utf8_lossy(&blame.stdout);

    // For each line of the file, git prints its commit, some headers, and the line after a tab.
    let mut author_commit = None;
    for line in blame.lines() {
        let Some(content) = line.strip_prefix('\t') else {
            author_commit = author_commit.or(line.split(' ').next());
            continue;
        };
        if let Some(commit) = author_commit.take()
            && commits.contains(commit)
            && content.contains(char::is_alphanumeric)
        {
            return Ok(true);
        }
    }
    Ok(false)
}

struct DatedCommit {
    id: String,
    time: GitTime,
}

/// The unlanded commits that the holder had made before it began the task, newest first.
fn commits_from_before(cx: &Context, pending: &Pending, tip: &str) -> Result<Vec<DatedCommit>> {
    let events = traces::events_of(cx, &pending.task, &pending.hold.name)?;
    let start = events
        .into_iter()
        .find(|event| !matches!(event.kind, EventKind::Sent(_)));
    let began_at = start
        .as_ref()
        .map_or(pending.task.sent_at, |event| event.head.time);
    let began_with = start.and_then(|event| event.head.site?.commit);

    let listing = git(cx)
        .args(["rev-list", "--timestamp", &pending.commit])
        .args(["--not", tip, MAIN_HEAD, "--"])
        .run()?;
    let mut commits = Vec::new();
    for line in listing.lines() {
        if let Some((time, id)) = line.split_once(' ')
            && let Some(time) = GitTime::parse(time)
            && (time.is_surely_before(began_at) || began_with.as_deref() == Some(id))
        {
            commits.push(DatedCommit {
                id: id.to_owned(),
                time,
            });
        }
    }
    Ok(commits)
}

/// Work that was never submitted is known only by when it was committed.
fn last_made_during<'a>(task: &Task, hold: &Hold, commits: &'a [DatedCommit]) -> Option<&'a str> {
    let ended_at = hold.end.as_ref()?.at;
    let commit = commits.iter().find(|commit| {
        !commit.time.is_surely_before(task.sent_at) && !commit.time.is_surely_after(ended_at)
    })?;
    Some(&commit.id)
}

fn describe_withdrawal(task: &Task, hold: &Hold) -> String {
    let fate = match hold.ending() {
        Some(Ending::Cancelled) => "was cancelled",
        _ => "went to someone else",
    };
    format!("it includes work on {}, which {fate}", title(task))
}

/// What the task's landing changed on the landing branch.
pub fn diff_of(cx: &Context, task: &Task) -> Result<Diff> {
    let title = title(task);
    let check = task.landing().map(|record| &record.check);
    let base = check.and_then(|check| check.base.clone());
    let commit = check.and_then(|check| check.tested.clone());
    let (Some(base), Some(commit)) = (base, commit) else {
        return Err(NotFound.error(
            format!("{title} has landed no work"),
            "`msg board` shows where it stands",
        ));
    };
    if cx.store.project.git.is_none() || git(cx).resolve(&commit)?.is_none() {
        return Err(NotFound.error(
            format!("this clone does not have the commit that {title} landed as"),
            "fetch the landing branch",
        ));
    }

    let mut bytes = compare(cx, &base, &commit, &["--patch", "--find-renames"])?;
    let cut = bytes.len() > MAX_DIFF_BYTES;
    bytes.truncate(MAX_DIFF_BYTES);
    Ok(Diff {
        base,
        commit,
        diff: String::from_utf8_lossy(&bytes).into_owned(),
        cut,
    })
}
