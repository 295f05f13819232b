//! `msg release`, which puts a task back on offer or ends reservations.
//!
//! A lone argument is first tried as a task's id. In every other case the arguments are patterns.

use anyhow::Result;
use clap::Args;

use crate::agents::reserve;
use crate::cli::arguments::text::free_text;
use crate::cli::exit::Exit;
use crate::cli::invocation::Invocation;
use crate::context::Context;
use crate::env::resolve;
use crate::mail::release::release;
use crate::text;

/// Release your reservations, or a task
///
/// A task that was assigned with --one goes to the next who is free.
#[derive(Args)]
#[command(after_help = "Examples:\n  \
    msg release 'src/auth/**'\n  \
    msg release k3f9t2mq --note \"needs a database\"")]
pub struct Release {
    /// The patterns as they were reserved, or a task's id or label. Without any, all your reservations
    #[arg(value_name = "GLOB|ID")]
    patterns: Vec<String>,
    /// One line for the task's next holder
    #[arg(long, value_name = "TEXT", requires = "patterns", value_parser = free_text)]
    note: Option<String>,
}

impl Release {
    pub fn run(self, cx: &Context, invocation: &Invocation) -> Result<Exit> {
        let console = &invocation.console;

        if let [id] = &self.patterns[..] {
            let actor = invocation.actor(cx)?;
            if let Some(released) = release(cx, &actor, id, self.note.as_deref())? {
                console.notes(&released.notes);

                let task = &released.message;
                console.print_result(task, || format!("released {}\n", task.id.short()))?;
                return Ok(Exit::Done);
            }
        }

        self.end_reservations(cx, invocation)?;
        Ok(Exit::Done)
    }

    fn end_reservations(&self, cx: &Context, invocation: &Invocation) -> Result<()> {
        let console = &invocation.console;
        let actor = invocation.actor(cx)?;
        let dir = resolve(&invocation.dir)?;

        let ended = reserve::release(cx, &actor, &dir, &self.patterns)?;
        if ended.is_empty() {
            console.note_unless_json("you had no reservations");
        }

        let mut lines = String::new();
        for reservation in &ended {
            lines += &format!("released {}\n", text::line(&reservation.pattern, 256));
        }
        console.print_result(&ended[..], || lines)
    }
}
