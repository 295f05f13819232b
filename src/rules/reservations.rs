//! Who holds a file. Every machine picks the same winners from the same events.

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
    let mut kept: Vec<Reservation> = recorded.into_iter().filter(is_kept).map(|it| it.reservation).collect();
    kept.sort_by(|a, b| (a.since, &a.holder, &a.pattern).cmp(&(b.since, &b.holder, &b.pattern)));
    kept
}

/// Marks each reservation that overlaps an earlier one of someone else's. Returns each loser's position, and its winner's.
pub fn judge(reservations: &mut [Reservation]) -> Vec<(usize, usize)> {
    let mut losses = Vec::new();
    for at in 0..reservations.len() {
        let ours = &reservations[at];
        let beats =
            |it: &Reservation| !it.lost && it.holder != ours.holder && glob::overlap(&it.pattern, &ours.pattern);
        let winner = reservations[..at].iter().position(beats);
        reservations[at].lost = winner.is_some();
        losses.extend(winner.map(|winner| (at, winner)));
    }
    losses
}

/// Of judged reservations, those that hold now. A loser holds once its winner has run out.
pub fn in_force(mut judged: Vec<Reservation>, now: Time) -> Vec<Reservation> {
    judged.retain(|it| it.until > now);
    if judged.iter().any(|it| it.lost) {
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
    let mut others = in_force.iter().filter(|it| it.holder != *name);
    others.find_map(|it| Some((patterns.iter().find(|pattern| glob::overlap(pattern, &it.pattern))?.as_str(), it)))
}

/// Someone else's reservation of a file, which is given by its path in the repository.
pub fn against<'a>(path: &str, name: &Name, in_force: &'a [Reservation]) -> Option<&'a Reservation> {
    in_force.iter().find(|it| it.holder != *name && glob::matches(&it.pattern, path))
}
