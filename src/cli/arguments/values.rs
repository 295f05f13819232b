//! Parsers that turn one argument into a typed value.
//!
//! clap prints only an error's text, so each parser for clap puts the hint on the same line.

use std::str::FromStr;
use std::time::Duration;

use anyhow::Result;

use crate::clients::{self, Client};
use crate::env::now;
use crate::error::ErrorKind::Invalid;
use crate::error::one_line;
use crate::model::{Name, Time, parse_duration};

pub fn parsed<T: FromStr<Err = anyhow::Error>>(word: &str) -> Result<T, String> {
    word.parse().map_err(|error| one_line(&error))
}

pub fn duration(word: &str) -> Result<Duration, String> {
    parse_duration(word).map_err(|error| one_line(&error))
}

/// Parses an age such as `2h`, a date, or an RFC 3339 time.
pub fn moment(word: &str) -> Result<Time, String> {
    Time::parse_moment(word, now()).map_err(|error| one_line(&error))
}

/// Parses a time of day such as `07:00`, a duration, or a date and time.
pub fn deadline(word: &str) -> Result<Time, String> {
    Time::parse_deadline(word, now()).map_err(|error| one_line(&error))
}

pub fn client(name: &str) -> Result<&'static Client, String> {
    clients::named(name).map_err(|error| one_line(&error))
}

/// Parses `0.8` or `80%`.
pub fn fraction(word: &str) -> Result<f64, String> {
    let number = match word.strip_suffix('%') {
        Some(percent) => percent.parse::<f64>().map(|percent| percent / 100.0),
        None => word.parse(),
    };

    match number {
        Ok(fraction) if (0.0..=1.0).contains(&fraction) => Ok(fraction),
        _ => Err("progress runs from 0 to 1; write 0.8 or 80%".to_owned()),
    }
}

/// Parses `bob,carol`. A command calls this itself, so a failure is not a usage error.
pub fn addresses(list: &str) -> Result<Vec<Name>> {
    // The shell splits `bob, carol` in two, and `carol` would become the start of the text.
    if list.len() > 1 && list.ends_with(',') {
        return Err(Invalid.error(
            "the recipients end in a comma",
            "write them with no spaces, as in bob,carol",
        ));
    }
    Name::list(list)
}
