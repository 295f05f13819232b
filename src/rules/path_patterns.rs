//! Matching files against the patterns with which clients deny reads.
//!
//! There are two syntaxes: that of `.gitignore`, and plain wildcards. Letter case is ignored, since
//! it means nothing on some file systems, and a guard should rather match too much than too little.

use std::path::Path;

use regex_lite::{Regex, escape};

/// Whether a line of a `.gitignore` in `folder` would match the file, or a folder above the file.
/// The line has no leading `!`. Beyond git's syntax, `{a,b}` matches either alternative.
pub fn matches_gitignore(line: &str, folder: &Path, file: &Path) -> bool {
    let Ok(relative_path) = file.strip_prefix(folder) else {
        return false;
    };
    let pattern = line.trim_end_matches('/');
    if pattern.is_empty() {
        return line == "/";
    }

    let start = if pattern.contains('/') { "" } else { "(.*/)?" };
    let middle = glob_to_regex(pattern.trim_start_matches('/'));
    let end = if line.ends_with('/') { "/.*" } else { "(/.*)?" };
    matches_whole(
        &format!("{start}{middle}{end}"),
        &relative_path.to_string_lossy(),
    )
}

/// Whether the pattern matches all of the text. `*` matches any characters, slashes too, and `?`
/// matches any one character.
pub fn matches_wildcards(pattern: &str, text: &str) -> bool {
    let regex = escape(pattern).replace(r"\*", ".*").replace(r"\?", ".");
    matches_whole(&regex, text)
}

fn matches_whole(regex: &str, text: &str) -> bool {
    Regex::new(&format!("(?is)^{regex}$")).is_ok_and(|regex| regex.is_match(text))
}

fn glob_to_regex(glob: &str) -> String {
    let mut regex = String::new();
    let mut rest = glob;
    while let Some((piece, after)) = translate_start(rest) {
        regex += &piece;
        rest = after;
    }
    regex
}

/// Translates the first element of a glob, and returns it with the rest of the glob.
fn translate_start(glob: &str) -> Option<(String, &str)> {
    for (wildcard, regex) in [
        ("**/", "(.*/)?"),
        ("**", ".*"),
        ("*", "[^/]*"),
        ("?", "[^/]"),
    ] {
        if let Some(rest) = glob.strip_prefix(wildcard) {
            return Some((regex.to_owned(), rest));
        }
    }

    if let Some((members, rest)) = split_enclosed(glob, '[', ']')
        && let Some(class) = class_to_regex(members)
    {
        return Some((class, rest));
    }
    if let Some((choices, rest)) = split_enclosed(glob, '{', '}')
        && choices.contains(',')
    {
        let choices: Vec<String> = choices.split(',').map(glob_to_regex).collect();
        return Some((format!("({})", choices.join("|")), rest));
    }

    let mut characters = glob.strip_prefix('\\').unwrap_or(glob).chars();
    let literal = characters.next()?;
    Some((escape(&literal.to_string()), characters.as_str()))
}

fn split_enclosed(text: &str, open: char, close: char) -> Option<(&str, &str)> {
    text.strip_prefix(open)?.split_once(close)
}

/// Returns `None` if the members make no valid class, and so the brackets stand for themselves.
fn class_to_regex(members: &str) -> Option<String> {
    let class = match members.strip_prefix(['!', '^']) {
        Some(excluded) => format!("[^/{excluded}]"),
        None => format!("[{members}]"),
    };
    Regex::new(&class).ok()?;
    Some(class)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gitignore_lines_match_as_in_git() {
        for (line, file, expected) in [
            ("*.pem", "/p/a/b/key.pem", true),
            ("*.pem", "/p/key.pem.md", false),
            ("*.pem", "/other/key.pem", false),
            ("secrets", "/p/a/secrets/b/c", true),
            ("secrets/", "/p/secrets", false),
            ("secrets/", "/p/Secrets/a", true),
            ("/top", "/p/a/top", false),
            ("a/*.txt", "/p/a/b/c.txt", false),
            ("a/**/c.txt", "/p/a/c.txt", true),
            ("a/**", "/p/a/b/new\nline", true),
            ("id_[rd]sa", "/p/id_dsa", true),
            ("id_[!r]sa", "/p/id_rsa", false),
            ("*.{key,p12}", "/p/a.p12", true),
            ("a[z-a](b)+", "/p/a[z-a](b)+", true),
            (r"\#a\*", "/p/#a*", true),
            ("/", "/p/anything", true),
            ("", "/p/anything", false),
        ] {
            let is_match = matches_gitignore(line, Path::new("/p"), Path::new(file));
            assert_eq!(is_match, expected, "{line} {file}");
        }
    }

    #[test]
    fn a_plain_wildcard_crosses_folders() {
        assert!(matches_wildcards("*.k?y", "a/b.key"));
        assert!(!matches_wildcards("b.key", "a/b.key"));
        assert!(!matches_wildcards("[ab]", "a"));
    }
}
