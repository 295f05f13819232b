//! `msg sent`, which prints a row for each recipient of each message that the actor has sent.

use anyhow::Result;
use clap::Args;

use crate::cli::arguments::filter::FilterFlags;
use crate::cli::arguments::values;
use crate::cli::exit::Exit;
use crate::cli::invocation::Invocation;
use crate::cli::output::console::Console;
use crate::cli::output::delivery::{awaits_push, json_with_push_state, status_cell};
use crate::cli::output::style::{DIM, NOTABLE, PLAIN};
use crate::cli::output::table::{Cell, table_with_heading};
use crate::context::Context;
use crate::env::now;
use crate::mail::lookup;
use crate::model::{Bodies, Filter, Message, Name};
use crate::text;

/// List what you sent, with each recipient's status
#[derive(Args)]
#[command(after_help = "Example:\n  msg sent --to bob --since 1d")]
pub struct Sent {
    /// Only mail to this name
    #[arg(long, value_name = "NAME", value_parser = values::parsed::<Name>)]
    to: Option<Name>,
    #[command(flatten)]
    filter: FilterFlags,
    /// The latest N; 0 means all
    #[arg(long, short = 'n', value_name = "N", default_value_t = 20)]
    limit: usize,
}

impl Sent {
    pub fn run(self, cx: &Context, invocation: &Invocation) -> Result<Exit> {
        let console = &invocation.console;
        let actor = invocation.actor(cx)?;
        let filter = Filter {
            to: self.to,
            bodies: Bodies::FirstLine,
            ..self.filter.into_filter(self.limit)
        };
        let messages = lookup::sent_by(cx, &actor, filter)?;

        if console.wants_json {
            print_json(cx, console, &messages)?;
        } else {
            print_table(cx, console, &messages)?;
        }

        let when_empty = format!("{} has sent nothing that fits", actor.name);
        console.note_list_length(messages.len(), self.limit, &when_empty);
        if let Some(why) = lookup::sync_failure(cx) {
            console.note(&format!("the last sync failed: {why}"));
        }
        Ok(Exit::Done)
    }
}

fn print_json(cx: &Context, console: &Console, messages: &[Message]) -> Result<()> {
    let whole_messages = lookup::load_each(cx, messages);
    console.print_json_list(whole_messages.map(|message| json_with_push_state(cx, &message?)))
}

fn print_table(cx: &Context, console: &Console, messages: &[Message]) -> Result<()> {
    let now = now();
    let mut rows = Vec::new();

    for message in messages {
        let awaits_push = awaits_push(cx, message)?;
        let mut id = message.id.short().to_owned();
        let mut age = text::ago(message.sent_at, now);
        let mut gist = text::line(&message.gist(), 72);

        // The first recipient's row takes those three, and leaves them empty for the other rows.
        for recipient in &message.recipients {
            rows.push([
                Cell::new(NOTABLE, std::mem::take(&mut id)),
                Cell::new(DIM, std::mem::take(&mut age)),
                Cell::new(PLAIN, recipient.name.to_string()),
                status_cell(recipient, awaits_push),
                Cell::new(PLAIN, std::mem::take(&mut gist)),
            ]);
        }
    }

    let heading = ["ID", "SENT", "TO", "STATUS", "MESSAGE"];
    console.print(&table_with_heading(console, heading, rows))
}
