//! What a person types to search: words, `"phrases"`, and filters such as `from:bob`.
//!
//! `msg search` and the page's search box both go through [`SearchTerms::parse`], so one text finds
//! the same mail in both. A filter's value is kept as it was typed, because the page reads a time of
//! day in the browser's zone, which the server does not know.

use anyhow::{Context, Result};

use super::{Filter, Time};
use crate::error::ErrorKind::Invalid;

/// The longest time that is read without quotes, as in `1 day 2 hours 30 minutes ago`.
const MAX_WORDS_IN_A_TIME: usize = 7;

/// What a filter in a search narrows by. Each is also a flag of `msg search`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SearchField {
    From,
    To,
    Type,
    Task,
    Since,
    Until,
}

impl SearchField {
    const ALL: [Self; 6] = [
        Self::From,
        Self::To,
        Self::Type,
        Self::Task,
        Self::Since,
        Self::Until,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::From => "from",
            Self::To => "to",
            Self::Type => "type",
            Self::Task => "task",
            Self::Since => "since",
            Self::Until => "until",
        }
    }

    fn named(name: &str) -> Option<Self> {
        Self::ALL
            .into_iter()
            .find(|field| field.name().eq_ignore_ascii_case(name))
    }

    fn is_set_in(self, filter: &Filter) -> bool {
        match self {
            Self::From => filter.from.is_some(),
            Self::To => filter.to.is_some(),
            Self::Type => filter.kind.is_some(),
            Self::Task => filter.task.is_some(),
            Self::Since => filter.since.is_some(),
            Self::Until => filter.until.is_some(),
        }
    }

    fn set_in(self, filter: &mut Filter, value: &str, now: Time) -> Result<()> {
        match self {
            Self::From => filter.from = Some(value.parse()?),
            Self::To => filter.to = Some(value.parse()?),
            Self::Type => filter.kind = Some(value.parse()?),
            Self::Task => filter.task = Some(value.to_owned()),
            Self::Since => filter.since = Some(Time::parse_moment(value, now)?),
            Self::Until => filter.until = Some(Time::parse_moment(value, now)?),
        }
        Ok(())
    }
}

#[derive(Debug)]
pub struct FieldTerm {
    pub field: SearchField,
    pub value: String,
}

#[derive(Debug, Default)]
pub struct SearchTerms {
    /// The words and phrases that a message must hold, without their quotes.
    pub phrases: Vec<String>,
    pub filters: Vec<FieldTerm>,
}

impl SearchTerms {
    /// Only splits the text. [`Self::narrow`] checks the filters' values.
    pub fn parse(text: &str) -> Self {
        // Phones, and some editors, curl the quotes that a person types.
        let text = text.replace(['“', '”'], "\"");

        let mut terms = Self::default();
        let mut rest = text.trim_start();
        while !rest.is_empty() {
            rest = terms.take_term(rest).trim_start();
        }
        terms
    }

    /// Adds the term at the start of `text`, and returns what follows it.
    fn take_term<'a>(&mut self, text: &'a str) -> &'a str {
        let Some((field, after_colon)) = split_field(text) else {
            let (phrase, rest) = split_first_term(text);
            self.phrases.push(phrase.to_owned());
            return rest;
        };

        let (value, rest) = split_value(field, after_colon.trim_start());
        self.filters.push(FieldTerm {
            field,
            value: value.to_owned(),
        });
        rest
    }

    /// The words and phrases alone, as the index takes them.
    pub fn words(&self) -> String {
        let mut words = Vec::new();
        for phrase in &self.phrases {
            if phrase.contains(char::is_whitespace) {
                words.push(format!("\"{phrase}\""));
            } else {
                words.push(phrase.clone());
            }
        }
        words.join(" ")
    }

    /// Adds the filters to `filter`, which may have some already, from flags.
    pub fn narrow(&self, mut filter: Filter, now: Time) -> Result<Filter> {
        for FieldTerm { field, value } in &self.filters {
            let name = field.name();
            if value.is_empty() {
                return Err(Invalid.error(
                    format!("`{name}:` has no value"),
                    format!("give it one, or write \"{name}:\" in double quotes to find that text"),
                ));
            }
            if field.is_set_in(&filter) {
                return Err(Invalid.error(
                    format!("`{name}:` is given twice"),
                    "a message must fit every term, so leave out one of the two",
                ));
            }

            field
                .set_in(&mut filter, value, now)
                .with_context(|| format!("`{name}:` is a filter unless it is in double quotes"))?;
        }
        Ok(filter)
    }
}

/// Splits `from:bob` after its colon. A path in code, such as `task::spawn`, is not a filter.
fn split_field(text: &str) -> Option<(SearchField, &str)> {
    let (name, rest) = text.split_once(':')?;
    let field = SearchField::named(name)?;
    if rest.starts_with(':') {
        return None;
    }
    Some((field, rest))
}

/// Splits the text after a filter's value.
fn split_value(field: SearchField, text: &str) -> (&str, &str) {
    if matches!(field, SearchField::Since | SearchField::Until)
        && let Some(end) = end_of_longest_time(text)
    {
        return text.split_at(end);
    }
    split_first_term(text)
}

/// A time may have spaces in it, so it takes as many of the words as still make a time.
fn end_of_longest_time(text: &str) -> Option<usize> {
    let mut longest = None;
    let mut end = 0;
    for word in text.split_whitespace().take(MAX_WORDS_IN_A_TIME) {
        end += text[end..].find(word)? + word.len();
        if Time::parse_moment(&text[..end], Time::default()).is_ok() {
            longest = Some(end);
        }
    }
    longest
}

/// Splits a text after its first term, which is a word or all that stands between double quotes.
pub fn split_first_term(text: &str) -> (&str, &str) {
    if let Some(after_quote) = text.strip_prefix('"')
        && let Some((phrase, rest)) = after_quote.split_once('"')
        && rest.chars().next().is_none_or(char::is_whitespace)
    {
        return (phrase, rest);
    }
    text.split_once(char::is_whitespace).unwrap_or((text, ""))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The filters, then `|`, then the words.
    fn parsed(text: &str) -> String {
        let terms = SearchTerms::parse(text);
        let mut shown = String::new();
        for term in &terms.filters {
            shown += &format!("{}={};", term.field.name(), term.value);
        }
        format!("{shown}|{}", terms.words())
    }

    #[test]
    fn filters_are_told_from_words() {
        for (text, expected) in [
            ("cart From: carol schema", "from=carol;|cart schema"),
            ("task:\"fix login\" “a b” c*", "task=fix login;|\"a b\" c*"),
            ("since:2 hours ago 404", "since=2 hours ago;|404"),
            ("until:2026-03-01 03:00 x", "until=2026-03-01 03:00;|x"),
            ("since:03:00 to:bob", "since=03:00;to=bob;|"),
            ("since:then ago", "since=then;|ago"),
            ("\"type: int\" \"to:\"", "|\"type: int\" to:"),
            ("task::spawn auto:x", "|task::spawn auto:x"),
            ("x from:", "from=;|x"),
        ] {
            assert_eq!(parsed(text), expected, "{text}");
        }
    }
}
