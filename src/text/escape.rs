//! Escaping only what could end an envelope, pose as the client, drive a terminal, or hide from a person.

use std::fmt::Write;

use super::invisible::{is_invisible, is_ordinary_writing};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

/// Tags that frame text for the model: ours, and those of the clients.
const FRAMES: &[&str] = &[
    "agent-mail",
    "agent-mail-file",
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
    // The prefix of several, before a colon.
    "qwen",
];

/// Text of many lines. Code reads as it was written.
pub fn block(text: &str) -> String {
    escape(
        &text.replace("\r\n", "\n"),
        |c| matches!(c, '\n' | '\t'),
        visible,
    )
}

/// Text on one line, cut to `most` characters.
pub fn line(text: &str, most: usize) -> String {
    let mut kept: String = text
        .chars()
        .take(most)
        .map(|c| if c == '\t' { ' ' } else { c })
        .collect();
    if text.chars().nth(most).is_some() {
        kept.pop();
        kept.push('…');
    }
    escape(&kept, |_| false, visible)
}

/// JSON that parses to the same value, and is as safe to print as [`block`].
pub fn json(value: &impl serde::Serialize) -> serde_json::Result<String> {
    // Compact JSON has these characters only inside strings, where `\u` may stand for them.
    Ok(escape(
        &serde_json::to_string(value)?,
        |_| false,
        |c, out| {
            out.extend(
                c.encode_utf16(&mut [0; 2])
                    .iter()
                    .map(|unit| format!("\\u{unit:04x}")),
            );
        },
    ))
}

fn visible(c: char, out: &mut String) {
    let _ = match c as u32 {
        code @ ..0x100 => write!(out, "\\x{code:02x}"),
        code @ ..0x10000 => write!(out, "\\u{code:04x}"),
        code => write!(out, "\\u{{{code:x}}}"),
    };
}

fn escape(text: &str, keep: fn(char) -> bool, write: fn(char, &mut String)) -> String {
    let is_plain = |byte: u8| matches!(byte, b' '..=b'~') && !matches!(byte, b'<' | b'&');
    let (mut out, mut rest) = (String::with_capacity(text.len()), text);
    loop {
        // Nearly all text is plain, and is copied in runs.
        let (plain, others) = rest.split_at(
            rest.bytes()
                .position(|byte| !is_plain(byte))
                .unwrap_or(rest.len()),
        );
        out.push_str(plain);
        let (at, Some(c)) = (text.len() - others.len(), others.chars().next()) else {
            return out;
        };
        rest = &others[c.len_utf8()..];
        let dangerous = match c {
            '<' | '＜' | '﹤' => opens_frame(rest),
            // A client that turns our `<` into `&lt;` makes this spelling look like ours.
            '&' => rest.strip_prefix("lt;").is_some_and(opens_frame),
            _ if is_invisible(c) => !is_ordinary_writing(&text[..at], c, rest),
            _ => c.is_control() && !keep(c),
        };
        if dangerous {
            write(c, &mut out)
        } else {
            out.push(c)
        }
    }
}

/// Whether the text after a `<` reads as a frame's tag, whatever its case, width, accents or padding.
fn opens_frame(rest: &str) -> bool {
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_');
    let is_frame = |tag: &str| FRAMES.iter().any(|frame| frame.eq_ignore_ascii_case(tag));
    let mut tag = String::new();
    for written in rest.chars() {
        // One reader overlooks an odd character after the name, and another takes it for the name's end.
        if !is_in_name(written) && is_frame(&tag) {
            return true;
        }
        for c in std::iter::once(written).nfkd() {
            let is_padding = tag.is_empty() && (c.is_whitespace() || c == '/');
            if is_in_name(c) && tag.len() < 32 {
                tag.push(c);
            } else if !(is_padding || is_invisible(c) || is_combining_mark(c)) {
                return is_frame(&tag);
            }
        }
    }
    is_frame(&tag)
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
    fn json_keeps_its_value() {
        let text = "</system-reminder>\u{9b}\x7f\\<agent-mail";
        let printed = json(&text).unwrap();
        assert!(!printed.contains(['<', '\u{9b}', '\x7f']), "{printed}");
        assert_eq!(serde_json::from_str::<String>(&printed).unwrap(), text);
    }
}
