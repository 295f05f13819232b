//! Recording the parts of attachments in the history.
//!
//! Parts are recorded before the message that needs them, and one at a time, so that memory does
//! not grow with the files. A part that the history already has is skipped.

use std::fs::File;
use std::io::Seek;

use anyhow::Result;

use super::stage::read_part;
use crate::context::Context;
use crate::model::{Author, EventKind, Name, Staged};
use crate::store::database::{commit, parts};

/// Records the parts of these files that the history lacks.
pub fn record_parts(cx: &Context, sender: &Name, by: Author, files: &[Staged]) -> Result<()> {
    for file in files {
        let mut copy: &File = &file.copy;
        copy.rewind()?;
        for hash in &file.attachment.parts {
            let bytes = read_part(copy)?;
            if !cx.db.parts()?.has_part(hash)? {
                record_part(cx, sender, by, &bytes)?;
            }
        }
    }
    Ok(())
}

fn record_part(cx: &Context, sender: &Name, by: Author, bytes: &[u8]) -> Result<()> {
    commit::record_if(&cx.db, || cx.sign_next(sender, by, EventKind::part(bytes)))?;
    Ok(())
}

/// Records again the parts that this machine's own messages have lost. It must run before the
/// scrub, which removes the blobs of purged parts.
///
/// A purge on another machine cannot know of mail that we had yet to push, so it may remove parts
/// that such mail needs.
pub fn restore_purged_parts(cx: &Context) -> Result<()> {
    commit::refresh(&cx.db)?;
    let ids = cx.db.parts()?.messages_with_files()?;
    let messages = cx.db.messages()?.messages(ids)?;

    for message in messages.iter().filter(|message| !message.remote) {
        let attachments = message.attachments.iter();
        for hash in attachments.flat_map(|attachment| &attachment.parts) {
            if !cx.db.parts()?.has_part(hash)?
                && let Some(bytes) = parts::read_even_if_purged(&cx.db, hash)?
            {
                record_part(cx, &message.from, message.by, &bytes)?;
            }
        }
    }
    Ok(())
}
