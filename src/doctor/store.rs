//! Checks of the store: that it can be read and written, and that its history is whole.
//!
//! They are not read-only. The check of the disk writes and removes a probe, and the check of the
//! spool commits the events that wait there.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;

use super::findings::Doctor;
use crate::files::{self, Survive};
use crate::store::GitDirs;
use crate::store::database::{audit, commit};
use crate::{platform, text};

/// The name of [`check_locks`], by which later checks look up its findings.
pub const LOCKS_CHECK: &str = "locks";

pub const REPAIR_REMEDY: &str = "run `msg doctor --repair`";

/// How long the check of the spool waits for the store's lock.
const LOCK_TIMEOUT: Duration = Duration::from_secs(10);

/// The age at which one of git's lock files is reported.
const MAX_GIT_LOCK_AGE: Duration = Duration::from_secs(60);

/// How far in the future an event may be dated before its machine's clock is reported.
const MAX_CLOCK_SKEW: Duration = Duration::from_secs(300);

/// How many findings of one kind are listed.
const MAX_LISTED: usize = 10;

const PROBE_SIZE: usize = 64 * 1024;

/// The bits of a file's mode that give access to anyone but its owner.
const GROUP_AND_OTHERS: u32 = 0o077;

pub fn check_settings(doctor: &mut Doctor) -> Result<String> {
    let cx = doctor.cx;
    for problem in &cx.settings().problems {
        doctor.fault(problem, "edit that file, or use `msg config KEY --unset`");
    }

    // Each of these fails if its file is damaged.
    cx.store.keys.trust()?;
    cx.store.keys.key()?;
    Ok("the settings and this machine's key can be read".to_owned())
}

pub fn check_ownership(doctor: &mut Doctor) -> Result<String> {
    let store = &doctor.cx.store;
    let store_dir = &store.project.store;

    let mut paths = files::walk(store_dir);
    paths.push(store_dir.clone());
    for path in paths {
        if let Some(user) = owner_of(&path)
            && user != platform::user_id()
        {
            let detail = format!("{} belongs to user {user}", path.display());
            let remedy = format!(
                "run msg as that user, or `chown -R` {}",
                store_dir.display()
            );
            doctor.fault(detail, &remedy);
            break;
        }
    }

    let key_file = store.local_file("key");
    if let Ok(metadata) = fs::metadata(&key_file)
        && platform::mode(&metadata) & GROUP_AND_OTHERS != 0
    {
        let remedy = format!("`chmod 600` {}", key_file.display());
        doctor.warn("other users can read this machine's key", &remedy);
    }

    if store.mirror.is_foreign() {
        doctor.warn(
            ".agent-mail belongs to another tool, so recent mail is not shown there",
            "move it away, then run `msg init`",
        );
    }
    Ok("the store is yours".to_owned())
}

fn owner_of(path: &Path) -> Option<u32> {
    let metadata = fs::symlink_metadata(path).ok()?;
    Some(platform::owner(&metadata))
}

/// A full disk or a read-only store stops all mail, and only a write shows that.
pub fn check_disk(doctor: &mut Doctor) -> Result<String> {
    let probe = doctor.cx.store.local_file("probe");
    files::write(&probe, &[0; PROBE_SIZE], Survive::PowerCut)?;
    files::remove(&probe)?;
    Ok("the store can be written to".to_owned())
}

pub fn check_locks(doctor: &mut Doctor) -> Result<String> {
    let store = &doctor.cx.store;
    for lock in store.locks.find_stuck()? {
        doctor.fault(lock.description, &lock.remedy);
    }
    if let Some(git_dirs) = &store.project.git {
        warn_of_old_git_locks(doctor, git_dirs);
    }
    Ok("none is stuck".to_owned())
}

/// A git process that `msg commit` ran may have died and left its lock file. Only a person can tell
/// that file from the lock of a git that still runs, so it is reported and never removed.
fn warn_of_old_git_locks(doctor: &mut Doctor, git_dirs: &GitDirs) {
    for path in git_lock_paths(git_dirs) {
        if let Some(age) = files::age(&path)
            && age > MAX_GIT_LOCK_AGE
        {
            let detail = format!(
                "git has left {} in place for {}",
                path.display(),
                text::span(age)
            );
            doctor.warn(
                detail,
                "if no git is running, remove it; until then neither you nor `msg commit` can \
                 commit",
            );
        }
    }
}

/// Lists the paths at which a lock file would block a commit. Not all of them exist.
fn git_lock_paths(git_dirs: &GitDirs) -> Vec<PathBuf> {
    let mut paths = files::walk(&git_dirs.common.join("refs/heads"));
    paths.retain(|path| path.extension() == Some("lock".as_ref()));
    paths.push(git_dirs.own.join("index.lock"));
    paths.push(git_dirs.own.join("HEAD.lock"));
    paths.push(git_dirs.common.join("reftable/tables.list.lock"));
    paths
}

pub fn check_spool(doctor: &mut Doctor) -> Result<String> {
    let timeout = if doctor.has_fault_from(LOCKS_CHECK) {
        Duration::ZERO
    } else {
        LOCK_TIMEOUT
    };
    let is_committed = commit::refresh_within(&doctor.cx.db, timeout)?;
    if !is_committed {
        doctor.fault("events wait to be committed", "see the finding on locks");
    }
    Ok("every event is committed".to_owned())
}

pub fn check_history(doctor: &mut Doctor) -> Result<String> {
    if doctor.has_fault_from(LOCKS_CHECK) {
        return Ok("not checked while the store is locked".to_owned());
    }

    let db = &doctor.cx.db;
    db.index()?.check()?;
    let audit = audit::audit(db)?;

    if let Some(damage) = audit.broken {
        let detail = format!("the mail repository is damaged: {damage}");
        doctor.fault(detail, REPAIR_REMEDY);
    }
    for invalid in audit.invalid.iter().take(MAX_LISTED) {
        doctor.fault(invalid, REPAIR_REMEDY);
    }
    for tampered in audit.tampered.iter().take(MAX_LISTED) {
        doctor.fault(
            tampered,
            "the original is kept; `git -C .agent-mail show COMMIT` says who did it",
        );
    }

    let events = text::count(audit.verified, "event");
    Ok(format!(
        "{events} with a good id and signature, and none was ever changed"
    ))
}

pub fn check_held_back(doctor: &mut Doctor) -> Result<String> {
    let counts_by_reason = doctor.cx.db.index()?.held_back_counts()?;
    for (reason, count) in counts_by_reason {
        let is_for_trust = reason.starts_with("its machine is");
        let remedy = if is_for_trust {
            "see `msg trust`"
        } else {
            "upgrade agent-mail; they are kept meanwhile"
        };

        let events = text::count(count as usize, "event");
        let detail = format!("{events} held back: {}", text::line(&reason, 200));
        doctor.warn(detail, remedy);
    }
    Ok("no event is held back".to_owned())
}

/// Reports the damaged files that the store has set aside.
pub fn check_damage(doctor: &mut Doctor) -> Result<String> {
    let damage = &doctor.cx.store.damage;
    let notes = damage.notes()?;
    let remedy = format!(
        "the rest of the mail is whole; delete {} once you have looked",
        damage.dir().display()
    );

    for note in notes.iter().take(MAX_LISTED) {
        doctor.warn(note, &remedy);
    }
    if notes.len() > MAX_LISTED {
        doctor.warn(format!("and {} more", notes.len() - MAX_LISTED), &remedy);
    }
    Ok("nothing was set aside".to_owned())
}

pub fn check_clocks(doctor: &mut Doctor) -> Result<String> {
    let machines = doctor.cx.db.names()?.machines()?;
    for machine in machines {
        let ahead = machine.seen.since(doctor.cx.now());
        if ahead > MAX_CLOCK_SKEW {
            let detail = format!(
                "{} wrote an event that is dated {} from now",
                machine.label,
                text::span(ahead)
            );
            doctor.warn(
                detail,
                "set its clock, or this one; the order of mail is right regardless, but TTLs and \
                 ages are not",
            );
        }
    }
    Ok("no event is dated in the future".to_owned())
}
