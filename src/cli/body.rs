//! The flags that describe a new message, and where its text comes from.

use std::io::{IsTerminal, Read, stdin};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use clap::Args;

use super::{Shell, values};
use crate::error::FaultKind::Invalid;
use crate::mail::{attach, read_file};
use crate::model::{Draft, Priority};
use crate::{files, limits, platform, text};

#[derive(Args)]
pub struct Content {
    /// The text, as one argument
    #[arg(long, short, value_name = "TEXT", allow_hyphen_values = true, value_parser = values::text, conflicts_with = "file")]
    message: Option<String>,
    /// Read the text from a file, or from stdin with -
    #[arg(long, short, value_name = "FILE")]
    file: Option<PathBuf>,
    /// Send this file with it, or stdin with -. Up to 20, of 20 MiB each
    #[arg(long, value_name = "FILE")]
    attach: Vec<PathBuf>,
    /// One line that sums it up
    #[arg(long, short, value_parser = values::text)]
    subject: Option<String>,
    /// low, normal, high or urgent. Low mail wakes nobody
    #[arg(long, short, value_parser = values::parsed::<Priority>)]
    priority: Option<Priority>,
    /// Drop it if it is not delivered within this time, such as 10m
    #[arg(long, value_name = "TIME", value_parser = values::duration)]
    ttl: Option<Duration>,
    /// A label for the work that it belongs to
    #[arg(long, value_name = "ID", value_parser = values::text)]
    task: Option<String>,
    /// Structured data to go with it
    #[arg(long, value_name = "JSON", allow_hyphen_values = true)]
    data: Option<String>,
    /// Makes a retry safe: the same sender and key give the first message again
    #[arg(long, value_parser = values::text)]
    key: Option<String>,
    /// Send it even if it seems to hold a key or token
    #[arg(long)]
    allow_secret: bool,
}

impl Content {
    /// The text is the words, else the file, else stdin.
    pub fn draft(self, shell: &Shell, words: Vec<String>) -> Result<Draft> {
        let data = self
            .data
            .as_deref()
            .map(serde_json::from_str)
            .transpose()
            .map_err(|error| {
                Invalid.error(
                    format!("--data is not JSON: {error}"),
                    r#"quote it for the shell, as in --data '{"pr": 12}'"#,
                )
            })?;
        let given = (!words.is_empty()).then(|| words.join(" "));
        let (dash, is_bare) = (
            Path::new("-"),
            given.is_none() && self.message.is_none() && self.file.is_none(),
        );
        let takes_stdin = self.attach.iter().any(|it| it == dash);
        let text_is_stdin = given.as_deref().or(self.message.as_deref()) == Some("-")
            || self.file.as_deref() == Some(dash);
        if takes_stdin && text_is_stdin {
            return Err(Invalid.error(
                "stdin cannot be both the text and an attachment",
                "give the text as arguments",
            ));
        }
        let attach = attach::stage_paths(
            &shell.cx,
            &shell.start.dir,
            &self.attach,
            Some(&mut stdin().lock()),
        )?;
        for empty in attach.iter().filter(|it| it.attachment.size == 0) {
            shell.console.remark(&format!(
                "the attachment {} is empty",
                text::line(&empty.attachment.name, 200)
            ));
        }
        let has_stdin = !takes_stdin && platform::stdin_may_have_text();
        let body = match (given, self.message, self.file) {
            _ if is_bare && !attach.is_empty() && !has_stdin => String::new(),
            (Some(_), Some(_), _) | (Some(_), _, Some(_)) => {
                return Err(Invalid.error(
                    "the text is given twice",
                    "use one of: words, --message and --file",
                ));
            }
            (Some(body), ..) | (_, Some(body), _) if body != "-" => {
                if has_stdin {
                    shell
                        .console
                        .remark("stdin was not read, since the text was given as an argument");
                }
                body
            }
            (.., Some(file)) if file != dash => {
                let path = shell.start.dir.join(file);
                let name = path
                    .strip_prefix(".")
                    .unwrap_or(&path)
                    .display()
                    .to_string();
                read(read_file::open(&shell.cx, &path, &name)?, &name)?
            }
            (None, None, None) if data.is_some() && stdin().is_terminal() => String::new(),
            _ => {
                if stdin().is_terminal() {
                    shell.console.remark(
                        "waiting for the text on stdin; end it with Ctrl-D, or cancel with Ctrl-C",
                    );
                }
                read(stdin().lock(), "stdin")?
            }
        };
        let Self {
            subject,
            priority,
            ttl,
            task,
            key,
            allow_secret,
            ..
        } = self;
        Ok(Draft {
            body,
            subject,
            priority,
            ttl,
            task,
            data,
            key,
            allow_secret,
            attach,
            ..Draft::default()
        })
    }
}

fn read(source: impl Read, name: &str) -> Result<String> {
    // UTF-16 with CRLF takes up to four bytes for one of ours.
    let most = 4 * limits::BODY + 2;
    let bytes = files::read_up_to(source, most).map_err(|error| {
        Invalid.error(format!("cannot read {name}: {error}"), "name a text file")
    })?;
    if bytes.len() > most {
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
