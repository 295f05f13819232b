//! Agents that come through a server, and that no hook has given a name.

use anyhow::Result;

use super::Actor;
use super::identity::{refuse_reserved, seed_of};
use crate::context::Context;
use crate::model::SessionId;
use crate::model::{Author, Name, Naming};

impl Context {
    /// As [`Self::actor`], but never the person. One with no name gets the one generated for `visit`.
    pub fn guest(&self, given: Option<Name>, visit: &SessionId) -> Result<Actor> {
        let session = self.session_around()?;
        let is_forgiven = session.as_ref().is_some_and(|it| it.started_with_bad_name);
        let asked = if given.is_some() || is_forgiven { given.clone() } else { self.env.name()? };
        asked.iter().try_for_each(refuse_reserved)?;
        let has_session_id = self.env.clients.iter().any(|around| around.session.is_some());
        if asked.is_some() || has_session_id || session.is_some() {
            return Ok(Actor { by: Author::Agent, ..self.actor(given)? });
        }
        let (name, seed) = (self.generated_name(visit)?, Some(seed_of(visit)));
        Ok(Actor { name, by: Author::Agent, naming: Naming::Generated, session: None, seed })
    }
}
