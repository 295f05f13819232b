//! Converting the text of a setting to the type of its field.
//!
//! The text is a default, or has been validated by `kind.rs`, so a conversion never fails.

use std::time::Duration;

use crate::model::{Name, parse_duration};

/// What happens when an agent edits a file that another agent has reserved.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ReserveMode {
    Warn,
    Deny,
    Off,
}

/// A type that a setting can have.
pub trait FromSetting {
    fn from_setting(text: &str) -> Self;
}

impl FromSetting for bool {
    fn from_setting(text: &str) -> Self {
        text == "true"
    }
}

impl FromSetting for u32 {
    fn from_setting(text: &str) -> Self {
        text.parse().unwrap_or(0)
    }
}

impl FromSetting for String {
    fn from_setting(text: &str) -> Self {
        text.to_owned()
    }
}

impl FromSetting for Duration {
    fn from_setting(text: &str) -> Self {
        parse_duration(text).unwrap_or_default()
    }
}

/// A command is split into words as a shell would split it.
impl FromSetting for Vec<String> {
    fn from_setting(text: &str) -> Self {
        shlex::split(text).unwrap_or_default()
    }
}

impl FromSetting for Option<Duration> {
    fn from_setting(text: &str) -> Self {
        if text == "none" {
            None
        } else {
            Some(Duration::from_setting(text))
        }
    }
}

impl FromSetting for Option<String> {
    fn from_setting(text: &str) -> Self {
        if text.is_empty() {
            None
        } else {
            Some(text.to_owned())
        }
    }
}

impl FromSetting for Option<Name> {
    fn from_setting(text: &str) -> Self {
        if text.is_empty() {
            None
        } else {
            text.parse().ok()
        }
    }
}

impl FromSetting for ReserveMode {
    fn from_setting(text: &str) -> Self {
        match text {
            "deny" => Self::Deny,
            "off" => Self::Off,
            _ => Self::Warn,
        }
    }
}
