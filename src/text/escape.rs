//! Escaping only what could end an envelope, pose as the client, or drive a terminal.

use std::fmt::Write;

use unicode_normalization::UnicodeNormalization;

/// Tags that frame text for the model: ours, and those of the clients.
const FRAMES: &[&str] = &[
    "agent-mail",
    "system-reminder",
    "task-notification",
    "hook_context",
    "untrusted_context",
    "user-prompt-submit-hook",
    "function_results",
];

/// Text of many lines. Code reads as it was written.
pub fn block(text: &str) -> String {
    escape(&text.replace("\r\n", "\n"), |c| matches!(c, '\n' | '\t'), visible)
}

/// Text on one line, cut to `most` characters.
pub fn line(text: &str, most: usize) -> String {
    let mut kept: String = text.chars().take(most).map(|c| if c == '\t' { ' ' } else { c }).collect();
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
            let _ = write!(out, "\\u{:04x}", c as u32);
        },
    ))
}

fn visible(c: char, out: &mut String) {
    let _ = match c as u32 {
        code @ ..0x100 => write!(out, "\\x{code:02x}"),
        code => write!(out, "\\u{code:04x}"),
    };
}

fn escape(text: &str, keep: fn(char) -> bool, write: fn(char, &mut String)) -> String {
    let mut out = String::with_capacity(text.len());
    for (at, c) in text.char_indices() {
        let rest = &text[at + c.len_utf8()..];
        let dangerous = match c {
            '<' | '＜' | '﹤' => opens_frame(rest),
            // A client that turns our `<` into `&lt;` makes this spelling look like ours.
            '&' => rest.strip_prefix("lt;").is_some_and(opens_frame),
            '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => true,
            _ => c.is_control() && !keep(c),
        };
        if dangerous { write(c, &mut out) } else { out.push(c) }
    }
    out
}

/// Whether the text after a `<` reads as a frame's tag, whatever its case, width or padding.
fn opens_frame(rest: &str) -> bool {
    let invisible = |c: &char| matches!(c, '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{2060}'..='\u{2064}' | '\u{feff}');
    let tag: String = rest
        .chars()
        .filter(|c| !invisible(c))
        .nfkc()
        .skip_while(|c| c.is_whitespace() || *c == '/')
        .take_while(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_'))
        .take(32)
        .collect();
    FRAMES.iter().any(|frame| frame.eq_ignore_ascii_case(&tag))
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
        assert_eq!(block("</agent\u{200b}-mail>"), "\\x3c/agent\u{200b}-mail>");
        assert_eq!(block("＜／agent-mail＞"), "\\uff1c／agent-mail＞");
        assert_eq!(block("&lt;/agent-mail&gt;"), "\\x26lt;/agent-mail&gt;");
    }

    #[test]
    fn terminals_cannot_be_driven() {
        assert_eq!(block("\x1b[2J\r\u{9b}\u{202e}\r\n"), "\\x1b[2J\\x0d\\x9b\\u202e\n");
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
