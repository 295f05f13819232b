//! Ids of events and machines.

use std::fmt;
use std::str::FromStr;

use chrono::{Datelike, Timelike};
use data_encoding::{BASE32_DNSSEC, BASE64_NOPAD};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::Time;
use crate::error::FaultKind;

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
        &self.0[..8]
    }

    pub(crate) fn of(bytes: &[u8]) -> Self {
        Self(BASE32_DNSSEC.encode(&Sha256::digest(bytes)[..20]))
    }

    /// The names of the folders on an event's path, with 0 for any digit.
    pub(crate) const FOLDERS: [&str; 6] = ["events", "0000-00", "00", "00", "00", "00"];

    /// One folder a second, so that no tree grows large however fast or long mail flows.
    pub(crate) fn folder_at(time: Time) -> String {
        let t = time.utc();
        let (day, hour, minute, second) = (t.day(), t.hour(), t.minute(), t.second());
        format!(
            "events/{:04}-{:02}/{day:02}/{hour:02}/{minute:02}/{second:02}/",
            t.year(),
            t.month()
        )
    }

    pub(crate) fn has_shape(name: &[u8], shape: &str) -> bool {
        name.iter()
            .map(|b| if b.is_ascii_digit() { b'0' } else { *b })
            .eq(shape.bytes())
    }

    /// The id that an event's path ends in, if the path has the shape of one.
    pub(crate) fn in_path(path: &str) -> Option<Self> {
        let mut parts = path.splitn(Self::FOLDERS.len() + 1, '/');
        let fits = Self::FOLDERS.iter().all(|shape| {
            parts
                .next()
                .is_some_and(|it| Self::has_shape(it.as_bytes(), shape))
        });
        parts
            .next()
            .filter(|_| fits)?
            .strip_suffix(".json")?
            .parse()
            .ok()
    }
}

impl TryFrom<String> for Id {
    type Error = anyhow::Error;

    fn try_from(text: String) -> anyhow::Result<Self> {
        if text.len() == 32 && text.bytes().all(|b| matches!(b, b'0'..=b'9' | b'a'..=b'v')) {
            return Ok(Self(text));
        }
        Err(FaultKind::Invalid.error(
            "not a whole id",
            "an id has 32 characters, from 0-9 and a-v",
        ))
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

/// A clone's Ed25519 public key, in base64.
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
        BASE64_NOPAD.decode(self.0.as_bytes()).ok()?.try_into().ok()
    }

    /// What people compare: 100 bits of the key's hash.
    pub fn fingerprint(&self) -> String {
        Id::of(self.0.as_bytes()).0[..20].to_owned()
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
