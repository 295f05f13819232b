//! A signed piece of JSON, for the records of a sealed branch.

use anyhow::Result;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Key, Verifier};
use crate::model::{Id, MachineId};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Statement {
    pub machine: MachineId,
    text: String,
    sig: String,
}

/// The title is signed too, so that no statement passes for another kind, or for an event.
fn signed(title: &str, text: &str) -> String {
    format!("agent-mail {title}\n\n{text}")
}

impl Statement {
    pub(super) fn new(title: &str, value: &impl Serialize, key: &Key) -> Result<Self> {
        let text = serde_json::to_string(value)?;
        Ok(Self {
            machine: key.machine(),
            sig: key.sign(signed(title, &text).as_bytes()),
            text,
        })
    }

    pub(super) fn open<T: DeserializeOwned>(&self, title: &str) -> Result<T> {
        Verifier::default().verify(
            &self.machine,
            signed(title, &self.text).as_bytes(),
            self.sig.as_bytes(),
        )?;
        self.read()
    }

    /// For one that has been opened before.
    pub(super) fn read<T: DeserializeOwned>(&self) -> Result<T> {
        Ok(serde_json::from_str(&self.text)?)
    }

    pub(super) fn id(&self) -> Id {
        Id::of(format!("{}\n{}", self.machine.as_str(), self.text).as_bytes())
    }
}
