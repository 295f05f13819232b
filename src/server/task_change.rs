//! A change to a task that exists, as both servers take it in JSON.

use anyhow::Result;
use serde::Deserialize;

use super::outgoing::StringList;
use crate::context::Context;
use crate::error::ErrorKind::Invalid;
use crate::mail::handover::{MovedWork, handover};
use crate::mail::reassign::{self, Retry};
use crate::mail::retract;
use crate::model::Name;
use crate::session::Actor;
use crate::share::publish::Sent;

/// The arguments of a change. They are named as those of a message are.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a JSON object")]
pub struct TaskChange {
    to: Option<StringList>,
    body: String,
    new: bool,
    /// The task's version, as the caller last saw it.
    seen: Option<String>,
}

impl TaskChange {
    pub fn retry(self, cx: &Context, actor: &Actor, task: &str) -> Result<Sent> {
        let retry = Retry {
            to: parse_addresses(self.to)?,
            text: self.body,
            allow_new: self.new,
            seen: self.seen,
        };
        reassign::retry(cx, actor, task, &retry)
    }

    pub fn reassign(self, cx: &Context, actor: &Actor, task: &str) -> Result<Sent> {
        self.refuse_body()?;
        let to = parse_addresses(self.to)?;
        if to.is_empty() {
            return Err(Invalid.error("the task needs a new holder", "name it in `to`"));
        }
        reassign::reassign(cx, actor, task, &to, self.new, self.seen.as_deref())
    }

    pub fn cancel(self, cx: &Context, actor: &Actor, task: &str) -> Result<Sent> {
        self.refuse_body()?;
        if self.to.is_some() {
            return Err(Invalid.error("a cancelled task goes to nobody", "leave out `to`"));
        }
        retract::cancel(cx, actor, task, self.seen.as_deref())
    }

    pub fn handover(self, cx: &Context, actor: &Actor, from: &Name) -> Result<MovedWork> {
        self.refuse_body()?;
        let addresses = parse_addresses(self.to)?;
        let [heir] = addresses.as_slice() else {
            return Err(Invalid.error("a handover needs one heir", "name it in `to`"));
        };
        handover(cx, actor, from, heir, self.new)
    }

    fn refuse_body(&self) -> Result<()> {
        if self.body.is_empty() {
            return Ok(());
        }
        Err(Invalid.error(
            "only a retry takes a `body`",
            "leave it out, and send it as a reply to the task",
        ))
    }
}

fn parse_addresses(addresses: Option<StringList>) -> Result<Vec<Name>> {
    match addresses {
        Some(addresses) => Name::list(&addresses.into_items().join(",")),
        None => Ok(Vec::new()),
    }
}
