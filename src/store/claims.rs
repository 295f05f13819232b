//! The file reservations in force, as one plain file that exists only while there are any.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::Store;
use super::index::{Changes, Index};
use crate::event::{Id, Name, Time};
use crate::files::{self, Survive};
use crate::{glob, text};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Claim {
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
fn judge(claims: &mut [Claim]) -> Vec<(usize, usize)> {
    let mut losses = Vec::new();
    for at in 0..claims.len() {
        let claim = &claims[at];
        let beats = |other: &Claim| {
            !other.lost && other.holder != claim.holder && glob::overlap(&other.pattern, &claim.pattern)
        };
        let winner = claims[..at].iter().position(beats);
        claims[at].lost = winner.is_some();
        losses.extend(winner.map(|winner| (at, winner)));
    }
    losses
}

impl Store {
    /// The claims that hold now, oldest first.
    pub fn claims(&self, now: Time) -> Result<Vec<Claim>> {
        let mut claims: Vec<Claim> = files::read_json(&self.local("claims.json"))?.unwrap_or_default();
        claims.retain(|claim| claim.until > now);
        if claims.iter().any(|claim| claim.lost) {
            judge(&mut claims);
        }
        claims.retain(|claim| !claim.lost);
        Ok(claims)
    }

    pub(super) fn publish_claims(&self, index: &Index, changes: &mut Changes) -> Result<()> {
        let mut claims = index.claims(Time::now())?;
        for (loser, winner) in judge(&mut claims) {
            let (loser, winner) = (&claims[loser], &claims[winner]);
            let (mine, theirs) = (text::line(&loser.pattern, 100), text::line(&winner.pattern, 100));
            let notice = format!(
                "Your reservation of {mine} does not hold: {0} reserved {theirs} first. `msg send {0} ...` reaches them.",
                winner.holder
            );
            index.add_notice(&loser.id, &loser.holder, &notice, changes)?;
        }
        let path = self.local("claims.json");
        if claims.is_empty() {
            files::remove(&path).map(drop)
        } else {
            files::write_json(&path, &claims, Survive::Kill)
        }
    }
}
