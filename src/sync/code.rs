//! Committing mail on the code branch, beside whatever the user has staged.
//!
//! The commit is built with git's plumbing on an index of its own, so none of the user's hooks
//! runs and none of their changes is taken. While git is busy, or in the middle of an operation
//! such as a rebase, the mail waits for a later call.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::gate::{self, Survey};
use super::sharing::{PasswordPrompt, Sharing};
use crate::error::ErrorKind;
use crate::files::{self, Survive};
use crate::format::SignedEvent;
use crate::git::{Git, GitOutput};
use crate::model::{Event, EventKind, Id};
use crate::store::database::commit;
use crate::store::database::parts;
use crate::store::{
    Database, FOLDER, GitDirs, Lock, NPM_IGNORE_FILE, NPM_IGNORE_TEXT, keep_private, write_inside,
};
use crate::text;

const GIT_IS_BUSY: &str = "git is busy";

/// The files that a git directory holds during an operation, each with the reason to wait.
const OPERATION_MARKERS: [(&str, &str); 8] = [
    ("rebase-merge", "a rebase is under way"),
    ("rebase-apply", "a rebase is under way"),
    ("MERGE_HEAD", "a merge is under way"),
    ("CHERRY_PICK_HEAD", "a cherry-pick is under way"),
    ("REVERT_HEAD", "a revert is under way"),
    ("sequencer", "a cherry-pick is under way"),
    ("BISECT_LOG", "a bisect is under way"),
    ("index.lock", GIT_IS_BUSY),
];

/// How git says that another git has the lock, or has moved the branch.
const RACE_PHRASES: [&str; 4] = [
    "File exists",
    "but expected",
    "already exists",
    "cannot lock references",
];

/// The most paths on one command line.
const MAX_PATHS_PER_COMMAND: usize = 500;
/// The most events in each list of a commit message.
const MAX_LISTED_EVENTS: usize = 50;

pub enum Committed {
    Nothing,
    /// No commit can be made yet, for this reason.
    Waiting(&'static str),
    Done {
        commit: String,
        branch: String,
        events: usize,
    },
}

/// Commits this machine's events that neither HEAD nor the remote's mail branch has.
pub fn commit_on_code_branch(sharing: Sharing, survey: Survey) -> Result<Committed> {
    let remote = sharing.settings.sync_remote.as_deref().unwrap_or("origin");
    gate::check_code_branch(sharing, remote, survey)?;
    let Some(git_dirs) = &sharing.db.project.git else {
        return Err(ErrorKind::Invalid.error(
            "this project is not a git repository",
            "`git init` makes it one; `git -C .agent-mail log` has the mail",
        ));
    };
    let locks = &sharing.db.locks;
    locks.with_lock(Lock::CodeBranch, || commit_locked(sharing, git_dirs))
}

fn commit_locked(sharing: Sharing, git_dirs: &GitDirs) -> Result<Committed> {
    let db = sharing.db;
    let top = &db.project.top;
    commit::refresh(db)?;

    for (marker, reason) in OPERATION_MARKERS {
        if git_dirs.own.join(marker).exists() {
            return Ok(Committed::Waiting(reason));
        }
    }
    let Ok(branch) = Git::at(top).args(["symbolic-ref", "-q", "HEAD"]).run() else {
        return Ok(Committed::Waiting("HEAD is detached"));
    };
    let parent = Git::at(top)
        .args(["rev-parse", "-q", "--verify", &branch])
        .run()
        .ok();
    let committed_ids = match &parent {
        Some(parent) => event_ids_in(top, parent)?,
        None => HashSet::new(),
    };

    let scratch = db.local_file("code-commit");
    let _ = fs::remove_dir_all(&scratch);
    let events = copy_new_events(db, &committed_ids, &scratch)?;
    if events.is_empty() {
        return Ok(Committed::Nothing);
    }
    let result = commit_events(sharing, &events, &branch, parent.as_deref(), &scratch);
    let _ = fs::remove_dir_all(&scratch);
    result
}

/// The ids of the events in the mail folder of one of the user's commits.
fn event_ids_in(top: &Path, commit: &str) -> Result<HashSet<Id>> {
    let listing = Git::at(top)
        .args(["ls-tree", "-r", "-z", "--name-only", commit, "--", FOLDER])
        .run()?;
    Ok(listing
        .split('\0')
        .filter_map(|path| path.get(FOLDER.len() + 1..))
        .filter_map(Id::in_path)
        .collect())
}

/// An event whose bytes wait in a file, since all the parts of a message may not fit in memory.
struct CopiedEvent {
    /// The event's path in the mail folder.
    path: String,
    copy: PathBuf,
    /// `None` for a part, and for an event that this version cannot read.
    event: Option<Event>,
}

/// Copies the events to commit from the store into `scratch`. Git hashes these copies, since anyone
/// may have edited the files in the checkout.
fn copy_new_events(
    db: &Database,
    committed_ids: &HashSet<Id>,
    scratch: &Path,
) -> Result<Vec<CopiedEvent>> {
    let mut events = Vec::new();
    for id in db.pushed()?.unpushed_ids()? {
        // A tombstone says that the history was rebuilt, which is true only of the mail branch.
        if !committed_ids.contains(&id)
            && let Some(signed) = parts::read_event(db, &id)?
            && !is_tombstone(&signed)
        {
            events.push(copy_event(signed, scratch)?);
        }
    }
    Ok(events)
}

fn is_tombstone(signed: &SignedEvent) -> bool {
    let event = signed.event.as_ref();
    event.is_ok_and(|event| matches!(event.kind, EventKind::Purged { .. }))
}

fn copy_event(signed: SignedEvent, scratch: &Path) -> Result<CopiedEvent> {
    let copy = scratch.join(signed.id.as_str());
    files::write(&copy, &signed.bytes, Survive::Kill)?;

    let path = signed.path();
    let event = if signed.is_part() {
        None
    } else {
        signed.event.ok()
    };
    Ok(CopiedEvent { path, copy, event })
}

fn commit_events(
    sharing: Sharing,
    events: &[CopiedEvent],
    branch: &str,
    parent: Option<&str>,
    scratch: &Path,
) -> Result<Committed> {
    let top = &sharing.db.project.top;
    let mut index_entries = write_blobs(top, events)?;
    if !has_npm_ignore(top, parent) {
        index_entries += &write_npm_ignore_blob(top)?;
    }
    let tree = write_tree(top, parent, &index_entries, &scratch.join("index"))?;
    let message = commit_message(events);
    let commit = write_commit(sharing, &tree, parent, &message)?;
    write_to_checkout(top, events)?;

    // The user's index changes before HEAD. If we die between the two, the user has new files
    // staged, and not deletions.
    let staging = update_index(durable_git(top), &index_entries).try_run()?;
    if !staging.ok {
        return wait_or_fail(&staging);
    }

    let subject = message.lines().next().unwrap_or_default();
    let head_update = durable_git(top)
        .args(["update-ref", "-m", &format!("commit: {subject}")])
        .args(["HEAD", &commit, parent.unwrap_or_default()])
        .try_run()?;
    if !head_update.ok {
        durable_git(top)
            .args(["reset", "-q", "--", FOLDER])
            .try_run()?;
        return wait_or_fail(&head_update);
    }

    Ok(Committed::Done {
        commit,
        branch: branch.trim_start_matches("refs/heads/").to_owned(),
        events: events.len(),
    })
}

/// Writes the events as objects, and returns their entries for `git update-index`.
fn write_blobs(top: &Path, events: &[CopiedEvent]) -> Result<String> {
    let mut index_entries = String::new();
    for group in events.chunks(MAX_PATHS_PER_COMMAND) {
        let objects = durable_git(top)
            .args(["hash-object", "-w", "--no-filters", "--"])
            .args(group.iter().map(|event| &event.copy))
            .run()?;
        for (event, object) in group.iter().zip(objects.lines()) {
            index_entries += &format!("100644 {object}\t{FOLDER}/{}\0", event.path);
        }
    }
    Ok(index_entries)
}

fn has_npm_ignore(top: &Path, commit: Option<&str>) -> bool {
    let Some(commit) = commit else {
        return false;
    };
    let file = format!("{commit}:{FOLDER}/{NPM_IGNORE_FILE}");
    let lookup = Git::at(top).args(["rev-parse", "-q", "--verify", &file]);
    lookup.run().is_ok()
}

/// Returns the file's entry for `git update-index`. The file travels with the mail, since npm would
/// otherwise pack the mail of every checkout in which `msg` has not run.
fn write_npm_ignore_blob(top: &Path) -> Result<String> {
    let object = durable_git(top)
        .args(["hash-object", "-w", "--stdin"])
        .input(NPM_IGNORE_TEXT)
        .run()?;
    Ok(format!("100644 {object}\t{FOLDER}/{NPM_IGNORE_FILE}\0"))
}

/// Writes the parent's tree with the entries added, using the index file at `index`.
fn write_tree(
    top: &Path,
    parent: Option<&str>,
    index_entries: &str,
    index: &Path,
) -> Result<String> {
    git_with_index(top, index)
        .args(["read-tree", parent.unwrap_or("--empty")])
        .run()?;
    update_index(git_with_index(top, index), index_entries).run()?;
    git_with_index(top, index).arg("write-tree").run()
}

/// Writes the commit with the user's identity, and signs it if the user signs their own commits.
fn write_commit(
    sharing: Sharing,
    tree: &str,
    parent: Option<&str>,
    message: &str,
) -> Result<String> {
    let top = &sharing.db.project.top;
    let user_signs = durable_git(top)
        .args(["config", "--type=bool", "commit.gpgSign"])
        .run()
        .is_ok_and(|value| value == "true");
    let identity = durable_git(top)
        .args(["var", "GIT_COMMITTER_IDENT"])
        .try_run()?;

    let mut git = durable_git(top);
    if !identity.ok {
        git = git
            .set("user.name", "agent-mail")
            .set("user.email", "agent-mail@localhost");
    }
    if sharing.asks != PasswordPrompt::Person {
        git = git.unattended(sharing.settings.sync_timeout);
    }

    git = git.arg("commit-tree");
    if user_signs {
        git = git.arg("-S");
    }
    git = git.arg(tree);
    if let Some(parent) = parent {
        git = git.args(["-p", parent]);
    }
    git.input(message).run()
}

fn write_to_checkout(top: &Path, events: &[CopiedEvent]) -> Result<()> {
    keep_private(top)?;
    for event in events {
        write_inside(top, &event.path, &fs::read(&event.copy)?)?;
    }
    // Once git tracks the files we may not repair them, and `git commit -a` would take a torn one.
    let folder = top.join(FOLDER);
    let event_files = events.iter().map(|event| folder.join(&event.path));
    files::sync_below(top, event_files.chain([folder.join(NPM_IGNORE_FILE)]))
}

/// By default git syncs no loose object, index or ref, and a power cut can then break the whole
/// repository.
fn durable_git(top: &Path) -> Git {
    Git::at(top).durable()
}

fn git_with_index(top: &Path, index: &Path) -> Git {
    durable_git(top)
        .set("core.splitIndex", "false")
        .set("core.fsmonitor", "false")
        .env("GIT_INDEX_FILE", index)
}

fn update_index(git: Git, index_entries: &str) -> Git {
    git.args(["update-index", "--add", "-z", "--index-info"])
        .input(index_entries)
}

/// Waiting helps after a race with another git, but not after a failure such as a full disk.
fn wait_or_fail(failed: &GitOutput) -> Result<Committed> {
    let is_race = RACE_PHRASES
        .iter()
        .any(|phrase| failed.stderr.contains(phrase));
    ensure!(is_race, "git: {}", failed.error_line());
    Ok(Committed::Waiting(GIT_IS_BUSY))
}

/// The subject describes the newest message, so that plain `git log` shows that message.
fn commit_message(copied_events: &[CopiedEvent]) -> String {
    let events: Vec<&Event> = copied_events
        .iter()
        .filter_map(|copied| copied.event.as_ref())
        .collect();
    let messages: Vec<&Event> = events
        .iter()
        .copied()
        .filter(|event| matches!(event.kind, EventKind::Sent(_)))
        .collect();

    let subject = match messages.last().or(events.last()) {
        Some(event) => text::describe(event),
        None => "new events".to_owned(),
    };
    let mut draft = format!("mail: {subject}\n\n");

    if events.len() > 1 {
        let first_listed = events.len().saturating_sub(MAX_LISTED_EVENTS);
        for event in &events[first_listed..] {
            draft += &format!("- {}\n", text::describe(event));
        }
        draft.push('\n');
    }
    for message in messages.iter().rev().take(MAX_LISTED_EVENTS) {
        draft += &format!("Event: {}\n", message.id);
    }
    format!("{}\n", text::defuse(draft.trim_end()))
}
