//! Recognising private keys, well-known kinds of token and passwords in URLs, before they are in git
//! for good.
//!
//! Only secrets with a fixed shape are found. A password in ordinary words is not.

use regex_lite::Regex;

use crate::format::KEY_PREFIX;

const OUR_KEY: &str = "an agent-mail key";

/// The characters that end a URL in prose, code or JSON, apart from white space.
const URL_ENDS: [char; 6] = ['"', '\'', '`', '<', '>', '\\'];

/// Only this many bytes of a URL are searched, which bounds the work for a text without spaces.
const MAX_URL_BYTES: usize = 1000;

/// The words that stand for a password in examples, in lower case and without `-` and `_`.
const PLACEHOLDERS: [&str; 12] = [
    "changeme",
    "example",
    "mypassword",
    "pass",
    "passwd",
    "password",
    "pw",
    "pwd",
    "redacted",
    "secret",
    "token",
    "yourpassword",
];

struct SecretKind {
    description: &'static str,
    /// Every match contains one of these. The pattern is compiled only if the text has a clue.
    clues: &'static [&'static str],
    pattern: &'static str,
}

impl SecretKind {
    fn occurs_in(&self, text: &str) -> bool {
        self.clues.iter().any(|clue| text.contains(clue))
            && Regex::new(self.pattern).is_ok_and(|regex| regex.is_match(text))
    }
}

const KINDS: &[SecretKind] = &[
    SecretKind {
        description: OUR_KEY,
        clues: &[KEY_PREFIX],
        pattern: r"agent-mail-key-[A-Za-z0-9+/]{43}",
    },
    SecretKind {
        description: OUR_KEY,
        clues: &["AGENT_MAIL_KEY"],
        pattern: r#"AGENT_MAIL_KEY[\s"'\\:=]+[A-Za-z0-9+/]{43}"#,
    },
    SecretKind {
        description: "a private key",
        clues: &["PRIVATE KEY"],
        pattern: r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY( BLOCK)?-----(\s|\\[nr])*[A-Za-z0-9+/:-]{4}",
    },
    SecretKind {
        description: "a private key",
        clues: &["AGE-SECRET-KEY-"],
        pattern: r"AGE-SECRET-KEY-1[A-Z0-9]{50}",
    },
    SecretKind {
        description: "a private key",
        clues: &["PuTTY-User-Key-File"],
        pattern: r"PuTTY-User-Key-File-\d: ",
    },
    SecretKind {
        description: "an AWS access key",
        clues: &["AKIA", "ASIA"],
        pattern: r"\b(AKIA|ASIA)[A-Z0-9]{16}\b",
    },
    SecretKind {
        description: "a GitHub token",
        clues: &["ghp_", "gho_", "ghu_", "ghs_", "ghr_"],
        pattern: r"\bgh[pousr]_[A-Za-z0-9]{30}",
    },
    SecretKind {
        description: "a GitHub token",
        clues: &["github_pat_"],
        pattern: r"\bgithub_pat_\w{40}",
    },
    SecretKind {
        description: "a GitLab token",
        clues: &["glpat-"],
        pattern: r"\bglpat-[\w-]{20}",
    },
    SecretKind {
        description: "an Anthropic API key",
        clues: &["sk-ant-"],
        pattern: r"\bsk-ant-[\w-]{24}",
    },
    SecretKind {
        description: "an OpenAI API key",
        clues: &["sk-"],
        pattern: r"\bsk-((proj|svcacct|admin)-[\w-]{32}|[A-Za-z0-9]{40})",
    },
    SecretKind {
        description: "a Slack token",
        clues: &["xox", "xapp-"],
        pattern: r"\b(xox[abeprs]|xapp)-\d[\w-]{16}",
    },
    SecretKind {
        description: "a Slack webhook",
        clues: &["hooks.slack.com"],
        pattern: r"hooks\.slack\.com/services/T\w+/B\w+/\w{20}",
    },
    SecretKind {
        description: "a Stripe key",
        clues: &["k_live_"],
        pattern: r"\b[sr]k_live_[A-Za-z0-9]{20}",
    },
    SecretKind {
        description: "a Google API key",
        clues: &["AIza"],
        pattern: r"\bAIza[\w-]{35}",
    },
    SecretKind {
        description: "an npm token",
        clues: &["npm_"],
        pattern: r"\bnpm_[A-Za-z0-9]{36}",
    },
    SecretKind {
        description: "a PyPI token",
        clues: &["pypi-AgE"],
        pattern: r"\bpypi-AgE[\w-]{50}",
    },
    SecretKind {
        description: "a Hugging Face token",
        clues: &["hf_"],
        pattern: r"\bhf_[A-Za-z0-9]{34}\b",
    },
    SecretKind {
        description: "a JSON web token",
        clues: &[".eyJ"],
        pattern: r"\beyJ[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]{20}",
    },
];

/// Describes the kind of secret that the text seems to hold, such as "a GitHub token".
pub fn find(text: &str) -> Option<&'static str> {
    if let Some(kind) = KINDS.iter().find(|kind| kind.occurs_in(text)) {
        return Some(kind.description);
    }
    if has_url_with_password(text) {
        return Some("a password in a URL");
    }
    None
}

/// Cuts a command that seems to hold a secret, and keeps any other as it is.
pub fn hide_in_command(command: &str) -> String {
    let Some(kind) = find(command) else {
        return command.to_owned();
    };

    // The first word may itself set a variable to the secret.
    let first_word = command.split([' ', '=']).next().unwrap_or_default();
    format!("{first_word} … (the rest seems to hold {kind})")
}

/// As [`find`], but also finds this machine's own key where that has no prefix to give it away.
pub fn find_with_own_key(text: &str, own_key: &str) -> Option<&'static str> {
    if text.contains(own_key) {
        return Some(OUR_KEY);
    }
    find(text)
}

fn has_url_with_password(text: &str) -> bool {
    for after_scheme in text.split("://").skip(1) {
        let end = after_scheme.char_indices().find(|(offset, character)| {
            *offset > MAX_URL_BYTES || character.is_whitespace() || URL_ENDS.contains(character)
        });
        let url = end.map_or(after_scheme, |(offset, _)| &after_scheme[..offset]);
        if has_password_in_login(url) || has_password_in_query(url) {
            return true;
        }
    }
    false
}

/// Looks for `user:password@host`. A password that repeats the user's name is a default.
fn has_password_in_login(url: &str) -> bool {
    let authority = url.split(['/', '?', '#']).next().unwrap_or(url);
    if let Some((login, _host)) = authority.rsplit_once('@')
        && let Some((user, password)) = login.split_once(':')
    {
        return password != user && !is_placeholder(password);
    }
    false
}

fn has_password_in_query(url: &str) -> bool {
    for parameter in url.split(['?', '&', ';']).skip(1) {
        if let Some((name, value)) = parameter.split_once('=')
            && name.eq_ignore_ascii_case("password")
            && !is_placeholder(value)
        {
            return true;
        }
    }
    false
}

/// Whether the text only stands for a password, as a variable, a mask or a word like "secret" does.
fn is_placeholder(password: &str) -> bool {
    let word = password.to_lowercase().replace(['-', '_'], "");
    let is_variable = word.starts_with(['$', '{', '[']) || word.starts_with("%(") || word == "%s";
    let is_mask = word.chars().all(|character| "*x.…".contains(character));
    is_variable || is_mask || PLACEHOLDERS.contains(&word.as_str())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn our_own_keys_are_found() {
        let key = crate::format::Key::generate().unwrap();
        let seed = key.seed_text();
        assert_eq!(find(&format!("use {}", key.encode())), Some(OUR_KEY));
        assert_eq!(find(&format!("AGENT_MAIL_KEY='{seed}'")), Some(OUR_KEY));
        assert_eq!(
            find_with_own_key(&format!("is {seed}"), &seed),
            Some(OUR_KEY)
        );
        assert_eq!(find("AGENT_MAIL_KEY: ${{ secrets.AGENT_MAIL_KEY }}"), None);
    }

    #[test]
    fn a_password_in_a_url_is_found_and_a_placeholder_is_not() {
        for url in [
            "DB=postgres://app:Pw9x7@db.internal:5432/app",
            "see (redis://:Pw9x7@cache)",
            "https://me@corp.example:p@ss1@git.example/a.git",
            "jdbc:mysql://db/app?user=app&password=Pw9x7",
        ] {
            assert_eq!(find(url), Some("a password in a URL"), "{url}");
        }
        for url in [
            "ssh://git@host:22/a.git",
            "https://host:8080/@pat?to=a@b",
            r#"["http://localhost:3000","a@b.example"]"#,
            "postgres://postgres:postgres@localhost",
            "https://user:password@host https://a:${TOKEN}@host https://a:****@host",
            "https://a:<password>@host https://a:@host https://host?password=",
        ] {
            assert_eq!(find(url), None, "{url}");
        }
    }

    #[test]
    fn every_pattern_compiles() {
        for kind in KINDS {
            assert!(Regex::new(kind.pattern).is_ok(), "{}", kind.description);
        }
    }

    #[test]
    fn secrets_are_found_and_talk_of_them_is_not() {
        let key = ["-----BEGIN OPENSSH ", "PRIVATE KEY-----\nb3BlbnNzaC1rZXk"].concat();
        assert_eq!(find(&key), Some("a private key"));
        assert_eq!(
            find(&format!("use ghp_{}", "a1".repeat(18))),
            Some("a GitHub token")
        );
        assert_eq!(
            find(&format!("KEY=AKIA{}", "Q7".repeat(8))),
            Some("an AWS access key")
        );
        for talk in [
            "tokens start with ghp_ or sk-ant-",
            "task-0123456789012345678901234567890123456789ab",
            "the PRIVATE KEY",
        ] {
            assert_eq!(find(talk), None, "{talk}");
        }
    }
}
