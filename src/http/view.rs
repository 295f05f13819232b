//! Messages, and pages of them, as the API's JSON.
//!
//! A page is `{"items": [...], "next": ID}`, where `next` is the `before` that gets the following
//! page. A page is bounded in bytes as well as in items, so it may be shorter than was asked for.

use std::str::FromStr;

use anyhow::Result;
use serde_json::{Value, json};

use super::markdown;
use crate::context::Context;
use crate::error::ErrorKind::Invalid;
use crate::json::Json;
use crate::mail::around::Around;
use crate::mail::lookup::{self, Page, Thread};
use crate::model::{Id, Message};

/// A page ends early once its JSON is this long.
const MAX_PAGE_BYTES: usize = 4 << 20;

/// The `format` parameter: how much of each message the API gives.
#[derive(Clone, Copy, Default)]
pub enum Format {
    /// As `msg --json` prints it.
    #[default]
    Full,
    /// With only the start of a long body, and no data.
    Brief,
    /// In full, with two more members. `html` is the body rendered as harmless HTML. `data_text`
    /// is the data as text, because JavaScript rounds long numbers when it parses them.
    Html,
}

impl FromStr for Format {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        match text {
            "full" => Ok(Self::Full),
            "brief" => Ok(Self::Brief),
            "html" => Ok(Self::Html),
            _ => Err(Invalid.error(
                format!("{text:?} is not a format"),
                "use one of: full, brief, html",
            )),
        }
    }
}

impl Format {
    pub fn message(self, message: &Message) -> Value {
        match self {
            Self::Full => message.json(),
            Self::Brief => brief(message).json(),
            Self::Html => html_json(message),
        }
    }

    pub fn messages(self, page: &Page<Message>) -> Value {
        self.render_messages(page).into_json()
    }

    /// As [`Self::messages`], for a page that was listed without its bodies. Only those that fit in
    /// the response are loaded.
    pub fn load_page(self, cx: &Context, listed: &Page<Message>) -> Result<Value> {
        let mut page = Page {
            items: Vec::new(),
            next: listed.next.clone(),
        };
        let mut bytes = 0;
        for message in lookup::load_each(cx, &listed.items) {
            if bytes >= MAX_PAGE_BYTES {
                page.next = page.items.last().map(|last: &Message| last.id.clone());
                break;
            }
            let message = self.reduce(message?);
            bytes += message.body.len();
            bytes += message
                .data
                .as_ref()
                .map_or(0, |data| data.to_string().len());
            page.items.push(message);
        }
        Ok(self.messages(&page))
    }

    /// Drops what this format does not show of a message.
    fn reduce(self, message: Message) -> Message {
        match self {
            Self::Brief => brief(&message),
            Self::Full | Self::Html => message,
        }
    }

    pub fn threads(self, page: &Page<Thread>) -> Value {
        render_page(page, |thread| self.thread(thread), |thread| &thread.last.id).into_json()
    }

    /// Both sides and the middle as one list, newest first. `next` continues the older side, and
    /// `newer` the newer side. Each side may be as long as a page.
    pub fn around(self, around: &Around) -> Value {
        let newer = self.render_messages(&around.newer);
        let older = self.render_messages(&around.older);

        // Each side starts next to the middle, so the newer side comes oldest first.
        let mut items = newer.items;
        items.reverse();
        if let Some(middle) = &around.middle {
            items.push(self.message(middle));
        }
        items.extend(older.items);

        let middle_id = around.middle.as_ref().map(|middle| &middle.id);
        json!({ "items": items, "next": older.next, "newer": newer.next, "middle": middle_id })
    }

    fn thread(self, thread: &Thread) -> Value {
        let first = thread.first.as_ref().map(|first| self.message(first));
        json!({
            "id": thread.last.thread,
            "count": thread.count,
            "first": first,
            "last": self.message(&thread.last),
        })
    }

    fn render_messages(self, page: &Page<Message>) -> JsonPage {
        render_page(page, |message| self.message(message), |message| &message.id)
    }
}

fn brief(message: &Message) -> Message {
    Message {
        to: message.to.clone(),
        recipients: message.recipients.clone(),
        ..message.brief()
    }
}

fn html_json(message: &Message) -> Value {
    let data_text = message.data.as_ref().map(|data| format!("{data:#}"));

    let mut value = message.json();
    value["html"] = json!(markdown::render(&message.body));
    value["data_text"] = json!(data_text);
    value
}

struct JsonPage {
    items: Vec<Value>,
    next: Option<Id>,
}

impl JsonPage {
    fn into_json(self) -> Value {
        json!({ "items": self.items, "next": self.next })
    }
}

/// Renders items until the page is full. `cursor_of` gives the `before` that continues the listing
/// after an item.
fn render_page<T>(
    page: &Page<T>,
    to_json: impl Fn(&T) -> Value,
    cursor_of: impl Fn(&T) -> &Id,
) -> JsonPage {
    let mut items = Vec::new();
    let mut bytes = 0;
    let mut next = page.next.clone();

    for item in &page.items {
        let value = to_json(item);
        bytes += value.to_string().len();
        items.push(value);

        let has_more = items.len() < page.items.len();
        if bytes >= MAX_PAGE_BYTES && has_more {
            next = Some(cursor_of(item).clone());
            break;
        }
    }
    JsonPage { items, next }
}
