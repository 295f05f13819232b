//! Reserving files, and releasing them.
//!
//! A reservation is a glob pattern, a holder and an expiry. Its pattern is relative to the root of
//! the repository, so it holds across worktrees. An overlap with another name's reservation is
//! refused under the store's lock. Two machines can still reserve the same file before they sync,
//! and then `rules::reservations` says which reservation is in force.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;

use crate::context::{Context, FileContext};
use crate::error::ErrorKind::{Invalid, NotFound, Refused};
use crate::format::SignedEvent;
use crate::model::{EventKind, Name, Reservation, Time, check_count};
use crate::rules::reservations;
use crate::session::{Actor, record_event, register};
use crate::store::Project;
use crate::store::database::commit;
use crate::{files, glob, text};

/// How much of a pattern an error shows.
const SHOWN_CHARS: usize = 100;

/// Everyone's reservations that are in force.
pub fn list(cx: &Context) -> Result<Vec<Reservation>> {
    cx.store.reservations.in_force(cx.now())
}

/// The name's reservations that are in force. This reads only a plain file, so a hook can call it.
pub fn reservations_of(cx: &FileContext, name: &Name) -> Result<Vec<Reservation>> {
    let mut reservations = cx.store.reservations.in_force(cx.now())?;
    reservations.retain(|reservation| reservation.holder == *name);
    Ok(reservations)
}

/// The name's reservations as the index has them. The index also has the rank of each reservation,
/// and the reservations that lost to another machine's.
pub fn indexed_reservations_of(cx: &Context, name: &Name) -> Result<Vec<Reservation>> {
    let mut reservations = cx.db.names()?.reservations()?;
    reservations.retain(|reservation| reservation.holder == *name);
    Ok(reservations)
}

/// Reserves all the patterns, or none. They are relative to `dir`. Returns all of the actor's
/// reservations.
pub fn reserve(
    cx: &Context,
    actor: &Actor,
    dir: &Path,
    patterns: &[String],
    ttl: Option<Duration>,
) -> Result<Vec<Reservation>> {
    let patterns = resolve_patterns(cx, dir, patterns)?;
    let ttl = ttl.unwrap_or_else(|| cx.settings().reserve_ttl);
    let until = cx.now().plus(ttl);

    // The patterns are checked first, so that a refused command does not register the name.
    let trial_event = EventKind::Reserved {
        patterns: patterns.clone(),
        until,
        since: BTreeMap::new(),
    };
    trial_event.check()?;
    register(cx, actor)?;

    commit::record_if(&cx.db, || {
        refuse_overlap(cx, &actor.name, &patterns)?;
        sign_reservation(cx, actor, patterns, until)
    })?;
    reservations_of(&cx.files, &actor.name)
}

fn refuse_overlap(cx: &Context, name: &Name, patterns: &[String]) -> Result<()> {
    let in_force = list(cx)?;
    let Some((pattern, other)) = reservations::overlap(patterns, name, &in_force) else {
        return Ok(());
    };

    let pattern = text::line(pattern, SHOWN_CHARS);
    Err(Refused.error(
        format!("{pattern} overlaps a reservation of {}'s", other.holder),
        text::reservation(other, cx.now()),
    ))
}

/// A pattern that is being renewed keeps the rank of its first reservation.
fn sign_reservation(
    cx: &Context,
    actor: &Actor,
    patterns: Vec<String>,
    until: Time,
) -> Result<SignedEvent> {
    let mut since = BTreeMap::new();
    for earlier in indexed_reservations_of(cx, &actor.name)? {
        if patterns.contains(&earlier.pattern) {
            since.insert(earlier.pattern, earlier.since);
        }
    }

    let kind = EventKind::Reserved {
        patterns,
        until,
        since,
    };
    cx.sign_next(&actor.name, actor.by, kind)
}

/// Ends the reservations that these patterns name, or with no patterns all of the actor's. Returns
/// the reservations that ended.
pub fn release(
    cx: &Context,
    actor: &Actor,
    dir: &Path,
    patterns: &[String],
) -> Result<Vec<Reservation>> {
    let requested = resolve_patterns(cx, dir, patterns)?;
    let mut reservations = indexed_reservations_of(cx, &actor.name)?;

    let mut patterns = Vec::new();
    for pattern in &requested {
        let Some(reservation) = find_by_path(&reservations, pattern) else {
            let pattern = text::line(pattern, SHOWN_CHARS);
            return Err(NotFound.error(
                format!("{} has not reserved {pattern}", actor.name),
                "`msg reserve` lists the reservations; `msg release` alone ends all of yours",
            ));
        };
        patterns.push(reservation.pattern.clone());
    }

    if !patterns.is_empty() {
        reservations.retain(|reservation| patterns.contains(&reservation.pattern));
    }
    if !reservations.is_empty() {
        record_event(cx, actor, EventKind::Released { patterns })?;
    }
    Ok(reservations)
}

/// Ignores a trailing `/**`, because whether a path is a folder may have changed since it was
/// reserved.
fn find_by_path<'a>(reservations: &'a [Reservation], pattern: &str) -> Option<&'a Reservation> {
    let path = pattern.trim_end_matches("/**");
    reservations
        .iter()
        .find(|reservation| reservation.pattern.trim_end_matches("/**") == path)
}

/// Moves the reservations of a session that changes its name, since it still works on those files.
pub(super) fn move_reservations(cx: &Context, from: &Actor, to: &Actor) -> Result<()> {
    for (name, kind) in events_to_move(cx, &from.name, &to.name)? {
        let actor = if name == from.name { from } else { to };
        record_event(cx, actor, kind)?;
    }
    Ok(())
}

/// The events that move one name's reservations to another, each with the name of its actor. The
/// reservations keep their expiry and their rank.
pub fn events_to_move(cx: &Context, from: &Name, to: &Name) -> Result<Vec<(Name, EventKind)>> {
    let reservations = indexed_reservations_of(cx, from)?;
    if reservations.is_empty() {
        return Ok(Vec::new());
    }

    let release_all = EventKind::Released {
        patterns: Vec::new(),
    };
    let mut events = vec![(from.clone(), release_all)];

    // "human" can hold no reservations, so they are only released.
    if to.is_reserved() {
        return Ok(events);
    }

    for reservation in reservations {
        let reserve_again = EventKind::Reserved {
            patterns: vec![reservation.pattern.clone()],
            until: reservation.until,
            since: BTreeMap::from([(reservation.pattern, reservation.since)]),
        };
        events.push((to.clone(), reserve_again));
    }
    Ok(events)
}

/// Turns patterns that are relative to `dir` into patterns from the root of the repository.
fn resolve_patterns(cx: &Context, dir: &Path, patterns: &[String]) -> Result<Vec<String>> {
    // The count is checked first, since each pattern is looked up on the disk.
    check_count("patterns", patterns.len())?;

    patterns
        .iter()
        .map(|pattern| resolve_pattern(&cx.files, dir, pattern))
        .collect()
}

/// A folder becomes a pattern for all that is in it.
fn resolve_pattern(cx: &FileContext, dir: &Path, pattern: &str) -> Result<String> {
    let full_path = dir.join(pattern);
    let shown = text::line(pattern, SHOWN_CHARS);

    let path = match path_in_repository(cx, &full_path) {
        Some(path) if !pattern.is_empty() => path,
        _ => {
            return Err(Invalid.error(
                format!("\"{shown}\" is not inside the project"),
                "give a path or pattern such as 'src/auth/**'",
            ));
        }
    };
    if !glob::is_tractable(&path) {
        return Err(Invalid.error(
            format!("{shown} has too many alternatives"),
            "split it into several patterns",
        ));
    }

    if path.is_empty() {
        return Ok("**".to_owned());
    }

    // A folder is often reserved before it is made. A wrong guess does no harm, since `name/**`
    // also matches a file of that name.
    let last_part = path.rsplit('/').next().unwrap_or_default();
    let may_become_folder = !full_path.exists() && !last_part.contains(['.', '*', '?', '{']);
    if pattern.ends_with('/') || full_path.is_dir() || may_become_folder {
        Ok(format!("{path}/**"))
    } else {
        Ok(path)
    }
}

/// The path from the root of whichever of the project's worktrees holds it, or `None` if the path
/// is outside the project.
pub fn path_in_repository(cx: &FileContext, path: &Path) -> Option<String> {
    let path = files::resolve_symlinks(path);
    let worktree = Project::find(&path, cx.env.data_dir.as_deref())?;
    if worktree.store != cx.store.project.store {
        return None;
    }

    let relative = path.strip_prefix(worktree.top).ok()?;
    Some(relative.to_string_lossy().into_owned())
}
