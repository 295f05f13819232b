//! `msg search`, which prints a row for each message that it finds, oldest first.
//!
//! The index does the matching. A row's excerpt is found apart from that, by a plain look for the
//! first word, and is the message's gist where that look finds nothing.

use anyhow::Result;
use clap::Args;

use crate::cli::arguments::filter::FilterFlags;
use crate::cli::arguments::text::free_text;
use crate::cli::arguments::values;
use crate::cli::exit::Exit;
use crate::cli::invocation::Invocation;
use crate::cli::output::console::Console;
use crate::cli::output::style::{DIM, NOTABLE, PLAIN};
use crate::cli::output::table::{Cell, table};
use crate::context::Context;
use crate::env::now;
use crate::json::Json;
use crate::mail::lookup::{self, MessageQuery};
use crate::model::{Bodies, Filter, Message, Name, SearchTerms};
use crate::text;

/// A line is shown from its start if the word begins within this many characters.
const MAX_WORD_OFFSET: usize = 50;

/// Otherwise the excerpt starts this many characters before the word.
const CHARS_BEFORE_WORD: usize = 25;

const MAX_EXCERPT_CHARS: usize = 120;

/// Find words in all subjects and bodies
///
/// A message must hold every word. Case and accents do not matter, and punctuation is text. `auth*` matches any ending, and `'"connection refused"'` those words in a row. `from:bob`, `to:`, `type:`, `task:`, `since:` and `until:` among the words do what the flags do, as in the page's search box.
#[derive(Args)]
#[command(after_help = "Example:\n  msg search src/auth.rs timeout --from bob --since 7d")]
pub struct Search {
    /// What to look for
    #[arg(
        allow_negative_numbers = true,
        value_parser = free_text,
        required_unless_present_any = ["from", "to", "kind", "task", "since", "until"]
    )]
    words: Vec<String>,
    /// Only mail from this name
    #[arg(long, value_name = "NAME", value_parser = values::parsed::<Name>)]
    from: Option<Name>,
    /// Only mail to this name
    #[arg(long, value_name = "NAME", value_parser = values::parsed::<Name>)]
    to: Option<Name>,
    #[command(flatten)]
    filter: FilterFlags,
    /// The latest N; 0 means all
    #[arg(long, short = 'n', value_name = "N", default_value_t = 20)]
    limit: usize,
}

impl Search {
    pub fn run(self, cx: &Context, invocation: &Invocation) -> Result<Exit> {
        let console = &invocation.console;
        let terms = SearchTerms::parse(&self.words.join(" "));
        let query = terms.words();
        let flags = Filter {
            from: self.from,
            to: self.to,
            bodies: Bodies::FirstLine,
            ..self.filter.into_filter(self.limit)
        };
        let filter = terms.narrow(flags, now())?;
        let page_size = filter.limit.unwrap_or(usize::MAX);
        let listing = MessageQuery {
            filter,
            with: None,
            words: Some(query.clone()),
            awaiting: None,
        };

        let mut found = lookup::message_page(cx, listing, page_size)?.items;
        found.reverse();

        let whole_messages = lookup::load_each(cx, &found);
        if console.wants_json {
            console.print_json_list(whole_messages.map(|message| Ok(message?.json())))?;
        } else {
            console.print(&results_table(console, whole_messages, &query)?)?;
        }
        console.note_list_length(found.len(), self.limit, "no message fits");
        Ok(Exit::Done)
    }
}

fn results_table(
    console: &Console,
    messages: impl Iterator<Item = Result<Message>>,
    query: &str,
) -> Result<String> {
    let now = now();
    let word = first_word(query);

    let mut rows = Vec::new();
    for message in messages {
        let message = message?;
        let route = format!("{} -> {}", message.from, text::join(&message.to, 2));
        rows.push([
            Cell::new(NOTABLE, message.id.short()),
            Cell::new(DIM, text::ago(message.sent_at, now)),
            Cell::new(PLAIN, route),
            Cell::new(PLAIN, text::line(&excerpt(&message, &word), 100)),
        ]);
    }
    Ok(table(console, rows))
}

/// The query's first word, in lower case and without quotes or `*`.
fn first_word(query: &str) -> String {
    let word = query.split_whitespace().next().unwrap_or_default();
    word.trim_matches(['"', '*']).to_lowercase()
}

fn excerpt(message: &Message, word: &str) -> String {
    let subject = message.subject.as_deref();
    let mut lines = subject.into_iter().chain(message.body.lines());

    match lines.find(|line| line.to_lowercase().contains(word)) {
        // With no word to look for, the first line matches even if it is blank.
        Some(line) if !line.trim().is_empty() => start_near_word(line.trim(), word),
        _ => message.gist(),
    }
}

/// Drops the start of a long line, so that the word is not cut off with its end.
fn start_near_word(line: &str, word: &str) -> String {
    let lower_case = line.to_lowercase();
    let byte_offset = lower_case.find(word).unwrap_or(0);
    let char_offset = lower_case[..byte_offset].chars().count();
    if char_offset <= MAX_WORD_OFFSET {
        return line.to_owned();
    }

    let rest = line.chars().skip(char_offset - CHARS_BEFORE_WORD);
    let excerpt: String = rest.take(MAX_EXCERPT_CHARS).collect();
    format!("…{excerpt}")
}
