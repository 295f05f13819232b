//! Checks of the store itself.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;

use super::Doctor;
use crate::store::GitDirs;
use crate::store::database::{audit, settle};
use crate::{files, platform, text};

pub const REPAIR: &str = "run `msg doctor --repair`";
const LOCK_WAIT: Duration = Duration::from_secs(10);
const OLD_LOCK: Duration = Duration::from_secs(60);
const SKEW: Duration = Duration::from_secs(300);

pub fn ownership(doctor: &mut Doctor) -> Result<String> {
    let store = &doctor.cx.store;
    let owner = |path: &std::path::Path| {
        std::fs::symlink_metadata(path).map_or(platform::user_id(), |found| platform::owner(&found))
    };
    let mut paths = files::walk(&store.project.store);
    paths.push(store.project.store.clone());
    if let Some(path) = paths.iter().find(|path| owner(path) != platform::user_id()) {
        let remedy = format!(
            "run msg as that user, or `chown -R` {}",
            store.project.store.display()
        );
        doctor.fault(
            format!("{} belongs to user {}", path.display(), owner(path)),
            &remedy,
        );
    }
    if std::fs::metadata(store.local("key")).is_ok_and(|key| platform::mode(&key) & 0o077 != 0) {
        doctor.warn(
            "other users can read this machine's key",
            &format!("`chmod 600` {}", store.local("key").display()),
        );
    }
    if store.mirror.is_foreign() {
        doctor.warn(
            ".agent-mail belongs to another tool, so recent mail is not shown there",
            "move it away, then run `msg init`",
        );
    }
    Ok("the store is yours".to_owned())
}

/// A full disk or a read-only store stops all mail, and every other check only reads.
pub fn disk(doctor: &mut Doctor) -> Result<String> {
    let probe = doctor.cx.store.local("probe");
    files::write(&probe, &[0; 64 << 10], files::Survive::PowerCut)?;
    files::remove(&probe).map(|_| "the store can be written to".to_owned())
}

pub fn locks(doctor: &mut Doctor) -> Result<String> {
    let store = &doctor.cx.store;
    for lock in store.locks.stuck()? {
        doctor.fault(lock.description, &lock.remedy);
    }
    // A git that `msg commit` ran may have died with one. Only a person can tell it from a live git's.
    for path in store.project.git.iter().flat_map(gits_locks) {
        if let Some(age) = files::age(&path).filter(|age| *age > OLD_LOCK) {
            let detail = format!(
                "git has left {} in place for {}",
                path.display(),
                text::span(age)
            );
            doctor.warn(detail, "if no git is running, remove it; until then neither you nor `msg commit` can commit");
        }
    }
    Ok("none is stuck".to_owned())
}

fn is_locked(doctor: &Doctor) -> bool {
    doctor
        .findings
        .iter()
        .any(|it| it.check == "locks" && it.level == super::Level::Fault)
}

fn gits_locks(dirs: &GitDirs) -> Vec<PathBuf> {
    let mut paths = files::walk(&dirs.common.join("refs/heads"));
    paths.retain(|path| path.extension().is_some_and(|end| end == "lock"));
    paths.extend(["index.lock", "HEAD.lock"].map(|name| dirs.own.join(name)));
    paths.push(dirs.common.join("reftable/tables.list.lock"));
    paths
}

pub fn spool(doctor: &mut Doctor) -> Result<String> {
    let wait = if is_locked(doctor) {
        Duration::ZERO
    } else {
        LOCK_WAIT
    };
    if !settle::refresh_within(&doctor.cx.db, wait)? {
        doctor.fault("events wait to be committed", "see the finding on locks");
    }
    Ok("every event is committed".to_owned())
}

pub fn history(doctor: &mut Doctor) -> Result<String> {
    let store = &doctor.cx.db;
    if is_locked(doctor) {
        return Ok("not checked while the store is locked".to_owned());
    }
    store.index()?.check()?;
    let audit = audit::audit(store)?;
    if let Some(broken) = audit.broken {
        doctor.fault(format!("the mail repository is damaged: {broken}"), REPAIR);
    }
    for invalid in audit.invalid.iter().take(10) {
        doctor.fault(invalid, REPAIR);
    }
    for tampered in audit.tampered.iter().take(10) {
        doctor.fault(
            tampered,
            "the original is kept; `git -C .agent-mail show COMMIT` says who did it",
        );
    }
    Ok(format!(
        "{} with a good id and signature, and none was ever changed",
        text::count(audit.verified, "event")
    ))
}

pub fn held(doctor: &mut Doctor) -> Result<String> {
    let held = doctor.cx.db.index()?.held()?;
    for (why, count) in held {
        let remedy = if why.starts_with("its machine is") {
            "see `msg trust`"
        } else {
            "upgrade agent-mail; they are kept meanwhile"
        };
        doctor.warn(
            format!(
                "{} held back: {}",
                text::count(count as usize, "event"),
                text::line(&why, 200)
            ),
            remedy,
        );
    }
    Ok("no event is held back".to_owned())
}

pub fn damage(doctor: &mut Doctor) -> Result<String> {
    let store = &doctor.cx.store;
    let notes = store.damage.notes()?;
    let remedy = format!(
        "the rest of the mail is whole; delete {} once you have looked",
        store.damage.dir().display()
    );
    for note in notes.iter().take(10) {
        doctor.warn(note, &remedy);
    }
    if notes.len() > 10 {
        doctor.warn(format!("and {} more", notes.len() - 10), &remedy);
    }
    Ok("nothing was set aside".to_owned())
}

pub fn clock(doctor: &mut Doctor) -> Result<String> {
    let machines = doctor.cx.db.names()?.machines()?;
    for machine in machines {
        let ahead = machine.seen.since(doctor.cx.now());
        if ahead > SKEW {
            let detail = format!(
                "{} wrote an event that is dated {} from now",
                machine.label,
                text::span(ahead)
            );
            doctor.warn(
                detail,
                "set its clock, or this one; the order of mail is right regardless, but TTLs and ages are not",
            );
        }
    }
    Ok("no event is dated in the future".to_owned())
}
