//! Turning arguments into typed values, with errors that carry their hint.

use std::ffi::OsString;
use std::str::FromStr;
use std::time::Duration;

use anyhow::Result;
use clap::Args;

use crate::error::FaultKind::Invalid;
use crate::error::one_line;
use crate::model::{Filter, MessageType, Name, Time, parse_duration};

/// No real argument can hold this.
const PROTECTED: char = '\0';

/// Marks arguments such as "- fix the tests" as text. No flag has a space in its name.
pub fn protect_text(arguments: &[OsString]) -> Vec<OsString> {
    let is_text = |word: &str| {
        word.starts_with('-')
            && !word.starts_with("-C")
            && word
                .split('=')
                .next()
                .is_some_and(|name| name.contains(char::is_whitespace))
    };
    let protect = |word: &OsString| {
        word.to_str()
            .filter(|word| is_text(word))
            .map_or(word.clone(), |word| format!("{PROTECTED}{word}").into())
    };
    let (before, after) = arguments.split_at(
        arguments
            .iter()
            .position(|word| word == "--")
            .unwrap_or(arguments.len()),
    );
    before
        .iter()
        .map(protect)
        .chain(after.iter().cloned())
        .collect()
}

/// As [`text`], where `-m"two words"` could as well be a flag with its value. Either guess would garble some message.
pub fn body_word(word: &str) -> Result<String, String> {
    let mut letters = word
        .strip_prefix(PROTECTED)
        .unwrap_or_default()
        .chars()
        .skip(1);
    match (letters.next(), letters.next()) {
        (Some(flag @ ('m' | 's' | 'f')), Some(next)) if !next.is_whitespace() => Err(format!(
            "it could be text or the flag -{flag}; put a space after the flag, or -- before the text"
        )),
        _ => text(word),
    }
}

pub fn text(word: &str) -> Result<String, String> {
    Ok(word.trim_start_matches(PROTECTED).to_owned())
}

pub fn parsed<T: FromStr<Err = anyhow::Error>>(word: &str) -> Result<T, String> {
    word.parse().map_err(|error| one_line(&error))
}

pub fn duration(word: &str) -> Result<Duration, String> {
    parse_duration(word).map_err(|error| one_line(&error))
}

pub fn moment(word: &str) -> Result<Time, String> {
    Time::parse_moment(word, crate::env::now()).map_err(|error| one_line(&error))
}

/// `0.8` or `80%`.
pub fn fraction(word: &str) -> Result<f64, String> {
    let part = word.strip_suffix('%').map_or_else(
        || word.parse::<f64>(),
        |percent| percent.parse().map(|it: f64| it / 100.0),
    );
    part.ok()
        .filter(|part| (0.0..=1.0).contains(part))
        .ok_or_else(|| "progress runs from 0 to 1; write 0.8 or 80%".to_owned())
}

/// `bob,carol`.
pub fn addresses(list: &str) -> Result<Vec<Name>> {
    if list.len() > 1 && list.ends_with(',') {
        return Err(Invalid.error(
            "the recipients end in a comma",
            "write them with no spaces, as in bob,carol",
        ));
    }
    Name::list(list)
}

#[derive(Args, Clone)]
pub struct Narrowing {
    /// Only mail of this type
    #[arg(long = "type", value_name = "TYPE", value_parser = parsed::<MessageType>)]
    kind: Option<MessageType>,
    /// Only mail with this task label
    #[arg(long, value_name = "ID", value_parser = text)]
    task: Option<String>,
    /// Only mail sent since then: an age such as 2h, a date, or RFC 3339
    #[arg(long, value_name = "TIME", value_parser = moment)]
    since: Option<Time>,
    /// Only mail sent until then
    #[arg(long, value_name = "TIME", value_parser = moment)]
    until: Option<Time>,
}

impl Narrowing {
    /// A limit of 0 means none.
    pub fn filter(self, limit: usize) -> Filter {
        let Self {
            kind,
            task,
            since,
            until,
        } = self;
        Filter {
            kind,
            task,
            since,
            until,
            limit: (limit > 0).then_some(limit),
            ..Filter::default()
        }
    }
}
