//! Which roles may send what to whom. The same question is asked when sending and on receipt.

use anyhow::Result;

use crate::context::Context;
use crate::model::{Author, MessageType, Name, Naming};

impl Context {
    pub fn has_policy(&self) -> bool {
        self.config().policy_keys().next().is_some()
    }

    /// Why the policy forbids this message, if it does. It does not bind mail from or to people.
    pub(super) fn forbids(&self, from: &Name, by: Author, kind: MessageType, to: &Name) -> Result<Option<String>> {
        if by != Author::Agent || to.is_human() || !self.has_policy() {
            return Ok(None);
        }
        let index = self.store.index()?;
        let joined = |name| {
            Ok::<_, anyhow::Error>(
                crate::store::index::Names(&*index).record(name)?.and_then(|it| it.joined).unwrap_or_default(),
            )
        };
        let (sender, recipient) = (joined(from)?, joined(to)?);
        // Any machine can say that a name is a person's, but not of one that a session here holds.
        if recipient.naming == Naming::Person && self.store.sessions.holder(to)?.is_none() {
            return Ok(None);
        }
        let (sender, recipient) = (sender.role, recipient.role);
        let Some(rules) = self.config().rules_for(sender.as_ref()) else { return Ok(None) };
        let label = |name: &Name, role: &Option<Name>| {
            role.as_ref().map_or(name.to_string(), |role| format!("{name} ({role})"))
        };
        Ok((!rules.allow(kind, recipient.as_ref().unwrap_or(to))).then(|| {
            format!("the policy does not let {} send a {kind} to {}", label(from, &sender), label(to, &recipient))
        }))
    }
}
