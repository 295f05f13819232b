//! Finding the simple commands in a line of shell.
//!
//! A client's allow rule matches one simple command, so `npm ci && npm test` needs two rules. This
//! reader knows quotes, lists, pipes, redirections, here-documents and command substitution. It
//! expands nothing, and reads any input to its end, valid or not.

/// The words that may stand before a command, or alone, and run nothing themselves.
const KEYWORDS: [&str; 13] = [
    "!", "{", "}", "do", "done", "elif", "else", "fi", "if", "then", "time", "until", "while",
];

/// Substitutions that are nested more deeply than this are read as if they were not nested.
const MAX_DEPTH: usize = 32;

/// A program and its arguments as they were written, with their quotes and without redirections.
#[derive(Debug, PartialEq)]
pub struct SimpleCommand {
    /// The `NAME=VALUE` words before the program.
    pub assignments: Vec<String>,
    /// There is at least one word.
    pub words: Vec<String>,
}

/// Lists the simple commands of a script, including those inside its substitutions.
pub fn simple_commands(script: &str) -> Vec<SimpleCommand> {
    let mut reader = Reader {
        rest: script,
        depth: 0,
        commands: Vec::new(),
        here_documents: Vec::new(),
    };
    reader.read_list(None);
    reader.commands
}

/// A here-document whose body starts on the next line.
struct HereDocument {
    delimiter: String,
    /// Whether the shell runs the substitutions in the body.
    is_expanded: bool,
}

struct Reader<'a> {
    rest: &'a str,
    depth: usize,
    commands: Vec<SimpleCommand>,
    here_documents: Vec<HereDocument>,
}

impl<'a> Reader<'a> {
    fn peek(&self) -> Option<char> {
        self.rest.chars().next()
    }

    fn next(&mut self) -> Option<char> {
        let character = self.peek()?;
        self.rest = &self.rest[character.len_utf8()..];
        Some(character)
    }

    /// Moves past `text`, if that comes next.
    fn skip(&mut self, text: &str) -> bool {
        let Some(rest) = self.rest.strip_prefix(text) else {
            return false;
        };
        self.rest = rest;
        true
    }

    /// Moves to the next `end`, or to the end of the script, and returns what lay before it.
    fn take_until(&mut self, end: char) -> &'a str {
        let length = self.rest.find(end).unwrap_or(self.rest.len());
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest;
        taken
    }

    /// Reads commands up to and including `closer`, or to the end of the script.
    fn read_list(&mut self, closer: Option<char>) {
        let mut words = Vec::new();
        while let Some(character) = self.peek() {
            if Some(character) == closer {
                self.next();
                break;
            }
            if self.skip("\\\n") || self.skip(" ") || self.skip("\t") {
                continue;
            }

            match character {
                '#' => {
                    self.take_until('\n');
                }
                '<' | '>' => self.read_redirection(closer),
                '&' if self.rest.starts_with("&>") => self.read_redirection(closer),
                '\n' | ';' | '&' | '|' | '(' | ')' => {
                    self.finish_command(std::mem::take(&mut words));
                    self.read_separator();
                }
                _ => {
                    let word = self.read_word(closer);
                    let is_descriptor = word.bytes().all(|byte| byte.is_ascii_digit())
                        && self.rest.starts_with(['<', '>']);
                    if !is_descriptor {
                        words.push(word.to_owned());
                    }
                }
            }
        }
        self.finish_command(words);
    }

    fn read_separator(&mut self) {
        match self.next() {
            Some('\n') => self.read_here_documents(),
            Some('(') => self.read_nested(')'),
            _ => {}
        }
    }

    fn read_nested(&mut self, closer: char) {
        if self.depth < MAX_DEPTH {
            self.depth += 1;
            self.read_list(Some(closer));
            self.depth -= 1;
        }
    }

    fn read_word(&mut self, closer: Option<char>) -> &'a str {
        let start = self.rest;
        while let Some(character) = self.peek() {
            if " \t\n;&|()<>".contains(character) || Some(character) == closer {
                break;
            }

            if self.skip("'") {
                self.take_until('\'');
                self.next();
            } else if self.skip("$'") {
                self.read_escaped_quote();
            } else if self.skip("\"") {
                while !self.rest.is_empty() && !self.skip("\"") {
                    self.read_expanded_character();
                }
            } else {
                self.read_expanded_character();
            }
        }
        &start[..start.len() - self.rest.len()]
    }

    /// Reads the rest of a `$'...'`, in which a backslash can escape the quote.
    fn read_escaped_quote(&mut self) {
        while !self.rest.is_empty() && !self.skip("'") {
            self.skip("\\");
            self.next();
        }
    }

    /// Reads one character, or the escape or substitution that it starts.
    fn read_expanded_character(&mut self) {
        if self.skip("$(") {
            self.read_nested(')');
        } else if self.skip("`") {
            self.read_nested('`');
        } else {
            self.skip("\\");
            self.next();
        }
    }

    fn read_redirection(&mut self, closer: Option<char>) {
        let is_here_document = self.rest.starts_with("<<") && !self.rest.starts_with("<<<");
        self.rest = self.rest.trim_start_matches(['<', '>', '&']);
        if is_here_document {
            self.skip("-");
        }
        self.rest = self.rest.trim_start_matches([' ', '\t']);

        let target = self.read_word(closer);
        if is_here_document {
            let delimiter = target.replace(['\'', '"', '\\'], "");
            self.here_documents.push(HereDocument {
                is_expanded: delimiter == target,
                delimiter,
            });
        }
    }

    fn read_here_documents(&mut self) {
        for document in std::mem::take(&mut self.here_documents) {
            while !self.rest.is_empty() {
                let line = self.rest.split('\n').next().unwrap_or_default();
                let is_last = line.trim_start_matches('\t') == document.delimiter;

                if document.is_expanded && !is_last {
                    while !self.rest.is_empty() && self.peek() != Some('\n') {
                        self.read_expanded_character();
                    }
                }
                self.take_until('\n');
                self.next();
                if is_last {
                    break;
                }
            }
        }
    }

    fn finish_command(&mut self, words: Vec<String>) {
        let mut assignments: Vec<String> = words
            .into_iter()
            .skip_while(|word| KEYWORDS.contains(&word.as_str()))
            .collect();
        let Some(program) = assignments.iter().position(|word| !is_assignment(word)) else {
            return;
        };

        let words = assignments.split_off(program);
        if words[0] != "for" {
            self.commands.push(SimpleCommand { assignments, words });
        }
    }
}

fn is_assignment(word: &str) -> bool {
    word.split_once('=').is_some_and(|(name, _)| {
        name.bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn commands_of(script: &str) -> Vec<String> {
        let commands = simple_commands(script);
        commands
            .iter()
            .map(|command| command.words.join(" "))
            .collect()
    }

    #[test]
    fn a_script_is_split_where_the_shell_splits_it() {
        let cases: [(&str, &[&str]); 9] = [
            ("npm ci && npm test", &["npm ci", "npm test"]),
            ("a 2>&1 | b >log; (c || d) &>x &", &["a", "b", "c", "d"]),
            ("CI=1 a 'b; c' \"d && e\"", &["a 'b; c' \"d && e\""]),
            ("for f in *; do a $f; done # b", &["a $f"]),
            (
                "make -j$(nproc) \"`b`\"",
                &["nproc", "b", "make -j$(nproc) \"`b`\""],
            ),
            ("a <<'EOF' && b\nc $(d)\nEOF\ne", &["a", "b", "e"]),
            ("a <<EOF\nit's $(d)\nEOF\ne", &["a", "d", "e"]),
            ("a $'\\'' ; b \\\n c", &["a $'\\''", "b c"]),
            ("a <(b) 'open", &["a", "b", "'open"]),
        ];
        for (script, commands) in cases {
            assert_eq!(commands_of(script), commands, "{script}");
        }
    }

    #[test]
    fn any_text_is_read_to_its_end() {
        let pieces = ["'", "\"", "`", "$(", ")", "<<", "\\", "\n", "é", "&", " "];
        for mut number in 0..pieces.len().pow(4) {
            let mut script = String::new();
            for _ in 0..4 {
                script += pieces[number % pieces.len()];
                number /= pieces.len();
            }
            let commands = simple_commands(&script);
            assert!(commands.iter().all(|command| !command.words.is_empty()));
        }
        assert_eq!(commands_of(&("(".repeat(100_000) + "a")), ["a"]);
    }
}
