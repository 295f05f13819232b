//! Finding the work that a holder's "done" stands for.
//!
//! This runs inside the reply, and so perhaps in a client's sandbox. It only reads the holder's
//! worktree, and takes none of git's locks.
//!
//! What lands is always the HEAD of one worktree. Reflogs, the times of files and the names of
//! folders only decide whether a "done" has no work, and so may close its task with no check. A HEAD
//! recorded at delivery could not decide that: a holder may make its worktree later, leave a branch,
//! or merge the user's commits.

use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;

use super::branch::{Branch, git, has_commits_beyond, is_on};
use super::changes::{contains, fields, for_event, only_code};
use super::{terms, traces};
use crate::context::Context;
use crate::error::ErrorKind::Refused;
use crate::files;
use crate::git::Git;
use crate::model::{Hold, Name, Naming, Submission, Task, Time};
use crate::rules::tasks::title;
use crate::session::Actor;
use crate::store::Project;

/// A line of `git status --porcelain` has two letters and a space before its path.
const STATUS_WIDTH: usize = 3;

/// A file system may round the time of a file down by this much.
const FILE_TIME_SLACK: Duration = Duration::from_secs(2);

/// What must land before the actor's "done" counts. `None` if the answer closes the task by itself.
pub fn of_answer(
    cx: &Context,
    actor: &Actor,
    task: &Task,
    hold: &Hold,
) -> Result<Option<Submission>> {
    if actor.naming == Naming::Person || !must_land(cx, task)? {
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
    if !uncommitted.is_empty() || has_new_commits(cx, &branch, task, &worktree, &commit)? {
        return Ok(Some(Submission {
            commit,
            uncommitted,
        }));
    }
    refuse_if_work_was_left_behind(cx, &branch, task, hold, &worktree)?;
    Ok(None)
}

/// An agent may answer a question in the middle of other work, which must not land by that. And
/// another machine's task must land even if no check is set here, so it then waits for one.
fn must_land(cx: &Context, task: &Task) -> Result<bool> {
    if cx.store.project.git.is_none() || !(is_on(&cx.files) || task.is_remote) {
        return Ok(false);
    }
    Ok(match terms::first_request(cx, task)? {
        Some(request) => !request.question && (is_on(&cx.files) || request.landing.is_some()),
        None => is_on(&cx.files),
    })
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
    // Deleting a file changes its folder.
    let modified = file.ancestors().find_map(files::modified);
    modified.is_some_and(|modified| Time::at(modified + FILE_TIME_SLACK) < time)
}

/// A sandbox hides a file by mounting a device in its place, which git lists as a new file.
fn is_device(file: &Path) -> bool {
    fs::symlink_metadata(file)
        .is_ok_and(|found| !found.is_file() && !found.is_dir() && !found.is_symlink())
}

fn has_new_commits(
    cx: &Context,
    branch: &Branch,
    task: &Task,
    worktree: &Project,
    commit: &str,
) -> Result<bool> {
    let mut known = Vec::from_iter(branch.tip(cx)?);

    // What is committed on the landing branch itself looks landed, but has had no check.
    if known.iter().any(|tip| tip == commit) && branch.has_unchecked_tip(cx)? {
        return Ok(true);
    }
    let head = Git::at(&worktree.top)
        .args(["branch", "--show-current"])
        .run()?;
    if head == branch.name() {
        return Ok(true);
    }

    // What the main checkout had when the task was assigned is the user's.
    known.extend(terms::base_of(cx, task)?);
    if worktree.is_main_checkout() {
        return has_commits_beyond(cx, commit, &known);
    }
    if branch.has_unlanded(cx, commit)? {
        return Ok(true);
    }

    // So is what it has gained since, unless the holder made that and has merged it there.
    match traces::last_commit_made(worktree, task.sent_at)? {
        Some(made) => Ok(contains(cx, commit, &made)? && has_commits_beyond(cx, &made, &known)?),
        None => Ok(false),
    }
}

/// A "done" from the wrong folder or the wrong branch must not close a task that has work.
fn refuse_if_work_was_left_behind(
    cx: &Context,
    branch: &Branch,
    task: &Task,
    hold: &Hold,
    worktree: &Project,
) -> Result<()> {
    let mut commits = Vec::new();
    for own in task.all_holds().filter(|other| other.name == hold.name) {
        commits.extend(own.last_submitted_commit().map(str::to_owned));
    }
    for other in worktrees_of(cx, task, &hold.name, worktree)? {
        // Work that the holder has thrown away is on no branch.
        if let Some(made) = traces::last_commit_made(&other, task.sent_at)?
            && is_on_a_branch(cx, &made)?
        {
            commits.push(made);
        }
        if other.top != worktree.top && !uncommitted_files(&other, task)?.is_empty() {
            return Err(left_behind_error(
                task,
                worktree,
                &other.top.display().to_string(),
            ));
        }
    }

    for commit in commits {
        if git(cx).resolve(&commit)?.is_some() && branch.has_unlanded(cx, &commit)? {
            return Err(left_behind_error(
                task,
                worktree,
                &format!("commit {commit}"),
            ));
        }
    }
    Ok(())
}

/// The linked worktrees that the holder is known to work in: the present one, its session's, one
/// on a branch in which it has received or answered the task, and one that is named after it.
fn worktrees_of(cx: &Context, task: &Task, name: &Name, present: &Project) -> Result<Vec<Project>> {
    let Some(git_dirs) = &present.git else {
        return Ok(Vec::new());
    };
    let session = cx.store.sessions.holder(name)?;
    let mut branches = Vec::new();
    for event in traces::events_of(cx, task, name)? {
        branches.extend(event.head.site.and_then(|site| site.branch));
    }

    let mut worktrees = Vec::new();
    for top in git_dirs.linked_worktrees() {
        let Some(worktree) = Project::repository_around(&top) else {
            continue;
        };
        let branch = worktree.git.as_ref().and_then(|git| git.head().branch);
        let is_holders = top == present.top
            || top.ends_with(name.as_str())
            || session
                .as_ref()
                .is_some_and(|session| session.worktree == top)
            || branch.is_some_and(|branch| branches.contains(&branch));
        if is_holders {
            worktrees.push(worktree);
        }
    }
    Ok(worktrees)
}

fn is_on_a_branch(cx: &Context, commit: &str) -> Result<bool> {
    let search = git(cx).args(["for-each-ref", "--count=1", "--contains", commit]);
    Ok(!search.arg("refs/heads").run()?.is_empty())
}

fn left_behind_error(task: &Task, worktree: &Project, location: &str) -> anyhow::Error {
    Refused.error(
        format!(
            "{} has no work, but yours on {} has not landed: it is in {location}",
            worktree.top.display(),
            title(task)
        ),
        "reply from the worktree and the branch that have it, or with --failed; nothing was sent",
    )
}
