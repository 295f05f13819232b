use anyhow::Result;
use clap::Args;
use serde_json::{Value, json};

use crate::cli::console::{BAD, DIM, GOOD, NOTABLE, PLAIN};
use crate::cli::table::Cell;
use crate::cli::values::{self, Narrowing};
use crate::cli::{Exit, Shell};
use crate::mail::Listing;
use crate::model::Filter;
use crate::model::{Message, Name, Recipient, Status, Time};
use crate::store::database::settle;
use crate::text;

/// Show one message whole, with what became of it
#[derive(Args)]
#[command(after_help = "Example:\n  msg show k3f9t2mq")]
pub struct Show {
    /// The message's id, or the start of it
    id: String,
}

impl Show {
    pub(super) fn run(self, shell: &Shell) -> Result<Exit> {
        let (cx, console) = (&shell.cx, shell.console);
        let messages = [cx.message(&self.id)?];
        let message = &messages[0];
        let is_unpushed = is_unpushed(shell, message)?;
        let rows = message
            .recipients
            .iter()
            .map(|it| [(DIM, "to".to_owned()), (PLAIN, it.name.to_string()), fate(it, is_unpushed)]);
        console.result(&with_push_state(shell, message)?, || {
            console.messages(&messages) + &console.table(None, rows.collect())
        })?;
        if let Some(actor) = shell.actor().ok().filter(|actor| !cx.may_be_subagent(actor)) {
            cx.mark_read(&actor, &messages)?;
        }
        Ok(Exit::Done)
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
        let root = shell.cx.message(&self.id)?.thread;
        let messages = shell.cx.store.messages()?.thread(&root)?;
        shell.console.result(&messages, || shell.console.messages(&messages)).map(|()| Exit::Done)
    }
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
        let (name, now) = (shell.actor()?.name, Time::now());
        settle::refresh(&shell.cx.store)?;
        let filter = Filter { from: Some(name.clone()), to: self.to, ..self.narrowing.filter(self.limit) };
        let messages = shell.cx.store.listings()?.list(&filter)?;
        if shell.console.json {
            shell
                .console
                .print_json(&messages.iter().map(|it| with_push_state(shell, it)).collect::<Result<Vec<_>>>()?)?;
        } else {
            let mut rows = Vec::new();
            for message in &messages {
                let is_unpushed = is_unpushed(shell, message)?;
                for (at, recipient) in message.recipients.iter().enumerate() {
                    let once = |text: String| if at == 0 { text } else { String::new() };
                    let (id, age) = (once(message.id.short().to_owned()), once(text::ago(message.sent_at, now)));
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
            shell.console.print(&shell.console.table(Some(["ID", "SENT", "TO", "STATUS", "MESSAGE"]), rows))?;
        }
        remark_on_length(shell, messages.len(), self.limit, &format!("{name} has sent nothing that fits"));
        if let Some(trouble) = shell.cx.sync_trouble().filter(|_| shell.cx.pushes_mail_branch()) {
            shell.console.remark(&format!("the last sync failed: {}", trouble.why));
        }
        Ok(Exit::Done)
    }
}

/// Find words in all subjects and bodies
///
/// A message must hold every word. Case and accents do not matter, and punctuation is text.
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
        settle::refresh(&shell.cx.store)?;
        let filter = Filter { from: self.from, to: self.to, ..self.narrowing.filter(self.limit) };
        let (limit, words) = (filter.limit.unwrap_or(usize::MAX), Some(self.words.join(" ")));
        let mut found = shell.cx.page(Listing { filter, with: None, words, awaiting: None }, limit)?.items;
        found.reverse();
        let now = Time::now();
        let first = self.words.iter().flat_map(|it| it.split_whitespace()).next().unwrap_or_default().to_lowercase();
        let row = |message: &Message| {
            let line = message
                .subject
                .iter()
                .map(String::as_str)
                .chain(message.body.lines())
                .find(|line| line.to_lowercase().contains(&first));
            let excerpt = line
                .filter(|line| !line.trim().is_empty())
                .map_or_else(|| message.gist(), |line| around(line.trim(), &first));
            let route = format!("{} -> {}", message.from, text::join(&message.to, 2));
            [
                (NOTABLE, message.id.short().to_owned()),
                (DIM, text::ago(message.sent_at, now)),
                (PLAIN, route),
                (PLAIN, text::line(&excerpt, 100)),
            ]
        };
        shell.console.result(&found, || shell.console.table(None, found.iter().map(row).collect()))?;
        remark_on_length(shell, found.len(), self.limit, "no message fits");
        Ok(Exit::Done)
    }
}

/// The line from a little before the word.
fn around(line: &str, word: &str) -> String {
    let lower = line.to_lowercase();
    match lower.find(word).map_or(0, |at| lower[..at].chars().count()) {
        ..=50 => line.to_owned(),
        at => std::iter::once('…').chain(line.chars().skip(at - 25).take(120)).collect(),
    }
}

pub fn remark_on_length(shell: &Shell, length: usize, limit: usize, when_empty: &str) {
    match length {
        0 if !shell.console.json => shell.console.remark(when_empty),
        1.. if length == limit => shell.console.remark(&format!("these are the latest {limit}; --limit 0 shows all")),
        _ => {}
    }
}

fn is_unpushed(shell: &Shell, message: &Message) -> Result<bool> {
    Ok(shell.cx.is_shared() && shell.cx.store.pushed()?.is_unpushed(&message.id)?)
}

/// The message's JSON, with `pushed`: null where mail is not shared.
pub fn with_push_state(shell: &Shell, message: &Message) -> Result<Value> {
    let mut value = serde_json::to_value(message)?;
    value["pushed"] = json!(shell.cx.is_shared().then_some(!is_unpushed(shell, message)?));
    Ok(value)
}

/// `delivered 3m ago`, and what else there is to say of one copy.
fn fate(recipient: &Recipient, is_unpushed: bool) -> Cell {
    let style = match recipient.status {
        Status::Pending => NOTABLE,
        Status::Expired | Status::Failed => BAD,
        Status::Retracted => DIM,
        _ => GOOD,
    };
    let parts =
        [
            Some(recipient.at.map_or(recipient.status.to_string(), |at| {
                format!("{} {}", recipient.status, text::ago(at, Time::now()))
            })),
            recipient.answer.as_ref().map(|id| format!("answered in {}", id.short())),
            recipient.reason.as_ref().map(|reason| text::line(reason, 120)),
            (is_unpushed && recipient.status == Status::Pending).then(|| "not yet pushed".to_owned()),
        ];
    (style, parts.into_iter().flatten().collect::<Vec<_>>().join(", "))
}
