//! Checking the history itself, as anyone with a copy of the branch could.

use std::collections::BTreeSet;

use anyhow::Result;

use super::Database;
use crate::format::Verifier;
use crate::git::Git;
use crate::model::Id;
use crate::store::history::repo::BRANCH;
use crate::store::index::Messages;
use crate::text;

#[derive(Default)]
pub struct Audit {
    pub verified: usize,
    /// Files on the branch that are not what they claim, and events that the branch, the index or an inbox lacks.
    pub invalid: Vec<String>,
    /// Commits that changed or removed an event.
    pub tampered: Vec<String>,
    /// What git itself finds wrong.
    pub broken: Option<String>,
}

pub fn audit(db: &Database) -> Result<Audit> {
    let mut audit = Audit::default();
    let checked = Git::bare(&db.project.repo_dir())
        .args([
            "fsck",
            "--connectivity-only",
            "--no-dangling",
            "--no-progress",
        ])
        .try_run()?;
    if !checked.ok {
        let missing = text::line(String::from_utf8_lossy(&checked.stdout).trim(), 200);
        audit.broken = Some(format!("{} {missing}", checked.complaint()));
        return Ok(audit);
    }
    let (repo, index, mut verifier) = (db.repo()?, db.index()?, Verifier::default());
    let mut unseen = BTreeSet::new();
    index.each_event_after(0, |signed| {
        unseen.insert(signed.id);
        Ok(())
    })?;
    // The index's own commit, since senders may move the branch while we look.
    let head = index
        .meta::<String>("head")?
        .and_then(|head| head.parse().ok())
        .map_or_else(|| repo.head(), Ok)?;
    repo.added(None, &repo.tree_of(head)?, "", &mut |path, entry| {
        match repo
            .read(entry.id())
            .and_then(|bytes| verifier.open_at(path, bytes))
        {
            Ok(signed) if index.has(&signed.id)? || index.is_purged(&signed.id)? => {
                unseen.remove(&signed.id);
                audit.verified += 1;
            }
            Ok(_) => audit.invalid.push(format!("{path}: the index lacks it")),
            Err(why) => audit
                .invalid
                .push(text::line(&format!("{path}: {why:#}"), 200)),
        }
        db.progress("verifying", audit.verified);
        Ok(())
    })?;

    // A branch that was reset has no commit to show for what it has lost.
    for id in unseen {
        audit.invalid.extend(
            index
                .has(&id)?
                .then(|| format!("event {} is not on the mail branch", id.short())),
        );
    }

    db.locked(|| {
        for (id, name) in Messages(&*index).all_pending()? {
            let is_due = Messages(&*index)
                .delivery(&id, &name)?
                .filter(|(_, is_due)| *is_due);
            // In this order: a hook spools its receipt before it removes the entry.
            if is_due.is_some_and(|(message, _)| !db.inboxes.has(&name, &message))
                && !db.spool.receipts_of(&name)?.contains(&id)
            {
                audit
                    .invalid
                    .push(format!("{} is missing from {name}'s inbox", id.short()));
            }
        }
        Ok(())
    })?;

    let git = Git::bare(&db.project.repo_dir())
        .set("log.showSignature", "false")
        .set("log.diffMerges", "separate");
    let flags = [
        "-m",
        "--full-history",
        "--no-renames",
        "--diff-filter=DMT",
        "--name-status",
        "--format=%h",
    ];
    // Oldest first, since the commit that puts an event right again changes it too.
    let log = git
        .args(["log", "--reverse", "--topo-order"])
        .args(flags)
        .args([BRANCH, "--", "events"])
        .run()?;
    let mut commit = "";
    for line in log.lines().filter(|line| !line.is_empty()) {
        let Some((change, path)) = line.split_once('\t') else {
            commit = line;
            continue;
        };
        // Dropping a file that was never a valid event is what a merge should do.
        if let Some(id) = Id::in_path(path).filter(|id| index.has(id).unwrap_or(true))
            && !audit
                .tampered
                .iter()
                .any(|known| known.ends_with(id.short()))
        {
            let verb = if change == "D" { "removed" } else { "changed" };
            audit
                .tampered
                .push(format!("commit {commit} {verb} event {}", id.short()));
        }
    }
    Ok(audit)
}
