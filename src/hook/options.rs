//! The command line of a hook call.
//!
//! Parsing never fails, since an error could drop the user's prompt. Unknown words are ignored:
//! settings that a later version wrote may pass more of them.

use std::ffi::OsString;
use std::fmt::Display;
use std::io::Write;

use crate::clients::{self, Client};
use crate::text;

pub struct Options<'a> {
    /// The words as they were given, for passing on to `msg`.
    pub arguments: &'a [OsString],
    pub client: &'static Client,
    /// Which installed copy of the hook was called.
    pub via: String,
    pub only_alerts: bool,
    explains: bool,
}

impl<'a> Options<'a> {
    pub fn parse(arguments: &'a [OsString]) -> Self {
        let mut options = Self {
            arguments,
            client: clients::DEFAULT,
            via: "init".to_owned(),
            only_alerts: false,
            explains: false,
        };

        let mut words = arguments.iter().map(|word| word.to_string_lossy());
        while let Some(word) = words.next() {
            match &*word {
                "--client" => {
                    let client = words.next().and_then(|name| clients::named(&name).ok());
                    options.client = client.unwrap_or(clients::FOREIGN);
                }
                "--via" => options.via = words.next().unwrap_or_default().into_owned(),
                "--alerts" => options.only_alerts = true,
                "--explain" => options.explains = true,
                _ => {}
            }
        }
        options
    }

    /// Reports a decision on stderr, if `--explain` was given.
    pub fn explain(&self, why: impl Display) {
        if self.explains {
            let why = text::block(&why.to_string());
            let _ = writeln!(std::io::stderr(), "hook-prompt: {why}");
        }
    }
}
