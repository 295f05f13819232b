//! Who holds a file. Every machine picks the same winners from the same events.
//!
//! A reservation is a glob pattern with a holder and an end. Where the patterns of two holders
//! overlap, the lower logical clock wins, and then the lower name. The loser is kept, and holds
//! once its winner has expired. Only the expiry depends on the wall clock.

use std::collections::BTreeMap;
use std::ops::Bound;

use crate::glob;
use crate::model::{Name, Reservation, Time};

/// A reservation as the index has it.
pub struct Recorded {
    pub reservation: Reservation,
    /// The clock of the event that made or last renewed the reservation.
    pub clock: i64,
    /// The clock of the last event by which the holder released everything.
    pub all_released_at: Option<i64>,
}

impl Recorded {
    fn is_released(&self) -> bool {
        self.all_released_at
            .is_some_and(|released| released >= self.clock)
    }
}

/// Two reservations that overlap, as positions in the list that was judged.
pub struct Conflict {
    pub loser: usize,
    pub winner: usize,
}

/// The reservations that have neither expired nor been released, in the order in which they win.
pub fn unreleased(recorded: Vec<Recorded>, now: Time) -> Vec<Reservation> {
    let mut active: Vec<Reservation> = recorded
        .into_iter()
        .filter(|record| record.reservation.until > now && !record.is_released())
        .map(|record| record.reservation)
        .collect();
    active.sort_by(|left, right| rank(left).cmp(&rank(right)));
    active
}

/// Of two reservations that overlap, the one with the lower rank wins.
fn rank(reservation: &Reservation) -> impl Ord {
    (reservation.since, &reservation.holder, &reservation.pattern)
}

/// The positions of reservations, by the part of their pattern before the first wildcard.
///
/// Two patterns can overlap only if the prefix of one begins the prefix of the other, so a pattern
/// need not be compared with every reservation.
#[derive(Default)]
struct PrefixIndex<'a>(BTreeMap<&'a str, Vec<usize>>);

impl<'a> PrefixIndex<'a> {
    fn add(&mut self, pattern: &'a str, position: usize) {
        let prefix = glob::fixed_start(pattern);
        self.0.entry(prefix).or_default().push(position);
    }

    /// The position in `all` of the earliest reservation that overlaps `pattern` and is not
    /// `holder`'s.
    fn find_rival(&self, pattern: &str, holder: &Name, all: &[Reservation]) -> Option<usize> {
        let prefix = glob::fixed_start(pattern);
        let with_shorter_prefix = prefix
            .char_indices()
            .filter_map(|(end, _)| self.0.get(&prefix[..end]));
        let with_same_or_longer_prefix = self
            .0
            .range::<str, _>((Bound::Included(prefix), Bound::Unbounded))
            .take_while(|(other, _)| other.starts_with(prefix))
            .map(|(_, positions)| positions);

        let candidates = with_shorter_prefix
            .chain(with_same_or_longer_prefix)
            .flatten()
            .copied();
        candidates
            .filter(|&position| all[position].holder != *holder)
            .filter(|&position| glob::overlap(&all[position].pattern, pattern))
            .min()
    }
}

/// Marks as lost each reservation that overlaps an earlier winner of another holder. The list must
/// be in the order in which reservations win.
pub fn mark_losers(reservations: &mut [Reservation]) -> Vec<Conflict> {
    let mut winners = PrefixIndex::default();
    let mut conflicts = Vec::new();
    for (position, reservation) in reservations.iter().enumerate() {
        match winners.find_rival(&reservation.pattern, &reservation.holder, reservations) {
            Some(winner) => conflicts.push(Conflict {
                loser: position,
                winner,
            }),
            None => winners.add(&reservation.pattern, position),
        }
    }

    for reservation in reservations.iter_mut() {
        reservation.lost = false;
    }
    for conflict in &conflicts {
        reservations[conflict.loser].lost = true;
    }
    conflicts
}

/// Of reservations whose losers are marked, those that hold now. A loser holds once its winner has
/// expired.
pub fn in_force(mut judged: Vec<Reservation>, now: Time) -> Vec<Reservation> {
    let count_before = judged.len();
    judged.retain(|reservation| reservation.until > now);

    let some_expired = judged.len() < count_before;
    if some_expired && judged.iter().any(|reservation| reservation.lost) {
        mark_losers(&mut judged);
    }
    judged.retain(|reservation| !reservation.lost);
    judged
}

/// The first of `patterns` that overlaps a reservation that is not `name`'s, with that reservation.
pub fn overlap<'a>(
    patterns: &'a [String],
    name: &Name,
    in_force: &'a [Reservation],
) -> Option<(&'a str, &'a Reservation)> {
    let mut index = PrefixIndex::default();
    for (position, reservation) in in_force.iter().enumerate() {
        index.add(&reservation.pattern, position);
    }

    for pattern in patterns {
        if let Some(position) = index.find_rival(pattern, name, in_force) {
            return Some((pattern, &in_force[position]));
        }
    }
    None
}

/// A reservation that covers a file and is not `name`'s. `path` is relative to the repository.
pub fn find_covering<'a>(
    path: &str,
    name: &Name,
    in_force: &'a [Reservation],
) -> Option<&'a Reservation> {
    in_force.iter().find(|reservation| {
        reservation.holder != *name && glob::matches(&reservation.pattern, path)
    })
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;
    use crate::model::Id;
    use crate::rules::fixtures::{YEAR, at, for_seeds, name};

    fn reservation(holder: &str, pattern: &str, since: i64, until: Time) -> Reservation {
        Reservation {
            id: Id::of(&since.to_be_bytes()),
            holder: name(holder),
            pattern: pattern.to_owned(),
            until,
            since,
            lost: false,
        }
    }

    fn random_reservation(rng: &mut Rng, since: i64) -> Reservation {
        let pattern = rng
            .choice(["a/**", "a/x", "a/*.rs", "b/x", "**/x", "b/**", "c"])
            .unwrap();
        let holder = rng.choice(["alice", "bob", "carol"]).unwrap();
        reservation(holder, pattern, since, at(rng.u32(1..10)))
    }

    fn winners(all: &[Reservation], now: Time) -> Vec<Reservation> {
        let recorded = all.iter().map(|reservation| Recorded {
            reservation: reservation.clone(),
            clock: reservation.since,
            all_released_at: None,
        });
        let mut judged = unreleased(recorded.collect(), at(0));
        mark_losers(&mut judged);
        in_force(judged, now)
    }

    #[test]
    fn two_holders_never_have_one_file_and_every_order_of_arrival_gives_the_same_winners() {
        for_seeds(|rng| {
            let mut all: Vec<Reservation> = (0..rng.i64(..12))
                .map(|since| random_reservation(rng, since))
                .collect();
            let now = at(rng.u32(..10));
            let held = winners(&all, now);

            for first in &held {
                assert!(first.until > now);
                for second in &held {
                    let overlaps = glob::overlap(&first.pattern, &second.pattern);
                    assert!(first.holder == second.holder || !overlaps);
                }
            }
            for wanted in all.iter().filter(|wanted| wanted.until > now) {
                let holds_or_lost_fairly = held.iter().any(|winner| {
                    winner.since <= wanted.since && glob::overlap(&winner.pattern, &wanted.pattern)
                });
                assert!(holds_or_lost_fairly);
            }

            rng.shuffle(&mut all);
            assert_eq!(format!("{:?}", winners(&all, now)), format!("{held:?}"));
        });
    }

    #[test]
    fn a_reservation_from_a_clock_far_ahead_can_still_be_released() {
        let recorded = Recorded {
            reservation: reservation("alice", "a/**", 1, at(YEAR)),
            clock: 1,
            all_released_at: Some(2),
        };
        assert!(unreleased(vec![recorded], at(0)).is_empty());
    }
}
