//! The flags that describe a new message, and the reading of its text and attachments.
//!
//! The text comes from the words on the command line, `--message`, `--file` or stdin. A `-` in
//! place of the text or of a path means stdin, which can be read only once.

use std::io::{IsTerminal, Read, stdin};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use clap::Args;
use serde_json::Value;

use super::text::free_text;
use super::values;
use crate::cli::invocation::Invocation;
use crate::cli::output::console::Console;
use crate::context::Context;
use crate::error::ErrorKind::Invalid;
use crate::mail::attach;
use crate::mail::file_access::FileAccess;
use crate::model::{Draft, Priority, Staged};
use crate::{files, limits, platform, text};

const STDIN: &str = "-";

/// The most bytes to read for a body. UTF-16 takes up to four bytes for one of ours, when CRLF
/// becomes a newline, and two more for its byte order mark.
const MAX_ENCODED_BODY: usize = 4 * limits::BODY + 2;

#[derive(Args)]
pub struct ContentFlags {
    /// The text, as one argument
    #[arg(
        long,
        short,
        value_name = "TEXT",
        allow_hyphen_values = true,
        value_parser = free_text,
        conflicts_with = "file"
    )]
    message: Option<String>,
    /// Read the text from a file, or from stdin with -
    #[arg(long, short, value_name = "FILE")]
    file: Option<PathBuf>,
    /// Send this file with it, or stdin with -. Up to 20, of 20 MiB each
    #[arg(long, value_name = "FILE")]
    attach: Vec<PathBuf>,
    /// One line that sums it up
    #[arg(long, short, value_parser = free_text)]
    subject: Option<String>,
    /// low, normal, high or urgent. Low mail wakes nobody
    #[arg(long, short, value_parser = values::parsed::<Priority>)]
    priority: Option<Priority>,
    /// Drop it if it is not delivered within this time, such as 10m
    #[arg(long, value_name = "TIME", value_parser = values::duration)]
    ttl: Option<Duration>,
    /// A label for the work that it belongs to
    #[arg(long, value_name = "ID", value_parser = free_text)]
    task: Option<String>,
    /// Structured data to go with it
    #[arg(long, value_name = "JSON", allow_hyphen_values = true)]
    data: Option<String>,
    /// Makes a retry safe: the same sender and key give the first message again
    #[arg(long, value_parser = free_text)]
    key: Option<String>,
    /// Send it even if it seems to hold a key or token
    #[arg(long)]
    allow_secret: bool,
}

/// Where the command line says that the text is.
#[derive(PartialEq)]
enum TextSource<'a> {
    Argument(String),
    File(&'a Path),
    Stdin,
    Unspecified,
}

impl ContentFlags {
    /// Reads the attachments and the text. `words` is the text that was given without a flag.
    pub fn into_draft(
        self,
        cx: &Context,
        invocation: &Invocation,
        words: &[String],
    ) -> Result<Draft> {
        let data = self.parse_data()?;

        let source = self.text_source(words);
        if source == TextSource::Stdin && self.attaches_stdin() {
            return Err(Invalid.error(
                "stdin cannot be both the text and an attachment",
                "give the text as arguments",
            ));
        }
        let attach = self.stage_attachments(cx, invocation)?;

        if !words.is_empty() && (self.message.is_some() || self.file.is_some()) {
            return Err(Invalid.error(
                "the text is given twice",
                "use one of: words, --message and --file",
            ));
        }
        let body = self.read_body(cx, invocation, source)?;

        Ok(Draft {
            body,
            data,
            attach,
            subject: self.subject,
            priority: self.priority,
            ttl: self.ttl,
            task: self.task,
            key: self.key,
            allow_secret: self.allow_secret,
            ..Draft::default()
        })
    }

    fn parse_data(&self) -> Result<Option<Value>> {
        let Some(data) = &self.data else {
            return Ok(None);
        };

        match serde_json::from_str(data) {
            Ok(value) => Ok(Some(value)),
            Err(error) => Err(Invalid.error(
                format!("--data is not JSON: {error}"),
                r#"quote it for the shell, as in --data '{"pr": 12}'"#,
            )),
        }
    }

    fn text_source(&self, words: &[String]) -> TextSource<'_> {
        let argument = if words.is_empty() {
            self.message.clone()
        } else {
            Some(words.join(" "))
        };

        match (argument, self.file.as_deref()) {
            (Some(text), _) if text == STDIN => TextSource::Stdin,
            (_, Some(path)) if is_stdin(path) => TextSource::Stdin,
            (Some(text), _) => TextSource::Argument(text),
            (None, Some(path)) => TextSource::File(path),
            (None, None) => TextSource::Unspecified,
        }
    }

    fn attaches_stdin(&self) -> bool {
        self.attach.iter().any(|path| is_stdin(path))
    }

    fn stage_attachments(&self, cx: &Context, invocation: &Invocation) -> Result<Vec<Staged>> {
        let mut input = stdin().lock();
        let access = FileAccess::of_this_process(cx);
        let staged =
            attach::stage_paths(cx, &access, &invocation.dir, &self.attach, Some(&mut input))?;

        for file in &staged {
            if file.attachment.size == 0 {
                let name = text::line(&file.attachment.name, 200);
                invocation
                    .console
                    .note(&format!("the attachment {name} is empty"));
            }
        }
        Ok(staged)
    }

    fn read_body(
        &self,
        cx: &Context,
        invocation: &Invocation,
        source: TextSource,
    ) -> Result<String> {
        let console = &invocation.console;
        let stdin_has_text = !self.attaches_stdin() && platform::stdin_may_have_text();

        match source {
            TextSource::Argument(body) => {
                if stdin_has_text {
                    console.note("stdin was not read, since the text was given as an argument");
                }
                Ok(body)
            }
            TextSource::File(path) => read_text_file(cx, &invocation.dir.join(path)),
            TextSource::Stdin => read_stdin(cx, console),
            TextSource::Unspecified => {
                // A message with files or data needs no text, so nobody is made to type one.
                let has_only_files = !self.attach.is_empty() && !stdin_has_text;
                let has_only_data = self.data.is_some() && stdin().is_terminal();
                if has_only_files || has_only_data {
                    Ok(String::new())
                } else {
                    read_stdin(cx, console)
                }
            }
        }
    }
}

fn is_stdin(path: &Path) -> bool {
    path == Path::new(STDIN)
}

fn read_text_file(cx: &Context, path: &Path) -> Result<String> {
    let name = path.strip_prefix(".").unwrap_or(path).display().to_string();
    let file = FileAccess::of_this_process(cx).open_to_send(path, &name)?;
    read_text(file, &name)
}

fn read_stdin(cx: &Context, console: &Console) -> Result<String> {
    FileAccess::of_this_process(cx).check_stdin()?;
    if stdin().is_terminal() {
        console.note("waiting for the text on stdin; end it with Ctrl-D, or cancel with Ctrl-C");
    }
    read_text(stdin().lock(), "stdin")
}

/// Reads and decodes a body. Errors call the source by `name`.
fn read_text(source: impl Read, name: &str) -> Result<String> {
    let bytes = files::read_up_to(source, MAX_ENCODED_BODY).map_err(|error| {
        Invalid.error(format!("cannot read {name}: {error}"), "name a text file")
    })?;
    if bytes.len() > MAX_ENCODED_BODY {
        return Err(Invalid.error(
            "the body is over the limit of 1 MiB",
            "send it as a file, with --attach",
        ));
    }

    text::decode(&bytes).ok_or_else(|| {
        Invalid.error(
            format!("{name} is not UTF-8 text"),
            "convert it to UTF-8, or send it with --attach",
        )
    })
}
