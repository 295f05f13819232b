//! A message to be sent, as both servers take it in JSON.
//!
//! It becomes a draft, which is sent as new mail if it has `to`, and as a reply if it has
//! `reply_to`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context as _, Result};
use serde::Deserialize;
use serde_json::Value;

use crate::context::Context;
use crate::error::ErrorKind::Invalid;
use crate::mail::file_access::FileAccess;
use crate::mail::{attach, reply, send};
use crate::model::{Draft, MessageType, Name, parse_duration};
use crate::session::Actor;
use crate::setup;
use crate::share::publish::Sent;
use crate::worker::upkeep;

/// The fields are named as the flags of `msg send` are.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a JSON object")]
pub struct Outgoing {
    to: Option<StringList>,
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
    after: Option<StringList>,
    due: Option<String>,
    failed: bool,
    open: bool,
    key: Option<String>,
    attach: Vec<String>,
}

/// What the strings in `attach` are.
#[derive(Clone, Copy)]
pub enum AttachmentSource<'a> {
    /// The ids of files that were uploaded earlier.
    Uploads,
    /// The paths that an MCP client names, of which the relative ones start in this directory.
    PathsFrom(&'a Path),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Intent {
    /// The message goes as it is.
    Send,
    /// The sender is about to wait for the answer, so the message goes as a request.
    Ask,
}

impl Outgoing {
    pub fn send(
        mut self,
        cx: &Context,
        actor: &Actor,
        source: AttachmentSource,
        intent: Intent,
    ) -> Result<Sent> {
        let to = self.to.take();
        let reply_to = self.reply_to.take();
        let draft = self.into_draft(cx, source)?;

        // A server runs for long, and hooks may have gone since it started.
        if draft.signal.is_some() {
            setup::restore_hooks(cx);
        }

        let sent = match (to, reply_to) {
            (Some(to), None) => send_new(cx, actor, to, draft, intent),
            (None, Some(id)) => send_reply(cx, actor, &id, draft, intent),
            _ => Err(Invalid.error(
                "a message needs either `to` or `reply_to`",
                "give one of the two",
            )),
        }?;
        setup::check_enforced(cx, &sent.message)?;
        Ok(sent)
    }

    /// Parses the fields, and stages the attachments once all of them are valid.
    fn into_draft(self, cx: &Context, source: AttachmentSource) -> Result<Draft> {
        let kind = self.kind.as_deref().map(str::parse).transpose()?;
        let priority = self.priority.as_deref().map(str::parse).transpose()?;
        let ttl = parse_optional_duration(self.ttl.as_deref()).context("ttl")?;
        let signal = self.signal.as_deref().map(str::parse).transpose()?;
        let due = parse_optional_duration(self.due.as_deref()).context("due")?;

        let attach = match source {
            AttachmentSource::Uploads => attach::stage_uploads(cx, &self.attach)?,
            AttachmentSource::PathsFrom(dir) => {
                let paths: Vec<PathBuf> = self.attach.iter().map(PathBuf::from).collect();
                let access = FileAccess::of_mcp_client(cx, dir);
                attach::stage_paths(cx, &access, dir, &paths, None)?
            }
        };

        Ok(Draft {
            body: self.body,
            subject: self.subject,
            kind,
            priority,
            ttl,
            task: self.task,
            data: self.data,
            ack: self.ack,
            signal,
            allow_new: self.new,
            require_active: self.require_active,
            allow_secret: self.allow_secret,
            one: self.one,
            after: self.after.map(StringList::into_items).unwrap_or_default(),
            due,
            failed: self.failed,
            open: self.open,
            key: self.key,
            attach,
            push_now: false,
        })
    }
}

fn parse_optional_duration(text: Option<&str>) -> Result<Option<Duration>> {
    text.map(parse_duration).transpose()
}

fn send_new(
    cx: &Context,
    actor: &Actor,
    to: StringList,
    draft: Draft,
    intent: Intent,
) -> Result<Sent> {
    upkeep::run_without_refresh(cx, || {
        let recipients = Name::list(&to.into_items().join(","))?;
        match intent {
            Intent::Send => send::send(cx, actor, &recipients, draft),
            Intent::Ask => send::ask(cx, actor, &recipients, draft),
        }
    })
}

fn send_reply(
    cx: &Context,
    actor: &Actor,
    id: &str,
    mut draft: Draft,
    intent: Intent,
) -> Result<Sent> {
    if intent == Intent::Ask {
        draft.kind = Some(MessageType::Request);
    }
    upkeep::run(cx, || reply::reply(cx, actor, id, draft))
}

/// A list that the caller may give as an array, or as one string with commas.
#[derive(Deserialize)]
#[serde(
    untagged,
    expecting = "`to` must be a name or an array of names, and `after` the same of tasks"
)]
pub(super) enum StringList {
    CommaSeparated(String),
    Array(Vec<String>),
}

impl StringList {
    pub(super) fn into_items(self) -> Vec<String> {
        match self {
            Self::CommaSeparated(text) => {
                text.split(',').map(|item| item.trim().to_owned()).collect()
            }
            Self::Array(items) => items,
        }
    }
}
