//! Messages, and pages of them, as the API's JSON.
//!
//! A page is `{"items": [...], "next": ID}`, where `next` is the `before` that gets the following
//! page. A page is bounded in bytes as well as in items, so it may be shorter than was asked for.
//! Its messages are listed without their bodies, and each is loaded only while it is rendered.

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
    /// is the data as text, because JavaScript rounds long numbers when it parses them. Each
    /// recipient also has `withheld`, for a task that is not yet in its inbox.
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

    pub fn messages(self, cx: &Context, page: &Page<Message>) -> Result<Value> {
        Ok(self.render_messages(cx, page)?.into_json())
    }

    pub fn threads(self, cx: &Context, page: &Page<Thread>) -> Result<Value> {
        let rendered = render_page(
            page,
            |thread| self.thread(cx, thread),
            |thread| &thread.last.id,
        )?;
        Ok(rendered.into_json())
    }

    /// Both sides and the middle as one list, newest first. `next` continues the older side, and
    /// `newer` the newer side. Each side may be as long as a page.
    pub fn around(self, cx: &Context, around: &Around) -> Result<Value> {
        let newer = self.render_messages(cx, &around.newer)?;
        let older = self.render_messages(cx, &around.older)?;

        // Each side starts next to the middle, so the newer side comes oldest first.
        let mut items = newer.items;
        items.reverse();
        if let Some(middle) = &around.middle {
            items.extend(self.load(cx, middle)?);
        }
        items.extend(older.items);

        let middle_id = around.middle.as_ref().map(|middle| &middle.id);
        let mut page =
            json!({ "items": [], "next": older.next, "newer": newer.next, "middle": middle_id });
        page["items"] = Value::Array(items);
        page["nearest"] = json!(around.nearest().map(|nearest| &nearest.id));
        Ok(page)
    }

    /// Loads and renders a listed message. `None` if it has been purged since it was listed.
    fn load(self, cx: &Context, listed: &Message) -> Result<Option<Value>> {
        let message = lookup::load_listed(cx, listed)?;
        Ok(message.map(|message| self.message(&message)))
    }

    fn thread(self, cx: &Context, thread: &Thread) -> Result<Option<Value>> {
        let Some(last) = self.load(cx, &thread.last)? else {
            return Ok(None);
        };
        let first = match &thread.first {
            Some(first) => self.load(cx, first)?,
            None => None,
        };
        Ok(Some(json!({
            "id": thread.last.thread,
            "count": thread.count,
            "first": first,
            "last": last,
        })))
    }

    fn render_messages(self, cx: &Context, page: &Page<Message>) -> Result<JsonPage> {
        render_page(
            page,
            |message| self.load(cx, message),
            |message| &message.id,
        )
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
    for (index, recipient) in message.recipients.iter().enumerate() {
        value["recipients"][index]["withheld"] = json!(recipient.withheld);
    }
    value
}

struct JsonPage {
    items: Vec<Value>,
    next: Option<Id>,
}

impl JsonPage {
    fn into_json(self) -> Value {
        // The macro would copy the items.
        let mut page = json!({ "items": [], "next": self.next });
        page["items"] = Value::Array(self.items);
        page
    }
}

/// Renders items until the page is full. `cursor_of` gives the `before` that continues the listing
/// after an item.
fn render_page<T>(
    page: &Page<T>,
    to_json: impl Fn(&T) -> Result<Option<Value>>,
    cursor_of: impl Fn(&T) -> &Id,
) -> Result<JsonPage> {
    let mut items = Vec::new();
    let mut bytes = 0;
    let mut next = page.next.clone();

    for (position, item) in page.items.iter().enumerate() {
        let Some(value) = to_json(item)? else {
            continue;
        };
        bytes += value.to_string().len();
        items.push(value);

        let has_more = position + 1 < page.items.len();
        if bytes >= MAX_PAGE_BYTES && has_more {
            next = Some(cursor_of(item).clone());
            break;
        }
    }
    Ok(JsonPage { items, next })
}
