//! The commands by which a team's agent runs the check.
//!
//! A rule must allow no more than the check does. Rules have wildcards and separators of their own,
//! and know no redirection, so only plain words joined by `&&` can stand in them. Any other check
//! is run through a script that takes no arguments, and only that script is allowed.

use std::collections::BTreeSet;

use crate::text::shell::{SimpleCommand, simple_commands};

/// Besides letters and digits, these mean nothing special to any client's rules.
const PLAIN_CHARACTERS: &str = " -_./=:@+%!";

/// These end a rule, or are wildcards in it.
const RULE_CHARACTERS: [char; 6] = [',', '(', ')', '`', '*', '?'];

/// How an agent is allowed to run the check.
#[derive(Default)]
pub struct CheckGrant {
    parts: Vec<SimpleCommand>,
}

impl CheckGrant {
    /// The check's own commands, or `None` if rules cannot say exactly those.
    pub fn as_written(check: &str) -> Option<Self> {
        let parts = simple_commands(check);
        let commands: Vec<String> = parts.iter().map(with_variables).collect();

        let has_plain_words = commands.iter().all(|command| is_plain(command));
        if !has_plain_words || commands.join(" && ") != check {
            return None;
        }
        Some(Self { parts })
    }

    /// The script, as it is written in a shell. Nothing is allowed if no rule can hold that.
    pub fn through_script(command: &str) -> Self {
        if command.contains(RULE_CHARACTERS) {
            return Self::default();
        }
        let part = SimpleCommand {
            assignments: Vec::new(),
            words: vec![command.to_owned()],
        };
        Self { parts: vec![part] }
    }

    pub(super) fn parts(&self) -> &[SimpleCommand] {
        &self.parts
    }

    /// Each command, with the variables that are set before it.
    pub(super) fn commands(&self) -> BTreeSet<String> {
        self.parts.iter().map(with_variables).collect()
    }

    /// As [`Self::commands`], for a client that may take the variables off before it matches.
    pub(super) fn commands_in_both_forms(&self) -> BTreeSet<String> {
        let mut commands = self.commands();
        commands.extend(self.parts.iter().map(|part| part.words.join(" ")));
        commands
    }
}

fn with_variables(part: &SimpleCommand) -> String {
    [part.assignments.as_slice(), part.words.as_slice()]
        .concat()
        .join(" ")
}

fn is_plain(command: &str) -> bool {
    command
        .chars()
        .all(|character| character.is_alphanumeric() || PLAIN_CHARACTERS.contains(character))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_plain_words_are_allowed_as_written() {
        let grant = CheckGrant::as_written("CI=1 npm run test:unit && test ! -e x").unwrap();
        let commands = Vec::from_iter(grant.commands());
        assert_eq!(commands, ["CI=1 npm run test:unit", "test ! -e x"]);

        for check in [
            "sh -c 'echo a,b'",
            "python3 -c \"print(1)\"",
            "bash <f",
            "cat f | sh",
            "rm -rf build/*",
            "sh $SCRIPT",
            "test -e x || rm -r src",
        ] {
            assert!(CheckGrant::as_written(check).is_none(), "{check}");
        }
    }

    #[test]
    fn a_script_whose_path_would_widen_a_rule_is_not_allowed() {
        assert!(
            CheckGrant::through_script("'/a*/check'")
                .commands()
                .is_empty()
        );
    }
}
