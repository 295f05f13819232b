//! Reserving files. Paths are relative to the repository, so reservations hold across worktrees.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use anyhow::Result;

use crate::context::{Context, FileContext};
use crate::error::FaultKind::{Invalid, NotFound, Refused};
use crate::model::{EventKind, Name, Reservation, check_count};
use crate::rules::reservations;
use crate::session::{Actor, record, register};
use crate::store::Project;
use crate::store::database::settle;
use crate::{glob, text};

/// Everyone's reservations that hold now.
pub fn list(cx: &Context) -> Result<Vec<Reservation>> {
    cx.store.reservations.in_force(cx.now())
}

/// Reserves all the patterns, or none. Each is read from `dir`. Returns the actor's reservations.
pub fn reserve(
    cx: &Context,
    actor: &Actor,
    dir: &Path,
    patterns: &[String],
    ttl: Option<Duration>,
) -> Result<Vec<Reservation>> {
    let patterns = anchor(cx, dir, patterns)?;
    let until = cx
        .now()
        .plus(ttl.unwrap_or_else(|| cx.settings().reserve_ttl));
    let kind = |since| EventKind::Reserved {
        patterns: patterns.clone(),
        until,
        since,
    };
    kind(BTreeMap::new()).check()?;
    register(cx, actor)?;
    settle::record_if(&cx.db, || {
        if let Some((pattern, other)) = reservations::overlap(
            &patterns,
            &actor.name,
            &cx.store.reservations.in_force(cx.now())?,
        ) {
            let why = format!(
                "{} overlaps a reservation of {}'s",
                text::line(pattern, 100),
                other.holder
            );
            return Err(Refused.error(why, text::reservation(other, cx.now())));
        }
        let renewed = recorded(cx, &actor.name)?
            .into_iter()
            .filter(|reservation| patterns.contains(&reservation.pattern));
        cx.sign_next(
            &actor.name,
            actor.by,
            kind(
                renewed
                    .map(|reservation| (reservation.pattern, reservation.since))
                    .collect(),
            ),
        )
    })?;
    reservations_of(&cx.files, &actor.name)
}

/// Ends the reservations that these patterns name, or with none given all. Returns those that ended.
pub fn release(
    cx: &Context,
    actor: &Actor,
    dir: &Path,
    patterns: &[String],
) -> Result<Vec<Reservation>> {
    let mut patterns = anchor(cx, dir, patterns)?;
    let mut reservations = recorded(cx, &actor.name)?;
    // Whether a path is a folder may have changed since it was reserved.
    for pattern in &mut patterns {
        let is_same = |reservation: &&Reservation| {
            reservation.pattern.trim_end_matches("/**") == pattern.trim_end_matches("/**")
        };
        reservations
            .iter()
            .find(is_same)
            .inspect(|reservation| pattern.clone_from(&reservation.pattern));
    }
    if let Some(pattern) = patterns.iter().find(|pattern| {
        reservations
            .iter()
            .all(|reservation| reservation.pattern != **pattern)
    }) {
        let why = format!(
            "{} has not reserved {}",
            actor.name,
            text::line(pattern, 100)
        );
        return Err(NotFound.error(
            why,
            "`msg reserve` lists the reservations; `msg release` alone ends all of yours",
        ));
    }
    reservations
        .retain(|reservation| patterns.is_empty() || patterns.contains(&reservation.pattern));
    if !reservations.is_empty() {
        record(cx, actor, EventKind::Released { patterns })?;
    }
    Ok(reservations)
}

/// For a session that changes its name: the files are still the ones that it works on.
pub fn move_reservations(cx: &Context, from: &Actor, to: &Actor) -> Result<()> {
    moving(cx, &from.name, &to.name)?
        .into_iter()
        .try_for_each(|(name, kind)| record(cx, if name == from.name { from } else { to }, kind))
}

/// The events that move one name's reservations to another, each with its actor.
pub fn moving(cx: &Context, from: &Name, to: &Name) -> Result<Vec<(Name, EventKind)>> {
    let reservations = recorded(cx, from)?;
    let release = (!reservations.is_empty()).then(|| {
        (
            from.clone(),
            EventKind::Released {
                patterns: Vec::new(),
            },
        )
    });
    let reserve = |Reservation {
                       pattern,
                       until,
                       since,
                       ..
                   }| {
        let since = [(String::clone(&pattern), since)].into();
        (
            to.clone(),
            EventKind::Reserved {
                patterns: vec![pattern],
                until,
                since,
            },
        )
    };
    // "human" can hold none, so they are only released.
    Ok(release
        .into_iter()
        .chain(
            reservations
                .into_iter()
                .filter(|_| !to.is_reserved())
                .map(reserve),
        )
        .collect())
}

/// From the index, which has each reservation's rank, and also the reservations that lost to another machine's.
fn recorded(cx: &Context, name: &Name) -> Result<Vec<Reservation>> {
    Ok(cx
        .db
        .names()?
        .reservations()?
        .into_iter()
        .filter(|reservation| reservation.holder == *name)
        .collect())
}

pub fn reservations_of(cx: &FileContext, name: &Name) -> Result<Vec<Reservation>> {
    Ok(cx
        .store
        .reservations
        .in_force(cx.now())?
        .into_iter()
        .filter(|reservation| reservation.holder == *name)
        .collect())
}

fn anchor(cx: &Context, dir: &Path, patterns: &[String]) -> Result<Vec<String>> {
    // Before the work, since each pattern is looked up on the disk.
    check_count("patterns", patterns.len())?;
    let anchor = |pattern: &String| {
        let (full, shown) = (dir.join(pattern), text::line(pattern, 100));
        let Some(path) = in_repository(&cx.files, &full).filter(|_| !pattern.is_empty()) else {
            return Err(Invalid.error(
                format!("\"{shown}\" is not inside the project"),
                "give a path or pattern such as 'src/auth/**'",
            ));
        };
        if !glob::is_tractable(&path) {
            return Err(Invalid.error(
                format!("{shown} has too many alternatives"),
                "split it into several patterns",
            ));
        }
        // A folder is often reserved before it is made. `name/**` also matches a file of that name.
        let name = path.rsplit('/').next().unwrap_or_default();
        let may_be_folder = !full.exists() && !name.contains(['.', '*', '?', '{']);
        Ok(match path.as_str() {
            "" => "**".to_owned(),
            _ if pattern.ends_with('/') || full.is_dir() || may_be_folder => format!("{path}/**"),
            _ => path,
        })
    };
    patterns.iter().map(anchor).collect()
}

/// The path from the root of whichever of the project's worktrees holds it.
pub fn in_repository(cx: &FileContext, path: &Path) -> Option<String> {
    let path = without_links(path);
    let ours = &cx.store.project;
    let top = Project::find(&path, cx.env.data_dir.as_deref())
        .filter(|found| found.store == ours.store)?
        .top;
    Some(path.strip_prefix(top).ok()?.to_string_lossy().into_owned())
}

/// Resolves `..` and links in a path whose end need not exist.
fn without_links(path: &Path) -> PathBuf {
    let mut resolved = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => drop(resolved.pop()),
            part => resolved.push(part),
        }
        resolved = resolved.canonicalize().unwrap_or(resolved);
    }
    resolved
}
