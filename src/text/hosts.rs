//! Making text safe for a commit message, which git hosts read as well as people.
//!
//! GitHub and GitLab act on `[skip ci]`, on `@name`, and on a reference that could close or mention
//! an issue, such as `#12`, `GH-12`, `PROJ-12` or a URL. No sender's text may set these off.

/// Breaks all that a git host would act on. It uses plain characters, so the line still reads.
pub fn defuse(text: &str) -> String {
    let mut defused = String::with_capacity(text.len());
    for (offset, character) in text.char_indices() {
        let word_before = trailing_word(&text[..offset]);
        let after = &text[offset + character.len_utf8()..];
        let digit_follows = after.starts_with(|next: char| next.is_ascii_digit());
        let text_follows = after.starts_with(|next: char| !next.is_whitespace());

        match character {
            '[' => defused.push('('),
            ']' => defused.push(')'),
            '-' if digit_follows && is_tracker_key(word_before) => defused.push(' '),
            '#' | '!' | '&' | '%' | '$' if digit_follows => {
                defused.push(character);
                defused.push(' ');
            }
            // An `@` that follows a word is part of an email address, and mentions nobody.
            '@' if word_before.is_empty() && text_follows => defused.push_str("@ "),
            ':' if after.starts_with("//") => defused.push_str(": "),
            _ => defused.push(character),
        }
    }
    defused
}

/// The ASCII letters, digits and underscores at the end of the text.
fn trailing_word(text: &str) -> &str {
    let before_word =
        text.trim_end_matches(|last: char| last.is_ascii_alphanumeric() || last == '_');
    &text[before_word.len()..]
}

/// Whether the word could start a reference to an issue, as in `GH-12` or `PROJ-12`.
fn is_tracker_key(word: &str) -> bool {
    let is_in_capitals = word.contains(char::is_uppercase) && !word.contains(char::is_lowercase);
    word.eq_ignore_ascii_case("gh") || (word.len() > 1 && is_in_capitals)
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
            assert_eq!(defuse(text), expected);
        }
    }

    #[test]
    fn ordinary_words_stay() {
        let text = "worker-2 -> bob: mail pat@example.com about C# & 2026-12-26! 50% done";
        assert_eq!(defuse(text), text);
    }
}
