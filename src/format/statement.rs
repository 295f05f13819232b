//! A signed piece of JSON, for the records of a sealed branch: a request to join, a change of key,
//! or the label of a batch.
//!
//! The JSON is kept as the text that was signed, so its signature survives being stored again.

use anyhow::Result;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Key;
use super::signature::SignatureChecker;
use crate::model::{Id, MachineId};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Statement {
    /// The machine that claims to have signed the statement.
    pub machine: MachineId,
    #[serde(rename = "text")]
    json: String,
    #[serde(rename = "sig")]
    signature: String,
}

impl Statement {
    /// Signs `value` as a statement of the kind that `title` names.
    pub(super) fn sign(title: &str, value: &impl Serialize, key: &Key) -> Result<Self> {
        let json = serde_json::to_string(value)?;
        let signature = key.sign(signed_text(title, &json).as_bytes());
        Ok(Self {
            machine: key.machine(),
            json,
            signature,
        })
    }

    /// Checks that the statement was signed under `title`, and parses its value.
    pub(super) fn verify<T: DeserializeOwned>(&self, title: &str) -> Result<T> {
        let text = signed_text(title, &self.json);
        SignatureChecker::default().verify(
            &self.machine,
            text.as_bytes(),
            self.signature.as_bytes(),
        )?;
        self.parse_unverified()
    }

    /// Parses the value of a statement whose signature has been checked before.
    pub(super) fn parse_unverified<T: DeserializeOwned>(&self) -> Result<T> {
        Ok(serde_json::from_str(&self.json)?)
    }

    pub(super) fn id(&self) -> Id {
        let hashed_text = format!("{}\n{}", self.machine.as_str(), self.json);
        Id::of(hashed_text.as_bytes())
    }
}

/// The title is signed too, so that no statement can pass for another kind, or for an event.
fn signed_text(title: &str, json: &str) -> String {
    format!("agent-mail {title}\n\n{json}")
}
