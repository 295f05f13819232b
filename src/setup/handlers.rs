//! What goes into a client's settings, made from the definitions in `hooks/`.

use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};

use super::client_settings::Item;
use super::views::Views;
use crate::clients::{Client, Settings};

pub(super) const SHARED_CALL: &str = "exec hook-prompt --via shared";
const CALL: &str = "exec hook-prompt";
/// Starts a command that looks on PATH, and then in the folders that follow.
const SEARCH: &str = "PATH=\"$PATH\":";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// For this clone: it names the binary by its path, or looks it up if it has been seen in several.
    Local,
    /// For committing: it finds the binary, and does nothing without one.
    Shared,
}

pub fn wanted(settings: &Settings, reach: Reach, views: &Views) -> Result<Vec<Item>> {
    let mut definitions: Value = serde_json::from_str(settings.hooks)?;
    let mut items = Vec::from_iter(
        definitions
            .get("version")
            .map(|version| Item::member("version", version.clone())),
    );
    for (event, groups) in definitions["hooks"].as_object_mut().into_iter().flatten() {
        for group in groups.as_array_mut().into_iter().flatten() {
            match group.get_mut("hooks").and_then(Value::as_array_mut) {
                Some(handlers) => handlers
                    .iter_mut()
                    .try_for_each(|handler| aim(handler, reach, views))?,
                None => aim(group, reach, views)?,
            }
            items.push(Item::new(&["hooks", event], group.take()));
        }
    }
    for paths in views.all_paths() {
        let additions = (settings.additions)(Some(paths).filter(|_| reach == Reach::Local));
        let additions = additions
            .into_iter()
            .map(|addition| Item::new(addition.keys, json!(addition.value)));
        items.extend(
            additions
                .filter(|item| !items.contains(item))
                .collect::<Vec<_>>(),
        );
    }
    Ok(items)
}

/// Points a handler at the binary. With `args` the client runs it directly, and otherwise through a shell.
fn aim(handler: &mut Value, reach: Reach, views: &Views) -> Result<()> {
    let listed = handler["args"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_str);
    let inline = handler["command"]
        .as_str()
        .unwrap_or_default()
        .split(' ')
        .skip(1);
    let arguments: String = inline
        .chain(listed)
        .map(|word| format!(" {word}"))
        .collect();
    // Nothing after an `exec` runs, but in the shell around it.
    let exec = |call: &str, arguments: &str| match arguments.strip_suffix(" || true") {
        Some(arguments) => format!("({call}{arguments}) || true"),
        None => format!("{call}{arguments}"),
    };
    let in_shell = |arguments: &str| {
        anyhow::Ok(match (reach, views.only_hook()) {
            (Reach::Local, Some(hook)) => format!("{}{arguments}", shlex::try_quote(hook)?),
            (Reach::Local, None) => {
                format!(
                    "{SEARCH}{}; {}",
                    shlex::try_quote(&views.folders().join(":"))?,
                    exec(CALL, arguments)
                )
            }
            (Reach::Shared, _) => format!(
                "PATH=\"$PATH:$HOME/.local/bin:$HOME/.cargo/bin\"; if command -v hook-prompt >/dev/null 2>&1; then {}; fi",
                exec(SHARED_CALL, arguments)
            ),
        })
    };
    let direct = views
        .only_hook()
        .filter(|_| reach == Reach::Local && handler["args"].is_array());
    handler["command"] =
        json!(direct.map_or_else(|| in_shell(&arguments), |hook| Ok(hook.to_owned()))?);
    // Another client that reads these settings prefers this member, and would deny each tool call if the binary went.
    if handler["bash"].is_string() {
        handler["bash"] = json!(in_shell(" || true")?);
    }
    if let Some(handler) = handler.as_object_mut().filter(|_| direct.is_none()) {
        handler.shift_remove("args");
        if reach == Reach::Shared {
            handler.shift_remove("bash");
        }
    }
    Ok(())
}

/// An event lists groups of handlers in some clients, and handlers in others.
pub(super) fn handlers_in(element: &Value) -> &[Value] {
    element["hooks"]
        .as_array()
        .map_or(std::slice::from_ref(element), Vec::as_slice)
}

/// The program that a handler runs, if it is ours.
pub(super) fn program_if_ours(handler: &Value) -> Option<String> {
    let command = handler["command"].as_str()?;
    if command.contains(SHARED_CALL) {
        return Some("hook-prompt".to_owned());
    }
    if let Some((folders, _)) = command
        .strip_prefix(SEARCH)
        .and_then(|rest| rest.rsplit_once("; "))
    {
        let folders = shlex::split(folders)
            .filter(|_| command.contains(CALL))?
            .pop()?;
        let found = folders
            .split(':')
            .map(|it| format!("{it}/hook-prompt"))
            .find(|it| Path::new(it).is_file());
        return Some(found.unwrap_or_else(|| "hook-prompt".to_owned()));
    }
    let program = if handler["args"].is_array() {
        command.to_owned()
    } else {
        shlex::split(command)?.into_iter().next()?
    };
    (Path::new(&program).file_name()? == "hook-prompt").then_some(program)
}

/// The programs that our handlers in a settings file run, and the events that lack one.
pub fn installed_programs(settings: &Value, client: &Client) -> (Vec<String>, Vec<&'static str>) {
    let (mut programs, mut missing) = (Vec::new(), Vec::new());
    for (event, _) in client.events {
        let groups = settings["hooks"][event].as_array().into_iter().flatten();
        let found: Vec<String> = groups
            .flat_map(handlers_in)
            .filter_map(program_if_ours)
            .collect();
        missing.extend(found.is_empty().then_some(*event));
        programs.extend(found);
    }
    programs.sort();
    programs.dedup();
    (programs, missing)
}
