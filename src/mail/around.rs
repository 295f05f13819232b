//! The mail on both sides of one message, or of a moment.
//!
//! This lets a reader open a long list in the middle. Both sides come from the same listing, read
//! once in each direction. Nothing is marked as read, and the messages are listed without their
//! bodies.

use anyhow::Result;

use super::lookup::{Page, filters_for_addresses};
use super::order::sort_and_dedup;
use crate::context::Context;
use crate::model::{Bodies, Filter, Id, Message, Name, Time};
use crate::store::index::{Direction, Position};

/// Which mail to list.
pub enum Scope {
    /// All mail, or only the mail that one name sent or received.
    Mail(Option<Name>),
    /// The thread of the message that this id, or prefix of an id, names.
    Thread(String),
}

/// Where to open the list.
pub enum Middle {
    Message(Id),
    /// The first message from this time on, or else the last message of all.
    Moment(Time),
}

/// Each side starts with the message that is nearest to the middle.
pub struct Around {
    pub newer: Page<Message>,
    /// `None` if there is no mail, or the message is not in the scope.
    pub middle: Option<Message>,
    pub older: Page<Message>,
}

impl Around {
    /// The middle, or else the message of the scope that comes next, or else the last one.
    pub fn nearest(&self) -> Option<&Message> {
        self.middle
            .as_ref()
            .or(self.newer.items.first())
            .or(self.older.items.first())
    }
}

/// Lists at most `limit` messages on each side of the middle.
pub fn around(cx: &Context, scope: &Scope, middle: Middle, limit: usize) -> Result<Around> {
    let Some(start) = find_middle(cx, scope, middle)? else {
        return Ok(Around {
            newer: Page::of_messages(Vec::new(), limit),
            middle: None,
            older: Page::of_messages(Vec::new(), limit),
        });
    };

    // Each side reads one message more than the limit, to learn whether there are more. The newer
    // side also starts with the middle message itself, if that message is in the scope.
    let mut newer = list(
        cx,
        scope,
        &Position::just_before(&start),
        Direction::Newer,
        limit + 2,
    )?;
    let is_in_scope = newer.first().is_some_and(|first| first.id == start.id);
    let middle = if is_in_scope {
        Some(newer.remove(0))
    } else {
        None
    };
    let older = list(
        cx,
        scope,
        &Position::of(&start),
        Direction::Older,
        limit + 1,
    )?;

    Ok(Around {
        newer: Page::of_messages(newer, limit),
        middle,
        older: Page::of_messages(older, limit),
    })
}

fn find_middle(cx: &Context, scope: &Scope, middle: Middle) -> Result<Option<Message>> {
    let time = match middle {
        Middle::Message(id) => return Ok(Some(cx.db.messages()?.expect(&id)?)),
        Middle::Moment(time) => time,
    };
    if let Some(first) = list(cx, scope, &Position::at(time), Direction::Newer, 1)?.pop() {
        return Ok(Some(first));
    }
    Ok(list(cx, scope, &Position::end(), Direction::Older, 1)?.pop())
}

/// At most `limit` messages of the scope on one side of `start`, nearest first.
fn list(
    cx: &Context,
    scope: &Scope,
    start: &Position,
    direction: Direction,
    limit: usize,
) -> Result<Vec<Message>> {
    let name = match scope {
        Scope::Mail(name) => name.as_ref(),
        Scope::Thread(id) => {
            let root = cx.db.messages()?.find(id)?.thread;
            return cx
                .db
                .listings()?
                .thread_from(&root, start, direction, limit);
        }
    };

    let any_mail = Filter {
        limit: Some(limit),
        bodies: Bodies::FirstLine,
        ..Filter::default()
    };
    let mut found = Vec::new();
    for filter in filters_for_addresses(cx, &any_mail, name)? {
        found.extend(cx.db.listings()?.list_from(start, direction, &filter)?);
    }

    sort_and_dedup(&mut found);
    if direction == Direction::Older {
        found.reverse();
    }
    found.truncate(limit);
    Ok(found)
}
