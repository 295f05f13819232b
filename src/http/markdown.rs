//! Renders a message's body as HTML that can run nothing and load nothing.
//!
//! The text of the HTML is the body's, character for character, so a sender can hide nothing from
//! the reader. The Markdown parser only decides the style of each byte. What it reads as syntax is
//! written out like the rest. A body that is very long, or that would need very many tags, gets no
//! formatting.

use std::ops::Range;
use std::sync::LazyLock;

use pulldown_cmark::{Event, Options, Parser, Tag};
use regex_lite::Regex;

use crate::text;

/// Past either of these limits a browser would be slow to draw the body.
const MAX_FORMATTED_BYTES: usize = 128 << 10;
const MAX_TAGS: usize = 50_000;

/// Only a URL as it is written becomes a link, so a link's text cannot name another site than the
/// one that it leads to.
static URL: LazyLock<Regex> = LazyLock::new(|| {
    let url_char = r"[\w\-.~:/?#@!$&+,;=%]";
    let in_parentheses = format!(r"\({url_char}*\)");
    // Punctuation at the end belongs to the sentence around the URL.
    let last_char = r"[\w/=#]";
    let pattern =
        format!(r"\bhttps?://(?:{url_char}|{in_parentheses})*(?:{last_char}|{in_parentheses})");
    Regex::new(&pattern).expect("the pattern is valid")
});

/// How one byte is drawn.
#[derive(Clone, Copy, PartialEq)]
enum Style {
    Plain,
    Strong,
    Emphasis,
    Code,
    /// Markdown's own punctuation, which is drawn fainter.
    Syntax,
    Link,
}

/// What a line is part of.
#[derive(Clone, Copy, PartialEq)]
enum Block {
    Prose,
    Code,
    Table,
}

pub fn render(body: &str) -> String {
    let text = text::block(body);
    if text.len() <= MAX_FORMATTED_BYTES {
        let html = StyledText::parse(&text).html();
        if html.matches('<').count() <= MAX_TAGS {
            return html;
        }
    }
    format!("<pre class=\"source\"><code>{}</code></pre>", escape(&text))
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
}

/// A text, with a style and a block for each of its bytes. Every range is of bytes in the text.
struct StyledText<'a> {
    text: &'a str,
    styles: Vec<Style>,
    blocks: Vec<Block>,
}

impl<'a> StyledText<'a> {
    fn parse(text: &'a str) -> Self {
        let mut styled = Self {
            text,
            styles: vec![Style::Plain; text.len()],
            blocks: vec![Block::Prose; text.len()],
        };
        for (event, range) in Parser::new_ext(text, Options::ENABLE_TABLES).into_offset_iter() {
            styled.apply(event, range);
        }
        for url in URL.find_iter(text) {
            styled.styles[url.range()].fill(Style::Link);
        }
        styled
    }

    fn apply(&mut self, event: Event, range: Range<usize>) {
        match event {
            Event::Start(Tag::CodeBlock(_)) => self.blocks[range].fill(Block::Code),
            Event::Start(Tag::Table(_)) => self.blocks[range].fill(Block::Table),
            Event::Start(Tag::Heading { .. } | Tag::TableHead) => {
                self.set_style(range, Style::Strong, &['#']);
            }
            Event::Start(Tag::Strong) if self.starts_word(range.start) => {
                self.set_style(range, Style::Strong, &['*', '_']);
            }
            Event::Start(Tag::Emphasis) if self.starts_word(range.start) => {
                self.set_style(range, Style::Emphasis, &['*', '_']);
            }
            Event::Code(_) => self.set_style(range, Style::Code, &['`']),
            _ => {}
        }
    }

    /// Emphasis counts only at the start of a word, so `pkg/__init__.py` and `2*3*4` stay plain.
    fn starts_word(&self, offset: usize) -> bool {
        let before = &self.text[..offset];
        !before.ends_with(char::is_alphanumeric) && !before.ends_with(['/', '.', ')'])
    }

    /// Gives the range a style, except for the `delimiters` at its ends, which are syntax.
    fn set_style(&mut self, range: Range<usize>, style: Style, delimiters: &[char]) {
        let after_opening = self.text[range.clone()].trim_start_matches(delimiters);
        let content_start = range.end - after_opening.len();
        let content_end = content_start + after_opening.trim_end_matches(delimiters).len();

        self.styles[range].fill(Style::Syntax);
        self.styles[content_start..content_end].fill(style);
    }

    fn html(&self) -> String {
        let bytes = self.text.as_bytes();
        let lines = self.split(0..bytes.len(), |offset| bytes[offset - 1] == b'\n');
        lines
            .chunk_by(|line, next| self.block_of(line) == self.block_of(next))
            .map(|lines| self.block_html(lines))
            .collect()
    }

    /// Inside a list or a quotation, a block starts after the line's bullet or `>`. The whole line
    /// belongs to the block all the same.
    fn block_of(&self, line: &Range<usize>) -> Block {
        self.blocks[line.clone()]
            .iter()
            .copied()
            .find(|block| *block != Block::Prose)
            .unwrap_or(Block::Prose)
    }

    /// Renders one or more lines that are all in the same kind of block.
    fn block_html(&self, lines: &[Range<usize>]) -> String {
        let block = self.block_of(&lines[0]);
        let content: String = lines
            .iter()
            .map(|line| self.line_html(block, line.clone()))
            .collect();

        match block {
            Block::Prose => content,
            Block::Code => format!("<pre><code>{content}</code></pre>"),
            Block::Table => format!("<table>{content}</table>"),
        }
    }

    fn line_html(&self, block: Block, line: Range<usize>) -> String {
        match block {
            Block::Prose => format!("<div dir=\"auto\">{}</div>", self.inline_html(line)),
            Block::Code => self.inline_html(line),
            Block::Table => self.table_row_html(line),
        }
    }

    /// A cell starts at each unescaped `|`, however many columns the header has.
    fn table_row_html(&self, line: Range<usize>) -> String {
        let bytes = self.text.as_bytes();
        let cells: String = self
            .split(line, |offset| {
                bytes[offset] == b'|' && bytes[offset - 1] != b'\\'
            })
            .into_iter()
            .map(|cell| format!("<td>{}</td>", self.inline_html(cell)))
            .collect();
        format!("<tr>{cells}</tr>")
    }

    fn inline_html(&self, range: Range<usize>) -> String {
        self.split(range, |offset| {
            self.styles[offset] != self.styles[offset - 1]
        })
        .into_iter()
        .map(|run| self.run_html(run))
        .collect()
    }

    /// Renders a run of bytes that all have the same style.
    fn run_html(&self, run: Range<usize>) -> String {
        let style = self.styles[run.start];
        let text = escape(&self.text[run]);
        match style {
            Style::Plain => text,
            Style::Strong => format!("<strong>{text}</strong>"),
            Style::Emphasis => format!("<em>{text}</em>"),
            Style::Code => format!("<code dir=\"ltr\">{text}</code>"),
            Style::Syntax => format!("<span class=\"syntax\">{text}</span>"),
            Style::Link => format!("<a href=\"{text}\">{text}</a>"),
        }
    }

    /// Cuts the range into pieces that cover all of it, none of them empty. `starts_piece` is asked
    /// about each character after the first, so it may look at the byte before.
    fn split(
        &self,
        range: Range<usize>,
        starts_piece: impl Fn(usize) -> bool,
    ) -> Vec<Range<usize>> {
        let mut pieces = Vec::new();
        let mut start = range.start;
        for offset in range.start + 1..range.end {
            if self.text.is_char_boundary(offset) && starts_piece(offset) {
                pieces.push(start..offset);
                start = offset;
            }
        }
        if start < range.end {
            pieces.push(start..range.end);
        }
        pieces
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The text of the HTML. It fails on a tag that is not one of ours, or is not closed in order.
    fn text_of(html: &str) -> String {
        static TAG: LazyLock<Regex> = LazyLock::new(|| {
            let names = "div|pre|code|table|tr|td|strong|em|span|a";
            let attributes =
                r#" dir="(?:auto|ltr)"| class="(?:syntax|source)"| href="https?://[^"<> ]*""#;
            Regex::new(&format!("<(/?)({names})(?:{attributes})?>")).unwrap()
        });
        let mut open = Vec::new();
        for tag in TAG.captures_iter(html) {
            let name = &tag[2];
            let is_closing = &tag[1] == "/";
            if is_closing {
                assert_eq!(open.pop().as_deref(), Some(name), "{html}");
            } else {
                open.push(name.to_owned());
            }
        }
        let text = TAG.replace_all(html, "");
        assert!(open.is_empty() && !text.contains(['<', '>']), "{html}");
        text.replace("&lt;", "<")
            .replace("&gt;", ">")
            .replace("&amp;", "&")
    }

    #[test]
    fn formatting_never_removes_or_changes_a_character() {
        let pieces = "*,**,_,__,`,```,~~~,~~,\n,\n,\n\n,\r\n,\r, , ,    ,\t,|,\
                      | a | b |\n|---|--:|\n,\\,# ,> ,- ,+ ,7. ,---,===,\
                      [,],(,),![,[x]: ,[ ] ,<,>,<b>,<!--,</pre>,\",',&,&amp;,&#x202e;,\
                      https://a.b/c,javascript:,word,2,é,\
                      שלום,👩‍💻,\u{202e},\0,</agent-mail>";
        let pieces: Vec<&str> = pieces.split(',').collect();
        for seed in 0..5000 {
            let mut random = fastrand::Rng::with_seed(seed);
            let body: String = (0..random.usize(..40))
                .map(|_| pieces[random.usize(..pieces.len())])
                .collect();
            assert_eq!(text_of(&render(&body)), text::block(&body), "seed {seed}");
        }
    }

    #[test]
    fn markdown_adds_emphasis() {
        let html = render("# Plan\n**a** *b* `c<d>`\n```sh now\nls\n```\n| t |\n|---|\n| u | v |");
        for part in [
            "<strong> Plan\n</strong>",
            "<span class=\"syntax\">**</span><strong>a</strong>",
            "<em>b</em>",
            "<code dir=\"ltr\">c&lt;d&gt;</code>",
            "<pre><code>```sh now\nls\n```\n</code></pre>",
            "<td>| u </td><td>| v </td>",
        ] {
            assert!(html.contains(part), "{part} in {html}");
        }
        assert_eq!(
            render("pkg/__init__.py 2*3*4"),
            "<div dir=\"auto\">pkg/__init__.py 2*3*4</div>"
        );
    }

    #[test]
    fn only_a_web_address_is_a_link_and_it_leads_where_it_says() {
        for target in [
            "javascript:x()",
            "&#106;avascript:x()",
            "data:text/html,x",
            "/api/me",
            "//a",
            "#a",
        ] {
            assert!(
                !render(&format!("[a]({target}) ![a]({target}) <{target}>")).contains("<a"),
                "{target}"
            );
        }
        for address in ["https://example.com/a?b=1", "http://example.com/a_(b)"] {
            for body in [
                format!("[a]({address})"),
                format!("see {address}."),
                format!("**{address}**"),
            ] {
                assert!(
                    render(&body).contains(&format!("<a href=\"{address}\">{address}</a>")),
                    "{body}"
                );
            }
        }
    }

    #[test]
    fn what_would_stall_a_browser_gets_no_formatting() {
        for body in [
            "*a* ".repeat(30_000),
            "\n".repeat(30_000),
            "a".repeat(MAX_FORMATTED_BYTES + 1),
        ] {
            let html = render(&body);
            assert_eq!(html.matches('<').count(), 4);
            assert_eq!(text_of(&html), body);
        }
    }
}
