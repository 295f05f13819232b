//! Addresses.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

use crate::error::FaultKind;
use crate::limits;

/// An address, role or group: short, lowercase ASCII, and safe as a file name everywhere. An address in a linked project is two
/// of those, as in `bob@api`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Name(String);

impl Name {
    /// Reads `bob,carol`.
    pub(crate) fn list(text: &str) -> anyhow::Result<Vec<Self>> {
        let names = text
            .split(',')
            .filter(|name| !name.trim().is_empty())
            .map(str::parse)
            .collect::<Result<Vec<_>, _>>()?;
        if names.is_empty() {
            Err(FaultKind::Invalid.error("no recipient is named", "`msg who` lists everyone"))
        } else {
            Ok(names)
        }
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

    /// `bob@api`: a name in another project.
    pub(crate) fn at(&self, project: &Self) -> Self {
        Self(format!("{}@{}", self.0, project.0))
    }

    /// For a name in another project: what it is called there, and that project.
    pub(crate) fn split(&self) -> Option<(Self, Self)> {
        self.0
            .split_once('@')
            .map(|(name, project)| (Self(name.into()), Self(project.into())))
    }

    pub(crate) fn is_linked(&self) -> bool {
        self.0.contains('@')
    }

    /// Whether the name has a fixed meaning, so that nobody may hold it.
    pub(crate) fn is_reserved(&self) -> bool {
        matches!(self.as_str(), "all" | "human" | "agent-mail")
    }

    /// The nearest name to free text, such as a session's title or git's `user.name`.
    pub(crate) fn slug(text: &str) -> Option<Self> {
        let plain: String = text
            .nfkd()
            .filter(|c| !unicode_normalization::char::is_combining_mark(*c))
            .collect();
        let words: Vec<&str> = plain
            .split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
            .filter(|word| !word.is_empty())
            .collect();
        let mut slug = words.join("-");
        slug.truncate(limits::NAME);
        slug.trim_matches(['-', '_'])
            .parse()
            .ok()
            .filter(|name: &Self| !name.is_reserved())
    }

    /// `bob-2`, `bob-3`: for a newcomer who finds `bob` taken.
    pub(crate) fn variant(&self, number: u32) -> Self {
        let suffix = format!("-{number}");
        let keep = self.0.len().min(limits::NAME - suffix.len());
        Self(format!("{}{suffix}", &self.0[..keep]))
    }

    /// A name such as `kavo-rimu`, one of 41 million.
    pub(crate) fn pronounceable(seed: &[u8; 32]) -> Self {
        let syllable = |i: usize| {
            let consonant = b"bdfghjklmnprstvz"[usize::from(seed[2 * i]) % 16];
            let vowel = b"aeiou"[usize::from(seed[2 * i + 1]) % 5];
            format!("{}{}", consonant as char, vowel as char)
        };
        Self(format!(
            "{}{}-{}{}",
            syllable(0),
            syllable(1),
            syllable(2),
            syllable(3)
        ))
    }
}

fn is_valid(text: &str) -> bool {
    // Windows cannot make files with these names.
    let device = matches!(
        text.as_bytes(),
        b"con"
            | b"prn"
            | b"aux"
            | b"nul"
            | [b'c', b'o', b'm', b'0'..=b'9']
            | [b'l', b'p', b't', b'0'..=b'9']
    );
    !device
        && text.len() <= limits::NAME
        && text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text
            .bytes()
            .all(|b| matches!(b, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_'))
}

/// Strict: stored names are already folded.
impl TryFrom<String> for Name {
    type Error = anyhow::Error;

    fn try_from(text: String) -> anyhow::Result<Self> {
        if text.splitn(2, '@').all(is_valid) {
            return Ok(Self(text));
        }
        let shown: String = text.chars().take(2 * limits::NAME).collect();
        Err(FaultKind::Invalid.error(
            format!("{shown:?} is not a valid name"),
            format!(
                "use up to {} letters, digits, - and _, starting with a letter or digit, and no device name such as nul",
                limits::NAME
            ),
        ))
    }
}

/// Lenient: folds case and accepts a leading `@`.
impl FromStr for Name {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        let text = text.trim();
        text.strip_prefix('@')
            .unwrap_or(text)
            .to_ascii_lowercase()
            .try_into()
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
    fn input_is_folded_and_paths_are_refused() {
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
        assert_eq!(
            Name::slug(&"x".repeat(40))
                .unwrap()
                .variant(12)
                .as_str()
                .len(),
            32
        );
    }
}
