//! The ids of events and of machines, and the path at which an event is stored.
//!
//! An event's id is a hash of its bytes, and a machine's id is its public key. Both are checked
//! when they are parsed, so an [`Id`] is always safe to use in a path.

use std::fmt;
use std::str::FromStr;

use chrono::{Datelike, Timelike};
use data_encoding::{BASE32_DNSSEC, BASE64_NOPAD};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::Time;
use crate::error::ErrorKind;

/// How many bytes of a SHA-256 hash an id keeps.
const HASH_BYTES: usize = 20;
/// The characters in an id, which is those bytes in base32hex.
const ID_LENGTH: usize = 32;
const SHORT_ID_LENGTH: usize = 8;
const FINGERPRINT_LENGTH: usize = 20;

/// The id of a message or another event: the hash of its file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Id(String);

impl Id {
    /// All 32 characters.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The eight characters that are shown. Commands accept any unique prefix.
    pub fn short(&self) -> &str {
        &self.0[..SHORT_ID_LENGTH]
    }

    /// The id of a file that has these bytes.
    pub(crate) fn of(bytes: &[u8]) -> Self {
        let hash = Sha256::digest(bytes);
        Self(BASE32_DNSSEC.encode(&hash[..HASH_BYTES]))
    }

    /// The shapes of the folder names on an event's path, in which 0 stands for any digit.
    pub(crate) const FOLDERS: [&str; 6] = ["events", "0000-00", "00", "00", "00", "00"];

    /// The folder for the events of this time, with a trailing slash. Each second has its own
    /// folder, so that no git tree grows large however fast or long mail flows.
    pub(crate) fn folder_at(time: Time) -> String {
        let utc = time.utc();
        format!(
            "events/{:04}-{:02}/{:02}/{:02}/{:02}/{:02}/",
            utc.year(),
            utc.month(),
            utc.day(),
            utc.hour(),
            utc.minute(),
            utc.second()
        )
    }

    /// Whether a folder's name fits a shape in which 0 stands for any digit.
    pub(crate) fn has_shape(name: &[u8], shape: &str) -> bool {
        let with_zeros = name
            .iter()
            .map(|&byte| if byte.is_ascii_digit() { b'0' } else { byte });
        with_zeros.eq(shape.bytes())
    }

    /// The id at the end of an event's path, or `None` if the path is not shaped like an event's.
    pub(crate) fn in_path(path: &str) -> Option<Self> {
        let mut rest = path;
        for shape in Self::FOLDERS {
            let (folder, below) = rest.split_once('/')?;
            if !Self::has_shape(folder.as_bytes(), shape) {
                return None;
            }
            rest = below;
        }
        rest.strip_suffix(".json")?.parse().ok()
    }
}

impl TryFrom<String> for Id {
    type Error = anyhow::Error;

    fn try_from(text: String) -> anyhow::Result<Self> {
        let is_base32hex = text
            .bytes()
            .all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'v'));
        if text.len() != ID_LENGTH || !is_base32hex {
            return Err(ErrorKind::Invalid.error(
                "not a whole id",
                "an id has 32 characters, from 0-9 and a-v",
            ));
        }
        Ok(Self(text))
    }
}

impl FromStr for Id {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        text.to_owned().try_into()
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// A machine's Ed25519 public key, in base64.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct MachineId(String);

impl MachineId {
    pub fn from_key(key: &[u8; 32]) -> Self {
        Self(BASE64_NOPAD.encode(key))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn key(&self) -> Option<[u8; 32]> {
        let bytes = BASE64_NOPAD.decode(self.0.as_bytes()).ok()?;
        bytes.try_into().ok()
    }

    /// The text that people compare to recognise a machine: 100 bits of the key's hash.
    pub fn fingerprint(&self) -> String {
        let hash = Id::of(self.0.as_bytes());
        hash.as_str()[..FINGERPRINT_LENGTH].to_owned()
    }
}

impl TryFrom<String> for MachineId {
    type Error = anyhow::Error;

    fn try_from(text: String) -> anyhow::Result<Self> {
        let id = Self(text);
        anyhow::ensure!(id.key().is_some(), "not a public key");
        Ok(id)
    }
}
