//! Recognizing our handlers in a client's settings.
//!
//! A *handler* is one command that a client runs at an event. A handler is ours if it runs
//! `hook-prompt` in one of the ways that `hook_items` writes: by its path, by a search through
//! known folders, or by the shared command that names no path.

use std::path::Path;
use std::slice;

use serde_json::Value;

use crate::clients::Client;

pub const HOOK_PROGRAM: &str = "hook-prompt";

/// The call in a command that can be committed.
pub(super) const SHARED_CALL: &str = "exec hook-prompt --via shared";

/// The start of a command that looks for the hook on `PATH`, and then in the folders that follow.
pub(super) const SEARCH_PREFIX: &str = "PATH=\"$PATH\":";

/// The call that follows those folders.
pub(super) const SEARCH_CALL: &str = "exec hook-prompt";

/// What one file has of our handlers.
pub struct InstalledHandlers {
    /// The programs that the handlers run, sorted and without duplicates.
    pub programs: Vec<String>,
    /// The client's events that have no handler of ours.
    pub missing_events: Vec<&'static str>,
}

pub fn find_installed(settings: &Value, client: &Client) -> InstalledHandlers {
    let mut programs = Vec::new();
    let mut missing_events = Vec::new();
    for (event, _) in client.events {
        let event_programs = programs_for_event(settings, event);
        if event_programs.is_empty() {
            missing_events.push(*event);
        }
        programs.extend(event_programs);
    }

    programs.sort();
    programs.dedup();
    InstalledHandlers {
        programs,
        missing_events,
    }
}

fn programs_for_event(settings: &Value, event: &str) -> Vec<String> {
    let Some(elements) = settings["hooks"][event].as_array() else {
        return Vec::new();
    };
    let handlers = elements.iter().flat_map(in_element);
    handlers.filter_map(program_if_ours).collect()
}

/// Returns the handlers in one element of an event's array. Such an element is a group of handlers
/// in some clients, and a single handler in others.
pub(super) fn in_element(element: &Value) -> &[Value] {
    match element["hooks"].as_array() {
        Some(group) => group,
        None => slice::from_ref(element),
    }
}

pub(super) fn is_ours(handler: &Value) -> bool {
    program_if_ours(handler).is_some()
}

/// Returns the program that a handler of ours runs. A bare name is to be looked up on `PATH`.
fn program_if_ours(handler: &Value) -> Option<String> {
    let command = handler["command"].as_str()?;
    if command.contains(SHARED_CALL) {
        return Some(HOOK_PROGRAM.to_owned());
    }

    if let Some(rest) = command.strip_prefix(SEARCH_PREFIX)
        && let Some((quoted_folders, _)) = rest.rsplit_once("; ")
    {
        if !command.contains(SEARCH_CALL) {
            return None;
        }
        let folders = shlex::split(quoted_folders)?.pop()?;
        return Some(find_hook_in(&folders));
    }

    // With `args`, the command is the program's path. Without, it is a line for a shell.
    let program = if handler["args"].is_array() {
        command.to_owned()
    } else {
        shlex::split(command)?.into_iter().next()?
    };
    if Path::new(&program).file_name()? != HOOK_PROGRAM {
        return None;
    }
    Some(program)
}

/// Returns the hook's path in the first of the colon-separated folders that has the hook, or else
/// its bare name.
fn find_hook_in(folders: &str) -> String {
    for folder in folders.split(':') {
        let path = format!("{folder}/{HOOK_PROGRAM}");
        if Path::new(&path).is_file() {
            return path;
        }
    }
    HOOK_PROGRAM.to_owned()
}
