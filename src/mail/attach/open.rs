//! Opening attachments: unpacking them from the history into files that other programs can read.
//!
//! An attachment stays packed in git until someone asks for it, so a clone does not pay twice for
//! the files that nobody looks at. A file that cannot be opened never holds up its message. The
//! attachment then says what is in the way.

use anyhow::Result;

use crate::context::Context;
use crate::error::one_line;
use crate::model::{Attachment, Message, Obstacle};
use crate::store::access;
use crate::store::database::parts;

/// A copy of the message in which each attachment has either a path or an obstacle. That includes
/// the attachments of the results that come with a task.
pub fn open(cx: &Context, message: &Message) -> Message {
    let mut opened = message.clone();
    unpack_all(cx, &mut opened);
    cx.store.attachments.fill_in_paths(&mut opened);
    opened
}

pub fn open_each(cx: &Context, messages: &[Message]) -> Vec<Message> {
    messages.iter().map(|message| open(cx, message)).collect()
}

fn unpack_all(cx: &Context, message: &mut Message) {
    for attachment in &mut message.attachments {
        attachment.obstacle = match try_unpack(cx, attachment) {
            Ok(obstacle) => obstacle,
            Err(error) => {
                let name = attachment.file_name();
                cx.add_note(format!("cannot open {name}: {}", one_line(&error)));
                Some(Obstacle::Unwritable)
            }
        };
    }
    for result in &mut message.results {
        unpack_all(cx, result);
    }
}

fn try_unpack(cx: &Context, attachment: &Attachment) -> Result<Option<Obstacle>> {
    if !cx.db.parts()?.has_all_parts(attachment)? {
        return Ok(Some(Obstacle::Incomplete));
    }
    if attachment.path.is_none() && access::is_read_only(&cx.store) {
        return Ok(Some(Obstacle::Unwritable));
    }
    parts::unpack(&cx.db, attachment)?;
    Ok(None)
}
