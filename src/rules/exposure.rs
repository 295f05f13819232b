//! Whether mail may go to a remote in the clear.
//!
//! It may if the remote keeps strangers out, or if the user has said so. A team that has plain mail
//! there already may go on for as long as the remote is not known to be public. Once a team
//! encrypts, nothing permits it. `sync::gate` gathers the facts, and applies this to every route.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::model::Time;

/// How long a look at the remote counts, if it lets mail through.
const LOOK_INTERVAL: Duration = Duration::from_secs(86_400);

/// What a read with no credentials has shown of a remote. The later is the more exposed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Visibility {
    Private,
    #[default]
    Unknown,
    Public,
}

/// Why mail may not go to a remote in the clear.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Objection {
    TeamEncrypts,
    Public,
    NotKnownPrivate,
}

/// What one clone knows of one remote location.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Exposure {
    /// Mail has been seen there. This stays true if the branch is deleted.
    pub has_had_mail: bool,
    /// A sealed branch has been seen beside it. This too stays true if that branch is deleted.
    pub team_encrypts: bool,
    /// The user has passed `--plain`.
    pub is_plain_chosen: bool,
    pub visibility: Visibility,
    pub looked_at: Option<Time>,
}

impl Exposure {
    pub fn objection(&self) -> Option<Objection> {
        if self.team_encrypts {
            return Some(Objection::TeamEncrypts);
        }
        if self.is_plain_chosen {
            return None;
        }
        match self.visibility {
            Visibility::Private => None,
            Visibility::Unknown if self.has_had_mail => None,
            Visibility::Unknown => Some(Objection::NotKnownPrivate),
            Visibility::Public => Some(Objection::Public),
        }
    }

    /// Whether to look at the remote before deciding. A look that has stopped the mail is repeated
    /// at each try, so that making the remote private takes effect at once.
    pub fn is_look_due(&self, now: Time) -> bool {
        if self.team_encrypts || self.is_plain_chosen {
            return false;
        }
        let is_fresh = self
            .looked_at
            .is_some_and(|looked_at| now.distance(looked_at) < LOOK_INTERVAL);
        !is_fresh || self.objection().is_some()
    }

    /// A look that shows nothing, as when the network is down, leaves the last finding in force.
    pub fn record_look(&mut self, found: Visibility, now: Time) {
        if found != Visibility::Unknown {
            self.visibility = found;
        }
        self.looked_at = Some(now);
    }
}

#[cfg(test)]
mod tests {
    use super::Visibility::{Private, Public, Unknown};
    use super::*;

    fn after_looks(has_had_mail: bool, looks: &[Visibility]) -> Exposure {
        let mut exposure = Exposure {
            has_had_mail,
            ..Exposure::default()
        };
        for found in looks {
            exposure.record_look(*found, Time::default());
        }
        exposure
    }

    #[test]
    fn sharing_begins_in_the_clear_only_with_evidence() {
        assert_eq!(after_looks(false, &[Private]).objection(), None);
        assert!(after_looks(false, &[]).objection().is_some());
        assert!(after_looks(false, &[Unknown]).objection().is_some());
        assert!(after_looks(false, &[Public]).objection().is_some());
    }

    #[test]
    fn a_team_goes_on_until_its_remote_is_found_public_and_again_once_it_is_private() {
        assert_eq!(after_looks(true, &[Unknown]).objection(), None);
        assert_eq!(
            after_looks(true, &[Private, Public, Unknown]).objection(),
            Some(Objection::Public)
        );
        assert_eq!(after_looks(true, &[Public, Private]).objection(), None);
    }

    #[test]
    fn the_users_choice_overrides_a_look_but_not_the_teams_encryption() {
        let mut exposure = after_looks(true, &[Public]);
        exposure.is_plain_chosen = true;
        assert_eq!(exposure.objection(), None);

        exposure.team_encrypts = true;
        assert_eq!(exposure.objection(), Some(Objection::TeamEncrypts));
    }

    #[test]
    fn a_look_counts_for_a_day_either_way_unless_it_has_stopped_the_mail() {
        let start = Time::default().plus(LOOK_INTERVAL * 10);
        let mut exposure = Exposure::default();
        exposure.record_look(Private, start);
        assert!(!exposure.is_look_due(start.plus(LOOK_INTERVAL / 2)));
        assert!(exposure.is_look_due(start.plus(LOOK_INTERVAL)));
        assert!(exposure.is_look_due(start.minus(LOOK_INTERVAL)));

        exposure.record_look(Public, start);
        assert!(exposure.is_look_due(start));
    }
}
