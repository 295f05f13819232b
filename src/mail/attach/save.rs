//! Getting attachments out of a message.
//!
//! The bytes come straight from the history, so this works where the store is read-only, and leaves
//! no copy in the store. No file of the user's is ever overwritten.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};

use crate::context::Context;
use crate::error::ErrorKind::NotFound;
use crate::mail::file_access::FileAccess;
use crate::mail::lookup;
use crate::model::{Attachment, Message};
use crate::store::database::parts;
use crate::text;

/// The bytes of one attachment of a message. The first attachment has the index 0.
pub fn read_attachment(cx: &Context, id: &str, index: usize) -> Result<Vec<u8>> {
    let message = lookup::find_message(cx, id)?;
    let Some(attachment) = message.attachments.get(index) else {
        let count = text::count(message.attachments.len(), "attachment");
        return Err(NotFound.error(format!("that message has {count}"), "the first is 0"));
    };
    check_arrived(cx, attachment)?;

    let mut bytes = Vec::new();
    parts::copy(&cx.db, attachment, &mut bytes)?;
    Ok(bytes)
}

/// Copies a message's attachments into a folder, and returns the paths of the copies.
pub fn save_attachments(cx: &Context, message: &Message, dir: &Path) -> Result<Vec<PathBuf>> {
    if message.attachments.is_empty() {
        return Err(NotFound.error(
            format!("{} has no attachments", message.id.short()),
            "leave out --save",
        ));
    }
    FileAccess::of_this_process(cx).check_folder(dir)?;

    let mut paths = Vec::new();
    for attachment in &message.attachments {
        check_arrived(cx, attachment)?;
        let path = save_one(cx, attachment, dir)
            .with_context(|| format!("cannot save to {}", dir.display()))?;
        paths.push(path);
    }
    Ok(paths)
}

fn save_one(cx: &Context, attachment: &Attachment, dir: &Path) -> Result<PathBuf> {
    fs::create_dir_all(dir)?;

    let (path, mut target) = create_under_free_name(dir, &attachment.file_name())?;
    if let Err(error) = parts::copy(&cx.db, attachment, &mut target) {
        // A partial copy would look like the whole attachment.
        let _ = fs::remove_file(&path);
        return Err(error);
    }
    Ok(path)
}

/// Creates a new file. A name that is taken gets a number: `a.tar.gz` becomes `a-2.tar.gz`.
fn create_under_free_name(dir: &Path, name: &str) -> io::Result<(PathBuf, File)> {
    let first_dot = name.find('.').unwrap_or(name.len());
    let (stem, extension) = name.split_at(first_dot);

    let mut path = dir.join(name);
    let mut number = 1;
    loop {
        match File::create_new(&path) {
            Ok(file) => return Ok((path, file)),
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                number += 1;
                path = dir.join(format!("{stem}-{number}{extension}"));
            }
            Err(error) => return Err(error),
        }
    }
}

fn check_arrived(cx: &Context, attachment: &Attachment) -> Result<()> {
    if !cx.db.parts()?.has_all_parts(attachment)? {
        let name = attachment.file_name();
        let why = format!("{name} has not all reached this machine");
        return Err(NotFound.error(why, "try `msg sync`"));
    }
    Ok(())
}
