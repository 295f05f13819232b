//! The names that mail is addressed to: agents, people, roles and groups.
//!
//! A [`Name`] is checked when it is parsed, so it is always safe to use in a path. Stored names
//! are read strictly, and typed names leniently.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use crate::error::ErrorKind;
use crate::limits;

/// An address, role or group: short, lowercase ASCII, and safe as a file name everywhere. An
/// address in a linked project is two such names, as in `bob@api`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Name(String);

impl Name {
    /// Parses a list such as `bob,carol`, which must have at least one name.
    pub(crate) fn list(text: &str) -> anyhow::Result<Vec<Self>> {
        let mut names = Vec::new();
        for item in text.split(',') {
            if !item.trim().is_empty() {
                names.push(item.parse()?);
            }
        }
        if names.is_empty() {
            return Err(
                ErrorKind::Invalid.error("no recipient is named", "`msg who` lists everyone")
            );
        }
        Ok(names)
    }

    /// The name as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub(crate) fn human() -> Self {
        Self("human".into())
    }

    /// The sender of notices.
    pub(crate) fn system() -> Self {
        Self("agent-mail".into())
    }

    pub(crate) fn is_human(&self) -> bool {
        self.0 == "human"
    }

    /// This name as an address in a linked project, such as `bob@api`.
    pub(crate) fn at(&self, project: &Self) -> Self {
        Self(format!("{}@{}", self.0, project.0))
    }

    /// Splits `bob@api` into the name `bob` and the project `api`. A local name gives `None`.
    pub(crate) fn split(&self) -> Option<(Self, Self)> {
        let (name, project) = self.0.split_once('@')?;
        Some((Self(name.into()), Self(project.into())))
    }

    /// Whether this is an address in a linked project.
    pub(crate) fn is_linked(&self) -> bool {
        self.0.contains('@')
    }

    /// Whether the name has a fixed meaning, so that nobody may hold it.
    pub(crate) fn is_reserved(&self) -> bool {
        matches!(self.as_str(), "all" | "human" | "agent-mail")
    }

    /// The nearest name to free text, such as a session's title or git's `user.name`. It is `None`
    /// if no valid name is left, or only a reserved one.
    pub(crate) fn slug(text: &str) -> Option<Self> {
        let unaccented: String = text
            .nfkd()
            .filter(|character| !is_combining_mark(*character))
            .collect();
        let words: Vec<&str> = unaccented
            .split(|character: char| !character.is_ascii_alphanumeric() && character != '_')
            .filter(|word| !word.is_empty())
            .collect();
        let mut slug = words.join("-");
        slug.truncate(limits::NAME);

        let name: Self = slug.trim_matches(['-', '_']).parse().ok()?;
        if name.is_reserved() {
            return None;
        }
        Some(name)
    }

    /// A name such as `bob-2`, for a newcomer who finds `bob` taken. A long name is shortened to
    /// make room for the number.
    pub(crate) fn variant(&self, number: u32) -> Self {
        let suffix = format!("-{number}");
        let stem_length = self.0.len().min(limits::NAME - suffix.len());
        let stem = &self.0[..stem_length];
        Self(format!("{stem}{suffix}"))
    }

    /// A name such as `kavo-rimu`, which the seed picks from 41 million.
    pub(crate) fn pronounceable(seed: &[u8; 32]) -> Self {
        let first = pronounceable_word(&seed[..4]);
        let second = pronounceable_word(&seed[4..8]);
        Self(format!("{first}-{second}"))
    }
}

/// One letter for each byte: a consonant, a vowel, a consonant, and so on.
fn pronounceable_word(seed: &[u8]) -> String {
    const CONSONANTS: &[u8] = b"bdfghjklmnprstvz";
    const VOWELS: &[u8] = b"aeiou";

    let mut word = String::new();
    for (position, &byte) in seed.iter().enumerate() {
        let letters = if position % 2 == 0 {
            CONSONANTS
        } else {
            VOWELS
        };
        let letter = letters[usize::from(byte) % letters.len()];
        word.push(char::from(letter));
    }
    word
}

/// Whether the text is a valid name with no `@project`.
fn is_valid(text: &str) -> bool {
    text.len() <= limits::NAME
        && text.starts_with(|first: char| first.is_ascii_alphanumeric())
        && text
            .bytes()
            .all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_'))
        && !is_windows_device(text)
}

/// Windows cannot make a file that has the name of a device.
fn is_windows_device(text: &str) -> bool {
    matches!(
        text.as_bytes(),
        b"con"
            | b"prn"
            | b"aux"
            | b"nul"
            | [b'c', b'o', b'm', b'0'..=b'9']
            | [b'l', b'p', b't', b'0'..=b'9']
    )
}

/// Reads a stored name strictly: it must already be in lowercase.
impl TryFrom<String> for Name {
    type Error = anyhow::Error;

    fn try_from(text: String) -> anyhow::Result<Self> {
        if text.splitn(2, '@').all(is_valid) {
            return Ok(Self(text));
        }

        let shown: String = text.chars().take(2 * limits::NAME).collect();
        let hint = format!(
            "use up to {} letters, digits, - and _, starting with a letter or digit, \
             and no device name such as nul",
            limits::NAME
        );
        Err(ErrorKind::Invalid.error(format!("{shown:?} is not a valid name"), hint))
    }
}

/// Reads a typed name leniently: it may be in any case, and may start with `@`.
impl FromStr for Name {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        let text = text.trim();
        let text = text.strip_prefix('@').unwrap_or(text);
        text.to_ascii_lowercase().try_into()
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn input_is_lowercased_and_paths_are_refused() {
        assert_eq!("@Bob".parse::<Name>().unwrap().as_str(), "bob");
        for bad in [
            "",
            "../x",
            "a/b",
            "-x",
            ".",
            "a b",
            "é",
            "nul",
            "COM1",
            "a@",
            "a@b@c",
            "a@../b",
            &"x".repeat(33),
        ] {
            assert!(bad.parse::<Name>().is_err(), "{bad}");
        }
    }

    #[test]
    fn free_text_becomes_a_name() {
        assert_eq!(Name::slug("José  O'Neil").unwrap().as_str(), "jose-o-neil");
        assert_eq!(Name::slug("山田"), None);
        assert_eq!(Name::slug("All"), None);

        let longest = Name::slug(&"x".repeat(40)).unwrap();
        assert_eq!(longest.variant(12).as_str().len(), 32);
    }
}
