//! A file that goes with a message.
//!
//! The file's bytes are stored in `part` events, and the message names those parts by their hashes.
//! Parts may arrive after the message does.

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::{Id, check_line};
use crate::error::ErrorKind::Invalid;
use crate::limits;

/// The most bytes in the name of an attachment's file, before any `_` is put in front.
const MAX_FILE_NAME_BYTES: usize = 100;

/// A message's reference to an attached file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attachment {
    /// The name that the sender gave. It is never used as a path: see [`Self::file_name`].
    pub name: String,
    pub size: u64,
    /// The hash of each part's bytes, in order.
    pub parts: Vec<Id>,
    /// Where the file can be read on this machine, once it has been opened.
    #[serde(skip)]
    pub path: Option<PathBuf>,
    /// Why opening the file has just failed.
    #[serde(skip)]
    pub obstacle: Option<Obstacle>,
}

/// What keeps an attachment from being opened.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Obstacle {
    /// Some of its parts have not reached this machine.
    Incomplete,
    /// Its file cannot be written in the store, as in a client's sandbox.
    Unwritable,
}

/// A file that is about to be sent.
#[derive(Clone, Debug)]
pub struct Staged {
    pub attachment: Attachment,
    /// A private copy with no name on disk, because the sender's file may go on changing.
    pub copy: Arc<File>,
    /// The kind of secret that the file seems to hold, if any.
    pub secret: Option<&'static str>,
}

impl Attachment {
    /// A hash that is the same for all attachments with the same bytes.
    pub fn key(&self) -> Id {
        let part_hashes: String = self.parts.iter().map(Id::as_str).collect();
        Id::of(part_hashes.as_bytes())
    }

    /// A safe name for the file on disk: the end of the sender's name, without any character that
    /// means something to a shell, a path or an envelope. It never names a hidden file.
    pub fn file_name(&self) -> String {
        let name = self
            .name
            .replace(|character| !is_safe_in_file_name(character), "_");

        // Keep the end of a long name, since the extension is there.
        let mut start = name.len().saturating_sub(MAX_FILE_NAME_BYTES);
        while !name.is_char_boundary(start) {
            start += 1;
        }
        let name = &name[start..];

        if name.is_empty() || name.starts_with(['.', '-', '@', '+']) {
            format!("_{name}")
        } else {
            name.to_owned()
        }
    }

    pub(super) fn check(&self) -> Result<()> {
        check_line("attachment's name", Some(&self.name))?;
        check_size("an attachment", self.size)?;

        let expected_parts = self.size.div_ceil(limits::PART as u64);
        ensure!(
            self.parts.len() as u64 == expected_parts,
            "its parts do not fit its size"
        );
        Ok(())
    }
}

fn is_safe_in_file_name(character: char) -> bool {
    // Hangul's fillers count as letters, but they are invisible.
    let is_hangul_filler = matches!(character, '\u{115f}' | '\u{1160}' | '\u{3164}' | '\u{ffa0}');
    (character.is_alphanumeric() && !is_hangul_filler) || "-_.+,@=".contains(character)
}

/// Checks the size in bytes of one attachment. `description` names the file in the error.
pub fn check_size(description: &str, size: u64) -> Result<()> {
    if size > limits::ATTACHMENT {
        return Err(Invalid.error(
            format!("{description} is over the limit of 20 MiB"),
            "compress it, or send a part of it",
        ));
    }
    Ok(())
}

/// Checks the number of attachments in one message.
pub fn check_attachments(count: usize) -> Result<()> {
    if count > limits::ATTACHMENTS {
        return Err(Invalid.error(
            format!(
                "a message takes {} attachments, not {count}",
                limits::ATTACHMENTS
            ),
            "put them in one archive",
        ));
    }
    Ok(())
}
