//! Building what goes into a client's settings, from the client's definitions in `hooks/`.
//!
//! A definition has a placeholder for the program in each handler's command. That command is
//! replaced by one that finds `hook-prompt`, and the definition's arguments are kept.

use anyhow::Result;
use serde_json::{Value, json};

use super::client_settings::Item;
use super::handlers::{SEARCH_CALL, SEARCH_PREFIX, SHARED_CALL};
use super::known_paths::KnownPaths;
use crate::clients::Settings;

/// The end of a shell command whose failure the client must not see.
const IGNORE_FAILURE: &str = " || true";

/// Whom a file is written for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    /// For this clone. The file names the hook by its path, or searches for the hook if it has been
    /// seen at several paths.
    Local,
    /// For committing. The file searches for the hook, and does nothing if there is none.
    Shared,
}

/// Lists all that one settings file should have: the hooks, and the client's other additions, such
/// as its rules that allow `msg`.
pub fn for_settings(
    settings: &Settings,
    scope: Scope,
    known_paths: &KnownPaths,
) -> Result<Vec<Item>> {
    let mut definitions: Value = serde_json::from_str(settings.hooks)?;
    let mut items = Vec::new();
    if let Some(version) = definitions.get("version") {
        items.push(Item::member("version", version.clone()));
    }

    for (event, elements) in definitions["hooks"].as_object_mut().into_iter().flatten() {
        for element in elements.as_array_mut().into_iter().flatten() {
            set_commands(element, scope, known_paths)?;
            items.push(Item::element(&["hooks", event], element.take()));
        }
    }

    for store in known_paths.all_stores() {
        let paths = match scope {
            Scope::Local => Some(store),
            Scope::Shared => None,
        };
        for addition in (settings.additions)(paths) {
            let item = Item::element(addition.keys, json!(addition.value));
            if !items.contains(&item) {
                items.push(item);
            }
        }
    }
    Ok(items)
}

/// Sets the command of each handler in an element, which is a group of handlers or a single one.
fn set_commands(element: &mut Value, scope: Scope, known_paths: &KnownPaths) -> Result<()> {
    let Some(group) = element.get_mut("hooks").and_then(Value::as_array_mut) else {
        return set_command(element, scope, known_paths);
    };
    for handler in group {
        set_command(handler, scope, known_paths)?;
    }
    Ok(())
}

/// Makes a handler run our hook.
fn set_command(handler: &mut Value, scope: Scope, known_paths: &KnownPaths) -> Result<()> {
    // A client runs a handler that has `args` directly, and any other through a shell. A search for
    // the hook needs the shell.
    if scope == Scope::Local
        && handler["args"].is_array()
        && let Some(hook) = known_paths.only_hook()
    {
        handler["command"] = json!(hook);
    } else {
        let command = shell_command(&arguments_of(handler), scope, known_paths)?;
        handler["command"] = json!(command);
        remove_member(handler, "args");
    }

    // A second client reads the same settings, and prefers `bash` to `command`. That client denies
    // each tool call whose hook fails, as would happen if the binary were removed. A shared command
    // checks for the binary itself.
    if scope == Scope::Shared {
        remove_member(handler, "bash");
    } else if handler["bash"].is_string() {
        handler["bash"] = json!(shell_command(IGNORE_FAILURE, scope, known_paths)?);
    }
    Ok(())
}

fn remove_member(handler: &mut Value, key: &str) {
    if let Some(members) = handler.as_object_mut() {
        members.shift_remove(key);
    }
}

/// Returns all that follows the program in a handler's `command` and `args`, with a space before
/// each word.
fn arguments_of(handler: &Value) -> String {
    let command = handler["command"].as_str().unwrap_or_default();
    let mut words: Vec<&str> = command.split(' ').skip(1).collect();
    if let Some(args) = handler["args"].as_array() {
        words.extend(args.iter().filter_map(Value::as_str));
    }
    words.iter().map(|word| format!(" {word}")).collect()
}

fn shell_command(arguments: &str, scope: Scope, known_paths: &KnownPaths) -> Result<String> {
    if scope == Scope::Shared {
        let call = with_arguments(SHARED_CALL, arguments);
        return Ok(format!(
            "PATH=\"$PATH:$HOME/.local/bin:$HOME/.cargo/bin\"; \
             if command -v hook-prompt >/dev/null 2>&1; then {call}; fi"
        ));
    }

    if let Some(hook) = known_paths.only_hook() {
        let quoted_hook = shlex::try_quote(hook)?;
        return Ok(format!("{quoted_hook}{arguments}"));
    }

    let folders = known_paths.hook_search_path();
    let quoted_folders = shlex::try_quote(&folders)?;
    let call = with_arguments(SEARCH_CALL, arguments);
    Ok(format!("{SEARCH_PREFIX}{quoted_folders}; {call}"))
}

/// Appends arguments to a call that starts with `exec`. That replaces the shell, so the call goes
/// in a subshell if `|| true` has to run after it.
fn with_arguments(exec_call: &str, arguments: &str) -> String {
    match arguments.strip_suffix(IGNORE_FAILURE) {
        Some(arguments) => format!("({exec_call}{arguments}){IGNORE_FAILURE}"),
        None => format!("{exec_call}{arguments}"),
    }
}
