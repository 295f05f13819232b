//! File reservations. Paths are relative to the repository, so they hold across worktrees.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use anyhow::Result;

use super::Actor;
use crate::context::Context;
use crate::error::FaultKind::{Invalid, NotFound, Refused};
use crate::model::Reservation;
use crate::model::{EventKind, Name, Time};
use crate::store::Project;
use crate::store::database::settle;
use crate::{glob, text};

impl Reservation {
    /// Who holds it, for how long, and how to reach them.
    pub fn describe(&self, now: Time) -> String {
        let (pattern, left) = (text::line(&self.pattern, 100), text::span(self.until.since(now)));
        format!("{0} has reserved {pattern} for another {left}; `msg send {0} ...` reaches them", self.holder)
    }
}

impl Context {
    /// Reserves all the patterns, or none. Each is read from `dir`. Returns the actor's claims.
    pub fn reserve(
        &self,
        actor: &Actor,
        dir: &Path,
        patterns: &[String],
        ttl: Option<Duration>,
    ) -> Result<Vec<Reservation>> {
        let patterns = self.anchor(dir, patterns)?;
        let until = Time::now().plus(ttl.unwrap_or_else(|| self.config().span("reserve.ttl")));
        let what = |since| EventKind::Reserved { patterns: patterns.clone(), until, since };
        what(BTreeMap::new()).check()?;
        settle::refresh(&self.store)?;
        self.register(actor)?;
        settle::record_if(&self.store, || {
            let now = Time::now();
            for reservation in
                self.store.reservations.in_force(now)?.iter().filter(|reservation| reservation.holder != actor.name)
            {
                if let Some(pattern) = patterns.iter().find(|pattern| glob::overlap(pattern, &reservation.pattern)) {
                    let why =
                        format!("{} overlaps a reservation of {}'s", text::line(pattern, 100), reservation.holder);
                    return Err(Refused.error(why, reservation.describe(now)));
                }
            }
            let renewed = self
                .ranked_claims(&actor.name)?
                .into_iter()
                .filter(|reservation| patterns.contains(&reservation.pattern));
            self.sign_next(
                &actor.name,
                actor.by,
                what(renewed.map(|reservation| (reservation.pattern, reservation.since)).collect()),
            )
        })?;
        self.reservations_of(&actor.name)
    }

    /// Ends the claims that these patterns name, or with none given all. Returns those that ended.
    pub fn release(&self, actor: &Actor, dir: &Path, patterns: &[String]) -> Result<Vec<Reservation>> {
        let mut patterns = self.anchor(dir, patterns)?;
        settle::refresh(&self.store)?;
        let mut reservations = self.ranked_claims(&actor.name)?;
        // Whether a path is a folder may have changed since it was reserved.
        for pattern in &mut patterns {
            let is_same = |reservation: &&Reservation| {
                reservation.pattern.trim_end_matches("/**") == pattern.trim_end_matches("/**")
            };
            reservations.iter().find(is_same).inspect(|reservation| pattern.clone_from(&reservation.pattern));
        }
        if let Some(pattern) =
            patterns.iter().find(|pattern| reservations.iter().all(|reservation| reservation.pattern != **pattern))
        {
            let why = format!("{} has not reserved {}", actor.name, text::line(pattern, 100));
            return Err(
                NotFound.error(why, "`msg reserve` lists the reservations; `msg release` alone ends all of yours")
            );
        }
        reservations.retain(|reservation| patterns.is_empty() || patterns.contains(&reservation.pattern));
        if !reservations.is_empty() {
            self.record(actor, EventKind::Released { patterns })?;
        }
        Ok(reservations)
    }

    /// For a session that changes its name: the files are still the ones that it works on.
    pub(super) fn move_claims(&self, from: &Actor, to: &Actor) -> Result<()> {
        let reservations = self.ranked_claims(&from.name)?;
        if !reservations.is_empty() {
            self.record(from, EventKind::Released { patterns: Vec::new() })?;
        }
        reservations.into_iter().try_for_each(|Reservation { pattern, until, since, .. }| {
            let since = [(pattern.clone(), since)].into();
            self.record(to, EventKind::Reserved { patterns: vec![pattern], until, since }).map(drop)
        })
    }

    /// From the index, which has each claim's rank, and also the claims that lost to another machine's.
    fn ranked_claims(&self, name: &Name) -> Result<Vec<Reservation>> {
        Ok(self.store.names()?.reservations()?.into_iter().filter(|reservation| reservation.holder == *name).collect())
    }

    pub fn reservations_of(&self, name: &Name) -> Result<Vec<Reservation>> {
        Ok(self
            .store
            .reservations
            .in_force(Time::now())?
            .into_iter()
            .filter(|reservation| reservation.holder == *name)
            .collect())
    }

    /// Another name's claim on a file, with the file's path in the repository.
    pub fn claim_against<'a>(
        &self,
        reservations: &'a [Reservation],
        name: &Name,
        file: &Path,
    ) -> Option<(String, &'a Reservation)> {
        let path = self.in_repository(file)?;
        let reservation = reservations
            .iter()
            .find(|reservation| reservation.holder != *name && glob::matches(&reservation.pattern, &path))?;
        Some((path, reservation))
    }

    fn anchor(&self, dir: &Path, patterns: &[String]) -> Result<Vec<String>> {
        let anchor = |pattern: &String| {
            let (full, shown) = (dir.join(pattern), text::line(pattern, 100));
            let Some(path) = self.in_repository(&full).filter(|_| !pattern.is_empty()) else {
                return Err(Invalid.error(
                    format!("\"{shown}\" is not inside the project"),
                    "give a path or pattern such as 'src/auth/**'",
                ));
            };
            if !glob::is_tractable(&path) {
                return Err(
                    Invalid.error(format!("{shown} has too many alternatives"), "split it into several patterns")
                );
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
    fn in_repository(&self, path: &Path) -> Option<String> {
        let path = without_links(path);
        let ours = &self.store.project;
        let top = Project::find(&path, self.env.data_dir.as_deref()).filter(|found| found.store == ours.store)?.top;
        Some(path.strip_prefix(top).ok()?.to_string_lossy().into_owned())
    }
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
