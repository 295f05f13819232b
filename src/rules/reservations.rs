//! Who holds a file. Every machine picks the same winners from the same events.

use std::collections::BTreeMap;
use std::ops::Bound;

use crate::glob;
use crate::model::{Name, Reservation, Time};

/// A reservation as the index has it, with the clocks of its own event and of its holder's last release of everything.
pub struct Recorded {
    pub reservation: Reservation,
    pub clock: i64,
    pub all_released_at: Option<i64>,
}

/// Those that have neither run out nor been released, in the order in which they win.
pub fn unreleased(recorded: Vec<Recorded>, now: Time) -> Vec<Reservation> {
    let is_kept = |it: &Recorded| it.reservation.until > now && Some(it.clock) > it.all_released_at;
    let mut kept: Vec<Reservation> = recorded
        .into_iter()
        .filter(is_kept)
        .map(|it| it.reservation)
        .collect();
    kept.sort_by(|a, b| (a.since, &a.holder, &a.pattern).cmp(&(b.since, &b.holder, &b.pattern)));
    kept
}

/// Finds the reservations that can overlap a pattern without comparing it to all: one's fixed start must begin the other's.
#[derive(Default)]
struct ByStart<'a>(BTreeMap<&'a str, Vec<usize>>);

impl<'a> ByStart<'a> {
    fn add(&mut self, pattern: &'a str, at: usize) {
        self.0
            .entry(glob::fixed_start(pattern))
            .or_default()
            .push(at);
    }

    /// The position of the earliest that is not `holder`'s, and overlaps the pattern.
    fn first_rival(&self, pattern: &str, holder: &Name, all: &[Reservation]) -> Option<usize> {
        let start = glob::fixed_start(pattern);
        let shorter = start
            .char_indices()
            .filter_map(|(end, _)| self.0.get(&start[..end]));
        let longer = self
            .0
            .range::<str, _>((Bound::Included(start), Bound::Unbounded))
            .take_while(|(it, _)| it.starts_with(start));
        let candidates = shorter
            .chain(longer.map(|(_, positions)| positions))
            .flatten()
            .copied();
        candidates
            .filter(|at| all[*at].holder != *holder && glob::overlap(&all[*at].pattern, pattern))
            .min()
    }
}

/// Marks each reservation that overlaps an earlier one of someone else's. Returns each loser's position, and its winner's.
pub fn judge(reservations: &mut [Reservation]) -> Vec<(usize, usize)> {
    let (mut winners, mut losses) = (ByStart::default(), Vec::new());
    for (at, ours) in reservations.iter().enumerate() {
        match winners.first_rival(&ours.pattern, &ours.holder, reservations) {
            Some(winner) => losses.push((at, winner)),
            None => winners.add(&ours.pattern, at),
        }
    }
    reservations.iter_mut().for_each(|it| it.lost = false);
    losses
        .iter()
        .for_each(|(loser, _)| reservations[*loser].lost = true);
    losses
}

/// Of judged reservations, those that hold now. A loser holds once its winner has run out.
pub fn in_force(mut judged: Vec<Reservation>, now: Time) -> Vec<Reservation> {
    let before = judged.len();
    judged.retain(|it| it.until > now);
    if judged.len() < before && judged.iter().any(|it| it.lost) {
        judge(&mut judged);
    }
    judged.retain(|it| !it.lost);
    judged
}

/// The first of `patterns` that overlaps a reservation of someone else's, with that reservation.
pub fn overlap<'a>(
    patterns: &'a [String],
    name: &Name,
    in_force: &'a [Reservation],
) -> Option<(&'a str, &'a Reservation)> {
    let mut known = ByStart::default();
    in_force
        .iter()
        .enumerate()
        .for_each(|(at, it)| known.add(&it.pattern, at));
    patterns.iter().find_map(|pattern| {
        Some((
            pattern.as_str(),
            &in_force[known.first_rival(pattern, name, in_force)?],
        ))
    })
}

/// Someone else's reservation of a file, which is given by its path in the repository.
pub fn against<'a>(
    path: &str,
    name: &Name,
    in_force: &'a [Reservation],
) -> Option<&'a Reservation> {
    in_force
        .iter()
        .find(|it| it.holder != *name && glob::matches(&it.pattern, path))
}
