//! Which machines can read sealed mail: a line of signed changes, each with a new key that is wrapped for every member.

use std::collections::HashMap;

use anyhow::{Context, Result, anyhow, ensure};
use data_encoding::BASE64_NOPAD;
use hpke::aead::ChaCha20Poly1305;
use hpke::kdf::HkdfSha256;
use hpke::kem::X25519HkdfSha256 as Kem;
use hpke::{Deserializable, Kem as _, OpModeR, OpModeS, Serializable};
use serde::{Deserialize, Serialize};

use super::seal::{Secret, Secrets};
use super::{Key, Statement};
use crate::model::{Id, MachineId};

const ASK: &str = "ask";
const CHANGE: &str = "change";

/// Bytes in an X25519 public key.
const PUBLIC: usize = 32;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Member {
    pub machine: MachineId,
    /// The X25519 key that secrets are wrapped for.
    key: String,
}

#[derive(Serialize, Deserialize)]
struct Change {
    previous: Option<Id>,
    members: Vec<Member>,
    /// The new secret, for each of those in turn.
    wrapped: Vec<String>,
    /// The secret before, under the new one, so that a newcomer reads the history.
    earlier: Option<String>,
}

/// The changes, oldest first. Each was checked when it was added.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Roster(Vec<Statement>);

/// It is derived from the signing key, so `AGENT_MAIL_KEY` is all that a job needs.
fn pair(
    key: &Key,
) -> (
    <Kem as hpke::Kem>::PrivateKey,
    <Kem as hpke::Kem>::PublicKey,
) {
    Kem::derive_keypair(&[b"agent-mail wrapping key ", &key.seed()[..]].concat())
}

impl Member {
    pub fn of(key: &Key) -> Self {
        Self {
            machine: key.machine(),
            key: BASE64_NOPAD.encode(&pair(key).1.to_bytes()),
        }
    }

    /// A machine's request to join. It holds two public keys, and no name.
    pub fn ask(key: &Key) -> Result<Statement> {
        Statement::new(ASK, &Self::of(key), key)
    }

    pub fn asking(statement: &Statement) -> Result<Self> {
        let member: Self = statement.open(ASK)?;
        ensure!(
            member.machine == statement.machine,
            "it asks for another machine"
        );
        member.wrap(&Secret::new()?, b"").map(|_| member)
    }

    fn wrap(&self, secret: &Secret, info: &[u8]) -> Result<String> {
        let public = Deserializable::from_bytes(&BASE64_NOPAD.decode(self.key.as_bytes())?);
        let wrap = |public| {
            hpke::single_shot_seal::<ChaCha20Poly1305, HkdfSha256, Kem>(
                &OpModeS::Base,
                &public,
                info,
                &secret.0,
                b"",
            )
        };
        let (shared, wrapped) = public
            .and_then(wrap)
            .map_err(|_| anyhow!("its key is not usable"))?;
        Ok(BASE64_NOPAD.encode(&[&shared.to_bytes()[..], &wrapped].concat()))
    }
}

fn unwrap(wrapped: &str, key: &Key, info: &[u8]) -> Option<Secret> {
    let bytes = BASE64_NOPAD.decode(wrapped.as_bytes()).ok()?;
    let (shared, wrapped) = bytes.split_at_checked(PUBLIC)?;
    let shared = Deserializable::from_bytes(shared).ok()?;
    let secret = hpke::single_shot_open::<ChaCha20Poly1305, HkdfSha256, Kem>(
        &OpModeR::Base,
        &pair(key).0,
        &shared,
        info,
        wrapped,
        b"",
    );
    Some(Secret(secret.ok()?.try_into().ok()?))
}

/// Ties what a change holds to its place in the line.
fn place(previous: Option<&Id>) -> Vec<u8> {
    format!(
        "agent-mail secret after {}",
        previous.map_or("", Id::as_str)
    )
    .into()
}

impl Roster {
    pub fn changes(&self) -> &[Statement] {
        &self.0
    }

    /// The hash of the first change, to which all that is sealed is bound.
    pub fn project(&self) -> Option<Id> {
        self.0.first().map(Statement::id)
    }

    /// The id of the last change. It stands for all of them, since each names the one before.
    pub fn id(&self) -> Option<Id> {
        self.0.last().map(Statement::id)
    }

    pub fn has(&self, id: &Id) -> bool {
        self.0.iter().any(|it| it.id() == *id)
    }

    /// The line of these changes that ends in that id.
    pub fn leading_to(id: &Id, changes: Vec<Statement>) -> Option<Self> {
        let mut by_id: HashMap<Id, Statement> = changes
            .into_iter()
            .filter(|it| it.open::<Change>(CHANGE).is_ok())
            .map(|it| (it.id(), it))
            .collect();
        let (mut line, mut next) = (Vec::new(), Some(id.clone()));
        while let Some(id) = next {
            let statement = by_id.remove(&id)?;
            next = statement.read::<Change>().ok()?.previous;
            line.push(statement);
        }
        let mut roster = Self::default();
        line.into_iter()
            .rev()
            .try_for_each(|it| roster.add(it))
            .ok()
            .map(|()| roster)
    }

    /// Whether it could stand in place of one of our changes, other than the first so many.
    pub fn has_rival(&self, statement: &Statement, settled: usize) -> bool {
        let could_follow = |at: usize| Self(self.0[..at].to_vec()).add(statement.clone()).is_ok();
        !self.has(&statement.id()) && (settled..self.0.len()).any(could_follow)
    }

    pub fn members(&self) -> Result<Vec<Member>> {
        self.members_after(self.0.len())
    }

    pub fn members_after(&self, changes: usize) -> Result<Vec<Member>> {
        self.0[..changes].last().map_or(Ok(Vec::new()), |last| {
            last.read().map(|it: Change| it.members)
        })
    }

    /// Takes only a change that follows the last, and that a member has signed.
    pub fn add(&mut self, statement: Statement) -> Result<()> {
        let change: Change = statement.open(CHANGE)?;
        ensure!(
            change.previous == self.0.last().map(Statement::id),
            "it does not follow the last change of key"
        );
        let signers = if self.0.is_empty() {
            change.members
        } else {
            self.members()?
        };
        ensure!(
            signers.iter().any(|it| it.machine == statement.machine),
            "no member has signed it"
        );
        self.0.push(statement);
        Ok(())
    }

    /// The roster with these members and a new secret.
    pub fn changed(&self, members: Vec<Member>, key: &Key) -> Result<Self> {
        let (secret, previous) = (Secret::new()?, self.0.last().map(Statement::id));
        let info = place(previous.as_ref());
        let before = self.secrets(key)?.and_then(|mut it| it.all.pop());
        let earlier = before
            .map(|it| secret.seal(&it.0, &info).map(|it| BASE64_NOPAD.encode(&it)))
            .transpose()?;
        let wrapped = members
            .iter()
            .map(|it| it.wrap(&secret, &info))
            .collect::<Result<_>>()?;
        let mut roster = self.clone();
        roster
            .add(Statement::new(
                CHANGE,
                &Change {
                    previous,
                    members,
                    wrapped,
                    earlier,
                },
                key,
            )?)
            .map(|()| roster)
    }

    /// `None` unless the key is a member's.
    pub fn secrets(&self, key: &Key) -> Result<Option<Secrets>> {
        let changes = self
            .0
            .iter()
            .map(Statement::read)
            .collect::<Result<Vec<Change>>>()?;
        let Some((last, project)) = changes.last().zip(self.project()) else {
            return Ok(None);
        };
        let ours = last
            .members
            .iter()
            .zip(&last.wrapped)
            .find(|(it, _)| it.machine == key.machine());
        let Some((_, wrapped)) = ours else {
            return Ok(None);
        };
        let mut all = vec![
            unwrap(wrapped, key, &place(last.previous.as_ref()))
                .context("our secret cannot be opened")?,
        ];
        for change in changes[1..].iter().rev() {
            let sealed =
                BASE64_NOPAD.decode(change.earlier.as_deref().unwrap_or_default().as_bytes())?;
            let earlier = all[all.len() - 1].open(&sealed, &place(change.previous.as_ref()))?;
            all.push(Secret(
                earlier
                    .try_into()
                    .ok()
                    .context("an earlier secret is malformed")?,
            ));
        }
        all.reverse();
        Ok(Some(Secrets { project, all }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_member_changes_it_and_only_members_have_its_secrets() {
        let [first, second, stranger] = [(); 3].map(|()| Key::generate().unwrap());
        let founded = Roster::default()
            .changed(vec![Member::of(&first)], &first)
            .unwrap();
        let both = founded
            .changed([&first, &second].map(Member::of).into(), &first)
            .unwrap();
        let last = both.changed(vec![Member::of(&second)], &second).unwrap();

        assert!(
            founded
                .changed(vec![Member::of(&stranger)], &stranger)
                .is_err()
        );
        assert!(last.changed(vec![Member::of(&first)], &first).is_err());
        assert!(
            last.clone().add(both.0[1].clone()).is_err()
                && founded.clone().add(last.0[2].clone()).is_err()
        );
        assert!(
            last.secrets(&first).unwrap().is_none() && last.secrets(&stranger).unwrap().is_none()
        );
        assert_eq!(
            last.secrets(&second).unwrap().unwrap().all[0].0,
            founded.secrets(&first).unwrap().unwrap().all[0].0
        );
    }
}
