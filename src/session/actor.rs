//! The actor: whoever does an operation.

use anyhow::Result;

use crate::model::{Author, Id, Message, Name, Naming, Session, SessionId};
use crate::rules::names;

/// Whoever does an operation.
#[derive(Clone, Debug)]
pub struct Actor {
    pub name: Name,
    pub by: Author,
    pub naming: Naming,
    /// The session that runs us, whichever name we act as.
    pub session: Option<Session>,
    /// Whether this is a shell command, and not a call through a server or the library.
    pub is_command: bool,
    /// A person who reads under an agent's name, and so must not use up its mail.
    pub only_looks: bool,
    /// The MCP connection that it acts through.
    pub connection: Option<SessionId>,
    /// The session that a generated name was made for.
    pub seed: Option<Id>,
}

impl Actor {
    pub fn named(name: Name, by: Author) -> Result<Self> {
        names::refuse_reserved(&name)?;
        Ok(Self {
            name,
            by,
            naming: Naming::Chosen,
            session: None,
            is_command: false,
            only_looks: false,
            connection: None,
            seed: None,
        })
    }

    pub fn generated(name: Name, session: &SessionId) -> Self {
        let seed = Some(seed_of(session));
        Self {
            name,
            by: Author::Agent,
            naming: Naming::Generated,
            session: None,
            is_command: false,
            only_looks: false,
            connection: None,
            seed,
        }
    }

    /// The inboxes that are this actor's to read.
    pub fn inboxes(&self) -> Vec<Name> {
        names::inboxes(&self.name, self.naming == Naming::Person)
    }

    /// The address under which the actor got a message, if it did.
    pub fn copy_of(&self, message: &Message) -> Option<Name> {
        self.inboxes()
            .into_iter()
            .find(|name| message.to.contains(name) && message.belongs_here(name))
    }

    /// The session that runs us, if we act under its name.
    pub fn own_session(&self) -> Option<&Session> {
        self.session
            .as_ref()
            .filter(|session| session.name == self.name)
    }
}

pub fn seed_of(session: &SessionId) -> Id {
    Id::of(session.as_str().as_bytes())
}
