//! The forms in which the API gives a message.

use std::str::FromStr;

use anyhow::Result;
use serde_json::{Value, json};

use super::markdown;
use crate::error::FaultKind::Invalid;
use crate::json::Json;
use crate::model::Message;
use crate::ops::lookup::Page;

/// A page ends early once its JSON is this long.
const PAGE_BYTES: usize = 4 << 20;

#[derive(Clone, Copy, Default)]
pub enum Format {
    /// As `msg --json` prints it.
    #[default]
    Full,
    /// With only the start of a long body, and no data.
    Brief,
    /// With `html` too: the body as Markdown, made harmless.
    Html,
}

impl FromStr for Format {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        match text {
            "full" => Ok(Self::Full),
            "brief" => Ok(Self::Brief),
            "html" => Ok(Self::Html),
            _ => Err(Invalid.error(format!("{text:?} is not a format"), "use one of: full, brief, html")),
        }
    }
}

impl Format {
    pub fn message(self, message: &Message) -> Value {
        match self {
            Self::Full => message.json(),
            Self::Brief => {
                Message { to: message.to.clone(), recipients: message.recipients.clone(), ..message.brief() }.json()
            }
            Self::Html => {
                let mut value = message.json();
                value["html"] = json!(markdown::render(&message.body));
                value
            }
        }
    }

    pub fn messages(self, page: &Page<Message>) -> Value {
        listing(page, |message| (self.message(message), json!(message.id)))
    }
}

/// `view` gives an item's JSON, and the `before` that would go on after it.
pub fn listing<T>(page: &Page<T>, view: impl Fn(&T) -> (Value, Value)) -> Value {
    let (mut items, mut bytes, mut next) = (Vec::new(), 0, json!(page.next));
    for item in &page.items {
        let (value, id) = view(item);
        bytes += value.to_string().len();
        items.push(value);
        if bytes >= PAGE_BYTES && items.len() < page.items.len() {
            next = id;
            break;
        }
    }
    json!({ "items": items, "next": next })
}
