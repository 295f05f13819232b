//! Committing mail on the code branch, beside whatever the user has staged.
//!
//! It is built from plumbing on an index of its own, so no hook of theirs runs and nothing of theirs is taken.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::{Asks, Sharing};
use crate::error::FaultKind::Invalid;
use crate::files::{self, Survive};
use crate::format::SignedEvent;
use crate::git::{Git, Ran};
use crate::model::{Event, EventKind, Id};
use crate::store::database::settle;
use crate::store::{FOLDER, Lock, write_inside};
use crate::text;

/// What a git directory holds while an operation is under way, and what to call that.
const UNDER_WAY: [(&str, &str); 8] = [
    ("rebase-merge", "a rebase is under way"),
    ("rebase-apply", "a rebase is under way"),
    ("MERGE_HEAD", "a merge is under way"),
    ("CHERRY_PICK_HEAD", "a cherry-pick is under way"),
    ("REVERT_HEAD", "a revert is under way"),
    ("sequencer", "a cherry-pick is under way"),
    ("BISECT_LOG", "a bisect is under way"),
    ("index.lock", BUSY),
];
const BUSY: &str = "git is busy";

pub enum Committed {
    Nothing,
    Waiting(&'static str),
    Done {
        commit: String,
        branch: String,
        events: usize,
    },
}

/// Commits this machine's events that neither HEAD nor the remote's mail branch has.
pub fn commit_on_code_branch(sharing: Sharing) -> Result<Committed> {
    super::sealed::refuse_plain(sharing.db, "a commit on the code branch")?;
    let project = &sharing.db.project;
    let dirs = project.git.as_ref().ok_or_else(|| {
        Invalid.error(
            "this project is not a git repository",
            "`git init` makes it one; `git -C .agent-mail log` has the mail",
        )
    })?;
    sharing.db.locks.holding(Lock::CodeBranch, || {
        settle::refresh(sharing.db)?;
        if let Some((_, why)) = UNDER_WAY
            .iter()
            .find(|(file, _)| dirs.own.join(file).exists())
        {
            return Ok(Committed::Waiting(why));
        }
        let git = || Git::at(&project.top);
        let Ok(branch) = git().args(["symbolic-ref", "-q", "HEAD"]).run() else {
            return Ok(Committed::Waiting("HEAD is detached"));
        };
        let parent = git()
            .args(["rev-parse", "-q", "--verify", &branch])
            .run()
            .ok();
        let listed = parent
            .as_ref()
            .map(|it| {
                git()
                    .args(["ls-tree", "-r", "-z", "--name-only", it, "--", FOLDER])
                    .run()
            })
            .transpose()?;
        let listed = listed.unwrap_or_default();
        let present: HashSet<Id> = listed
            .split('\0')
            .filter_map(|path| Id::in_path(path.get(FOLDER.len() + 1..)?))
            .collect();
        let (scratch, mut events) = (sharing.db.local("code-commit"), Vec::new());
        let _ = fs::remove_dir_all(&scratch);
        // Hashed from our own copies, since anyone may have edited those in the checkout.
        let set_out = |signed: SignedEvent| {
            let (is_part, path) = (signed.is_part(), signed.path());
            // A tombstone means "my history was rebuilt", which is only true of the mail branch.
            if !signed
                .event
                .as_ref()
                .is_ok_and(|event| matches!(event.kind, EventKind::Purged { .. }))
            {
                let copy = scratch.join(signed.id.as_str());
                files::write(&copy, &signed.bytes, Survive::Kill)?;
                events.push(Copied {
                    path,
                    copy,
                    event: signed.event.ok().filter(|_| !is_part),
                });
            }
            Ok(())
        };
        sharing
            .db
            .pushed()?
            .ours_unpushed(|id| present.contains(id), set_out)?;
        if events.is_empty() {
            return Ok(Committed::Nothing);
        }
        let done = commit_events(sharing, &events, &branch, parent.as_deref(), &scratch);
        let _ = fs::remove_dir_all(&scratch);
        done
    })
}

/// An event whose bytes wait in a file, since all the parts of a message may not fit in memory.
struct Copied {
    path: String,
    copy: PathBuf,
    /// Unless it is such a part.
    event: Option<Event>,
}

fn commit_events(
    sharing: Sharing,
    events: &[Copied],
    branch: &str,
    parent: Option<&str>,
    scratch: &Path,
) -> Result<Committed> {
    let top = &sharing.db.project.top;
    let git = || durable_git(top);
    let mut objects = Vec::new();
    for group in events.chunks(500) {
        let copies = group.iter().map(|it| &it.copy);
        objects.extend(
            git()
                .args(["hash-object", "-w", "--no-filters", "--"])
                .args(copies)
                .run()?
                .lines()
                .map(str::to_owned),
        );
    }
    let entries = |mode: &str| -> String {
        events
            .iter()
            .zip(&objects)
            .map(|(it, object)| format!("{mode} {object}\t{FOLDER}/{}\0", it.path))
            .collect()
    };
    let stage = |git: Git, mode: &str| {
        git.args(["update-index", "--add", "-z", "--index-info"])
            .input(entries(mode))
    };

    let apart = || {
        git()
            .set("core.splitIndex", "false")
            .set("core.fsmonitor", "false")
            .durable()
            .env("GIT_INDEX_FILE", scratch.join("index"))
    };
    apart()
        .args(["read-tree", parent.unwrap_or("--empty")])
        .run()?;
    stage(apart(), "100644").run()?;
    let tree = apart().arg("write-tree").run()?;
    let message = commit_message(events);
    let commit = signer(sharing)?
        .arg(tree)
        .args(parent.map(|parent| ["-p", parent]).into_iter().flatten())
        .input(&*message)
        .run()?;

    events
        .iter()
        .try_for_each(|it| write_inside(top, &it.path, &fs::read(&it.copy)?))?;
    // Once git tracks them we may not repair them, and `git commit -a` would take a torn one.
    files::sync_below(top, events.iter().map(|it| top.join(FOLDER).join(&it.path)))?;
    // The index first: if we die between the two, the user has new files staged, not deletions.
    let staged = stage(git(), "100644").try_run()?;
    if !staged.ok {
        return busy_or_failed(&staged);
    }
    let reason = format!("commit: {}", message.lines().next().unwrap_or_default());
    let moved = git()
        .args([
            "update-ref",
            "-m",
            &reason,
            "HEAD",
            &commit,
            parent.unwrap_or_default(),
        ])
        .try_run()?;
    if !moved.ok {
        git().args(["reset", "-q", "--", FOLDER]).try_run()?;
        return busy_or_failed(&moved);
    }
    Ok(Committed::Done {
        commit,
        branch: branch.trim_start_matches("refs/heads/").to_owned(),
        events: events.len(),
    })
}

/// `git commit-tree`, with the user's identity and signing.
fn signer(sharing: Sharing) -> Result<Git> {
    let git = || durable_git(&sharing.db.project.top);
    let signs = git()
        .args(["config", "--type=bool", "commit.gpgSign"])
        .run()
        .is_ok_and(|value| value == "true");
    let mut commit = git();
    if !git().args(["var", "GIT_COMMITTER_IDENT"]).try_run()?.ok {
        commit = commit
            .set("user.name", "agent-mail")
            .set("user.email", "agent-mail@localhost");
    }
    if sharing.asks != Asks::Person {
        commit = commit.unattended(sharing.settings.sync_timeout);
    }
    Ok(commit.arg("commit-tree").args(signs.then_some("-S")))
}

/// By default git syncs no loose object, index or ref, and a power cut then breaks the whole repository.
fn durable_git(top: &Path) -> Git {
    Git::at(top).durable()
}

/// Waiting helps when another git has the lock or has moved the branch, but not when the disk is full.
fn busy_or_failed(ran: &Ran) -> Result<Committed> {
    const RACES: [&str; 4] = [
        "File exists",
        "but expected",
        "already exists",
        "cannot lock references",
    ];
    ensure!(
        RACES.iter().any(|sign| ran.stderr.contains(sign)),
        "git: {}",
        ran.complaint()
    );
    Ok(Committed::Waiting(BUSY))
}

/// The subject is the newest message's, so that plain `git log` shows it.
fn commit_message(events: &[Copied]) -> String {
    const MOST_LINES: usize = 50;
    let known: Vec<&Event> = events.iter().filter_map(|it| it.event.as_ref()).collect();
    let messages: Vec<&Event> = known
        .iter()
        .copied()
        .filter(|event| matches!(event.kind, EventKind::Sent(_)))
        .collect();
    let lead = messages.last().or(known.last());
    let mut message = format!(
        "mail: {}\n\n",
        lead.map_or("new events".to_owned(), |event| text::describe(event))
    );
    if known.len() > 1 {
        let latest = &known[known.len().saturating_sub(MOST_LINES)..];
        message.extend(
            latest
                .iter()
                .map(|event| format!("- {}\n", text::describe(event))),
        );
        message.push('\n');
    }
    message.extend(
        messages
            .iter()
            .rev()
            .take(MOST_LINES)
            .map(|event| format!("Event: {}\n", event.id)),
    );
    format!("{}\n", text::inert(message.trim_end()))
}
