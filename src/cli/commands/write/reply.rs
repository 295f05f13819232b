//! `msg reply`, which takes its recipient and its thread from the message that it answers.

use anyhow::Result;
use clap::Args;

use crate::cli::arguments::content::ContentFlags;
use crate::cli::arguments::text::body_word;
use crate::cli::arguments::values;
use crate::cli::exit::Exit;
use crate::cli::invocation::Invocation;
use crate::cli::output::confirmation::confirm_sent;
use crate::context::Context;
use crate::mail::{lookup, reply};
use crate::model::{Draft, MessageType};

/// Answer a message
///
/// The holder's reply closes a task as done, unless it has --failed or --open, or is a person's and ends in a question mark. It goes to the task's owner. The owner's reply goes to the present holder.
#[derive(Args)]
#[command(after_help = "Examples:\n  \
    msg reply k3f9t2mq \"The table is in\"\n  \
    msg reply k3f9t2mq --open \"Which table do you mean?\"")]
pub struct Reply {
    /// The message's id or the start of it, or a task's label
    id: String,
    /// The text. Without any, it is read from --file or stdin
    #[arg(value_name = "TEXT", allow_negative_numbers = true, value_parser = body_word)]
    words: Vec<String>,
    #[command(flatten)]
    content: ContentFlags,
    /// Another type than response, which leaves the request open
    #[arg(
        long = "type",
        short = 't',
        value_name = "TYPE",
        value_parser = values::parsed::<MessageType>
    )]
    kind: Option<MessageType>,
    /// Ask for `msg ack`
    #[arg(long)]
    ack: bool,
    /// Say that the task was not done. What waits for it does not start
    #[arg(long, conflicts_with = "kind")]
    failed: bool,
    /// Leave the task open, as for a question about it
    #[arg(long, conflicts_with_all = ["kind", "failed"])]
    open: bool,
}

impl Reply {
    pub fn run(self, cx: &Context, invocation: &Invocation) -> Result<Exit> {
        // The message is looked up first, so that a wrong id fails before anyone types the text.
        lookup::find_message(cx, &self.id)?;
        let actor = invocation.actor(cx)?;
        let draft = Draft {
            kind: self.kind,
            ack: self.ack,
            failed: self.failed,
            open: self.open,
            ..self.content.into_draft(cx, invocation, &self.words)?
        };

        let sent = reply::reply(cx, &actor, &self.id, draft)?;
        confirm_sent(cx, &invocation.console, &sent);
        Ok(Exit::Done)
    }
}
