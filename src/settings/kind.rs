//! The kinds of value that a setting can have, and the validation of each kind.
//!
//! Validation also normalises: `yes` and `on` both become `true`. Only normalised text is kept, so
//! `typed.rs` has one spelling to convert.

use anyhow::{Error, Result};

use super::policy::Policy;
use crate::error::ErrorKind;
use crate::model::{Name, parse_duration};

const MAX_LABEL_BYTES: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Bool,
    Number,
    Duration,
    DurationOrNone,
    /// The label of a machine.
    Label,
    /// The name of an agent or a person.
    Name,
    /// The name or URL of a git remote.
    Remote,
    /// A branch name, or a full ref.
    Branch,
    /// A program and its arguments, quoted as for a shell.
    Command,
    /// Any text, for a shell to run.
    Script,
    OneOf(&'static [&'static str]),
    Policy,
}

impl Kind {
    /// Returns a value as it is stored, if the value is valid. `key_name` is for the error.
    pub fn normalize(self, key_name: &str, value: &str) -> Result<String> {
        let lowercase = value.to_ascii_lowercase();

        match self {
            Self::Bool => match lowercase.as_str() {
                "true" | "on" | "yes" => Ok("true".to_owned()),
                "false" | "off" | "no" => Ok("false".to_owned()),
                _ => Err(invalid_value(key_name, value, "use true or false")),
            },
            Self::Number => match value.parse::<u32>() {
                Ok(number) => Ok(number.to_string()),
                Err(_) => Err(invalid_value(key_name, value, "use a whole number")),
            },
            Self::DurationOrNone if ["none", "off", "never"].contains(&lowercase.as_str()) => {
                Ok("none".to_owned())
            }
            Self::Duration | Self::DurationOrNone => {
                parse_duration(value)?;
                Ok(value.to_owned())
            }
            Self::Name => {
                let name: Name = value.parse()?;
                if name.is_reserved() {
                    return Err(invalid_value(key_name, value, "that name is reserved"));
                }
                Ok(name.to_string())
            }
            Self::OneOf(choices) => {
                if !choices.contains(&lowercase.as_str()) {
                    let hint = format!("use one of: {}", choices.join(", "));
                    return Err(invalid_value(key_name, value, &hint));
                }
                Ok(lowercase)
            }
            Self::Policy => {
                value.parse::<Policy>()?;
                Ok(value.to_owned())
            }
            Self::Label if !is_valid_label(value) => {
                let hint = "use up to 64 letters, digits, -, _ and .";
                Err(invalid_value(key_name, value, hint))
            }
            Self::Remote if !is_valid_remote(value) => {
                let hint = "use the name of a git remote, or a URL";
                Err(invalid_value(key_name, value, hint))
            }
            Self::Branch if !is_valid_branch(value) && key_name == "task.branch" => {
                let hint = "use a name such as night, or origin/night to share it";
                Err(invalid_value(key_name, value, hint))
            }
            Self::Branch if !is_valid_branch(value) => {
                let hint = "use a branch name such as agent-mail, or a full ref such as \
                            refs/agent-mail/main";
                Err(invalid_value(key_name, value, hint))
            }
            Self::Command if shlex::split(value).is_none() => {
                Err(invalid_value(key_name, value, "close its quotes"))
            }
            Self::Label | Self::Remote | Self::Branch | Self::Command | Self::Script => {
                Ok(value.to_owned())
            }
        }
    }
}

fn invalid_value(key_name: &str, value: &str, hint: &str) -> Error {
    ErrorKind::Invalid.error(format!("{value:?} is not a value for {key_name}"), hint)
}

fn is_valid_label(label: &str) -> bool {
    label.len() <= MAX_LABEL_BYTES && has_only_alphanumerics_or(label, "-_.")
}

/// Git would take a remote that starts with a dash for an option.
fn is_valid_remote(remote: &str) -> bool {
    !remote.starts_with('-') && !remote.contains(char::is_control)
}

fn is_valid_branch(branch: &str) -> bool {
    has_only_alphanumerics_or(branch, "-_./")
        && !branch.contains("..")
        && branch.split('/').all(is_valid_ref_component)
}

fn is_valid_ref_component(component: &str) -> bool {
    !component.is_empty()
        && !component.starts_with(['.', '-'])
        && !component.ends_with('.')
        && !component.ends_with(".lock")
}

fn has_only_alphanumerics_or(text: &str, punctuation: &str) -> bool {
    text.chars()
        .all(|character| character.is_ascii_alphanumeric() || punctuation.contains(character))
}
