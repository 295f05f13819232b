//! Finding the work that a holder's "done" stands for.
//!
//! This runs inside the reply, and so perhaps in a client's sandbox. It only reads the holder's
//! worktree, and takes none of git's locks.

use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;

use super::branch::{Branch, git, has_commits_beyond, is_on};
use super::changes::{fields, for_event, only_code};
use crate::context::Context;
use crate::error::ErrorKind::Refused;
use crate::files;
use crate::git::Git;
use crate::model::{EventKind, Hold, Naming, Submission, Task, Time};
use crate::rules::tasks::title;
use crate::session::Actor;
use crate::store::Project;

/// A line of `git status --porcelain` has two letters and a space before its path.
const STATUS_WIDTH: usize = 3;

/// A file system may round the time of a file down by this much.
const FILE_TIME_SLACK: Duration = Duration::from_secs(2);

/// Starts the landing branch with the first task, so that the branch begins before any task's work.
/// From a sandbox that may fail, and the first landing then starts it.
pub fn start_branch(cx: &Context) {
    if is_on(&cx.files)
        && let Ok(branch) = Branch::of(cx)
    {
        let _ = branch.start_locally(cx);
    }
}

/// What must land before the actor's "done" counts. `None` if the answer closes the task by itself.
pub fn of_answer(
    cx: &Context,
    actor: &Actor,
    task: &Task,
    hold: &Hold,
) -> Result<Option<Submission>> {
    if !is_on(&cx.files) || actor.naming == Naming::Person || is_question(cx, task)? {
        return Ok(None);
    }

    let worktree = holders_worktree(cx, actor)?;
    let uncommitted = uncommitted_files(&worktree, task)?;
    let Some(commit) = Git::at(&worktree.top).resolve("HEAD")? else {
        if uncommitted.is_empty() {
            return Ok(None);
        }
        return Err(Refused.error(
            format!("{} has uncommitted work, and no commit", title(task)),
            "commit it, and reply again; nothing was sent",
        ));
    };

    let branch = Branch::of(cx)?;
    if !uncommitted.is_empty() || has_new_commits(cx, &branch, &worktree, &commit)? {
        return Ok(Some(Submission {
            commit,
            uncommitted,
        }));
    }
    refuse_if_work_was_left_behind(cx, &branch, task, hold, &worktree)?;
    Ok(None)
}

/// An agent may answer a question in the middle of other work, which must not land by that.
fn is_question(cx: &Context, task: &Task) -> Result<bool> {
    match cx.db.index()?.event(&task.id)?.map(|event| event.kind) {
        Some(EventKind::Sent(request)) => Ok(request.question || request.reply_to.is_some()),
        _ => Ok(false),
    }
}

/// The worktree that the reply runs in. But a server's folder says nothing about its caller, and
/// the main checkout is the user's, so there the worktree of the holder's session goes first.
fn holders_worktree(cx: &Context, actor: &Actor) -> Result<Project> {
    let here = &cx.store.project;
    if actor.is_command && !here.is_main_checkout() {
        return Ok(here.clone());
    }

    if let Some(session) = cx.store.sessions.live_holder(&actor.name)?
        && let Some(worktree) = Project::find(&session.worktree, cx.env.data_dir.as_deref())
        && worktree.store == here.store
        && !worktree.is_main_checkout()
    {
        return Ok(worktree);
    }
    Ok(here.clone())
}

fn uncommitted_files(worktree: &Project, task: &Task) -> Result<Vec<String>> {
    let status = Git::at(&worktree.top)
        .args(["--no-optional-locks", "status", "--porcelain", "-z"])
        .args(["--no-renames", "--untracked-files=all"]);

    let mut paths = Vec::new();
    for line in fields(&only_code(status).bytes()?) {
        let path = line.get(STATUS_WIDTH..).unwrap_or_default();
        let file = worktree.top.join(path);
        let is_users = worktree.is_main_checkout() && is_older_than(&file, task.sent_at);
        if !is_users && !is_device(&file) {
            paths.push(path.to_owned());
        }
    }
    Ok(for_event(paths))
}

/// The main checkout may have changes of the user's own from before the task.
fn is_older_than(file: &Path, time: Time) -> bool {
    files::modified(file).is_some_and(|modified| Time::at(modified + FILE_TIME_SLACK) < time)
}

/// A sandbox hides a file by mounting a device in its place, which git lists as a new file.
fn is_device(file: &Path) -> bool {
    fs::symlink_metadata(file)
        .is_ok_and(|found| !found.is_file() && !found.is_dir() && !found.is_symlink())
}

fn has_new_commits(
    cx: &Context,
    branch: &Branch,
    worktree: &Project,
    commit: &str,
) -> Result<bool> {
    // What is committed on the landing branch itself looks landed, but has had no check.
    let head = Git::at(&worktree.top)
        .args(["branch", "--show-current"])
        .run()?;
    if head == branch.name() {
        return Ok(true);
    }

    if worktree.is_main_checkout() {
        return has_commits_beyond(cx, commit, &Vec::from_iter(branch.tip(cx)?));
    }
    branch.has_unlanded(cx, commit)
}

/// A "done" from the wrong folder must not close a task whose work has come back.
fn refuse_if_work_was_left_behind(
    cx: &Context,
    branch: &Branch,
    task: &Task,
    hold: &Hold,
    worktree: &Project,
) -> Result<()> {
    if let Some(commit) = hold.last_submitted_commit()
        && git(cx).resolve(commit)?.is_some()
        && branch.has_unlanded(cx, commit)?
    {
        return Err(Refused.error(
            format!(
                "your commit {commit} for {} has not landed, and {} has no work",
                title(task),
                worktree.top.display()
            ),
            "reply from the worktree that has the work, or with --failed; nothing was sent",
        ));
    }
    Ok(())
}
