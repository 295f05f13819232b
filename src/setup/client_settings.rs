//! Adding to a client's JSON settings and taking it out again, with all else kept as it was typed.

use anyhow::Result;
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstArray, CstInputValue, CstObject, CstRootNode};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::handlers::{handlers_in, program_if_ours};
use crate::error::FaultKind::Invalid;
use crate::model::Id;

const BOM: &str = "\u{feff}";

/// One element that an array in the settings should have or, if it has a `key`, a member at the top.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Item {
    path: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    key: Option<String>,
    value: Value,
}

/// What has been done to one file.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Added {
    items: Vec<Item>,
    /// The objects and arrays that were made to hold them.
    containers: Vec<Vec<String>>,
    made_file: bool,
    /// The file before we touched it, and the hash of what we made of it. While it still has that
    /// hash, uninstalling gives back the very same bytes.
    undo: Option<(String, Id)>,
    /// Only an earlier release sets this.
    pub made_folder: bool,
    /// It is kept out of `git status`.
    pub is_private: bool,
}

impl Added {
    /// The programs that its hooks run.
    pub fn programs(&self) -> impl Iterator<Item = String> {
        self.items
            .iter()
            .flat_map(|item| handlers_in(&item.value))
            .filter_map(program_if_ours)
    }
}

impl Item {
    pub fn new(path: &[&str], value: Value) -> Self {
        Self {
            path: path.iter().map(|key| key.to_string()).collect(),
            key: None,
            value,
        }
    }

    pub fn member(key: &str, value: Value) -> Self {
        Self {
            path: Vec::new(),
            key: Some(key.to_owned()),
            value,
        }
    }
}

/// The file with every item in it, or `None` if it has them already.
pub fn add(
    before: Option<&[u8]>,
    wanted: &[Item],
    allow_comments: bool,
    added: &mut Added,
) -> Result<Option<String>> {
    let original = as_text(before.unwrap_or_default())?;
    let (bom, root, top) = parse(original, allow_comments)?;
    // What an earlier run added may name a binary or a store that has moved since.
    for item in added.items.extract_if(.., |item| !wanted.contains(item)) {
        take_out(&top, &item);
    }
    for item in wanted {
        if let Some(key) = &item.key {
            if top.get(key).is_none() {
                top.append(key, input(&item.value));
                added
                    .items
                    .extend((!added.items.contains(item)).then(|| item.clone()));
            }
            continue;
        }
        let array = make_array(&top, &item.path, added)?;
        let is_ours = |value: &Value| {
            !handlers_in(value).is_empty()
                && handlers_in(value)
                    .iter()
                    .all(|it| program_if_ours(it).is_some())
        };
        let mut is_present = false;
        for element in array.elements() {
            match element.to_serde_value() {
                Some(value) if value == item.value => is_present = true,
                Some(value) if is_ours(&value) => element.remove(),
                _ => {}
            }
        }
        if !is_present {
            array.ensure_multiline();
            array.append(input(&item.value));
            added
                .items
                .extend((!added.items.contains(item)).then(|| item.clone()));
        }
    }
    let after = format!("{bom}{root}");
    if after == original {
        return Ok(None);
    }
    let is_first = added.undo.is_none() && added.items.iter().all(|item| wanted.contains(item));
    let undo = added
        .undo
        .take()
        .filter(|(_, written)| *written == Id::of(original.as_bytes()))
        .map(|(text, _)| text);
    let is_untouched = |text: &String| {
        remove_items(&after, added)
            .is_ok_and(|rest| read(rest.as_bytes()).ok() == read(text.as_bytes()).ok())
    };
    added.undo = undo
        .or(is_first.then(|| original.to_owned()).filter(is_untouched))
        .map(|text| (text, Id::of(after.as_bytes())));
    added.made_file |= before.is_none();
    Ok(Some(after))
}

/// The file without what was added, or `None` if we made it and nothing else is left.
pub fn remove(before: &[u8], added: &Added) -> Result<Option<String>> {
    let after = match &added.undo {
        Some((original, written)) if *written == Id::of(before) => original.clone(),
        _ => remove_items(as_text(before)?, added)?,
    };
    // A client may have stamped the file with the version of its format.
    let rest: String = after
        .trim_start_matches(BOM)
        .chars()
        .filter(|c| !c.is_whitespace() && !"{}".contains(*c))
        .collect();
    let is_empty = rest.is_empty()
        || rest
            .strip_prefix("\"$version\":")
            .is_some_and(|it| it.parse::<u32>().is_ok());
    Ok((!(added.made_file && is_empty)).then_some(after))
}

pub fn read(bytes: &[u8]) -> Result<Value> {
    Ok(parse(as_text(bytes)?, true)?
        .1
        .to_serde_value()
        .unwrap_or_default())
}

fn remove_items(text: &str, added: &Added) -> Result<String> {
    let (bom, root, top) = parse(text, true)?;
    added.items.iter().for_each(|item| take_out(&top, item));
    for path in added.containers.iter().rev() {
        let Some(member) = parent_of(&top, path).and_then(|(parent, key)| parent.get(key)) else {
            continue;
        };
        let value = member
            .value()
            .and_then(|value| value.to_serde_value())
            .unwrap_or_default();
        if value.as_array().is_some_and(Vec::is_empty)
            || value.as_object().is_some_and(|it| it.is_empty())
        {
            member.remove();
        }
    }
    Ok(format!("{bom}{root}"))
}

fn as_text(bytes: &[u8]) -> Result<&str> {
    std::str::from_utf8(bytes)
        .map_err(|_| Invalid.error("it is not UTF-8", "save it as UTF-8; nothing was changed"))
}

fn parse(text: &str, allow_comments: bool) -> Result<(&'static str, CstRootNode, CstObject)> {
    let (bom, text) = text
        .strip_prefix(BOM)
        .map_or(("", text), |rest| (BOM, rest));
    let text = if text.trim().is_empty() { "{}\n" } else { text };
    let refuse = |why: String| Invalid.error(why, "mend it and try again; nothing was changed");
    if !allow_comments {
        serde_json::from_str::<serde::de::IgnoredAny>(text)
            .map_err(|error| refuse(format!("it is not valid JSON: {error}")))?;
    }
    let options = ParseOptions {
        allow_missing_commas: false,
        allow_loose_object_property_names: false,
        ..ParseOptions::default()
    };
    let root = CstRootNode::parse(text, &options)
        .map_err(|error| refuse(format!("it is not valid JSON: {error}")))?;
    let top = root
        .object_value()
        .ok_or_else(|| refuse("it does not hold a JSON object".to_owned()))?;
    Ok((bom, root, top))
}

fn make_array(top: &CstObject, path: &[String], added: &mut Added) -> Result<CstArray> {
    let refuse = |depth: usize, why: &str| {
        Invalid.error(
            format!("\"{}\" {why}", path[..=depth].join(".")),
            "mend it and try again; nothing was changed",
        )
    };
    let mut object = top.clone();
    for (depth, key) in path.iter().enumerate() {
        match object
            .properties()
            .iter()
            .filter(|member| member.decoded_name().as_ref() == Some(key))
            .count()
        {
            0 if added
                .containers
                .iter()
                .all(|known| *known != path[..=depth]) =>
            {
                added.containers.push(path[..=depth].to_vec())
            }
            0 | 1 => {}
            // The client would read the last, and we would edit the first.
            _ => return Err(refuse(depth, "is there twice")),
        }
        if depth + 1 == path.len() {
            return object
                .array_value_or_create(key)
                .ok_or_else(|| refuse(depth, "is not an array"));
        }
        object = object
            .object_value_or_create(key)
            .ok_or_else(|| refuse(depth, "is not an object"))?;
    }
    anyhow::bail!("an item has no path")
}

fn parent_of<'a>(top: &CstObject, path: &'a [String]) -> Option<(CstObject, &'a String)> {
    let (last, parents) = path.split_last()?;
    Some((
        parents
            .iter()
            .try_fold(top.clone(), |object, key| object.object_value(key))?,
        last,
    ))
}

/// A hook group of ours is found by its handlers, so one that the user has added to loses only ours.
fn take_out(top: &CstObject, item: &Item) {
    // Hooks that the user has added since need that member too.
    let has_hooks = || {
        top.to_serde_value().is_some_and(|it| {
            it["hooks"]
                .as_object()
                .into_iter()
                .flatten()
                .flat_map(|(_, all)| all.as_array())
                .flatten()
                .any(|it| program_if_ours(it).is_none())
        })
    };
    if let Some(member) = item
        .key
        .as_ref()
        .and_then(|key| top.get(key))
        .filter(|_| !has_hooks())
    {
        member.remove();
    }
    let Some(array) = parent_of(top, &item.path).and_then(|(parent, key)| parent.array_value(key))
    else {
        return;
    };
    for element in array.elements() {
        if element.to_serde_value().as_ref() == Some(&item.value) {
            element.remove();
        } else if let Some(handlers) = element
            .as_object()
            .and_then(|group| group.array_value("hooks"))
        {
            let ours: Vec<_> = handlers
                .elements()
                .into_iter()
                .filter(|it| {
                    it.to_serde_value()
                        .is_some_and(|it| program_if_ours(&it).is_some())
                })
                .collect();
            match ours.len() {
                0 => {}
                count if count == handlers.elements().len() => element.remove(),
                _ => ours.into_iter().for_each(|handler| handler.remove()),
            }
        }
    }
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(value) => CstInputValue::Bool(*value),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(members) => CstInputValue::Object(
            members
                .iter()
                .map(|(key, value)| (key.clone(), input(value)))
                .collect(),
        ),
    }
}
