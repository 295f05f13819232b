//! The mail on both sides of one message, or of a moment.

use anyhow::Result;

use super::lookup::{self, Listing, Page};
use crate::context::Context;
use crate::model::{Filter, Id, Message, Name, Time};
use crate::session::addresses_of;
use crate::store::index::later::{Later, Position};

/// Which mail is meant.
pub enum Scope {
    /// All, or that which a name sent or got.
    Mail(Option<Name>),
    /// The thread of the message that this id, or start of one, names.
    Thread(String),
}

pub enum Middle {
    Message(Id),
    /// The first message from then on, or else the last of all.
    Moment(Time),
}

/// Each side starts with the message that is nearest to the middle.
pub struct Around {
    pub newer: Page<Message>,
    /// `None` if there is no mail, or the message is not in the scope.
    pub middle: Option<Message>,
    pub older: Page<Message>,
}

/// At most `limit` messages on each side. It marks nothing.
pub fn around(cx: &Context, scope: &Scope, middle: Middle, limit: usize) -> Result<Around> {
    let start = match middle {
        Middle::Message(id) => cx.db.messages()?.expect(&id).map(Some),
        Middle::Moment(time) => {
            Ok(later(cx, scope, (time.millis().saturating_mul(1000), ""), 1)?.pop())
        }
    }?;
    let start = match start {
        Some(message) => Some(message),
        None => earlier(cx, scope, None, 1)?.items.pop(),
    };
    let Some(start) = start else {
        let nothing = || Page {
            items: Vec::new(),
            next: None,
        };
        return Ok(Around {
            newer: nothing(),
            middle: None,
            older: nothing(),
        });
    };
    // The start of an id sorts just before it, so the message itself comes first if it is in the scope.
    let just_before = &start.id.as_str()[..start.id.as_str().len() - 1];
    let mut items = later(cx, scope, (start.clock, just_before), limit + 2)?;
    let middle = items
        .first()
        .is_some_and(|it| it.id == start.id)
        .then(|| items.remove(0));
    let next = (items.len() > limit).then(|| items[limit - 1].id.clone());
    items.truncate(limit);
    Ok(Around {
        newer: Page { items, next },
        middle,
        older: earlier(cx, scope, Some(start.id), limit)?,
    })
}

fn earlier(cx: &Context, scope: &Scope, before: Option<Id>, limit: usize) -> Result<Page<Message>> {
    match scope {
        Scope::Thread(id) => lookup::thread_page(cx, id, before.as_ref(), limit),
        Scope::Mail(with) => {
            let filter = Filter {
                before,
                ..Filter::default()
            };
            lookup::page(
                cx,
                Listing {
                    filter,
                    with: with.clone(),
                    words: None,
                    awaiting: None,
                },
                limit,
            )
        }
    }
}

fn later(cx: &Context, scope: &Scope, position: Position, limit: usize) -> Result<Vec<Message>> {
    let any = Filter {
        limit: Some(limit),
        ..Filter::default()
    };
    let filters = match scope {
        Scope::Thread(id) => {
            let root = cx.db.messages()?.find(id)?.thread;
            return Later(cx.db.index()?).thread(position, &root, limit);
        }
        Scope::Mail(None) => vec![any],
        Scope::Mail(Some(name)) => {
            let got = addresses_of(cx, name)?.into_iter().map(|to| Filter {
                to: Some(to),
                ..any.clone()
            });
            got.chain([Filter {
                from: Some(name.clone()),
                ..any.clone()
            }])
            .collect()
        }
    };
    let lists = filters
        .iter()
        .map(|filter| Later(cx.db.index()?).list(position, filter));
    let mut found = lists.collect::<Result<Vec<_>>>()?.concat();
    found.sort_by_key(|message| (message.clock, message.id.clone()));
    found.dedup_by(|a, b| a.id == b.id);
    found.truncate(limit);
    Ok(found)
}
