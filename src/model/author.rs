//! Whether a person, an agent or the product itself wrote something. Every envelope shows this, so
//! that a reader can weigh what it is told.

use serde::{Deserialize, Serialize};

/// Who wrote something.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Author {
    /// Someone at a terminal, with no agent client around it.
    Person,
    /// An agent or a script.
    Agent,
    /// agent-mail itself, in a notice that it worked out locally. No event may claim this.
    System,
}

impl Author {
    /// The word that JSON and the envelope use.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Person => "person",
            Self::Agent => "agent",
            Self::System => "system",
        }
    }
}
