//! Settings: defaults, then the user's file, then the clone's. None of them travels by git.

mod keys;
mod rules;

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use serde::Serialize;
use toml_edit::{DocumentMut, Item, TableLike, Value};

pub use keys::{KEYS, Key, Kind, POLICY};
pub use rules::Rules;

use crate::error::FaultKind::Invalid;
use crate::error::one_line;
use crate::model::{Name, parse_duration};
use crate::{files, text};

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    Default,
    User,
    Clone,
}

#[derive(Default)]
pub struct Config {
    values: BTreeMap<String, (String, Source)>,
    /// What is wrong in the files. A hook goes on without those parts; a command stops.
    pub problems: Vec<String>,
}

impl Config {
    pub fn load(user: Option<&Path>, clone: Option<&Path>) -> Self {
        let mut config = Self::default();
        for (path, source) in [(user, Source::User), (clone, Source::Clone)] {
            let Some(path) = path else { continue };
            match read(path) {
                Ok(document) => config.take(document.as_table(), "", source, path),
                Err(error) => config.problems.push(format!("{error:#}")),
            }
        }
        config
    }

    fn take(&mut self, table: &dyn TableLike, prefix: &str, source: Source, path: &Path) {
        for (name, item) in table.iter() {
            let name = format!("{prefix}{name}");
            if let Some(table) = item.as_table_like() {
                self.take(table, &format!("{name}."), source, path);
                continue;
            }
            match Key::named(&name).and_then(|key| key.check(&as_text(item))) {
                Ok(value) => drop(self.values.insert(name, (value, source))),
                Err(error) => self.problems.push(format!("{}: {}", path.display(), one_line(&error))),
            }
        }
    }

    pub fn check(&self) -> Result<()> {
        match self.problems.first() {
            Some(problem) => Err(Invalid.error(problem, "edit that file, or use `msg config KEY --unset`")),
            None => Ok(()),
        }
    }

    pub fn lookup(&self, name: &str) -> (&str, Source) {
        match self.values.get(name) {
            Some((value, source)) => (value, *source),
            None => (Key::named(name).map_or("", |key| key.default), Source::Default),
        }
    }

    /// `None` when it is empty.
    pub fn text(&self, name: &str) -> Option<&str> {
        debug_assert!(Key::named(name).is_ok(), "{name}");
        Some(self.lookup(name).0).filter(|value| !value.is_empty())
    }

    pub fn is_on(&self, name: &str) -> bool {
        self.text(name) == Some("true")
    }

    pub fn number(&self, name: &str) -> u32 {
        self.text(name).and_then(|text| text.parse().ok()).unwrap_or(0)
    }

    pub fn span(&self, name: &str) -> Duration {
        self.span_or_none(name).unwrap_or_default()
    }

    pub fn span_or_none(&self, name: &str) -> Option<Duration> {
        self.text(name).filter(|text| *text != "none").and_then(|text| parse_duration(text).ok())
    }

    pub fn policy_keys(&self) -> impl Iterator<Item = &str> {
        self.values.keys().map(String::as_str).filter(|name| name.starts_with(POLICY))
    }

    /// The rules that bind a sender with this role, if any do.
    pub fn rules_for(&self, role: Option<&Name>) -> Option<Rules> {
        let own = role.and_then(|role| self.text(&format!("{POLICY}{role}")));
        own.or_else(|| self.text("policy.default"))?.parse().ok()
    }
}

/// Sets or removes one key in a file, and keeps its comments and order.
pub fn write(path: &Path, name: &str, value: Option<&str>) -> Result<()> {
    let mut document = read(path)?;
    let before = document.to_string();
    let (section, leaf) = name.split_once('.').map_or((None, name), |(section, leaf)| (Some(section), leaf));
    let table: &mut dyn TableLike = match section {
        Some(section) if value.is_none() && !document.contains_key(section) => return Key::named(name).map(drop),
        Some(section) => {
            document.entry(section).or_insert(toml_edit::table()).as_table_like_mut().ok_or_else(|| {
                Invalid.error(format!("{section} is not a table in {}", path.display()), "edit that file")
            })?
        }
        None => document.as_table_mut(),
    };
    match value {
        Some(value) => {
            let key = Key::named(name)?;
            let value = key.check(value)?;
            let mut value = match key.kind {
                Kind::Switch | Kind::Number => value.parse::<Value>()?,
                _ => value.into(),
            };
            let slot = table.entry(leaf).or_insert(Item::None);
            if let Some(old) = slot.as_value() {
                *value.decor_mut() = old.decor().clone();
            }
            *slot = Item::Value(value);
        }
        // A mistyped key can be removed, but only if it is there.
        None if table.remove(leaf).is_none() => drop(Key::named(name)?),
        None => {}
    }
    let after = document.to_string();
    if after == before { Ok(()) } else { files::replace_users_file(path, after.as_bytes()) }
}

fn read(path: &Path) -> Result<DocumentMut> {
    let Some(bytes) = files::read(path)? else { return Ok(DocumentMut::new()) };
    let (content, _) = text::decode(&bytes, &path.display().to_string())?;
    let parsed = content.parse::<DocumentMut>().map_err(|error| {
        let line = error.span().map_or(1, |span| content[..span.start].matches('\n').count() + 1);
        Invalid.error(format!("line {line}: {}", error.message()), "mend that line")
    });
    parsed.with_context(|| format!("{} is not valid TOML", path.display()))
}

fn as_text(item: &Item) -> String {
    match item.as_value() {
        Some(Value::String(text)) => text.value().clone(),
        Some(Value::Array(words)) => shlex::try_join(words.iter().filter_map(Value::as_str)).unwrap_or_default(),
        Some(other) => other.clone().decorated("", "").to_string(),
        None => String::new(),
    }
}
