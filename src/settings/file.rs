//! Reading and editing the TOML files of settings.

use std::path::Path;

use anyhow::{Context, Result};
use toml_edit::{DocumentMut, Item, TableLike, Value};

use super::keys::{Key, Kind};
use super::{Settings, Source, Written};
use crate::error::FaultKind::Invalid;
use crate::error::one_line;
use crate::{files, text};

pub fn load(user: Option<&Path>, clone: Option<&Path>) -> Settings {
    let mut found = (Written::new(), Vec::new());
    for (path, source) in [(user, Source::User), (clone, Source::Clone)] {
        let Some(path) = path else { continue };
        match read(path) {
            Ok(document) => take(document.as_table(), "", (path, source), &mut found),
            Err(error) => found.1.push(format!("{error:#}")),
        }
    }
    found.into()
}

fn take(
    table: &dyn TableLike,
    prefix: &str,
    (path, source): (&Path, Source),
    found: &mut (Written, Vec<String>),
) {
    for (name, item) in table.iter() {
        let name = format!("{prefix}{name}");
        if let Some(table) = item.as_table_like() {
            take(table, &format!("{name}."), (path, source), found);
            continue;
        }
        match Key::named(&name).and_then(|key| key.check(&as_text(item))) {
            Ok(value) => drop(found.0.insert(name, (value, source))),
            Err(error) => found
                .1
                .push(format!("{}: {}", path.display(), one_line(&error))),
        }
    }
}

/// Sets or removes one key in a file, and keeps its comments and order.
pub fn write(path: &Path, name: &str, value: Option<&str>) -> Result<()> {
    let mut document = read(path)?;
    let before = document.to_string();
    let (section, leaf) = name
        .split_once('.')
        .map_or((None, name), |(section, leaf)| (Some(section), leaf));
    let table: &mut dyn TableLike = match section {
        Some(section) if value.is_none() && !document.contains_key(section) => {
            return Key::named(name).map(drop);
        }
        Some(section) => document
            .entry(section)
            .or_insert(toml_edit::table())
            .as_table_like_mut()
            .ok_or_else(|| {
                Invalid.error(
                    format!("{section} is not a table in {}", path.display()),
                    "edit that file",
                )
            })?,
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
    if after == before {
        Ok(())
    } else {
        files::replace_users_file(path, after.as_bytes())
    }
}

fn read(path: &Path) -> Result<DocumentMut> {
    let Some(bytes) = files::read(path)? else {
        return Ok(DocumentMut::new());
    };
    let Some(content) = text::decode(&bytes) else {
        return Err(Invalid.error(
            format!("{} is not UTF-8 text", path.display()),
            "convert it to UTF-8",
        ));
    };
    let parsed = content.parse::<DocumentMut>().map_err(|error| {
        let line = error
            .span()
            .map_or(1, |span| content[..span.start].matches('\n').count() + 1);
        Invalid.error(
            format!("line {line}: {}", error.message()),
            "mend that line",
        )
    });
    parsed.with_context(|| format!("{} is not valid TOML", path.display()))
}

fn as_text(item: &Item) -> String {
    match item.as_value() {
        Some(Value::String(text)) => text.value().clone(),
        Some(Value::Array(words)) => {
            shlex::try_join(words.iter().filter_map(Value::as_str)).unwrap_or_default()
        }
        Some(other) => other.clone().decorated("", "").to_string(),
        None => String::new(),
    }
}
