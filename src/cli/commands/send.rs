use anyhow::Result;
use clap::Args;
use serde_json::json;

use crate::agents::who;
use crate::cli::body::Content;
use crate::cli::console::NOTABLE;
use crate::cli::{Exit, Shell, Start, values};
use crate::json::Json;
use crate::mail::{address, drop_off, forward, lookup, reply, send};
use crate::model::{self, Draft, MessageType, Name};
use crate::share::publish::Sent;
use crate::text;
use crate::worker::upkeep;

/// Who a new message is for, and its words.
#[derive(Args)]
pub struct Address {
    /// Names, groups, all or human, with commas between
    #[arg(id = "recipients", value_name = "TO", required_unless_present = "to", allow_negative_numbers = true, value_parser = values::body_word)]
    first: Option<String>,
    /// The text. Without any, it is read from --file or stdin
    #[arg(value_name = "TEXT", allow_negative_numbers = true, value_parser = values::body_word)]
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
    #[arg(long, value_name = "TASKS", value_delimiter = ',', value_parser = values::text)]
    after: Vec<String>,
    /// Tell you and your user if a request is still open after this long, such as 2h
    #[arg(long, value_name = "TIME", value_parser = values::duration)]
    due: Option<std::time::Duration>,
}

impl Address {
    pub fn with(mut self, content: Content, shell: &Shell) -> Result<(Vec<Name>, Draft)> {
        match self.first {
            Some(first) if self.to.is_empty() => self.to.push(first),
            Some(first) => self.words.insert(0, first),
            None => {}
        }
        let to = values::addresses(&self.to.join(","))?;
        if let [first, _, ..] = &self.words[..]
            && address::is_a_name(&shell.cx, first)
        {
            let all = format!("{},{first}", self.to.join(","));
            shell.console.remark(&format!(
                "{first} is a name, but was taken as the text's first word; for both, write {all}"
            ));
        }
        let Self {
            new: allow_new,
            require_active,
            one,
            after,
            due,
            words,
            ..
        } = self;
        let after = after.iter().map(|it| it.trim().to_owned()).collect();
        Ok((
            to,
            Draft {
                allow_new,
                require_active,
                one,
                after,
                due,
                ..content.draft(shell, words)?
            },
        ))
    }
}

/// Send a message
///
/// Once it exits 0, the message is kept. It says of each recipient whether it is live or the mail is queued.
#[derive(Args)]
#[command(
    after_help = "Examples:\n  msg send bob \"The schema changed: rebase first\"\n  msg send backend --type request <<'EOF'\n  Please review `src/auth.rs`.\n  EOF"
)]
pub struct Send {
    #[command(flatten)]
    address: Address,
    #[command(flatten)]
    content: Content,
    /// notification (the default), request, response, command or status
    #[arg(long = "type", short = 't', value_name = "TYPE", value_parser = values::parsed::<MessageType>)]
    kind: Option<MessageType>,
    /// Ask each recipient for `msg ack`
    #[arg(long)]
    ack: bool,
    /// Push before exiting, and exit 1 if that fails. The message is kept either way
    #[arg(long)]
    sync: bool,
    /// Leave it at this git remote or URL, with no `msg init` and no fetch. For CI. TO takes only names
    #[arg(long, value_name = "NAME|URL", conflicts_with_all = ["one", "after", "require_active", "key"])]
    remote: Option<String>,
}

impl Send {
    pub(super) fn run(self, start: &Start) -> Result<Exit> {
        if self.remote.is_none() {
            return start.in_store(|shell| self.send(shell));
        }
        let (_scratch, cx) = drop_off::open(&start.dir, start.env.clone())?;
        self.send(&Shell {
            cx,
            console: &start.console,
            start,
        })
    }

    fn send(self, shell: &Shell) -> Result<Exit> {
        let (cx, actor) = (&shell.cx, shell.actor()?);

        let (to, draft) = self.address.with(self.content, shell)?;
        let signal = (self.kind == Some(MessageType::Signal))
            .then(|| draft.body.split_whitespace().next()?.parse().ok())
            .flatten();
        let draft = Draft {
            kind: self.kind,
            ack: self.ack,
            signal,
            ..draft
        };
        if let Some(remote) = &self.remote {
            let Sent { message, .. } = upkeep::run_unrefreshed(&shell.cx, || {
                drop_off::send(cx, (&shell.start.dir, remote), &actor, &to, draft)
            })?;
            let mut value = message.json();
            value["pushed"] = json!(true);
            let line = || {
                format!(
                    "sent {} to {} (waits at the remote)\n",
                    message.id.short(),
                    text::join(&message.to, 50)
                )
            };
            return shell.console.result(&value, line).map(|()| Exit::Done);
        }
        let sent = upkeep::run_unrefreshed(&shell.cx, || {
            send::send(
                cx,
                &actor,
                &to,
                Draft {
                    push_now: self.sync,
                    ..draft
                },
            )
        })?;
        announce(shell, &sent);
        shell
            .console
            .note_failure(json!({ "code": "not_pushed", "id": sent.message.id, "message": sent.remarks.join("; ") }));
        Ok(if self.sync && sent.push_failed {
            Exit::Failed
        } else {
            Exit::Done
        })
    }
}

/// Give someone a task
///
/// It is `send --type request`: it stays open, and is followed up, until a reply closes it as done or failed.
#[derive(Args)]
#[command(
    after_help = "Examples:\n  msg assign bob --task T1 \"Add the login route\"\n  msg assign workers --one --task T2 --after T1 --due 2h \"Test it\""
)]
pub struct Assign {
    #[command(flatten)]
    address: Address,
    #[command(flatten)]
    content: Content,
    /// Push before exiting, and exit 1 if that fails. The task is kept either way
    #[arg(long)]
    sync: bool,
}

impl Assign {
    pub(super) fn run(self, shell: &Shell) -> Result<Exit> {
        let Self {
            address,
            content,
            sync,
        } = self;
        Send {
            address,
            content,
            kind: Some(MessageType::Request),
            ack: false,
            sync,
            remote: None,
        }
        .send(shell)
    }
}

/// Answer a message
///
/// A reply closes a request, as done or with --failed as failed. The answer to a forwarded one goes to whoever first asked.
#[derive(Args)]
#[command(after_help = "Example:\n  msg reply k3f9t2mq \"Done: see commit 4e1c\"")]
pub struct Reply {
    /// The message's id, or the start of it
    id: String,
    /// The text. Without any, it is read from --file or stdin
    #[arg(value_name = "TEXT", allow_negative_numbers = true, value_parser = values::body_word)]
    words: Vec<String>,
    #[command(flatten)]
    content: Content,
    /// Another type than response, which leaves the request open
    #[arg(long = "type", short = 't', value_name = "TYPE", value_parser = values::parsed::<MessageType>)]
    kind: Option<MessageType>,
    /// Ask for `msg ack`
    #[arg(long)]
    ack: bool,
    /// Say that the task was not done. What waits for it does not start
    #[arg(long, conflicts_with = "kind")]
    failed: bool,
}

impl Reply {
    pub(super) fn run(self, shell: &Shell) -> Result<Exit> {
        // Looked up first, so that a wrong id fails before the text is waited for.
        let (original, actor) = (lookup::message(&shell.cx, &self.id)?, shell.actor()?);
        let draft = Draft {
            kind: self.kind,
            ack: self.ack,
            failed: self.failed,
            ..self.content.draft(shell, self.words)?
        };
        announce(
            shell,
            &reply::reply(&shell.cx, &actor, original.id.as_str(), draft)?,
        );

        Ok(Exit::Done)
    }
}

/// Pass a message on
///
/// With an open request goes the duty to answer it, and the answer goes to whoever first asked.
#[derive(Args)]
#[command(after_help = "Example:\n  msg forward k3f9t2mq carol")]
pub struct Forward {
    /// The message's id, or the start of it
    id: String,
    /// Names or groups, with commas between
    to: String,
    /// Accept a name that has not joined yet
    #[arg(long)]
    new: bool,
}

impl Forward {
    pub(super) fn run(self, shell: &Shell) -> Result<Exit> {
        announce(
            shell,
            &forward::forward(
                &shell.cx,
                &shell.actor()?,
                &self.id,
                &values::addresses(&self.to)?,
                self.new,
            )?,
        );
        Ok(Exit::Done)
    }
}

/// Pause, resume or abort an agent
///
/// Pause and abort deny its next tool call and end its turn. A pause lasts until a resume, a prompt from its user, or the end of its --ttl.
#[derive(Args)]
#[command(after_help = "Example:\n  msg signal bob pause \"main is broken\"")]
pub struct Signal {
    /// Names, groups or all, with commas between
    to: String,
    /// pause, resume or abort
    #[arg(value_parser = values::parsed::<model::Signal>)]
    signal: model::Signal,
    /// Why. The agent and its user both see it
    #[arg(value_parser = values::text)]
    reason: Vec<String>,
    /// End a pause by itself after this long, or drop an abort that has not arrived by then
    #[arg(long, value_name = "TIME", value_parser = values::duration)]
    ttl: Option<std::time::Duration>,
}

impl Signal {
    pub(super) fn run(self, shell: &Shell) -> Result<Exit> {
        let draft = Draft {
            signal: Some(self.signal),
            body: self.reason.join(" "),
            ttl: self.ttl,
            ..Draft::default()
        };
        announce(
            shell,
            &upkeep::run_unrefreshed(&shell.cx, || {
                send::send(
                    &shell.cx,
                    &shell.actor()?,
                    &values::addresses(&self.to)?,
                    draft,
                )
            })?,
        );
        Ok(Exit::Done)
    }
}

/// The message is sent, so nothing here may fail the command: its caller would send it again.
fn announce(shell: &Shell, sent: &Sent) {
    let (cx, message) = (&shell.cx, &sent.message);
    let printed = if shell.console.json {
        super::history::with_push_state(shell, message).and_then(|mut value| {
            for (at, is_live) in who::live_recipients(cx, message)?.into_iter().enumerate() {
                value["recipients"][at]["live"] = json!(is_live);
            }
            shell.console.print_json(&value)
        })
    } else {
        shell.console.print(&format!("{}\n", summary(shell, sent)))
    };
    if printed.is_err() {
        shell.console.remark(&format!(
            "{} was sent, but that could not be printed",
            message.id.short()
        ));
    }
    sent.remarks
        .iter()
        .for_each(|remark| shell.console.remark(remark));
}

pub fn summary(shell: &Shell, sent: &Sent) -> String {
    let (cx, message) = (&shell.cx, &sent.message);
    format!(
        "sent {} to {}",
        shell.console.paint(NOTABLE, message.id.short()),
        reply::confirmation(cx, message)
    )
}
