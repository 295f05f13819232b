//! Adding items to a client's JSON settings, and removing them again.
//!
//! The file is edited as a syntax tree, so the user's comments, order and layout are kept.
//! [`Added`] remembers what was done. If nobody has touched the file since, removing gives back the
//! very same bytes, and otherwise our items are picked out. The caller reads and writes the file.

use anyhow::{Error, Result, bail};
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstArray, CstInputValue, CstNode, CstObject, CstRootNode};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::handlers;
use crate::error::ErrorKind;
use crate::model::Id;

const BYTE_ORDER_MARK: &str = "\u{feff}";

/// One value that the settings should have.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Item {
    /// The keys that lead to the array in which the value belongs.
    path: Vec<String>,
    /// If this is set, the value is a member of the top-level object instead, and `path` is empty.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    key: Option<String>,
    value: Value,
}

impl Item {
    /// An element of the array at `path`.
    pub fn element(path: &[&str], value: Value) -> Self {
        Self {
            path: path.iter().map(|key| key.to_string()).collect(),
            key: None,
            value,
        }
    }

    /// A member of the top-level object.
    pub fn member(key: &str, value: Value) -> Self {
        Self {
            path: Vec::new(),
            key: Some(key.to_owned()),
            value,
        }
    }
}

/// What has been added to one file.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Added {
    items: Vec<Item>,
    /// The paths of the objects and arrays that were made to hold the items, each after its parent.
    containers: Vec<Vec<String>>,
    made_file: bool,
    /// The file's text before our first edit, and its hash after our latest. While the file has
    /// that hash, removing our items restores that text.
    undo: Option<(String, Id)>,
    /// Whether the file is kept out of `git status`.
    pub is_private: bool,
}

/// A parsed settings file. Edits to `top` show in [`Self::to_text`].
struct Document {
    /// The byte order mark, or nothing if the file has none.
    prefix: &'static str,
    root: CstRootNode,
    top: CstObject,
}

impl Document {
    /// Parses JSON that may have comments. A blank file counts as an empty object.
    fn parse(text: &str) -> Result<Self> {
        let options = ParseOptions {
            allow_missing_commas: false,
            allow_loose_object_property_names: false,
            ..ParseOptions::default()
        };
        let root = CstRootNode::parse(json_part(text), &options)
            .map_err(|error| malformed_error(format!("it is not valid JSON: {error}")))?;
        let Some(top) = root.object_value() else {
            return Err(malformed_error("it does not hold a JSON object".to_owned()));
        };

        let prefix = if text.starts_with(BYTE_ORDER_MARK) {
            BYTE_ORDER_MARK
        } else {
            ""
        };
        Ok(Self { prefix, root, top })
    }

    fn to_text(&self) -> String {
        format!("{}{}", self.prefix, self.root)
    }
}

/// Parses a settings file, which may have comments.
pub fn read(bytes: &[u8]) -> Result<Value> {
    let document = Document::parse(as_text(bytes)?)?;
    Ok(document.root.to_serde_value().unwrap_or_default())
}

/// Returns the file with every wanted item in it, or `None` if the file needs no change. `before`
/// is `None` for a file that does not exist.
pub fn add(
    before: Option<&[u8]>,
    wanted: &[Item],
    allow_comments: bool,
    added: &mut Added,
) -> Result<Option<String>> {
    let original = as_text(before.unwrap_or_default())?;
    if !allow_comments {
        check_strict_json(original)?;
    }
    let document = Document::parse(original)?;

    // What an earlier run added may name a binary or a store that has moved since.
    for outdated in added.items.extract_if(.., |item| !wanted.contains(item)) {
        remove_item(&document.top, &outdated);
    }
    for item in wanted {
        add_item(&document.top, item, added)?;
    }

    let edited = document.to_text();
    if edited == original {
        return Ok(None);
    }
    update_undo(added, original, &edited);
    if before.is_none() {
        added.made_file = true;
    }
    Ok(Some(edited))
}

/// Returns the file without what was added, or `None` if we made it and nothing else is left.
pub fn remove(before: &[u8], added: &Added) -> Result<Option<String>> {
    let after = match &added.undo {
        Some((original, edited_hash)) if *edited_hash == Id::of(before) => original.clone(),
        _ => without_added(as_text(before)?, added)?,
    };
    if added.made_file && has_no_settings(&after) {
        return Ok(None);
    }
    Ok(Some(after))
}

fn as_text(bytes: &[u8]) -> Result<&str> {
    std::str::from_utf8(bytes).map_err(|_| {
        ErrorKind::Invalid.error("it is not UTF-8", "save it as UTF-8; nothing was changed")
    })
}

/// Returns a file's text without its byte order mark, or an empty object for a blank file.
fn json_part(text: &str) -> &str {
    let json = text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text);
    if json.trim().is_empty() { "{}\n" } else { json }
}

fn check_strict_json(text: &str) -> Result<()> {
    serde_json::from_str::<IgnoredAny>(json_part(text))
        .map_err(|error| malformed_error(format!("it is not valid JSON: {error}")))?;
    Ok(())
}

fn malformed_error(problem: String) -> Error {
    ErrorKind::Invalid.error(problem, "mend it and try again; nothing was changed")
}

/// Adds an item unless the file has it. One that was there is not recorded, so it is never removed.
fn add_item(top: &CstObject, item: &Item, added: &mut Added) -> Result<()> {
    let was_missing = match &item.key {
        Some(key) => add_member(top, key, &item.value),
        None => {
            let array = get_or_add_array(top, &item.path, added)?;
            add_element(&array, &item.value)
        }
    };
    if was_missing && !added.items.contains(item) {
        added.items.push(item.clone());
    }
    Ok(())
}

/// Returns whether the member was missing. One that exists keeps its value.
fn add_member(top: &CstObject, key: &str, value: &Value) -> bool {
    if top.get(key).is_some() {
        return false;
    }
    top.append(key, to_input(value));
    true
}

/// Returns whether the value was missing. Any other element that has only handlers of ours is from
/// another installation, and is removed so that the hook does not run twice.
fn add_element(array: &CstArray, value: &Value) -> bool {
    let mut is_missing = true;
    for element in array.elements() {
        let Some(existing) = element.to_serde_value() else {
            continue;
        };
        if existing == *value {
            is_missing = false;
        } else if has_only_our_handlers(&existing) {
            element.remove();
        }
    }

    if is_missing {
        array.ensure_multiline();
        array.append(to_input(value));
    }
    is_missing
}

fn has_only_our_handlers(element: &Value) -> bool {
    let group = handlers::in_element(element);
    !group.is_empty() && group.iter().all(handlers::is_ours)
}

/// Returns the array at `path`. Each object or array that has to be made is recorded in `added`.
fn get_or_add_array(top: &CstObject, path: &[String], added: &mut Added) -> Result<CstArray> {
    let Some((array_key, object_keys)) = path.split_last() else {
        bail!("an item has no path");
    };

    let mut object = top.clone();
    for (depth, key) in object_keys.iter().enumerate() {
        let object_path = &path[..=depth];
        prepare_container(&object, object_path, added)?;
        object = object
            .object_value_or_create(key)
            .ok_or_else(|| member_error(object_path, "is not an object"))?;
    }

    prepare_container(&object, path, added)?;
    object
        .array_value_or_create(array_key)
        .ok_or_else(|| member_error(path, "is not an array"))
}

/// Looks in `parent` for the last key of `path`. If the key is missing, records that its container
/// is of our making. Fails if the key is there twice, because the client would read the last, and
/// we would edit the first.
fn prepare_container(parent: &CstObject, path: &[String], added: &mut Added) -> Result<()> {
    let members = parent.properties();
    let count = members
        .iter()
        .filter(|member| member.decoded_name().as_ref() == path.last())
        .count();
    if count > 1 {
        return Err(member_error(path, "is there twice"));
    }

    let is_recorded = added.containers.iter().any(|recorded| recorded == path);
    if count == 0 && !is_recorded {
        added.containers.push(path.to_vec());
    }
    Ok(())
}

fn member_error(path: &[String], problem: &str) -> Error {
    malformed_error(format!("\"{}\" {problem}", path.join(".")))
}

/// Keeps the text that [`remove`] may restore, after an edit has turned `original` into `edited`.
fn update_undo(added: &mut Added, original: &str, edited: &str) {
    let text_to_restore = match added.undo.take() {
        Some((first_text, hash)) if hash == Id::of(original.as_bytes()) => first_text,
        None if is_free_of_added(original, edited, added) => original.to_owned(),
        // Restoring would either lose a change of the user's, or bring back hooks of ours.
        _ => return,
    };
    added.undo = Some((text_to_restore, Id::of(edited.as_bytes())));
}

/// Whether `original` has the same settings as `edited` has once our items are picked out.
fn is_free_of_added(original: &str, edited: &str, added: &Added) -> bool {
    let Ok(cleaned) = without_added(edited, added) else {
        return false;
    };
    read(cleaned.as_bytes()).ok() == read(original.as_bytes()).ok()
}

/// Picks out our items, and then each container of our making that is left empty.
fn without_added(text: &str, added: &Added) -> Result<String> {
    let document = Document::parse(text)?;
    for item in &added.items {
        remove_item(&document.top, item);
    }
    for path in added.containers.iter().rev() {
        remove_if_empty(&document.top, path);
    }
    Ok(document.to_text())
}

fn remove_item(top: &CstObject, item: &Item) {
    if let Some(key) = &item.key {
        // The member is the version of the hooks' format, which the user's own hooks need too.
        if let Some(member) = top.get(key)
            && !has_hooks_of_user(top)
        {
            member.remove();
        }
    } else if let Some(array) = find_array(top, &item.path) {
        for element in array.elements() {
            if element.to_serde_value().as_ref() == Some(&item.value) {
                element.remove();
            } else {
                remove_our_handlers(element);
            }
        }
    }
}

fn has_hooks_of_user(top: &CstObject) -> bool {
    let settings = top.to_serde_value().unwrap_or_default();
    let Some(events) = settings["hooks"].as_object() else {
        return false;
    };
    let mut elements = events.values().filter_map(Value::as_array).flatten();
    elements.any(|element| !handlers::is_ours(element))
}

/// Removes our handlers from a group that the user has changed, and the whole group if it has no
/// others. An element that is not a group stays as it is.
fn remove_our_handlers(element: CstNode) {
    let Some(group) = element.as_object() else {
        return;
    };
    let Some(all_handlers) = group.array_value("hooks") else {
        return;
    };

    let mut ours = all_handlers.elements();
    ours.retain(|handler| handlers::is_ours(&handler.to_serde_value().unwrap_or_default()));
    if ours.is_empty() {
        return;
    }

    if ours.len() == all_handlers.elements().len() {
        element.remove();
    } else {
        for handler in ours {
            handler.remove();
        }
    }
}

fn remove_if_empty(top: &CstObject, path: &[String]) {
    let Some((key, parent_path)) = path.split_last() else {
        return;
    };
    let Some(member) = find_object(top, parent_path).and_then(|parent| parent.get(key)) else {
        return;
    };

    let is_empty = match member.value().and_then(|node| node.to_serde_value()) {
        Some(Value::Array(elements)) => elements.is_empty(),
        Some(Value::Object(members)) => members.is_empty(),
        _ => false,
    };
    if is_empty {
        member.remove();
    }
}

fn find_array(top: &CstObject, path: &[String]) -> Option<CstArray> {
    let (key, parent_path) = path.split_last()?;
    find_object(top, parent_path)?.array_value(key)
}

fn find_object(top: &CstObject, path: &[String]) -> Option<CstObject> {
    let mut object = top.clone();
    for key in path {
        object = object.object_value(key)?;
    }
    Some(object)
}

/// Whether a file has nothing of the user's in it, not even a comment.
fn has_no_settings(text: &str) -> bool {
    let mut content = text.trim_start_matches(BYTE_ORDER_MARK).to_owned();
    content.retain(|c| !c.is_whitespace() && c != '{' && c != '}');

    // A client may have stamped the file with the version of its format.
    match content.strip_prefix("\"$version\":") {
        Some(version) => version.parse::<u32>().is_ok(),
        None => content.is_empty(),
    }
}

/// Converts a value to the form in which the syntax tree takes it.
fn to_input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(value) => CstInputValue::Bool(*value),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(elements) => CstInputValue::Array(elements.iter().map(to_input).collect()),
        Value::Object(members) => {
            let members = members
                .iter()
                .map(|(key, value)| (key.clone(), to_input(value)));
            CstInputValue::Object(members.collect())
        }
    }
}
