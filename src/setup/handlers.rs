//! What goes into a client's settings, made from the definitions in `hooks/`.

use std::path::Path;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::client_settings::Item;
use crate::clients::{Client, SandboxPaths, Settings};
use crate::store::Project;

pub(super) const SHARED_CALL: &str = "exec hook-prompt --via shared";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// For this clone: it names the binary by its path.
    Local,
    /// For committing: it finds the binary, and does nothing without one.
    Shared,
}

pub fn wanted(settings: &Settings, reach: Reach, hook: &str, paths: &SandboxPaths) -> Result<Vec<Item>> {
    let mut definitions: Value = serde_json::from_str(settings.hooks)?;
    let mut items = Vec::from_iter(definitions.get("version").map(|version| Item::member("version", version.clone())));
    for (event, groups) in definitions["hooks"].as_object_mut().into_iter().flatten() {
        for group in groups.as_array_mut().into_iter().flatten() {
            match group.get_mut("hooks").and_then(Value::as_array_mut) {
                Some(handlers) => handlers.iter_mut().try_for_each(|handler| aim(handler, reach, hook))?,
                None => aim(group, reach, hook)?,
            }
            items.push(Item::new(&["hooks", event], group.take()));
        }
    }
    let additions = (settings.additions)(Some(paths).filter(|_| reach == Reach::Local));
    items.extend(additions.into_iter().map(|(path, text)| Item::new(path, json!(text))));
    Ok(items)
}

pub fn sandbox_paths(project: &Project) -> Result<SandboxPaths> {
    // Both of these can name a program, which a hook would then run outside the sandbox.
    let read_only = [text(&project.settings_dir())?, text(&project.repo_dir().join("config"))?];
    Ok(SandboxPaths { writable: text(&project.store)?, read_only })
}

pub(super) fn text(path: &Path) -> Result<String> {
    path.to_str().map(str::to_owned).with_context(|| format!("{} is not UTF-8", path.display()))
}

/// Points a handler at the binary. With `args` the client runs it directly, and otherwise through a shell.
fn aim(handler: &mut Value, reach: Reach, hook: &str) -> Result<()> {
    let listed = handler["args"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let inline = handler["command"].as_str().unwrap_or_default().split(' ').skip(1);
    let arguments: String = inline.chain(listed).map(|word| format!(" {word}")).collect();
    handler["command"] = json!(match reach {
        Reach::Local if handler["args"].is_array() => hook.to_owned(),
        Reach::Local => format!("{}{arguments}", shlex::try_quote(hook)?),
        Reach::Shared => {
            // Nothing after an `exec` runs, but in the shell around it.
            let call = match arguments.strip_suffix(" || true") {
                Some(arguments) => format!("({SHARED_CALL}{arguments}) || true"),
                None => format!("{SHARED_CALL}{arguments}"),
            };
            format!(
                "PATH=\"$PATH:$HOME/.local/bin:$HOME/.cargo/bin\"; \
                 if command -v hook-prompt >/dev/null 2>&1; then {call}; fi"
            )
        }
    });
    // Another client that reads these settings prefers this member, and would deny each tool call if the binary went.
    if handler["bash"].is_string() {
        handler["bash"] = json!(format!("{} || true", shlex::try_quote(hook)?));
    }
    if let Some(handler) = handler.as_object_mut().filter(|_| reach == Reach::Shared) {
        handler.shift_remove("args");
        handler.shift_remove("bash");
    }
    Ok(())
}

/// An event lists groups of handlers in some clients, and handlers in others.
pub(super) fn handlers_in(element: &Value) -> &[Value] {
    element["hooks"].as_array().map_or(std::slice::from_ref(element), Vec::as_slice)
}

/// The program that a handler runs, if it is ours.
pub(super) fn program_if_ours(handler: &Value) -> Option<String> {
    let command = handler["command"].as_str()?;
    if command.contains(SHARED_CALL) {
        return Some("hook-prompt".to_owned());
    }
    let program =
        if handler["args"].is_array() { command.to_owned() } else { shlex::split(command)?.into_iter().next()? };
    (Path::new(&program).file_name()? == "hook-prompt").then_some(program)
}

/// The programs that our handlers in a settings file run, and the events that lack one.
pub fn installed_programs(settings: &Value, client: &Client) -> (Vec<String>, Vec<&'static str>) {
    let (mut programs, mut missing) = (Vec::new(), Vec::new());
    for (event, _) in client.events {
        let groups = settings["hooks"][event].as_array().into_iter().flatten();
        let found: Vec<String> = groups.flat_map(handlers_in).filter_map(program_if_ours).collect();
        missing.extend(found.is_empty().then_some(*event));
        programs.extend(found);
    }
    programs.sort();
    programs.dedup();
    (programs, missing)
}
