//! Recognising private keys and well-known kinds of token, before they are in git for good.
//!
//! Only secrets with a fixed shape are found. A password in ordinary words is not.

use regex_lite::Regex;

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
    let kind = KINDS.iter().find(|kind| kind.occurs_in(text))?;
    Some(kind.description)
}

#[cfg(test)]
mod tests {
    use super::*;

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
