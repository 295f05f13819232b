//! One holder of the key to sealed mail, and how a secret is passed to it.
//!
//! A secret is *wrapped* for a member: encrypted to that member's public key, with HPKE. Most
//! members are machines. The others are keys that a machine has made, to be kept elsewhere.

use anyhow::{Result, anyhow, ensure};
use data_encoding::BASE64_NOPAD;
use hpke::aead::ChaCha20Poly1305;
use hpke::kdf::HkdfSha256;
use hpke::kem::X25519HkdfSha256 as Kem;
use hpke::{Deserializable, HpkeError, Kem as _, OpModeR, OpModeS, Serializable};
use serde::{Deserialize, Serialize};

use super::seal::Secret;
use super::{Key, Statement};
use crate::model::MachineId;

/// The title under which a request to join is signed.
const JOIN_REQUEST_TITLE: &str = "ask";

/// Bytes in HPKE's encapsulated key, which is an X25519 public key.
const ENCAPSULATED_KEY_BYTES: usize = 32;

/// What a key is for, if it is not a machine's own. Whoever made such a key may have a copy of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Purpose {
    /// It was printed for a person, who gives it to a CI job.
    Spare,
    /// It is in its maker's home folder, and lets in new clones there.
    Recovery,
}

/// A machine that may read sealed mail, or that asks to.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Member {
    pub machine: MachineId,
    /// The X25519 public key that secrets are wrapped for, in base64.
    #[serde(rename = "key")]
    wrapping_key: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub purpose: Option<Purpose>,
}

impl Member {
    /// The member that the machine with this key would be.
    pub fn of(key: &Key) -> Self {
        let public = WrappingKeys::derive(key).public;
        Self {
            machine: key.machine(),
            wrapping_key: BASE64_NOPAD.encode(&public.to_bytes()),
            purpose: None,
        }
    }

    /// The member for a key that this machine has made.
    pub fn made_for(purpose: Purpose, key: &Key) -> Self {
        Self {
            purpose: Some(purpose),
            ..Self::of(key)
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

        ensure!(member.purpose.is_none(), "it is not a machine's own key");
        member.check_usable()?;
        Ok(member)
    }

    /// Tries wrapping a secret, before a change of the roster depends on that.
    pub(super) fn check_usable(&self) -> Result<()> {
        self.wrap_secret(&Secret::generate()?, b"")?;
        Ok(())
    }

    /// Encrypts a secret so that only this member can read it. The result is the encapsulated key
    /// and then the ciphertext, in base64.
    pub(super) fn wrap_secret(&self, secret: &Secret, binding: &[u8]) -> Result<String> {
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
pub(super) fn unwrap_secret(wrapped: &str, key: &Key, binding: &[u8]) -> Option<Secret> {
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
