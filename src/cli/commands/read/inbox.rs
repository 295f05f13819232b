//! `msg inbox`, which shows pending mail once, or as it comes.
//!
//! The printing is passed to the operation, which marks mail only after it has been printed. When
//! there is no mail, the command lists what the reader may be looking for instead.

use anyhow::Result;
use clap::Args;

use crate::cli::arguments::filter::FilterFlags;
use crate::cli::arguments::values;
use crate::cli::exit::Exit;
use crate::cli::invocation::Invocation;
use crate::cli::output::console::Console;
use crate::cli::output::message::{format_message, open_for_program, print_each, print_fetched};
use crate::context::Context;
use crate::env::now;
use crate::inbox::marking;
use crate::mail::lookup;
use crate::mail::receive::{self, EmptyInboxSummary, Marking, ReceiveOptions};
use crate::model::{Bodies, Filter, Message, Name, Time};
use crate::session::Actor;
use crate::text;
use crate::worker::upkeep;

/// Show your pending mail, and mark it read
///
/// A session with hooks does not need this: its mail arrives by itself.
#[derive(Args)]
#[command(after_help = "Examples:\n  msg inbox\n  msg inbox --all --from alice --since 2h")]
pub struct Inbox {
    /// Mark nothing
    #[arg(long, conflicts_with_all = ["clear", "mark_read"])]
    peek: bool,
    /// Also show earlier mail
    #[arg(long)]
    all: bool,
    /// Also ack what is shown
    #[arg(long)]
    clear: bool,
    /// Print nothing when there is no mail
    #[arg(long, short)]
    quiet: bool,
    /// Go on printing mail as it comes. With --peek, `msg mark-read` marks each once you have dealt with it
    #[arg(long, conflicts_with_all = ["all", "limit"])]
    watch: bool,
    /// Mark it read even when you look at an agent's mail from a terminal
    #[arg(long)]
    mark_read: bool,
    /// Only mail from this name
    #[arg(long, value_name = "NAME", value_parser = values::parsed::<Name>)]
    from: Option<Name>,
    #[command(flatten)]
    filter: FilterFlags,
    /// At most this many
    #[arg(long, short = 'n', value_name = "N")]
    limit: Option<usize>,
}

impl Inbox {
    pub fn run(self, cx: &Context, invocation: &Invocation) -> Result<Exit> {
        let console = &invocation.console;
        let actor = invocation.reader(cx, self.mark_read || self.clear)?;
        if let Some(why) = marking::why_unmarked(cx, &actor)
            && !self.peek
        {
            console.note(why);
        }

        let wanted = ReceiveOptions {
            marking: self.marking(),
            filter: Filter {
                // An inbox may be of any length, so its bodies are loaded as they are printed.
                bodies: Bodies::FirstLine,
                from: self.from,
                ..self.filter.into_filter(self.limit.unwrap_or(0))
            },
            include_earlier: self.all,
            count_fitting: None,
        };
        if self.watch {
            watch(cx, console, &actor, &wanted)?;
            return Ok(Exit::Done);
        }

        let shown = receive::receive(cx, &actor, &wanted, |mail| {
            if mail.is_empty() && self.quiet {
                return Ok(());
            }
            // A listing of all mail opens no attachments.
            if wanted.include_earlier {
                return print_each(console, lookup::load_each(cx, mail));
            }
            print_fetched(cx, console, mail)
        })?;

        if shown == 0 && !self.quiet && !console.wants_json {
            explain_empty_inbox(cx, console, &actor, &wanted.filter)?;
        }
        Ok(Exit::Done)
    }

    fn marking(&self) -> Marking {
        if self.peek {
            Marking::Peek
        } else if self.clear {
            Marking::Ack
        } else {
            Marking::Read
        }
    }
}

/// Prints each message as it comes. With `--json`, each is an object on a line of its own.
fn watch(cx: &Context, console: &Console, actor: &Actor, wanted: &ReceiveOptions) -> Result<()> {
    receive::watch(
        cx,
        actor,
        wanted,
        |listed| print_watched(cx, console, listed),
        // A watch has no end, so the upkeep that ends other commands follows each batch.
        || upkeep::finish(cx),
    )
}

fn print_watched(cx: &Context, console: &Console, listed: &Message) -> Result<()> {
    let Some(message) = lookup::load_listed(cx, listed)? else {
        return Ok(());
    };
    let opened = open_for_program(cx, console, std::slice::from_ref(&message));
    console.print_result(&opened[0], || format_message(console, &message))
}

fn explain_empty_inbox(
    cx: &Context,
    console: &Console,
    actor: &Actor,
    filter: &Filter,
) -> Result<()> {
    let name = &actor.name;
    let now = now();
    let backlog = receive::summarize_empty_inbox(cx, actor, filter)?;

    if backlog.is_name_unknown {
        console.note(&format!("{name} has not joined; `msg who` lists everyone"));
    }
    console.print(&format_backlog(name, &backlog, now))
}

fn format_backlog(name: &Name, backlog: &EmptyInboxSummary, now: Time) -> String {
    let mut out = format!("no new mail for {name}\n");
    if backlog.has_offer {
        out += &format!("a task is on offer; `msg inbox --as {name} --mark-read` takes it\n");
    }
    if !backlog.owed.is_empty() {
        out += &format!("waiting for your answer ({}):\n", text::WAYS_TO_REPLY);
        out += &summary_lines(&backlog.owed, now);
    }
    if !backlog.recent.is_empty() {
        out += "shown earlier (`msg show ID`, or `msg inbox --all`):\n";
        out += &summary_lines(&backlog.recent, now);
    }
    out
}

fn summary_lines(messages: &[Message], now: Time) -> String {
    let mut lines = String::new();
    for message in messages {
        let id = message.id.short();
        let age = text::ago(message.sent_at, now);
        let gist = text::line(&message.gist(), 72);
        lines += &format!("  {id}  {}, {age}: {gist}\n", message.from);
    }
    lines
}
