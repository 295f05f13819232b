//! OpenCode's permissions.
//!
//! They are given as settings in a variable, which the client merges with the user's. The last rule
//! that matches a call decides it. The client allows nearly everything unless told otherwise, so a
//! team's agent gets rules that deny. A rule that asks would end the agent's run.

use serde_json::{Map, Value, json};

use super::scheme::{Granting, Options, Scheme, TeamSupport};
use crate::clients::command_line::has_flag;

pub const SCHEME: Scheme = Scheme {
    options,
    team: TeamSupport::Rules(&[]),
    ..Scheme::NONE
};

const SETTINGS_VARIABLE: &str = "OPENCODE_CONFIG_CONTENT";

fn options(granting: &Granting) -> Options {
    let permissions = granting.permissions;
    let mut commands = Map::new();
    let mut folders = Map::new();
    let mut rules = Map::new();

    if permissions.work.is_some() {
        commands.insert("*".to_owned(), json!("deny"));
        folders.insert("*".to_owned(), json!("deny"));
        rules.insert("webfetch*".to_owned(), json!("deny"));
        rules.insert("websearch*".to_owned(), json!("deny"));
    }
    for command in permissions.commands() {
        commands.insert(format!("{command} *"), json!("allow"));
    }
    if let Some(work) = &permissions.work {
        for command in work.check.commands_in_both_forms() {
            commands.insert(command, json!("allow"));
        }
    }
    let attachments = format!("{}/*", permissions.attachments.display());
    folders.insert(attachments, json!("allow"));

    // Under the plain name of a permission, our rules could replace the user's in the merge. Under a
    // pattern they follow the user's. The two versions have different names for the shell.
    rules.insert("bash*".to_owned(), commands.clone().into());
    rules.insert("shell*".to_owned(), commands.into());
    rules.insert("external_directory*".to_owned(), folders.into());

    let mut options = Options::default();
    options
        .variables
        .push((SETTINGS_VARIABLE, settings(granting, rules)));
    if needs_own_server(granting) {
        options.arguments.push("--standalone".to_owned());
    }
    options
}

/// Keeps whatever else the user has in the variable.
fn settings(granting: &Granting, rules: Map<String, Value>) -> String {
    let users_text = granting.users_variables.get(SETTINGS_VARIABLE);
    let mut settings: Map<String, Value> = users_text
        .and_then(|text| serde_json::from_str(text).ok())
        .unwrap_or_default();

    let mut all_rules = match settings.remove("permission") {
        Some(Value::Object(users_rules)) => users_rules,
        Some(action) => Map::from_iter([("*".to_owned(), action)]),
        None => Map::new(),
    };
    all_rules.extend(rules);

    settings.insert("permission".to_owned(), all_rules.into());
    Value::Object(settings).to_string()
}

/// From version 2, all sessions share a server, which has the environment of whichever came first.
/// Version 1 fails on the flag that avoids the server.
fn needs_own_server(granting: &Granting) -> bool {
    if has_flag(granting.users_arguments, &["--standalone", "--server"]) {
        return false;
    }
    (granting.ask_version)().is_some_and(|version| version >= [2, 0, 0])
}
