//! The forms in which the API gives a message.

use std::str::FromStr;

use anyhow::Result;
use serde_json::{Value, json};

use super::markdown;
use crate::error::FaultKind::Invalid;
use crate::json::Json;
use crate::mail::around::Around;
use crate::mail::lookup::Page;
use crate::model::Message;

/// A page ends early once its JSON is this long.
const PAGE_BYTES: usize = 4 << 20;

#[derive(Clone, Copy, Default)]
pub enum Format {
    /// As `msg --json` prints it.
    #[default]
    Full,
    /// With only the start of a long body, and no data.
    Brief,
    /// With `html` too: the body as Markdown, made harmless. And `data_text`, since JavaScript rounds long numbers.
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
            Self::Brief => Message {
                to: message.to.clone(),
                recipients: message.recipients.clone(),
                ..message.brief()
            }
            .json(),
            Self::Html => {
                let mut value = message.json();
                value["html"] = json!(markdown::render(&message.body));
                value["data_text"] = json!(message.data.as_ref().map(|data| format!("{data:#}")));
                value
            }
        }
    }

    pub fn messages(self, page: &Page<Message>) -> Value {
        listing(page, |message| (self.message(message), json!(message.id)))
    }

    /// One list, newest first, with `newer` and `middle` beside `next`. Each side has the room of a page.
    pub fn around(
        self,
        Around {
            newer,
            middle,
            older,
        }: &Around,
    ) -> Value {
        let (newer, older) = (self.messages(newer), self.messages(older));
        let (id, middle) = middle
            .as_ref()
            .map(|message| (&message.id, self.message(message)))
            .unzip();
        let [after, before] =
            [&newer, &older].map(|side| side["items"].as_array().into_iter().flatten());
        let items: Vec<&Value> = after.rev().chain(&middle).chain(before).collect();
        json!({ "items": items, "next": older["next"], "newer": newer["next"], "middle": id })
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
