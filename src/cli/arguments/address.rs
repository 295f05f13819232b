//! The arguments that say who a new message is for, in `send`, `assign` and `ask`.
//!
//! The words of the text are parsed here too, because the first positional argument can be either:
//! it names the recipients, unless `--to` does.

use std::time::Duration;

use anyhow::Result;
use clap::Args;

use super::content::ContentFlags;
use super::text::{body_word, free_text};
use super::values;
use crate::cli::invocation::Invocation;
use crate::context::Context;
use crate::mail::address::is_known_name;
use crate::model::{Draft, Name};

pub struct AddressedDraft {
    pub to: Vec<Name>,
    pub draft: Draft,
}

#[derive(Args)]
pub struct AddressFlags {
    /// Names, groups, all or human, with commas between
    #[arg(
        id = "recipients",
        value_name = "TO",
        required_unless_present = "to",
        allow_negative_numbers = true,
        value_parser = body_word
    )]
    first: Option<String>,
    /// The text. Without any, it is read from --file or stdin
    #[arg(value_name = "TEXT", allow_negative_numbers = true, value_parser = body_word)]
    words: Vec<String>,
    /// The recipients, in place of TO
    #[arg(long, value_name = "TO")]
    to: Vec<String>,
    /// Accept a name that has not joined yet
    #[arg(long)]
    new: bool,
    /// Refuse unless every recipient has a live session on this machine
    #[arg(long)]
    require_active: bool,
    /// Give a request to exactly one of the recipients: one that is free
    #[arg(long)]
    one: bool,
    /// Keep a request unseen until these are done: task labels or ids, with commas between
    #[arg(long, value_name = "TASKS", value_delimiter = ',', value_parser = free_text)]
    after: Vec<String>,
    /// Tell you and your user if a request is still open after this long, such as 2h
    #[arg(long, value_name = "TIME", value_parser = values::duration)]
    due: Option<Duration>,
}

impl AddressFlags {
    /// Parses the recipients, and then reads the message's content.
    pub fn into_draft(
        self,
        cx: &Context,
        invocation: &Invocation,
        content: ContentFlags,
    ) -> Result<AddressedDraft> {
        let mut recipients = self.to;
        let mut words = self.words;
        if let Some(first) = self.first {
            if recipients.is_empty() {
                recipients.push(first);
            } else {
                words.insert(0, first);
            }
        }
        let recipients = recipients.join(",");
        let to = values::addresses(&recipients)?;

        // In `msg send bob carol hello`, carol is probably meant as a recipient.
        if let [first, _, ..] = &words[..]
            && is_known_name(cx, first)
        {
            invocation.console.note(&format!(
                "{first} is a name, but was taken as the text's first word; \
                 for both, write {recipients},{first}"
            ));
        }

        let after = self.after.iter().map(|task| task.trim().to_owned());
        let draft = Draft {
            allow_new: self.new,
            require_active: self.require_active,
            one: self.one,
            after: after.collect(),
            due: self.due,
            ..content.into_draft(cx, invocation, &words)?
        };
        Ok(AddressedDraft { to, draft })
    }
}
