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
use crate::cli::output::task::format_task;
use crate::context::Context;
use crate::error::ErrorKind::Invalid;
use crate::json::Json;
use crate::mail::{attach, lookup, trail};
use crate::model::Message;
use crate::tasks::board;
use crate::text;

/// Show one message whole, with what became of it, and open its attachments
#[derive(Args)]
#[command(after_help = "Example:\n  msg show k3f9t2mq")]
pub struct Show {
    /// The message's id or the start of it, or a task's label
    id: String,
    /// Mark it read even when you look at an agent's mail from a terminal
    #[arg(long)]
    mark_read: bool,
    /// Copy its attachments into this folder. Nothing is overwritten
    #[arg(long, value_name = "DIR")]
    save: Option<PathBuf>,
    /// Print only the bytes of one attachment. The first is 0
    #[arg(long, value_name = "N", conflicts_with = "save")]
    print: Option<usize>,
}

impl Show {
    pub fn run(self, cx: &Context, invocation: &Invocation) -> Result<Exit> {
        if let Some(number) = self.print {
            print_attachment(cx, &invocation.console, &self.id, number)?;
            return Ok(Exit::Done);
        }

        // A caller whose name cannot be found may still look. Nothing is marked then.
        let reader = invocation.reader(cx, self.mark_read).ok();

        lookup::show_message(cx, reader.as_ref(), &self.id, |message| {
            // A saved attachment needs no second copy in the store.
            if self.save.is_some() {
                self.save_and_print(cx, invocation, message)
            } else {
                self.save_and_print(cx, invocation, &attach::open(cx, message))
            }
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
        let task = board::of_request(cx, &message.id)?;
        if let Some(task) = &task {
            value["board"] = json!(task);
        }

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
        if let Some(task) = &task {
            out += &format_task(task);
        }
        for path in &saved {
            out += &format!("saved {}\n", text::line(path, 4096));
        }
        console.print(&out)
    }
}

/// The bytes are the sender's and are not escaped, so they never go to a terminal.
fn print_attachment(cx: &Context, console: &Console, id: &str, number: usize) -> Result<()> {
    if console.is_terminal || console.wants_json {
        return Err(Invalid.error(
            "--print writes raw bytes, which suit neither a terminal nor --json",
            "leave out --json, and send the output to a file or a pipe",
        ));
    }
    console.print_bytes(&attach::read_attachment(cx, id, number)?)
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
