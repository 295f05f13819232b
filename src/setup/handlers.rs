//! What goes into a client's settings, made from the definitions in `hooks/`.

use std::path::Path;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::client_settings::Item;
use crate::clients::{Client, SandboxPaths};
use crate::store::Project;

pub(super) const SHARED_CALL: &str = "exec hook-prompt --via shared";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// For this clone: it names the binary by its path.
    Local,
    /// For committing: it finds the binary, and does nothing without one.
    Shared,
}

pub fn wanted(client: &'static Client, reach: Reach, hook: &Path, paths: &SandboxPaths) -> Result<Vec<Item>> {
    let mut definitions: Value = serde_json::from_str(client.install.hooks)?;
    let mut items = Vec::new();
    for (event, groups) in definitions["hooks"].as_object_mut().into_iter().flatten() {
        for group in groups.as_array_mut().into_iter().flatten() {
            for handler in group["hooks"].as_array_mut().into_iter().flatten() {
                aim(handler, reach, &text(hook)?)?;
            }
            items.push(Item::new(&["hooks", event], group.take()));
        }
    }
    let additions = (client.install.additions)(Some(paths).filter(|_| reach == Reach::Local));
    items.extend(additions.into_iter().map(|(path, text)| Item::new(path, json!(text))));
    Ok(items)
}

pub fn sandbox_paths(project: &Project) -> Result<SandboxPaths> {
    // Both of these can name a program, which a hook would then run outside the sandbox.
    let read_only = [text(&project.settings_dir())?, text(&project.repo_dir().join("config"))?];
    Ok(SandboxPaths { writable: text(&project.store)?, read_only })
}

fn text(path: &Path) -> Result<String> {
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
        Reach::Shared => format!(
            "PATH=\"$PATH:$HOME/.local/bin:$HOME/.cargo/bin\"; \
             if command -v hook-prompt >/dev/null 2>&1; then {SHARED_CALL}{arguments}; fi"
        ),
    });
    if let Some(handler) = handler.as_object_mut().filter(|_| reach == Reach::Shared) {
        handler.shift_remove("args");
    }
    Ok(())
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
        let found: Vec<String> =
            groups.filter_map(|group| group["hooks"].as_array()).flatten().filter_map(program_if_ours).collect();
        missing.extend(found.is_empty().then_some(*event));
        programs.extend(found);
    }
    programs.sort();
    programs.dedup();
    (programs, missing)
}
