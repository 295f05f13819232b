//! Which machines can read sealed mail.
//!
//! A [`Roster`] is a chain of signed changes. Each change names the one before, lists the members,
//! and has a new secret that is *wrapped* for every member: encrypted to that member's public key,
//! with HPKE. Each change also holds the previous secret, sealed under the new one. So a newcomer
//! can read all the history, and a removed machine can read nothing that is sealed after it left.

use std::collections::HashMap;

use anyhow::{Context, Result, anyhow, ensure};
use data_encoding::BASE64_NOPAD;
use hpke::aead::ChaCha20Poly1305;
use hpke::kdf::HkdfSha256;
use hpke::kem::X25519HkdfSha256 as Kem;
use hpke::{Deserializable, HpkeError, Kem as _, OpModeR, OpModeS, Serializable};
use serde::{Deserialize, Serialize};

use super::seal::{Secret, Secrets};
use super::{Key, Statement};
use crate::model::{Id, MachineId};

/// The title under which a request to join is signed.
const JOIN_REQUEST_TITLE: &str = "ask";
/// The title under which a change of the roster is signed.
const CHANGE_TITLE: &str = "change";

/// Bytes in HPKE's encapsulated key, which is an X25519 public key.
const ENCAPSULATED_KEY_BYTES: usize = 32;

/// A machine that may read sealed mail, or that asks to.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Member {
    pub machine: MachineId,
    /// The X25519 public key that secrets are wrapped for, in base64.
    #[serde(rename = "key")]
    wrapping_key: String,
}

impl Member {
    /// The member that the machine with this key would be.
    pub fn of(key: &Key) -> Self {
        let public = WrappingKeys::derive(key).public;
        Self {
            machine: key.machine(),
            wrapping_key: BASE64_NOPAD.encode(&public.to_bytes()),
        }
    }

    /// Signs a machine's request to join. The request holds two public keys, and no name.
    pub fn sign_join_request(key: &Key) -> Result<Statement> {
        Statement::sign(JOIN_REQUEST_TITLE, &Self::of(key), key)
    }

    /// Checks a request to join, and gives the member that it asks for.
    pub fn from_join_request(statement: &Statement) -> Result<Self> {
        let member: Self = statement.verify(JOIN_REQUEST_TITLE)?;
        ensure!(
            member.machine == statement.machine,
            "it asks for another machine"
        );

        // A trial shows that the key is usable, before a change of the roster depends on it.
        member.wrap_secret(&Secret::generate()?, b"")?;
        Ok(member)
    }

    /// Encrypts a secret so that only this member can read it. The result is the encapsulated key
    /// and then the ciphertext, in base64.
    fn wrap_secret(&self, secret: &Secret, binding: &[u8]) -> Result<String> {
        let key_bytes = BASE64_NOPAD.decode(self.wrapping_key.as_bytes())?;
        let public_key = Deserializable::from_bytes(&key_bytes).map_err(unusable_key_error)?;

        let (encapsulated_key, ciphertext) = hpke::single_shot_seal::<
            ChaCha20Poly1305,
            HkdfSha256,
            Kem,
        >(
            &OpModeS::Base, &public_key, binding, &secret.0, b""
        )
        .map_err(unusable_key_error)?;

        let wrapped = [&encapsulated_key.to_bytes()[..], &ciphertext].concat();
        Ok(BASE64_NOPAD.encode(&wrapped))
    }
}

fn unusable_key_error(_: HpkeError) -> anyhow::Error {
    anyhow!("its key is not usable")
}

/// Decrypts a secret that [`Member::wrap_secret`] wrapped for the machine with this key.
fn unwrap_secret(wrapped: &str, key: &Key, binding: &[u8]) -> Option<Secret> {
    let bytes = BASE64_NOPAD.decode(wrapped.as_bytes()).ok()?;
    let (encapsulated_key, ciphertext) = bytes.split_at_checked(ENCAPSULATED_KEY_BYTES)?;
    let encapsulated_key = Deserializable::from_bytes(encapsulated_key).ok()?;

    let private_key = WrappingKeys::derive(key).private;
    let secret = hpke::single_shot_open::<ChaCha20Poly1305, HkdfSha256, Kem>(
        &OpModeR::Base,
        &private_key,
        &encapsulated_key,
        binding,
        ciphertext,
        b"",
    )
    .ok()?;
    Some(Secret(secret.try_into().ok()?))
}

/// The key pair with which a machine receives secrets.
struct WrappingKeys {
    private: <Kem as hpke::Kem>::PrivateKey,
    public: <Kem as hpke::Kem>::PublicKey,
}

impl WrappingKeys {
    /// The pair is derived from the signing key, so `AGENT_MAIL_KEY` is all that a CI job needs.
    fn derive(key: &Key) -> Self {
        let material = [b"agent-mail wrapping key ", key.seed().as_slice()].concat();
        let (private, public) = Kem::derive_keypair(&material);
        Self { private, public }
    }
}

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

        let mut roster = Self::default();
        for statement in newest_first.into_iter().rev() {
            roster.add(statement).ok()?;
        }
        Some(roster)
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

    /// Appends a change. It must follow the last change, and a present member must have signed it.
    /// The first change must be signed by one of the members that it lists.
    pub fn add(&mut self, statement: Statement) -> Result<()> {
        let change: Change = statement.verify(CHANGE_TITLE)?;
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
}
