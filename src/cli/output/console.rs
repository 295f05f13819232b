//! Writing to the caller: data goes to stdout, and notes and errors go to stderr.
//!
//! Only a terminal gets colour. A failure to write data is an error, because mail is marked read
//! only once it has been printed. A failure to write to stderr is ignored.
//!
//! Control characters are escaped here in all that is printed, so no command can forget that. A
//! command still escapes foreign text itself, since only it can tell which tags and line breaks are
//! its own.

use std::cell::{OnceCell, RefCell};
use std::ffi::{OsStr, OsString};
use std::fmt::{self, Display};
use std::fs::File;
use std::io::{self, ErrorKind, IsTerminal, Write, stderr, stdout};

use anstyle::Style;
use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::progress;
use super::style::{BAD, BOLD, NOTABLE, PLAIN, STYLE_CODES};
use crate::json::Json;
use crate::{platform, text};

/// How much of a long list is gathered for one write.
const LIST_CHUNK_BYTES: usize = 64 * 1024;

pub struct Console {
    pub wants_json: bool,
    /// Whether stdout is a terminal.
    pub is_terminal: bool,
    wants_colour: bool,
    stdout: OnceCell<File>,
    /// Why the command will not exit 0, in the form that a program reads.
    failure: RefCell<Option<Value>>,
}

impl Console {
    pub fn new(wants_json: bool) -> Self {
        Self {
            wants_json,
            is_terminal: stdout().is_terminal(),
            wants_colour: environment_allows_colour(),
            stdout: OnceCell::new(),
            failure: RefCell::default(),
        }
    }

    /// Writes to stdout with no buffer, so the text has left this process once this returns.
    pub fn print(&self, text: &str) -> Result<()> {
        if self.wants_colour && self.is_terminal {
            self.write(&escape_around_styles(text))
        } else {
            self.write(&text::controls(text))
        }
    }

    fn write(&self, text: &str) -> Result<()> {
        self.print_bytes(text.as_bytes())
    }

    /// Writes bytes as they are. They must be escaped already, or not go to a terminal.
    pub fn print_bytes(&self, bytes: &[u8]) -> Result<()> {
        progress::erase();
        let mut stdout = self.open_stdout()?;
        stdout.write_all(bytes).context(StdoutFailure)
    }

    fn open_stdout(&self) -> Result<&File> {
        if let Some(file) = self.stdout.get() {
            return Ok(file);
        }
        let file = platform::stdout().context(StdoutFailure)?;
        Ok(self.stdout.get_or_init(|| file))
    }

    pub fn print_json(&self, value: &(impl Json + ?Sized)) -> Result<()> {
        let line = text::json(&value.json())?;
        self.write(&format!("{line}\n"))
    }

    /// Prints one JSON array, and holds only one of its elements at a time.
    pub fn print_json_list(&self, values: impl Iterator<Item = Result<Value>>) -> Result<()> {
        let mut unwritten = "[".to_owned();
        let mut separator = "";
        for value in values {
            unwritten += separator;
            unwritten += &text::json(&value?)?;
            separator = ",";

            if unwritten.len() >= LIST_CHUNK_BYTES {
                self.write(&std::mem::take(&mut unwritten))?;
            }
        }
        self.write(&format!("{unwritten}]\n"))
    }

    /// Prints the value with `--json`, and otherwise the text.
    pub fn print_result(
        &self,
        value: &(impl Json + ?Sized),
        text: impl FnOnce() -> String,
    ) -> Result<()> {
        if self.wants_json {
            self.print_json(value)
        } else {
            self.print(&text())
        }
    }

    /// Styles text that is meant for stdout.
    pub fn paint(&self, style: Style, text: impl Display) -> String {
        if self.wants_colour && self.is_terminal {
            format!("{style}{text}{style:#}")
        } else {
            text.to_string()
        }
    }

    pub fn note(&self, text: &str) {
        self.print_labelled(NOTABLE, "note", text);
    }

    pub fn notes(&self, texts: &[String]) {
        for text in texts {
            self.note(text);
        }
    }

    /// Prints a note that a program which reads the JSON has no use for.
    pub fn note_unless_json(&self, text: &str) {
        if !self.wants_json {
            self.note(text);
        }
    }

    /// Says that a list is empty, or that `--limit` may have cut it short.
    pub fn note_list_length(&self, length: usize, limit: usize, when_empty: &str) {
        if length == 0 {
            self.note_unless_json(when_empty);
        } else if length == limit {
            self.note(&format!(
                "these are the latest {limit}; --limit 0 shows all"
            ));
        }
    }

    pub fn error(&self, message: &str, hint: Option<&str>) {
        self.print_labelled(BAD, "error", message);
        if let Some(hint) = hint {
            self.print_labelled(BOLD, "hint", hint);
        }
    }

    fn print_labelled(&self, style: Style, label: &str, text: &str) {
        progress::erase();
        let has_colour = self.wants_colour && stderr().is_terminal();
        let style = if has_colour { style } else { PLAIN };

        let line = format!("{style}{label}:{style:#} {}\n", text::block(text));
        let _ = stderr().write_all(line.as_bytes());
    }

    /// Keeps the reason for a failure, for [`Self::print_failure`]. `details` must have a `code`.
    pub fn record_failure(&self, details: Value) {
        self.failure.replace(Some(details));
    }

    /// With `--json`, prints why the command has failed. Programs look for this on the last line of
    /// stderr, so nothing may be printed afterwards.
    pub fn print_failure(&self) {
        let recorded = self.failure.take();
        let details = recorded.unwrap_or_else(|| json!({ "code": "failed" }));

        if self.wants_json
            && let Ok(line) = text::json(&details)
        {
            let _ = stderr().write_all(format!("{line}\n").as_bytes());
        }
    }
}

/// Escapes control characters, except in the sequences with which [`Console::paint`] sets a style.
fn escape_around_styles(painted: &str) -> String {
    const SEQUENCE_START: &str = "\x1b[";

    let mut pieces = painted.split(SEQUENCE_START);
    let mut escaped = text::controls(pieces.next().unwrap_or_default());
    for piece in pieces {
        if STYLE_CODES.iter().any(|code| piece.starts_with(code)) {
            escaped += SEQUENCE_START;
        } else {
            escaped += &text::controls(SEQUENCE_START);
        }
        escaped += &text::controls(piece);
    }
    escaped
}

fn environment_allows_colour() -> bool {
    let is_turned_off = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
    let is_dumb_terminal = std::env::var_os("TERM").is_some_and(|term| term == "dumb");
    !is_turned_off && !is_dumb_terminal
}

/// Marks an error as a failure to write to stdout.
#[derive(Debug)]
struct StdoutFailure;

impl Display for StdoutFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("cannot write the output")
    }
}

/// Whether the error is that the reader of stdout has gone. Other broken pipes do not count.
pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    let Some(cause) = error.downcast_ref::<io::Error>() else {
        return false;
    };
    error.is::<StdoutFailure>() && cause.kind() == ErrorKind::BrokenPipe
}

/// Prints a usage error, or the help that clap reports as one.
pub fn print_usage(error: &clap::Error, arguments: &[OsString]) {
    // clap quotes an argument as it was given, so clap may print only if all arguments are plain.
    if !error.use_stderr() || arguments.iter().all(|word| is_plain(word)) {
        let _ = error.print();
    } else {
        let _ = stderr().write_all(text::block(&error.to_string()).as_bytes());
    }
}

fn is_plain(argument: &OsStr) -> bool {
    let word = argument.to_string_lossy();
    text::block(&word) == word
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cli::output::style::{DIM, GOOD};

    #[test]
    fn our_styles_reach_a_terminal_and_no_other_sequence_does() {
        for style in [BOLD, DIM, GOOD, NOTABLE, BAD] {
            assert_eq!(
                escape_around_styles(&format!("{style}a\x1b[2J\x1b[8m\u{9b}{style:#}")),
                format!("{style}a\\x1b[2J\\x1b[8m\\x9b{style:#}")
            );
        }
    }
}
