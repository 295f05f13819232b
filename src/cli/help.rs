//! The list of commands in `msg --help`: the everyday ones first, and then the rest, grouped by
//! what the user wants to do.
//!
//! clap can only list commands under one heading, so the list is written into the help's template.
//! The folders of `commands/` and the sections of `msg manual` follow the same groups.

use std::fmt::Write;

use clap::Command;

pub struct Group {
    pub title: &'static str,
    pub commands: &'static [&'static str],
}

/// The commands that most people need. Each is also in one of [`GROUPS`].
const EVERYDAY: Group = Group {
    title: "Everyday commands",
    commands: &[
        "init", "team", "board", "stop", "who", "send", "assign", "inbox", "reply", "log", "serve",
        "doctor",
    ],
};

pub const GROUPS: [Group; 8] = [
    Group {
        title: "Set up",
        commands: &[
            "init",
            "uninstall",
            "config",
            "doctor",
            "demo",
            "completions",
        ],
    },
    Group {
        title: "Names",
        commands: &["join", "leave", "whoami", "who"],
    },
    Group {
        title: "Write",
        commands: &["send", "reply", "forward", "ack", "mark-read", "retract"],
    },
    Group {
        title: "Read",
        commands: &["inbox", "show", "thread", "sent", "search", "log"],
    },
    Group {
        title: "Tasks",
        commands: &[
            "team", "assign", "board", "retry", "handover", "start", "stop",
        ],
    },
    Group {
        title: "Coordinate",
        commands: &["ask", "wait", "signal", "status", "reserve", "release"],
    },
    Group {
        title: "Share and keep",
        commands: &["sync", "commit", "link", "trust", "purge", "gc"],
    },
    Group {
        title: "Connect",
        commands: &["statusline", "mcp", "serve"],
    },
];

impl Group {
    /// Finds the definitions of this group's commands, in the group's order.
    pub fn definitions<'a>(&self, root: &'a Command) -> Vec<&'a Command> {
        self.commands
            .iter()
            .filter_map(|name| root.find_subcommand(name))
            .collect()
    }
}

/// Gives the definition of `msg` a help that lists its commands by group.
pub fn with_grouped_list(root: Command) -> Command {
    let list = grouped_list(root.clone());
    let style = root.get_styles().get_header();
    let template = format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{list}\
         {style}Options:{style:#}\n{{options}}\n\n\
         `msg COMMAND --help` shows a command's flags, with an example.\n"
    );
    root.help_template(template)
}

fn grouped_list(mut root: Command) -> String {
    // The commands' definitions are deferred, so they have no summaries until they are built.
    root.build();
    let mut list = format_group(&root, EVERYDAY.title, &EVERYDAY.definitions(&root));
    for group in GROUPS {
        let mut commands = group.definitions(&root);
        commands.retain(|command| !EVERYDAY.commands.contains(&command.get_name()));
        list += &format_group(&root, group.title, &commands);
    }
    list
}

fn format_group(root: &Command, title: &str, commands: &[&Command]) -> String {
    let style = root.get_styles().get_header();
    let mut text = format!("{style}{title}:{style:#}\n");
    for command in commands {
        let summary = command.get_about().unwrap_or_default();
        let _ = writeln!(text, "  {:<12} {summary}", command.get_name());
    }
    text + "\n"
}
