//! Help grouped by task, and the manuals that are made from the same definitions.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fmt::Write;
use std::path::Path;

use anyhow::Result;
use clap::{Command, CommandFactory};

use super::Cli;

pub const GROUPS: [(&str, &[&str]); 8] = [
    (
        "Set up",
        &[
            "init",
            "uninstall",
            "config",
            "doctor",
            "demo",
            "completions",
        ],
    ),
    ("Names", &["join", "leave", "whoami", "who"]),
    (
        "Write",
        &["send", "reply", "forward", "ack", "mark-read", "retract"],
    ),
    (
        "Read",
        &["inbox", "show", "thread", "sent", "search", "log"],
    ),
    ("Tasks", &["assign", "board", "handover", "start"]),
    (
        "Coordinate",
        &["ask", "wait", "signal", "status", "reserve", "release"],
    ),
    (
        "Share and keep",
        &["sync", "commit", "link", "trust", "purge", "gc"],
    ),
    ("Connect", &["statusline", "mcp", "serve"]),
];

/// The definitions. The grouped list is left out when the arguments show that it cannot be needed.
pub fn definition(arguments: &[OsString]) -> Command {
    let command = Cli::command();
    if arguments
        .get(1)
        .is_some_and(|word| command.find_subcommand(word).is_some())
    {
        return command;
    }
    let mut built = command.clone();
    built.build();
    let (style, mut list) = (command.get_styles().get_header(), String::new());
    for (title, names) in GROUPS {
        let _ = writeln!(list, "{style}{title}:{style:#}");
        for found in names.iter().filter_map(|name| built.find_subcommand(name)) {
            let _ = writeln!(
                list,
                "  {:<12} {}",
                found.get_name(),
                found.get_about().unwrap_or_default()
            );
        }
        list.push('\n');
    }
    let template = format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{list}{style}Options:{style:#}\n{{options}}\n\n\
         `msg COMMAND --help` shows a command's flags, with an example.\n"
    );
    command.help_template(template)
}

/// `docs/commands.md`.
pub fn reference() -> String {
    let mut root = Cli::command().disable_help_subcommand(true);
    root.build();
    let mut out = String::from(
        "# Commands\n\n`msg manual` prints this page. `msg COMMAND --help` also gives an example.\n\n",
    );
    out += "Data goes to stdout and remarks to stderr. Exit codes: 0 done, 1 failed, 2 usage, 3 no answer yet.\n\n";
    out += "Every command takes:\n\n";
    let mut described = BTreeMap::new();
    out += &flags(&root, true, &mut described);
    for (title, names) in GROUPS {
        let _ = write!(out, "## {title}\n\n");
        for command in names.iter().filter_map(|name| root.find_subcommand(name)) {
            describe(command, &mut described, &mut out);
        }
    }
    out.trim_end().to_owned() + "\n"
}

/// Each flag's line, and the command under which it stands.
type Described = BTreeMap<String, String>;

fn usage(command: &Command) -> String {
    command
        .clone()
        .render_usage()
        .to_string()
        .trim_start_matches("Usage: ")
        .replace(" [OPTIONS]", "")
}

fn describe(command: &Command, described: &mut Described, out: &mut String) {
    let about = command
        .get_long_about()
        .or(command.get_about())
        .unwrap_or_default()
        .to_string();
    let sentences: Vec<String> = about
        .split("\n\n")
        .map(|it| format!("{}.", it.trim_end_matches('.')))
        .collect();
    let _ = write!(
        out,
        "### `{}`\n\n{}\n\n",
        usage(command),
        sentences.join(" ")
    );
    *out += &flags(command, false, described);
    for inner in command.get_subcommands() {
        let _ = writeln!(
            out,
            "- `{}`: {}",
            usage(inner),
            inner.get_about().unwrap_or_default()
        );
    }
    if command.has_subcommands() {
        out.push('\n');
    }
}

/// A flag that several commands share is described once.
fn flags(command: &Command, global: bool, described: &mut Described) -> String {
    let (mut lines, mut shared) = (String::new(), BTreeMap::<String, Vec<String>>::new());
    for flag in command
        .get_arguments()
        .filter(|it| it.is_global_set() == global && !it.is_hide_set() && it.get_id() != "help")
    {
        let default = flag
            .get_default_values()
            .first()
            .filter(|_| flag.get_action().takes_values());
        let default = default
            .map(|value| format!(" (default {})", value.to_string_lossy()))
            .unwrap_or_default();
        let line = format!(
            "- `{flag}`: {}{default}\n",
            flag.get_help().unwrap_or_default()
        );
        match (described.get(&line), flag.get_long()) {
            (Some(first), Some(long)) => shared
                .entry(first.clone())
                .or_default()
                .push(format!("`--{long}`")),
            (Some(_), None) => {}
            (None, _) => {
                lines += &line;
                described.insert(line, command.get_name().to_owned());
            }
        }
    }
    for (first, names) in shared {
        let _ = writeln!(lines, "- As for `{first}`: {}", names.join(", "));
    }
    if lines.is_empty() {
        lines
    } else {
        lines + "\n"
    }
}

pub fn write_man_pages(folder: &Path) -> Result<()> {
    std::fs::create_dir_all(folder)?;
    Ok(clap_mangen::generate_to(Cli::command(), folder)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_is_in_a_group_and_has_an_example() {
        let mut command = Cli::command().disable_help_subcommand(true);
        command.build();
        for inner in command
            .get_subcommands()
            .filter(|inner| !inner.is_hide_set())
        {
            let name = inner.get_name();
            assert!(
                GROUPS.iter().any(|(_, names)| names.contains(&name)),
                "{name}"
            );
            assert!(
                inner
                    .get_after_help()
                    .is_some_and(|help| help.to_string().contains(&format!("msg {name}"))),
                "{name}"
            );
        }
        command.debug_assert();
    }

    #[test]
    fn the_reference_is_current() {
        assert!(
            reference() == include_str!("../../docs/commands.md"),
            "run `msg manual > docs/commands.md`"
        );
    }
}
