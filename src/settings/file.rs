//! Reading and editing the TOML files of settings.
//!
//! Loading never fails: an unreadable file or an invalid value is skipped and recorded as a
//! problem, so that a hook can go on. Editing changes one key, and keeps the comments and order.

use std::path::Path;

use anyhow::{Context, Error, Result};
use toml_edit::{DocumentMut, Item, TableLike, TomlError, Value};

use super::kind::Kind;
use super::table::{Key, Override, Overrides, Settings, Source};
use crate::error::{ErrorKind, one_line};
use crate::{files, text};

/// Loads the user's file and then the clone's, whose values win. A missing file is empty.
pub fn load(user_file: Option<&Path>, clone_file: Option<&Path>) -> Settings {
    let mut loader = Loader::default();
    if let Some(path) = user_file {
        loader.add_file(path, Source::User);
    }
    if let Some(path) = clone_file {
        loader.add_file(path, Source::Clone);
    }
    Settings::new(loader.overrides, loader.problems)
}

/// What the files that have been read so far contain.
#[derive(Default)]
struct Loader {
    overrides: Overrides,
    problems: Vec<String>,
}

impl Loader {
    fn add_file(&mut self, path: &Path, source: Source) {
        match read_document(path) {
            Ok(document) => self.add_table(document.as_table(), "", path, source),
            Err(error) => self.problems.push(format!("{error:#}")),
        }
    }

    /// Adds the values in a table and in its inner tables. `prefix` is the table's dotted name.
    fn add_table(&mut self, table: &dyn TableLike, prefix: &str, path: &Path, source: Source) {
        for (field, item) in table.iter() {
            let name = format!("{prefix}{field}");
            if let Some(inner) = item.as_table_like() {
                self.add_table(inner, &format!("{name}."), path, source);
            } else if let Err(error) = self.add_value(name, item, source) {
                let problem = format!("{}: {}", path.display(), one_line(&error));
                self.problems.push(problem);
            }
        }
    }

    fn add_value(&mut self, name: String, item: &Item, source: Source) -> Result<()> {
        let key = Key::named(&name)?;
        let value = key.check(&item_to_text(item))?;
        self.overrides.insert(name, Override { value, source });
        Ok(())
    }
}

/// Sets one key in a file, or removes the key if `value` is `None`. The file is written only if its
/// text changes.
pub fn write(path: &Path, name: &str, value: Option<&str>) -> Result<()> {
    let mut document = read_document(path)?;
    let before = document.to_string();

    let mut table: &mut dyn TableLike = document.as_table_mut();
    let mut field = name;
    if let Some((section, rest)) = name.split_once('.') {
        if value.is_none() && !table.contains_key(section) {
            // There is nothing to remove, but a mistyped key is still an error.
            Key::named(name)?;
            return Ok(());
        }
        table = get_or_add_section(table, section, path)?;
        field = rest;
    }

    if let Some(value) = value {
        set_field(table, field, text_to_value(name, value)?);
    } else if table.remove(field).is_none() {
        // A mistyped key can be removed, but only if the file has it.
        Key::named(name)?;
    }

    let after = document.to_string();
    if after != before {
        files::replace_users_file(path, after.as_bytes())?;
    }
    Ok(())
}

fn get_or_add_section<'a>(
    root: &'a mut dyn TableLike,
    section: &str,
    path: &Path,
) -> Result<&'a mut dyn TableLike> {
    let item = root.entry(section).or_insert(toml_edit::table());
    item.as_table_like_mut().ok_or_else(|| {
        ErrorKind::Invalid.error(
            format!("{section} is not a table in {}", path.display()),
            "edit that file",
        )
    })
}

/// Sets a field, and keeps the comment and spaces around its old value.
fn set_field(table: &mut dyn TableLike, field: &str, mut value: Value) {
    let item = table.entry(field).or_insert(Item::None);
    if let Some(old_value) = item.as_value() {
        *value.decor_mut() = old_value.decor().clone();
    }
    *item = Item::Value(value);
}

fn read_document(path: &Path) -> Result<DocumentMut> {
    let Some(bytes) = files::read(path)? else {
        return Ok(DocumentMut::new());
    };

    let Some(content) = text::decode(&bytes) else {
        return Err(ErrorKind::Invalid.error(
            format!("{} is not UTF-8 text", path.display()),
            "convert it to UTF-8",
        ));
    };

    content
        .parse::<DocumentMut>()
        .map_err(|error| syntax_error(&content, &error))
        .with_context(|| format!("{} is not valid TOML", path.display()))
}

fn syntax_error(content: &str, error: &TomlError) -> Error {
    let line = match error.span() {
        Some(span) => content[..span.start].matches('\n').count() + 1,
        None => 1,
    };
    ErrorKind::Invalid.error(
        format!("line {line}: {}", error.message()),
        "mend that line",
    )
}

/// Validates the text of a setting, and gives it the TOML type that suits its key.
fn text_to_value(name: &str, text: &str) -> Result<Value> {
    let key = Key::named(name)?;
    let normalized = key.check(text)?;
    match key.kind {
        Kind::Bool | Kind::Number => Ok(normalized.parse()?),
        _ => Ok(Value::from(normalized)),
    }
}

/// Returns a TOML value as the user would give it to `msg config`. An array is a command's words.
fn item_to_text(item: &Item) -> String {
    match item.as_value() {
        Some(Value::String(text)) => text.value().clone(),
        Some(Value::Array(words)) => {
            shlex::try_join(words.iter().filter_map(Value::as_str)).unwrap_or_default()
        }
        Some(other) => other.clone().decorated("", "").to_string(),
        None => String::new(),
    }
}
