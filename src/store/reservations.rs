//! The file reservations in force, as one plain file that exists only while there are any.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::Store;
use super::index::{Changes, Index};
use crate::files::{self, Survive};
use crate::model::{Id, Name, Time};
use crate::{glob, text};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reservation {
    pub id: Id,
    pub holder: Name,
    pub pattern: String,
    pub until: Time,
    /// The clock of the first claim, which a renewal keeps. Only the index has it.
    #[serde(skip)]
    pub since: i64,
    /// It met an earlier claim by someone else, and counts only once that has ended.
    #[serde(skip_serializing_if = "std::ops::Not::not", default)]
    pub lost: bool,
}

/// Goes through claims in clock order, so that every machine picks the same winners.
/// Returns each loser's position with that of the claim it lost to.
fn judge(reservations: &mut [Reservation]) -> Vec<(usize, usize)> {
    let mut losses = Vec::new();
    for at in 0..reservations.len() {
        let reservation = &reservations[at];
        let beats = |other: &Reservation| {
            !other.lost && other.holder != reservation.holder && glob::overlap(&other.pattern, &reservation.pattern)
        };
        let winner = reservations[..at].iter().position(beats);
        reservations[at].lost = winner.is_some();
        losses.extend(winner.map(|winner| (at, winner)));
    }
    losses
}

impl Store {
    /// The claims that hold now, oldest first.
    pub fn reservations(&self, now: Time) -> Result<Vec<Reservation>> {
        let mut reservations: Vec<Reservation> = files::read_json(&self.local("claims.json"))?.unwrap_or_default();
        reservations.retain(|reservation| reservation.until > now);
        if reservations.iter().any(|reservation| reservation.lost) {
            judge(&mut reservations);
        }
        reservations.retain(|reservation| !reservation.lost);
        Ok(reservations)
    }

    pub(super) fn publish_reservations(&self, index: &Index, changes: &mut Changes) -> Result<()> {
        let mut reservations = index.reservations(Time::now())?;
        for (loser, winner) in judge(&mut reservations) {
            let (loser, winner) = (&reservations[loser], &reservations[winner]);
            let (mine, theirs) = (text::line(&loser.pattern, 100), text::line(&winner.pattern, 100));
            let notice = format!(
                "Your reservation of {mine} does not hold: {0} reserved {theirs} first. `msg send {0} ...` reaches them.",
                winner.holder
            );
            index.add_notice(&loser.id, &loser.holder, &notice, changes)?;
        }
        let path = self.local("claims.json");
        if reservations.is_empty() {
            files::remove(&path).map(drop)
        } else {
            files::write_json(&path, &reservations, Survive::Kill)
        }
    }
}
