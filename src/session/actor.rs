//! [`Actor`]: whoever does an operation.
//!
//! An actor is a name, together with how that name came to act: as a person or an agent, in which
//! session, and through which front end. The name need not be the session's own, since `--as` can
//! give any. `identify` works the actor out.

use anyhow::Result;

use crate::model::{Author, Id, Message, Name, Naming, Session, SessionId};
use crate::rules::names;

/// Whoever does an operation.
#[derive(Clone, Debug)]
pub struct Actor {
    pub name: Name,
    pub by: Author,
    pub naming: Naming,
    /// The session that this process runs in, whichever name the actor has.
    pub session: Option<Session>,
    /// Whether this is a shell command, and not a call through a server or the library.
    pub is_command: bool,
    /// Whether this is a person who reads under an agent's name, and so must not use up the
    /// agent's mail.
    pub only_peeks: bool,
    /// The MCP connection through which the actor acts.
    pub connection: Option<SessionId>,
    /// For a generated name, the hash of the session that the name was made for.
    pub seed: Option<Id>,
}

impl Actor {
    /// An actor with a chosen name. Fails if the name is reserved.
    pub fn named(name: Name, by: Author) -> Result<Self> {
        names::refuse_reserved(&name)?;
        Ok(Self::new(name, by, Naming::Chosen))
    }

    /// An agent with the name that was generated for `session`.
    pub fn generated(name: Name, session: &SessionId) -> Self {
        Self {
            seed: Some(name_seed(session)),
            ..Self::new(name, Author::Agent, Naming::Generated)
        }
    }

    fn new(name: Name, by: Author, naming: Naming) -> Self {
        Self {
            name,
            by,
            naming,
            session: None,
            is_command: false,
            only_peeks: false,
            connection: None,
            seed: None,
        }
    }

    /// The addresses whose mail this actor reads.
    pub fn inboxes(&self) -> Vec<Name> {
        let is_person = self.naming == Naming::Person;
        names::inboxes(&self.name, is_person)
    }

    /// The address under which the actor got a message, or `None` if the actor is no recipient.
    pub fn recipient_address(&self, message: &Message) -> Option<Name> {
        self.inboxes()
            .into_iter()
            .find(|address| message.to.contains(address) && message.belongs_here(address))
    }

    /// The session that this process runs in, if the actor has that session's name.
    pub fn own_session(&self) -> Option<&Session> {
        self.session
            .as_ref()
            .filter(|session| session.name == self.name)
    }
}

/// The hash of a session's id, from which the session's name is generated.
pub fn name_seed(session: &SessionId) -> Id {
    Id::of(session.as_str().as_bytes())
}
