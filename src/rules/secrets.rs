//! Recognising private keys and well-known kinds of token, before they are in git for good.

use regex_lite::Regex;

/// What it is, text that any match holds, and its shape. A shape is compiled only if that text is there.
#[rustfmt::skip]
const KINDS: &[(&str, &[&str], &str)] = &[
    ("a private key", &["PRIVATE KEY"], r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY( BLOCK)?-----(\s|\\[nr])*[A-Za-z0-9+/:-]{4}"),
    ("a private key", &["AGE-SECRET-KEY-"], r"AGE-SECRET-KEY-1[A-Z0-9]{50}"),
    ("a private key", &["PuTTY-User-Key-File"], r"PuTTY-User-Key-File-\d: "),
    ("an AWS access key", &["AKIA", "ASIA"], r"\b(AKIA|ASIA)[A-Z0-9]{16}\b"),
    ("a GitHub token", &["ghp_", "gho_", "ghu_", "ghs_", "ghr_"], r"\bgh[pousr]_[A-Za-z0-9]{30}"),
    ("a GitHub token", &["github_pat_"], r"\bgithub_pat_\w{40}"),
    ("a GitLab token", &["glpat-"], r"\bglpat-[\w-]{20}"),
    ("an Anthropic API key", &["sk-ant-"], r"\bsk-ant-[\w-]{24}"),
    ("an OpenAI API key", &["sk-"], r"\bsk-((proj|svcacct|admin)-[\w-]{32}|[A-Za-z0-9]{40})"),
    ("a Slack token", &["xox", "xapp-"], r"\b(xox[abeprs]|xapp)-\d[\w-]{16}"),
    ("a Slack webhook", &["hooks.slack.com"], r"hooks\.slack\.com/services/T\w+/B\w+/\w{20}"),
    ("a Stripe key", &["k_live_"], r"\b[sr]k_live_[A-Za-z0-9]{20}"),
    ("a Google API key", &["AIza"], r"\bAIza[\w-]{35}"),
    ("an npm token", &["npm_"], r"\bnpm_[A-Za-z0-9]{36}"),
    ("a PyPI token", &["pypi-AgE"], r"\bpypi-AgE[\w-]{50}"),
    ("a Hugging Face token", &["hf_"], r"\bhf_[A-Za-z0-9]{34}\b"),
    ("a JSON web token", &[".eyJ"], r"\beyJ[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]{20}"),
];

/// The kind of secret that the text seems to hold.
pub fn find(text: &str) -> Option<&'static str> {
    let holds = |(_, clues, shape): &&(&str, &[&str], &str)| {
        clues.iter().any(|clue| text.contains(clue))
            && Regex::new(shape).is_ok_and(|shape| shape.is_match(text))
    };
    KINDS.iter().find(holds).map(|(kind, ..)| *kind)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_shape_compiles() {
        assert!(KINDS.iter().all(|(.., shape)| Regex::new(shape).is_ok()));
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
