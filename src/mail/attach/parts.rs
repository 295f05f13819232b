//! Recording the parts of attachments in the history.
//!
//! Parts are recorded before the message that needs them, and one at a time, so that memory does
//! not grow with the files. A part that the history already has is skipped.

use std::fs::File;
use std::io::Seek;

use anyhow::Result;

use super::stage::{read_part, stage};
use crate::context::Context;
use crate::limits;
use crate::model::{Attachment, Author, EventKind, Name, Staged};
use crate::store::Job;
use crate::store::database::commit;

/// Records the parts of these files that the history lacks.
pub fn record_parts(cx: &Context, sender: &Name, by: Author, files: &[Staged]) -> Result<()> {
    for file in files {
        let mut copy: &File = &file.copy;
        copy.rewind()?;
        for hash in &file.attachment.parts {
            let bytes = read_part(copy)?;
            if !cx.db.parts()?.has_part(hash)? {
                commit::record_if(&cx.db, || cx.sign_next(sender, by, EventKind::part(&bytes)))?;
            }
        }
    }

    // Until the next repack, the spool has a copy of each part, and no part is compressed.
    let total_size: u64 = files.iter().map(|file| file.attachment.size).sum();
    if total_size > limits::PART as u64 {
        cx.store.jobs.request(Job::Repack)?;
    }
    Ok(())
}

/// Records again the parts that this machine's own messages have lost, from the assembled files.
///
/// A purge on another machine cannot know of mail that we had yet to push, so it may remove parts
/// that such mail needs.
pub fn restore_purged_parts(cx: &Context) -> Result<()> {
    let ids = cx.db.parts()?.messages_with_files()?;
    let messages = cx.db.messages()?.messages(ids)?;

    for message in messages.iter().filter(|message| !message.remote) {
        for attachment in &message.attachments {
            if let Some(path) = &attachment.path
                && !has_all_parts(cx, attachment)?
            {
                let file = stage(cx, &attachment.name, File::open(path)?)?;
                record_parts(cx, &message.from, message.by, &[file])?;
            }
        }
    }
    Ok(())
}

fn has_all_parts(cx: &Context, attachment: &Attachment) -> Result<bool> {
    for hash in &attachment.parts {
        if !cx.db.parts()?.has_part(hash)? {
            return Ok(false);
        }
    }
    Ok(true)
}
