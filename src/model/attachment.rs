//! A file that goes with a message. Its bytes are in `part` events, and the message names those by their hashes.

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::{Id, check_line};
use crate::error::FaultKind::Invalid;
use crate::limits;

/// Bytes in the name of an attachment's file.
const FILE_NAME: usize = 100;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attachment {
    /// The sender's text, which is never used as a path.
    pub name: String,
    pub size: u64,
    pub parts: Vec<Id>,
    /// Where it can be read on this machine, once all its parts have come.
    #[serde(skip)]
    pub path: Option<PathBuf>,
}

/// A file that is about to be sent.
#[derive(Clone, Debug)]
pub struct Staged {
    pub attachment: Attachment,
    /// A copy of our own, which has no name. The sender's file may go on changing.
    pub copy: Arc<File>,
    /// The kind of secret that it seems to hold.
    pub secret: Option<&'static str>,
}

impl Attachment {
    /// Stands for its content.
    pub fn key(&self) -> Id {
        Id::of(
            self.parts
                .iter()
                .map(Id::as_str)
                .collect::<String>()
                .as_bytes(),
        )
    }

    /// The end of its name, with nothing that means anything to a shell, a path or an envelope. It is never hidden.
    pub fn file_name(&self) -> String {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.+,@=".contains(c) || is_letter(c);
        let name: String = self
            .name
            .chars()
            .map(|c| if is_plain(c) { c } else { '_' })
            .collect();
        let from = name
            .char_indices()
            .map(|(at, _)| at)
            .find(|at| name.len() - at <= FILE_NAME)
            .unwrap_or(0);
        let guard = if name[from..].starts_with(['.', '-', '@', '+']) || name.is_empty() {
            "_"
        } else {
            ""
        };
        format!("{guard}{}", &name[from..])
    }

    pub(super) fn check(&self) -> Result<()> {
        check_line("attachment's name", Some(&self.name))?;
        check_size("an attachment", self.size)?;
        ensure!(
            self.parts.len() as u64 == self.size.div_ceil(limits::PART as u64),
            "its parts do not fit its size"
        );
        Ok(())
    }
}

/// Hangul's fillers count as letters, and have no shape.
fn is_letter(c: char) -> bool {
    c.is_alphanumeric() && !matches!(c, '\u{115f}' | '\u{1160}' | '\u{3164}' | '\u{ffa0}')
}

pub fn check_size(what: &str, size: u64) -> Result<()> {
    match size > limits::ATTACHMENT {
        true => Err(Invalid.error(
            format!("{what} is over the limit of 20 MiB"),
            "compress it, or send a part of it",
        )),
        false => Ok(()),
    }
}

pub fn check_attachments(count: usize) -> Result<()> {
    match count > limits::ATTACHMENTS {
        true => Err(Invalid.error(
            format!(
                "a message takes {} attachments, not {count}",
                limits::ATTACHMENTS
            ),
            "put them in one archive",
        )),
        false => Ok(()),
    }
}
