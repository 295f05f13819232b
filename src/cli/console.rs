//! Printing: data to stdout, remarks to stderr, and colour on a terminal only.

use std::cell::{OnceCell, RefCell};
use std::fmt::{self, Display};
use std::fs::File;
use std::io::{IsTerminal, Write, stderr, stdout};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use anstyle::{AnsiColor, Style};
use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::context::OnProgress;
use crate::env::now;
use crate::json::Json;
use crate::model::{Author, Id, Message, MessageType, Priority, Time};
use crate::{platform, text};

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const PLAIN: Style = Style::new();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const NOTABLE: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default().bold();

/// Whether a progress line is on the screen, and must be wiped before anything else is printed.
static IS_PROGRESS_SHOWN: AtomicBool = AtomicBool::new(false);

/// Marks an error as a failure to write to stdout.
#[derive(Debug)]
pub struct Unprintable;

impl Display for Unprintable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("cannot write the output")
    }
}

pub struct Console {
    pub json: bool,
    pub is_terminal: bool,
    wants_colour: bool,
    out: OnceCell<File>,
    /// Why the command has failed or timed out, for a program.
    failure: RefCell<Option<Value>>,
}

impl Console {
    pub fn new(json: bool) -> Self {
        let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
        let wants_colour =
            !is_set("NO_COLOR") && std::env::var_os("TERM").is_none_or(|term| term != "dumb");
        Self {
            json,
            is_terminal: stdout().is_terminal(),
            wants_colour,
            out: OnceCell::new(),
            failure: RefCell::default(),
        }
    }

    /// Unbuffered: once this returns, the text has left us.
    pub fn print(&self, text: &str) -> Result<()> {
        wipe_progress();
        let mut out = match self.out.get() {
            Some(out) => out,
            None => platform::stdout()
                .map(|out| self.out.get_or_init(|| out))
                .context(Unprintable)?,
        };
        out.write_all(text.as_bytes()).context(Unprintable)
    }

    pub fn print_json(&self, value: &(impl Json + ?Sized)) -> Result<()> {
        self.print(&format!("{}\n", text::json(&value.json())?))
    }

    /// Prints the value with `--json`, and otherwise the text.
    pub fn result(
        &self,
        value: &(impl Json + ?Sized),
        text: impl FnOnce() -> String,
    ) -> Result<()> {
        if self.json {
            self.print_json(value)
        } else {
            self.print(&text())
        }
    }

    pub fn remark(&self, text: &str) {
        self.tell(NOTABLE, "note", text);
    }

    pub fn error(&self, message: &str, hint: Option<&str>) {
        self.tell(BAD, "error", message);
        hint.inspect(|hint| self.tell(BOLD, "hint", hint));
    }

    /// Notes why the command will not exit 0. `details` has a `code`.
    pub fn note_failure(&self, details: Value) {
        self.failure.replace(Some(details));
    }

    /// For the very end of a command that has failed. With `--json`, the last line of stderr says why.
    pub fn end_in_failure(&self) {
        let details = self
            .failure
            .take()
            .unwrap_or_else(|| json!({ "code": "failed" }));
        if let (true, Ok(line)) = (self.json, text::json(&details)) {
            let _ = stderr().write_all(format!("{line}\n").as_bytes());
        }
    }

    fn tell(&self, style: Style, label: &str, text: &str) {
        wipe_progress();
        let style = if self.wants_colour && stderr().is_terminal() {
            style
        } else {
            PLAIN
        };
        let _ = stderr()
            .write_all(format!("{style}{label}:{style:#} {}\n", text::block(text)).as_bytes());
    }

    pub fn paint(&self, style: Style, text: impl Display) -> String {
        if self.wants_colour && self.is_terminal {
            format!("{style}{text}{style:#}")
        } else {
            text.to_string()
        }
    }

    /// A short job shows none. In a log, a long one shows a line now and then.
    pub fn on_progress(&self) -> Option<OnProgress> {
        static SHOWN: AtomicUsize = AtomicUsize::new(0);
        static IS_TERMINAL: LazyLock<bool> = LazyLock::new(|| stderr().is_terminal());
        Some(|doing, done| {
            let step = done
                / if done >= 2000 && *IS_TERMINAL {
                    2000
                } else {
                    20_000
                };
            if SHOWN.swap(step, Ordering::Relaxed) == step || step == 0 {
                return;
            }
            IS_PROGRESS_SHOWN.store(*IS_TERMINAL, Ordering::Relaxed);
            let (start, end) = if *IS_TERMINAL {
                ("\r\x1b[K", "")
            } else {
                ("", "\n")
            };
            let _ = write!(stderr(), "{start}{doing}: {done} events{end}");
        })
    }

    /// Whole messages. An agent reads the same envelopes as in its prompt.
    pub fn messages(&self, messages: &[Message]) -> String {
        let now = now();
        match self.is_terminal {
            true => messages
                .iter()
                .map(|message| self.for_person(message, now))
                .collect::<Vec<_>>()
                .join("\n"),
            false => messages
                .iter()
                .map(|message| text::envelope(message, None, now))
                .collect(),
        }
    }

    /// Each line of a sender's is set behind a bar, so that none can pass for a heading.
    fn for_person(&self, message: &Message, now: Time) -> String {
        let facts = [
            Some(format!(
                "{}, {}",
                text::clock_time(message.sent_at),
                text::ago(message.sent_at, now)
            )),
            (message.by == Author::Person).then(|| "by a person".to_owned()),
            message.remote.then(|| format!("on {}", message.machine)),
            (message.kind != MessageType::Notification).then(|| {
                message
                    .signal
                    .map_or(message.kind.to_string(), |it| it.to_string())
            }),
            message
                .forwarded_from
                .as_ref()
                .map(|name| format!("forwarded from {name}")),
            message
                .reply_to
                .as_ref()
                .map(|id| format!("re {}", id.short())),
            message.ack_required.then(|| "wants an ack".to_owned()),
            (!message.after.is_empty()).then(|| {
                format!(
                    "after {}",
                    text::join(message.after.iter().map(Id::short), 6)
                )
            }),
            message
                .due
                .map(|due| format!("due {}", text::clock_time(due))),
            message
                .earlier
                .as_ref()
                .map(|it| format!("earlier, {}", text::line(it, 300))),
        ];
        let flags = [
            (message.priority != Priority::Normal).then(|| message.priority.as_str()),
            message.retracted.then_some("retracted"),
            message.failed.then_some("failed"),
        ];
        let mut out = format!(
            "{}  {} → {}  {}{}\n",
            self.paint(NOTABLE, message.id.short()),
            self.paint(BOLD, &message.from),
            text::join(&message.to, 6),
            self.paint(
                DIM,
                facts.into_iter().flatten().collect::<Vec<_>>().join(" · ")
            ),
            flags
                .into_iter()
                .flatten()
                .map(|flag| format!(
                    "  {}",
                    self.paint(if flag == "low" { DIM } else { BAD }, flag)
                ))
                .collect::<String>(),
        );
        let subject = message
            .subject
            .iter()
            .map(|subject| self.paint(BOLD, text::block(subject)));
        let task = message
            .task
            .iter()
            .map(|task| self.paint(DIM, format!("task: {}", text::block(task))));
        let data = message
            .data
            .iter()
            .map(|data| self.paint(DIM, format!("data: {}", text::block(&data.to_string()))));
        for line in subject
            .chain(text::block(&message.body).lines().map(str::to_owned))
            .chain(task)
            .chain(data)
        {
            out += &format!("{} {line}\n", self.paint(DIM, "│"));
        }
        for it in &message.attachments {
            let place = it.path.as_ref().map_or("not all here yet".into(), |path| {
                text::line(&path.to_string_lossy(), 4096)
            });
            out += &format!(
                "  attached: {} ({})  {}\n",
                it.file_name(),
                text::size(it.size),
                self.paint(DIM, place)
            );
        }
        for result in &message.results {
            out += &format!(
                "  the result of an earlier task:\n{}",
                self.for_person(result, now)
            );
        }
        out
    }
}

fn wipe_progress() {
    if IS_PROGRESS_SHOWN.swap(false, Ordering::Relaxed) {
        let _ = write!(stderr(), "\r\x1b[K");
    }
}
