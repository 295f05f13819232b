//! Which machines can read sealed mail.
//!
//! A [`Roster`] is a chain of signed changes. Each change names the one before, lists the members,
//! and has a new secret that is wrapped for every member. Each change also holds the previous
//! secret, sealed under the new one. So a newcomer can read all the history, and a removed machine
//! can read nothing that is sealed after it left.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};
use data_encoding::BASE64_NOPAD;
use serde::{Deserialize, Serialize};

use super::member::{Member, unwrap_secret};
use super::seal::{Secret, Secrets};
use super::{Key, Statement};
use crate::model::{Id, MachineId};

/// The title under which a change of the roster is signed.
const CHANGE_TITLE: &str = "change";

/// One link of the chain: the members from here on, and their new secret.
#[derive(Serialize, Deserialize)]
struct Change {
    previous: Option<Id>,
    members: Vec<Member>,
    /// The new secret, wrapped for each of `members` in turn.
    wrapped: Vec<String>,
    /// The previous secret, sealed under the new one, so that a newcomer can read the history.
    earlier: Option<String>,
}

impl Change {
    /// The checks that need no secret, and so come out the same for members and for newcomers.
    fn check_shape(&self) -> Result<()> {
        ensure!(!self.members.is_empty(), "it has no members");
        ensure!(
            self.wrapped.len() == self.members.len(),
            "it lacks a secret for some member"
        );
        ensure!(
            self.earlier.is_some() == self.previous.is_some(),
            "it lacks the earlier secret"
        );
        Ok(())
    }

    /// The new secret as it was wrapped for `machine`, if that machine is a member.
    fn wrapped_secret_for(&self, machine: &MachineId) -> Option<&str> {
        let index = self
            .members
            .iter()
            .position(|member| member.machine == *machine)?;
        self.wrapped.get(index).map(String::as_str)
    }

    /// Decrypts the secret of the previous change, given the secret of this change.
    fn open_earlier_secret(&self, secret: &Secret) -> Result<Secret> {
        let encoded = self.earlier.as_deref().unwrap_or_default();
        let sealed = BASE64_NOPAD.decode(encoded.as_bytes())?;
        let bytes = secret.open(&sealed, &chain_binding(self.previous.as_ref()))?;
        let earlier = bytes
            .try_into()
            .ok()
            .context("an earlier secret is malformed")?;
        Ok(Secret(earlier))
    }
}

/// The associated data that ties the secrets in a change to that change's position in the chain.
fn chain_binding(previous: Option<&Id>) -> Vec<u8> {
    let previous = previous.map_or("", Id::as_str);
    format!("agent-mail secret after {previous}").into_bytes()
}

/// A present member, and how it became one.
#[derive(Clone)]
pub struct Admission {
    pub member: Member,
    /// Who signed the change that added the member. `None` for the machine that made the first key.
    pub added_by: Option<MachineId>,
}

/// The changes, oldest first. Each was checked when it was added.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Roster(Vec<Statement>);

impl Roster {
    pub fn changes(&self) -> &[Statement] {
        &self.0
    }

    /// The id of the first change, to which all that is sealed is bound.
    pub fn project(&self) -> Option<Id> {
        self.0.first().map(Statement::id)
    }

    /// The id of the last change. It stands for the whole chain, since each change names the one
    /// before.
    pub fn id(&self) -> Option<Id> {
        self.0.last().map(Statement::id)
    }

    /// Whether the chain has the change with this id.
    pub fn has(&self, id: &Id) -> bool {
        self.0.iter().any(|change| change.id() == *id)
    }

    /// Builds a roster from its changes, oldest first, and checks each.
    pub fn from_changes(changes: Vec<Statement>) -> Result<Self> {
        let mut roster = Self::default();
        for change in changes {
            roster.add(change)?;
        }
        Ok(roster)
    }

    /// Builds the roster that ends in the change `last_id`, from statements in any order. It is
    /// `None` if a change on the way is missing or invalid.
    pub fn leading_to(last_id: &Id, statements: Vec<Statement>) -> Option<Self> {
        let mut changes_by_id = HashMap::new();
        for statement in statements {
            if statement.verify::<Change>(CHANGE_TITLE).is_ok() {
                changes_by_id.insert(statement.id(), statement);
            }
        }

        let mut newest_first = Vec::new();
        let mut next_id = Some(last_id.clone());
        while let Some(id) = next_id {
            let statement = changes_by_id.remove(&id)?;
            let change: Change = statement.parse_unverified().ok()?;
            next_id = change.previous;
            newest_first.push(statement);
        }

        Self::from_changes(newest_first.into_iter().rev().collect()).ok()
    }

    /// Whether `statement` is a valid change that could stand in place of one of ours. Our first
    /// `fixed_changes` changes are beyond dispute, and are not considered.
    pub fn has_rival(&self, statement: &Statement, fixed_changes: usize) -> bool {
        if self.has(&statement.id()) {
            return false;
        }
        for length in fixed_changes..self.0.len() {
            let mut shorter = Self(self.0[..length].to_vec());
            if shorter.add(statement.clone()).is_ok() {
                return true;
            }
        }
        false
    }

    /// The present members.
    pub fn members(&self) -> Result<Vec<Member>> {
        self.members_after(self.0.len())
    }

    /// The members as they were after the first `change_count` changes.
    pub fn members_after(&self, change_count: usize) -> Result<Vec<Member>> {
        let Some(statement) = self.0[..change_count].last() else {
            return Ok(Vec::new());
        };
        let change: Change = statement.parse_unverified()?;
        Ok(change.members)
    }

    /// The present members, each with the member that added it last.
    pub fn admissions(&self) -> Result<Vec<Admission>> {
        let mut admissions: Vec<Admission> = Vec::new();
        for statement in &self.0 {
            let change: Change = statement.parse_unverified()?;
            admissions.retain(|admission| change.members.contains(&admission.member));

            for member in change.members {
                if admissions
                    .iter()
                    .any(|admission| admission.member == member)
                {
                    continue;
                }
                let added_by = if statement.machine == member.machine {
                    None
                } else {
                    Some(statement.machine.clone())
                };
                admissions.push(Admission { member, added_by });
            }
        }
        Ok(admissions)
    }

    /// Whether the machine is a member, or was one before.
    pub fn has_ever_had(&self, machine: &MachineId) -> Result<bool> {
        for change_count in 1..=self.0.len() {
            let members = self.members_after(change_count)?;
            if members.iter().any(|member| member.machine == *machine) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Appends a change from the remote, once it has proved usable for the machine with this key.
    ///
    /// A roster never shrinks, and each change needs the secret of the one before. So a change that
    /// was kept unopened, and then failed to open, would stop all mail for good.
    pub fn add_if_usable(&mut self, statement: Statement, key: &Key) -> Result<()> {
        let mut longer = self.clone();
        longer.add(statement)?;

        let old_members = self.members()?;
        for member in longer.members()? {
            if !old_members.contains(&member) {
                member.check_usable()?;
            }
        }

        // Our present secrets may fail to open, and a change that mends that is welcome.
        if let Some(new_secrets) = longer.secrets(key)?
            && let Ok(Some(old_secrets)) = self.secrets(key)
        {
            ensure!(
                new_secrets.all.starts_with(&old_secrets.all),
                "its earlier secret is not ours"
            );
        }

        *self = longer;
        Ok(())
    }

    /// Appends a change. It must follow the last change, and a present member must have signed it.
    /// The first change must be signed by one of the members that it lists.
    fn add(&mut self, statement: Statement) -> Result<()> {
        let change: Change = statement.verify(CHANGE_TITLE)?;
        change.check_shape()?;
        ensure!(
            change.previous == self.id(),
            "it does not follow the last change of key"
        );

        let allowed_signers = if self.0.is_empty() {
            change.members
        } else {
            self.members()?
        };
        let is_signed_by_member = allowed_signers
            .iter()
            .any(|member| member.machine == statement.machine);
        ensure!(is_signed_by_member, "no member has signed it");

        self.0.push(statement);
        Ok(())
    }

    /// This roster with one more change, signed by `key`, that has these members and a new secret.
    pub fn with_members(&self, members: Vec<Member>, key: &Key) -> Result<Self> {
        let secret = Secret::generate()?;
        let previous = self.id();
        let binding = chain_binding(previous.as_ref());

        let mut earlier = None;
        if let Some(secrets) = self.secrets(key)?
            && let Some(earlier_secret) = secrets.all.last()
        {
            let sealed = secret.seal(&earlier_secret.0, &binding)?;
            earlier = Some(BASE64_NOPAD.encode(&sealed));
        }

        let mut wrapped = Vec::new();
        for member in &members {
            wrapped.push(member.wrap_secret(&secret, &binding)?);
        }

        let change = Change {
            previous,
            members,
            wrapped,
            earlier,
        };
        let mut roster = self.clone();
        roster.add(Statement::sign(CHANGE_TITLE, &change, key)?)?;
        Ok(roster)
    }

    /// Decrypts the secret of every change. It is `None` unless `key` is a present member's.
    pub fn secrets(&self, key: &Key) -> Result<Option<Secrets>> {
        let changes: Vec<Change> = self
            .0
            .iter()
            .map(Statement::parse_unverified)
            .collect::<Result<_>>()?;
        let Some(project) = self.project() else {
            return Ok(None);
        };
        let last_change = &changes[changes.len() - 1];
        let Some(wrapped) = last_change.wrapped_secret_for(&key.machine()) else {
            return Ok(None);
        };

        let binding = chain_binding(last_change.previous.as_ref());
        let mut secret =
            unwrap_secret(wrapped, key, &binding).context("our secret cannot be opened")?;

        // Walk back along the chain: the secret of each change opens the secret of the one before.
        let mut all = Vec::new();
        for change in changes[1..].iter().rev() {
            let earlier = change.open_earlier_secret(&secret)?;
            all.push(secret);
            secret = earlier;
        }
        all.push(secret);
        all.reverse();

        Ok(Some(Secrets { project, all }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_member_changes_the_roster_and_only_members_have_its_secrets() {
        let first = Key::generate().unwrap();
        let second = Key::generate().unwrap();
        let stranger = Key::generate().unwrap();

        let founded = Roster::default()
            .with_members(vec![Member::of(&first)], &first)
            .unwrap();
        let both = founded
            .with_members(vec![Member::of(&first), Member::of(&second)], &first)
            .unwrap();
        let last = both
            .with_members(vec![Member::of(&second)], &second)
            .unwrap();

        // Neither a stranger nor a removed member can make a change.
        let by_stranger = founded.with_members(vec![Member::of(&stranger)], &stranger);
        assert!(by_stranger.is_err());
        assert!(last.with_members(vec![Member::of(&first)], &first).is_err());

        // A change can be neither replayed nor skipped.
        assert!(last.clone().add(both.0[1].clone()).is_err());
        assert!(founded.clone().add(last.0[2].clone()).is_err());

        assert!(last.secrets(&first).unwrap().is_none());
        assert!(last.secrets(&stranger).unwrap().is_none());

        // A newcomer gets the secret from before it joined.
        let newcomers_secrets = last.secrets(&second).unwrap().unwrap();
        let founders_secrets = founded.secrets(&first).unwrap().unwrap();
        assert_eq!(newcomers_secrets.all[0].0, founders_secrets.all[0].0);
    }

    #[test]
    fn a_malformed_change_is_not_kept_and_the_next_one_counts() {
        let key = Key::generate().unwrap();
        let members = vec![Member::of(&key)];
        let founded = Roster::default()
            .with_members(members.clone(), &key)
            .unwrap();
        let good = founded
            .with_members(members.clone(), &key)
            .unwrap()
            .0
            .remove(1);

        let flaws: [fn(&mut Change); 5] = [
            |change| change.members.clear(),
            |change| change.wrapped.clear(),
            |change| change.wrapped[0] = "AAAA".to_owned(),
            |change| change.earlier = None,
            seal_another_earlier_secret,
        ];
        let mut roster = founded.clone();
        for add_flaw in flaws {
            let mut change: Change = good.parse_unverified().unwrap();
            add_flaw(&mut change);
            let malformed = Statement::sign(CHANGE_TITLE, &change, &key).unwrap();

            assert!(roster.add_if_usable(malformed, &key).is_err());
            assert_eq!(roster.id(), founded.id());
        }

        roster.add_if_usable(good, &key).unwrap();
        assert_eq!(roster.secrets(&key).unwrap().unwrap().all.len(), 2);
    }

    /// Gives the change secrets that all open, but that do not lead back to the roster's own.
    fn seal_another_earlier_secret(change: &mut Change) {
        let binding = chain_binding(change.previous.as_ref());
        let secret = Secret::generate().unwrap();
        let sealed = secret.seal(&[7; 32], &binding).unwrap();
        change.wrapped[0] = change.members[0].wrap_secret(&secret, &binding).unwrap();
        change.earlier = Some(BASE64_NOPAD.encode(&sealed));
    }
}
