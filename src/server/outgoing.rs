//! A message to be sent, as both servers take it in JSON.

use std::path::PathBuf;

use anyhow::{Context as _, Result};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::context::Context;
use crate::error::FaultKind::Invalid;
use crate::mail::{attach, reply, send};
use crate::model::{Draft, MessageType, Name, parse_duration};
use crate::session::Actor;
use crate::share::publish::Sent;
use crate::text;
use crate::worker::upkeep;

/// The fields are named as the flags of `msg send` are.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a JSON object")]
pub struct Outgoing {
    to: Option<Words>,
    reply_to: Option<String>,
    body: String,
    subject: Option<String>,
    #[serde(rename = "type")]
    kind: Option<String>,
    priority: Option<String>,
    signal: Option<String>,
    ttl: Option<String>,
    task: Option<String>,
    data: Option<Value>,
    ack: bool,
    new: bool,
    require_active: bool,
    allow_secret: bool,
    one: bool,
    after: Option<Words>,
    due: Option<String>,
    failed: bool,
    key: Option<String>,
    attach: Vec<String>,
    /// Given if `attach` has paths, which start there. Otherwise it has the ids of uploads.
    #[serde(skip)]
    pub dir: Option<PathBuf>,
    /// The sender is about to wait for the answer.
    #[serde(skip)]
    pub is_awaited: bool,
}

#[derive(Deserialize)]
#[serde(
    untagged,
    expecting = "`to` must be a name or an array of names, and `after` the same of tasks"
)]
enum Words {
    WithCommas(String),
    List(Vec<String>),
}

impl Words {
    fn each(self) -> Vec<String> {
        match self {
            Self::WithCommas(list) => list.split(',').map(|word| word.trim().to_owned()).collect(),
            Self::List(words) => words,
        }
    }

    fn names(self) -> Result<Vec<Name>> {
        Name::list(&self.each().join(","))
    }
}

impl Outgoing {
    pub fn send(self, cx: &Context, actor: &Actor) -> Result<Sent> {
        let draft = Draft {
            body: self.body,
            subject: self.subject,
            kind: self.kind.as_deref().map(str::parse).transpose()?,
            priority: self.priority.as_deref().map(str::parse).transpose()?,
            ttl: self
                .ttl
                .as_deref()
                .map(parse_duration)
                .transpose()
                .context("ttl")?,
            task: self.task,
            data: self.data,
            ack: self.ack,
            signal: self.signal.as_deref().map(str::parse).transpose()?,
            allow_new: self.new,
            require_active: self.require_active,
            allow_secret: self.allow_secret,
            one: self.one,
            after: self.after.map(Words::each).unwrap_or_default(),
            due: self
                .due
                .as_deref()
                .map(parse_duration)
                .transpose()
                .context("due")?,
            failed: self.failed,
            key: self.key,
            attach: match &self.dir {
                Some(dir) => attach::stage_paths(
                    cx,
                    dir,
                    &Vec::from_iter(self.attach.iter().map(PathBuf::from)),
                    None,
                )?,
                None => attach::stage_uploads(cx, &self.attach)?,
            },
            push_now: false,
        };
        match (self.to, self.reply_to) {
            (Some(to), None) if self.is_awaited => {
                upkeep::run_unrefreshed(cx, || send::ask(cx, actor, &to.names()?, draft))
            }
            (Some(to), None) => {
                upkeep::run_unrefreshed(cx, || send::send(cx, actor, &to.names()?, draft))
            }
            (None, Some(id)) if self.is_awaited => upkeep::run(cx, || {
                reply::reply(
                    cx,
                    actor,
                    &id,
                    Draft {
                        kind: Some(MessageType::Request),
                        ..draft
                    },
                )
            }),
            (None, Some(id)) => upkeep::run(cx, || reply::reply(cx, actor, &id, draft)),
            _ => Err(Invalid.error(
                "a message needs either `to` or `reply_to`",
                "give one of the two",
            )),
        }
    }
}

/// Reads a JSON object as a `T`. Whatever does not fit is the caller's fault.
pub fn fields<T: DeserializeOwned>(object: Value, hint: &str) -> Result<T> {
    // Serde would also fill a struct from an array, by position.
    if !object.is_object() {
        return Err(Invalid.error("expected a JSON object", hint));
    }
    serde_json::from_value(object)
        .map_err(|error| Invalid.error(text::line(&error.to_string(), 400), hint))
}
