//! Checking the history, as anyone with a copy of the mail branch could.
//!
//! The audit verifies every event's signature, compares the branch with the index and the inboxes,
//! and looks for commits that changed or removed an event. It reports, and mends nothing.

use std::collections::BTreeSet;

use anyhow::Result;

use super::Database;
use super::catch_up::indexed_commit;
use crate::format::Verifier;
use crate::model::Id;
use crate::store::history::repo::{BRANCH, Repo};
use crate::store::index::{Index, Messages};
use crate::text;

/// Text that comes from git or from a bad file is cut to this many characters.
const MAX_DETAIL_CHARS: usize = 200;

#[derive(Default)]
pub struct Audit {
    /// How many events have a good signature and are in the index.
    pub verified: usize,
    /// Files on the branch that are not what they claim to be, and events that are missing from the
    /// branch, the index or an inbox.
    pub invalid: Vec<String>,
    /// Commits that changed or removed an event.
    pub tampered: Vec<String>,
    /// What git itself finds wrong with the repository. Nothing else is checked in that case.
    pub broken: Option<String>,
}

pub fn audit(db: &Database) -> Result<Audit> {
    let mut audit = Audit {
        broken: run_fsck(db)?,
        ..Audit::default()
    };
    if audit.broken.is_some() {
        return Ok(audit);
    }

    let repo = db.repo()?;
    let index = db.index()?;
    check_events(db, &repo, &index, &mut audit)?;
    db.with_store_lock(|| check_inboxes(db, &index, &mut audit))?;
    audit.tampered = find_tampering(db, &index)?;
    Ok(audit)
}

/// Returns git's complaint if any object is missing.
fn run_fsck(db: &Database) -> Result<Option<String>> {
    let arguments = [
        "fsck",
        "--connectivity-only",
        "--no-dangling",
        "--no-progress",
    ];
    let fsck = db.git().args(arguments).try_run()?;
    if fsck.ok {
        return Ok(None);
    }
    let missing = text::line(
        String::from_utf8_lossy(&fsck.stdout).trim(),
        MAX_DETAIL_CHARS,
    );
    Ok(Some(format!("{} {missing}", fsck.error_line())))
}

/// Verifies each file on the branch, and checks that the branch and the index have the same events.
fn check_events(db: &Database, repo: &Repo, index: &Index, audit: &mut Audit) -> Result<()> {
    let mut only_in_index = BTreeSet::from_iter(index.all_ids()?);

    // Senders may move the branch during the audit, so it reads the commit that the index is at.
    let head = match indexed_commit(index)? {
        Some(commit) => commit,
        None => repo.head()?,
    };
    let mut verifier = Verifier::default();
    repo.for_each_added(None, &repo.tree_of(head)?, "", &mut |path, entry| {
        let opened = repo
            .read(entry.id())
            .and_then(|bytes| verifier.open_at(path, bytes));
        match opened {
            Ok(signed) if index.has(&signed.id)? || index.is_purged(&signed.id)? => {
                only_in_index.remove(&signed.id);
                audit.verified += 1;
            }
            Ok(_) => audit.invalid.push(format!("{path}: the index lacks it")),
            Err(why) => {
                let finding = format!("{path}: {why:#}");
                audit.invalid.push(text::line(&finding, MAX_DETAIL_CHARS));
            }
        }
        db.report_progress("verifying", audit.verified);
        Ok(())
    })?;

    // A branch that was reset has no commit that shows the loss, so only the index can tell.
    for id in only_in_index {
        if index.has(&id)? {
            audit
                .invalid
                .push(format!("event {} is not on the mail branch", id.short()));
        }
    }
    Ok(())
}

/// Checks that each pending message is in its recipient's inbox. The caller holds the store's lock.
fn check_inboxes(db: &Database, index: &Index, audit: &mut Audit) -> Result<()> {
    let messages = Messages(index);
    for (id, name) in messages.all_pending()? {
        let Some(message) = messages.find_for_inbox(&id, &name)? else {
            continue;
        };
        // A hook spools its receipt before it removes the inbox entry, so the inbox is read first.
        if !db.inboxes.has(&name, &message) && !db.spool.receipts_of(&name)?.contains(&id) {
            audit
                .invalid
                .push(format!("{} is missing from {name}'s inbox", id.short()));
        }
    }
    Ok(())
}

/// Describes the first commit that changed or removed each event.
fn find_tampering(db: &Database, index: &Index) -> Result<Vec<String>> {
    // The log is oldest first, because a later commit that restores an event also changes it.
    let log = db
        .git()
        .set("log.showSignature", "false")
        .set("log.diffMerges", "separate")
        .args(["log", "--reverse", "--topo-order"])
        .args(["-m", "--full-history", "--no-renames"])
        .args(["--diff-filter=DMT", "--name-status", "--format=%h"])
        .args([BRANCH, "--", "events"])
        .run()?;

    let mut findings: Vec<String> = Vec::new();
    let mut commit = "";
    for line in log.lines().filter(|line| !line.is_empty()) {
        let Some((change, path)) = line.split_once('\t') else {
            commit = line;
            continue;
        };
        let Some(id) = Id::in_path(path) else {
            continue;
        };

        // A merge is right to drop a file that never was a valid event.
        let was_valid = index.has(&id).unwrap_or(true);
        let is_reported = findings.iter().any(|finding| finding.ends_with(id.short()));
        if was_valid && !is_reported {
            let verb = if change == "D" { "removed" } else { "changed" };
            findings.push(format!("commit {commit} {verb} event {}", id.short()));
        }
    }
    Ok(findings)
}
