//! Text for a commit message, which git hosts read as well as people.

/// Defuses what GitHub and GitLab act on: `[skip ci]`, `@name`, and a reference that could close or mention an issue,
/// such as `#12`, `GH-12`, `PROJ-12` or a URL. It breaks each with a plain character, so the line still reads.
pub fn inert(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for (at, c) in text.char_indices() {
        let (before, after) = (&text[..at], &text[at + c.len_utf8()..]);
        let word = before
            .rsplit(|c: char| !c.is_ascii_alphanumeric() && c != '_')
            .next()
            .unwrap_or_default();
        let is_key = word.eq_ignore_ascii_case("gh")
            || (word.len() > 1
                && !word.contains(char::is_lowercase)
                && word.contains(char::is_uppercase));
        let is_numbered = after.starts_with(|c: char| c.is_ascii_digit());
        match c {
            '[' => out.push('('),
            ']' => out.push(')'),
            '-' if is_key && is_numbered => out.push(' '),
            '#' | '!' | '&' | '%' | '$' if is_numbered => out.extend([c, ' ']),
            '@' if word.is_empty() && after.starts_with(|c: char| !c.is_whitespace()) => {
                out.push_str("@ ")
            }
            ':' if after.starts_with("//") => out.push_str(": "),
            _ => out.push(c),
        }
    }
    out
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_is_left_for_a_host_to_act_on() {
        for (text, expected) in [
            (
                "[skip ci] fixes #12, a/b#3 and !4",
                "(skip ci) fixes # 12, a/b# 3 and ! 4",
            ),
            (
                "closes gh-7, PROJ-8; cc @pat",
                "closes gh 7, PROJ 8; cc @ pat",
            ),
            (
                "fixes https://example.com/a/b/issues/1",
                "fixes https: //example.com/a/b/issues/1",
            ),
        ] {
            assert_eq!(inert(text), expected);
        }
    }

    #[test]
    fn ordinary_words_stay() {
        let text = "worker-2 -> bob: mail pat@example.com about C# & 2026-12-26! 50% done";
        assert_eq!(inert(text), text);
    }
}
