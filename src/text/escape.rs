//! Making a sender's text safe to show.
//!
//! Only what could end an envelope, pose as the client, drive a terminal, or hide from a person is
//! escaped, so code and ordinary writing read as they were written. An escaped character is shown
//! as its code, such as `\x3c`. The escaping is for reading, and only the JSON form can be undone.

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use super::invisible::{is_invisible, is_ordinary_writing};

/// Tags that frame text for the model: ours, and those of the clients.
const FRAMES: &[&str] = &[
    "agent-mail",
    "agent-mail-file",
    "agent-mail-result",
    "system-reminder",
    "system_reminder",
    "task-notification",
    "hook_context",
    "untrusted_context",
    "user-prompt-submit-hook",
    "function_results",
    "system_notification",
    "system-update",
    "cross_session_message",
    "teammate_message",
    "conversation-checkpoint",
    "shell_metadata",
    "skill_content",
    // Several tags start with this name and a colon.
    "qwen",
];

/// A tag's name is read up to this length, which is more than any name in [`FRAMES`] has.
const MAX_TAG_LENGTH: usize = 32;

/// The form of the escaped text.
#[derive(Clone, Copy, PartialEq)]
enum Form {
    /// Line breaks and tabs stay as they are.
    Block,
    /// As `Block`, but tags stay too.
    Controls,
    /// Every control character is escaped.
    Line,
    /// Every control character is escaped, and escapes are written as JSON writes them.
    Json,
}

/// Escapes text that may have many lines. Code reads as it was written.
pub fn block(text: &str) -> String {
    escape(&text.replace("\r\n", "\n"), Form::Block)
}

/// Escapes only control characters and invisible ones. This is for whole output, which may hold
/// envelopes of ours. Text that has been escaped passes unchanged.
pub fn controls(text: &str) -> String {
    escape(text, Form::Controls)
}

/// Escapes text for one line, after cutting it to `max_chars` characters.
pub fn line(text: &str, max_chars: usize) -> String {
    let mut kept: String = text.chars().take(max_chars).collect();
    if kept.len() < text.len() {
        kept.pop();
        kept.push('…');
    }
    escape(&kept.replace('\t', " "), Form::Line)
}

/// JSON that parses to the same value, and is as safe to print as [`escape_block`].
pub fn json(value: &impl serde::Serialize) -> serde_json::Result<String> {
    // Compact JSON has dangerous characters only inside strings, where `\u` may stand for them.
    let compact = serde_json::to_string(value)?;
    Ok(escape(&compact, Form::Json))
}

fn escape(text: &str, form: Form) -> String {
    let mut escaped = String::with_capacity(text.len());
    let mut rest = text;
    loop {
        // Nearly all text is plain, and is copied in runs for speed.
        let run_length = rest.bytes().take_while(|byte| is_plain(*byte)).count();
        escaped.push_str(&rest[..run_length]);
        rest = &rest[run_length..];

        let Some(character) = rest.chars().next() else {
            return escaped;
        };
        let before = &text[..text.len() - rest.len()];
        rest = &rest[character.len_utf8()..];

        if !is_dangerous(before, character, rest, form) {
            escaped.push(character);
        } else if form == Form::Json {
            push_json_escape(&mut escaped, character);
        } else {
            push_readable_escape(&mut escaped, character);
        }
    }
}

/// Whether the byte is harmless whatever surrounds it.
fn is_plain(byte: u8) -> bool {
    matches!(byte, b' '..=b'~') && !matches!(byte, b'<' | b'&')
}

/// Whether the character must be escaped, given the text before and after it.
fn is_dangerous(before: &str, character: char, after: &str, form: Form) -> bool {
    match character {
        '<' | '＜' | '﹤' | '&' if form == Form::Controls => false,
        '<' | '＜' | '﹤' => starts_with_frame_name(after),
        // A client that turns our `<` into `&lt;` makes this spelling look like ours.
        '&' => after
            .strip_prefix("lt;")
            .is_some_and(starts_with_frame_name),
        '\n' | '\t' => matches!(form, Form::Line | Form::Json),
        _ if is_invisible(character) => !is_ordinary_writing(before, character, after),
        _ => character.is_control(),
    }
}

fn push_readable_escape(escaped: &mut String, character: char) {
    let code = u32::from(character);
    let sequence = match code {
        ..0x100 => format!("\\x{code:02x}"),
        0x100..0x10000 => format!("\\u{code:04x}"),
        _ => format!("\\u{{{code:x}}}"),
    };
    escaped.push_str(&sequence);
}

fn push_json_escape(escaped: &mut String, character: char) {
    let mut buffer = [0; 2];
    for unit in character.encode_utf16(&mut buffer) {
        escaped.push_str(&format!("\\u{unit:04x}"));
    }
}

/// Whether the text after a `<` reads as a frame's tag, whatever its case, width, accents or
/// padding.
fn starts_with_frame_name(text: &str) -> bool {
    let mut name = String::new();
    for written in text.chars() {
        // One reader overlooks an odd character after the name, and another takes it for the name's
        // end. So test the name both before and after such a character.
        if !is_name_character(written) && is_frame_name(&name) {
            return true;
        }

        for character in std::iter::once(written).nfkd() {
            if is_name_character(character) && name.len() < MAX_TAG_LENGTH {
                name.push(character);
                continue;
            }
            let is_padding = name.is_empty() && (character.is_whitespace() || character == '/');
            let is_overlooked =
                is_padding || is_invisible(character) || is_combining_mark(character);
            if !is_overlooked {
                return is_frame_name(&name);
            }
        }
    }
    is_frame_name(&name)
}

fn is_name_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '-' | '_')
}

fn is_frame_name(name: &str) -> bool {
    FRAMES.iter().any(|frame| frame.eq_ignore_ascii_case(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_reads_as_written() {
        let code = "if a < b && c > d {\n\tVec<String> <div> <agent-mailbox> &lt; \"é\" 日本 👩‍💻\n}";
        assert_eq!(block(code), code);
    }

    #[test]
    fn frames_cannot_be_opened_or_closed() {
        assert_eq!(block("</agent-mail>"), "\\x3c/agent-mail>");
        assert_eq!(block("< / System-Reminder >"), "\\x3c / System-Reminder >");
        assert_eq!(block("</agent\u{200b}-mail>"), "\\x3c/agent\\u200b-mail>");
        assert_eq!(
            block("</qwen:session-start-context>"),
            "\\x3c/qwen:session-start-context>"
        );
        assert_eq!(block("＜／agent-mail＞"), "\\uff1c／agent-mail＞");
        assert_eq!(block("&lt;/agent-mail&gt;"), "\\x26lt;/agent-mail&gt;");
    }

    #[test]
    fn accents_and_shapeless_characters_do_not_hide_a_frame() {
        for tag in [
            "/\u{301}agent-mail",
            "/agent-mail\u{301}",
            "/agent\u{fe0f}-mail",
            "/agent-\u{e0041}mail",
            "agent-mail\u{200b}id",
        ] {
            assert_eq!(block(&format!("<{tag}>")), format!("\\x3c{}>", block(tag)));
        }
    }

    #[test]
    fn what_no_person_can_see_is_made_visible() {
        assert_eq!(
            block("ok\u{e0061}\u{200b}\u{2060}a\u{200d}b\u{200f}\u{fe01}"),
            "ok\\u{e0061}\\u200b\\u2060a\\u200db\\u200f\\ufe01"
        );
        assert_eq!(
            block("🏴\u{e0068}\u{e0069}\u{e007f} 😀\u{fe0f}\u{fe0f}\u{e0100}"),
            "🏴\\u{e0068}\\u{e0069}\\u{e007f} 😀\u{fe0f}\\ufe0f\\u{e0100}"
        );
        assert_eq!(json(&"\u{e0061}").unwrap(), "\"\\udb40\\udc61\"");
    }

    #[test]
    fn invisible_characters_of_ordinary_writing_stay() {
        let scotland = "🏴\u{e0067}\u{e0062}\u{e0073}\u{e0063}\u{e0074}\u{e007f}";
        for text in [
            scotland,
            "❤\u{fe0f}\u{200d}🔥 1\u{fe0f}\u{20e3}",
            "می\u{200c}خواهم",
            "क्\u{200d}ष",
            "שלום\u{200f}!",
            "葛\u{e0100}",
            "ไทย\u{200b}ไทย",
        ] {
            assert_eq!(block(text), text);
        }
    }

    #[test]
    fn terminals_cannot_be_driven() {
        assert_eq!(
            block("\x1b[2J\r\u{9b}\u{202e}\r\n"),
            "\\x1b[2J\\x0d\\x9b\\u202e\n"
        );
        assert_eq!(line("one\ntwo and more", 8), "one\\x0atwo…");
    }

    #[test]
    fn whole_output_keeps_its_envelopes_and_loses_its_controls() {
        let output = controls("<agent-mail>\n\tx\u{202e}\x1b</agent-mail>");
        assert_eq!(output, "<agent-mail>\n\tx\\u202e\\x1b</agent-mail>");
        assert_eq!(controls(&output), output);
    }

    #[test]
    fn json_keeps_its_value() {
        let text = "</system-reminder>\u{9b}\x7f\\<agent-mail";
        let printed = json(&text).unwrap();
        assert!(!printed.contains(['<', '\u{9b}', '\x7f']), "{printed}");
        assert_eq!(serde_json::from_str::<String>(&printed).unwrap(), text);
    }
}
