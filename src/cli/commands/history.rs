use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use serde_json::{Value, json};

use crate::cli::console::{BAD, Console, DIM, GOOD, NOTABLE, PLAIN};
use crate::cli::table::{Cell, table};
use crate::cli::values::{self, Narrowing};
use crate::cli::{Exit, Shell};
use crate::env::now;
use crate::json::Json;
use crate::mail::attach;
use crate::mail::lookup::{self, Listing};
use crate::mail::trail::{self, Step};
use crate::model::{Filter, Message, Name, Recipient, Status};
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
    pub(super) fn run(self, shell: &Shell) -> Result<Exit> {
        let console = shell.console;
        let show = |message: &Message| {
            let is_unpushed = lookup::is_pushed(&shell.cx, message)? == Some(false);
            let row = |it: &Recipient| {
                [
                    (DIM, "to".to_owned()),
                    (PLAIN, it.name.to_string()),
                    fate(it, is_unpushed),
                ]
            };
            let (steps, mut value) = (
                trail::of(&shell.cx, message)?,
                with_push_state(shell, message)?,
            );
            value["trail"] = steps.json();
            let saved = self
                .save
                .iter()
                .map(|dir| attach::save(&shell.cx, message, &shell.start.dir.join(dir)));
            let saved = saved.collect::<Result<Vec<_>>>()?.concat();
            let saved: Vec<String> = saved
                .iter()
                .map(|it| it.strip_prefix(".").unwrap_or(it).display().to_string())
                .collect();
            if self.save.is_some() {
                value["saved"] = json!(saved);
            }
            let copies = || table(console, None, message.recipients.iter().map(row).collect());
            console.result(&value, || {
                console.messages(std::slice::from_ref(message))
                    + &copies()
                    + &trail_table(console, message, &steps)
                    + &saved
                        .iter()
                        .map(|path| format!("saved {}\n", text::line(path, 4096)))
                        .collect::<String>()
            })
        };
        lookup::show(
            &shell.cx,
            shell.reader(self.mark_read).ok().as_ref(),
            &self.id,
            show,
        )
        .map(|()| Exit::Done)
    }
}

/// Show the conversation that a message is part of
#[derive(Args)]
#[command(after_help = "Example:\n  msg thread k3f9t2mq")]
pub struct Thread {
    /// The id of any message in it, or the start of one
    id: String,
}

impl Thread {
    pub(super) fn run(self, shell: &Shell) -> Result<Exit> {
        let messages = lookup::thread(&shell.cx, &self.id)?;
        let (console, mut values, mut text) = (shell.console, Vec::new(), Vec::new());
        for message in &messages {
            let (steps, mut value) = (trail::of(&shell.cx, message)?, message.json());
            value["trail"] = steps.json();
            values.push(value);
            // The results that a task came with are no part of its thread.
            text.push(
                console.messages(&[Message {
                    results: Vec::new(),
                    ..message.clone()
                }]) + &trail_table(console, message, &steps),
            );
        }
        console
            .result(&values[..], || {
                text.join(if console.is_terminal { "\n" } else { "" })
            })
            .map(|()| Exit::Done)
    }
}

/// When it was sent, and each thing that became of it, with the time of day.
fn trail_table(console: &Console, message: &Message, steps: &[Step]) -> String {
    let row = |time, what, place| {
        [
            (DIM, format!("  {}", text::clock_time(time))),
            (PLAIN, what),
            (DIM, place),
        ]
    };
    let step = |it: &Step| {
        let site = it.event.head.site.iter().map(text::site);
        row(
            it.event.head.time,
            it.what.clone(),
            text::join([format!("on {}", it.machine)].into_iter().chain(site), 2),
        )
    };
    let sent = row(
        message.sent_at,
        format!("sent by {}", message.from),
        format!("on {}", message.machine),
    );
    table(
        console,
        None,
        [sent].into_iter().chain(steps.iter().map(step)).collect(),
    )
}

/// List what you sent, with each recipient's status
#[derive(Args)]
#[command(after_help = "Example:\n  msg sent --to bob --since 1d")]
pub struct Sent {
    /// Only mail to this name
    #[arg(long, value_name = "NAME", value_parser = values::parsed::<Name>)]
    to: Option<Name>,
    #[command(flatten)]
    narrowing: Narrowing,
    /// The latest N; 0 means all
    #[arg(long, short = 'n', value_name = "N", default_value_t = 20)]
    limit: usize,
}

impl Sent {
    pub(super) fn run(self, shell: &Shell) -> Result<Exit> {
        let (actor, now) = (shell.actor()?, now());
        let messages = lookup::sent(
            &shell.cx,
            &actor,
            Filter {
                to: self.to,
                ..self.narrowing.filter(self.limit)
            },
        )?;
        if shell.console.json {
            shell.console.print_json(
                &messages
                    .iter()
                    .map(|it| with_push_state(shell, it))
                    .collect::<Result<Value>>()?,
            )?;
        } else {
            let mut rows = Vec::new();
            for message in &messages {
                let is_unpushed = lookup::is_pushed(&shell.cx, message)? == Some(false);
                for (at, recipient) in message.recipients.iter().enumerate() {
                    let once = |text: String| if at == 0 { text } else { String::new() };
                    let (id, age) = (
                        once(message.id.short().to_owned()),
                        once(text::ago(message.sent_at, now)),
                    );
                    let gist = once(text::line(&message.gist(), 72));
                    rows.push([
                        (NOTABLE, id),
                        (DIM, age),
                        (PLAIN, recipient.name.to_string()),
                        fate(recipient, is_unpushed),
                        (PLAIN, gist),
                    ]);
                }
            }
            shell.console.print(&table(
                shell.console,
                Some(["ID", "SENT", "TO", "STATUS", "MESSAGE"]),
                rows,
            ))?;
        }
        remark_on_length(
            shell,
            messages.len(),
            self.limit,
            &format!("{} has sent nothing that fits", actor.name),
        );
        lookup::sync_failure(&shell.cx).inspect(|why| {
            shell
                .console
                .remark(&format!("the last sync failed: {why}"))
        });
        Ok(Exit::Done)
    }
}

/// Find words in all subjects and bodies
///
/// A message must hold every word. Case and accents do not matter, and punctuation is text. `auth*` matches any ending, and `'"connection refused"'` those words in a row.
#[derive(Args)]
#[command(after_help = "Example:\n  msg search src/auth.rs timeout --from bob --since 7d")]
pub struct Search {
    /// What to look for
    #[arg(allow_negative_numbers = true, value_parser = values::text, required_unless_present_any = ["from", "to", "kind", "task", "since", "until"])]
    words: Vec<String>,
    /// Only mail from this name
    #[arg(long, value_name = "NAME", value_parser = values::parsed::<Name>)]
    from: Option<Name>,
    /// Only mail to this name
    #[arg(long, value_name = "NAME", value_parser = values::parsed::<Name>)]
    to: Option<Name>,
    #[command(flatten)]
    narrowing: Narrowing,
    /// The latest N; 0 means all
    #[arg(long, short = 'n', value_name = "N", default_value_t = 20)]
    limit: usize,
}

impl Search {
    pub(super) fn run(self, shell: &Shell) -> Result<Exit> {
        let filter = Filter {
            from: self.from,
            to: self.to,
            ..self.narrowing.filter(self.limit)
        };
        let (limit, words) = (
            filter.limit.unwrap_or(usize::MAX),
            Some(self.words.join(" ")),
        );
        let mut found = lookup::page(
            &shell.cx,
            Listing {
                filter,
                with: None,
                words,
                awaiting: None,
            },
            limit,
        )?
        .items;
        found.reverse();
        let now = now();
        let first = self
            .words
            .iter()
            .flat_map(|it| it.split_whitespace())
            .next()
            .unwrap_or_default();
        let first = first.trim_matches(['"', '*']).to_lowercase();
        let row = |message: &Message| {
            let line = message
                .subject
                .iter()
                .map(String::as_str)
                .chain(message.body.lines())
                .find(|line| line.to_lowercase().contains(&first));
            let excerpt = line
                .filter(|line| !line.trim().is_empty())
                .map_or_else(|| message.gist(), |line| excerpt_at(line.trim(), &first));
            let route = format!("{} -> {}", message.from, text::join(&message.to, 2));
            [
                (NOTABLE, message.id.short().to_owned()),
                (DIM, text::ago(message.sent_at, now)),
                (PLAIN, route),
                (PLAIN, text::line(&excerpt, 100)),
            ]
        };
        shell.console.result(&found[..], || {
            table(shell.console, None, found.iter().map(row).collect())
        })?;
        remark_on_length(shell, found.len(), self.limit, "no message fits");
        Ok(Exit::Done)
    }
}

/// The line from a little before the word.
fn excerpt_at(line: &str, word: &str) -> String {
    let lower = line.to_lowercase();
    match lower.find(word).map_or(0, |at| lower[..at].chars().count()) {
        ..=50 => line.to_owned(),
        at => std::iter::once('…')
            .chain(line.chars().skip(at - 25).take(120))
            .collect(),
    }
}

pub fn remark_on_length(shell: &Shell, length: usize, limit: usize, when_empty: &str) {
    match length {
        0 if !shell.console.json => shell.console.remark(when_empty),
        1.. if length == limit => shell.console.remark(&format!(
            "these are the latest {limit}; --limit 0 shows all"
        )),
        _ => {}
    }
}

/// The message's JSON, with `pushed`: null where mail is not shared.
pub fn with_push_state(shell: &Shell, message: &Message) -> Result<Value> {
    let mut value = message.json();
    value["pushed"] = json!(lookup::is_pushed(&shell.cx, message)?);
    Ok(value)
}

/// `delivered 3m ago`, and what else there is to say of one copy.
fn fate(recipient: &Recipient, is_unpushed: bool) -> Cell {
    let style = match recipient.status {
        _ if recipient.failed => BAD,
        Status::Pending => NOTABLE,
        Status::Expired | Status::Failed => BAD,
        Status::Retracted => DIM,
        _ => GOOD,
    };
    let parts = [
        (!recipient.withheld || recipient.status != Status::Pending).then(|| {
            recipient.at.map_or(recipient.status.to_string(), |at| {
                format!("{} {}", recipient.status, text::ago(at, now()))
            })
        }),
        recipient.answer.as_ref().map(|id| {
            format!(
                "{} in {}",
                if recipient.failed {
                    "failed"
                } else {
                    "answered"
                },
                id.short()
            )
        }),
        recipient
            .reason
            .as_ref()
            .map(|reason| text::line(reason, 120)),
        (is_unpushed && recipient.status == Status::Pending).then(|| "not yet pushed".to_owned()),
    ];
    (
        style,
        parts.into_iter().flatten().collect::<Vec<_>>().join(", "),
    )
}
