//! `msg show`, which prints one message, its recipients' statuses and its trail.
//!
//! The message is marked read only after it has been printed, and only if it is the reader's.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;
use serde_json::json;

use crate::cli::exit::Exit;
use crate::cli::invocation::Invocation;
use crate::cli::output::console::Console;
use crate::cli::output::delivery::{awaits_push, json_with_push_state, status_cell, trail_table};
use crate::cli::output::message::format_message;
use crate::cli::output::style::{DIM, PLAIN};
use crate::cli::output::table::{Cell, table};
use crate::context::Context;
use crate::json::Json;
use crate::mail::{attach, lookup, trail};
use crate::model::Message;
use crate::text;

/// Show one message whole, with what became of it
#[derive(Args)]
#[command(after_help = "Example:\n  msg show k3f9t2mq")]
pub struct Show {
    /// The message's id, or the start of it
    id: String,
    /// Mark it read even when you look at an agent's mail from a terminal
    #[arg(long)]
    mark_read: bool,
    /// Copy its attachments into this folder. Nothing is overwritten
    #[arg(long, value_name = "DIR")]
    save: Option<PathBuf>,
}

impl Show {
    pub fn run(self, cx: &Context, invocation: &Invocation) -> Result<Exit> {
        // A caller whose name cannot be found may still look. Nothing is marked then.
        let reader = invocation.reader(cx, self.mark_read).ok();

        lookup::show_message(cx, reader.as_ref(), &self.id, |message| {
            self.save_and_print(cx, invocation, message)
        })?;
        Ok(Exit::Done)
    }

    fn save_and_print(
        &self,
        cx: &Context,
        invocation: &Invocation,
        message: &Message,
    ) -> Result<()> {
        let console = &invocation.console;
        let awaits_push = awaits_push(cx, message)?;
        let steps = trail::steps(cx, message)?;
        let mut value = json_with_push_state(cx, message)?;
        value["trail"] = steps.json();

        let mut saved = Vec::new();
        if let Some(folder) = &self.save {
            saved = save_attachments(cx, message, &invocation.dir.join(folder))?;
            value["saved"] = json!(saved);
        }
        if console.wants_json {
            return console.print_json(&value);
        }

        let mut out = format_message(console, message);
        out += &recipients_table(console, message, awaits_push);
        out += &trail_table(console, message, &steps);
        for path in &saved {
            out += &format!("saved {}\n", text::line(path, 4096));
        }
        console.print(&out)
    }
}

/// Returns the paths of the copies, without a leading `./`.
fn save_attachments(cx: &Context, message: &Message, folder: &Path) -> Result<Vec<String>> {
    let mut saved = Vec::new();
    for path in attach::save_attachments(cx, message, folder)? {
        let short_path = path.strip_prefix(".").unwrap_or(&path);
        saved.push(short_path.display().to_string());
    }
    Ok(saved)
}

fn recipients_table(console: &Console, message: &Message, awaits_push: bool) -> String {
    let mut rows = Vec::new();
    for recipient in &message.recipients {
        rows.push([
            Cell::new(DIM, "to"),
            Cell::new(PLAIN, recipient.name.to_string()),
            status_cell(recipient, awaits_push),
        ]);
    }
    table(console, rows)
}
