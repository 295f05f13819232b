//! Free text that starts with a dash, such as "- fix the tests", which clap would take for a flag.
//!
//! No flag has a space in its name. So [`protect_text`] puts a marker in front of such an argument
//! before clap sees it, and the parsers here take the marker off again. Every argument that holds
//! free text must use one of these parsers.

use std::ffi::OsString;

/// No real argument can hold this character.
const MARKER: char = '\0';

/// Marks the arguments that are text but look like flags. After `--`, clap needs no such help.
pub fn protect_text(arguments: &[OsString]) -> Vec<OsString> {
    let mut protected = arguments.to_vec();
    for argument in protected.iter_mut().take_while(|word| **word != "--") {
        if let Some(word) = argument.to_str()
            && is_text_with_dash(word)
        {
            *argument = format!("{MARKER}{word}").into();
        }
    }
    protected
}

fn is_text_with_dash(word: &str) -> bool {
    // The space may be in a flag's value, as in `-C"my folder"` and `--subject="two words"`.
    if !word.starts_with('-') || word.starts_with("-C") {
        return false;
    }
    let flag_name = word.split('=').next().unwrap_or_default();
    flag_name.contains(char::is_whitespace)
}

/// Parses an argument that holds free text.
pub fn free_text(word: &str) -> Result<String, String> {
    Ok(word.trim_start_matches(MARKER).to_owned())
}

/// Parses a positional argument of a command that also has `-m`, `-s` and `-f`.
///
/// There, `-m"two words"` could be text or a flag with its value. Either guess would garble some
/// messages, so the argument is refused.
pub fn body_word(word: &str) -> Result<String, String> {
    if let Some(flag) = possible_short_flag(word) {
        return Err(format!(
            "it could be text or the flag -{flag}; \
             put a space after the flag, or -- before the text"
        ));
    }
    free_text(word)
}

/// The letter of the flag that a marked argument could be, with a value joined to it.
fn possible_short_flag(word: &str) -> Option<char> {
    let mut after_dash = word.strip_prefix(MARKER)?.chars().skip(1);
    let letter = after_dash.next()?;
    let next = after_dash.next()?;

    if matches!(letter, 'm' | 's' | 'f') && !next.is_whitespace() {
        Some(letter)
    } else {
        None
    }
}
