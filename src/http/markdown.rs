//! A body as HTML that can run nothing and load nothing, and whose text is the body's, character for character.
//!
//! The Markdown parser only says how each byte is to look. What it reads as syntax is written out like all the rest.

use std::ops::Range;
use std::sync::LazyLock;

use pulldown_cmark::{Event, Options, Parser, Tag};
use regex_lite::Regex;

use crate::text;

/// Past these, a browser would labour over it, so it gets no formatting.
const LONGEST: usize = 128 << 10;
const MOST_TAGS: usize = 50_000;

/// A link is an address as it is written, so its words cannot name another place than it leads to.
static ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
    let part = r"[\w\-.~:/?#@!$&+,;=%]";
    Regex::new(&format!(
        r"\bhttps?://(?:{part}|\({part}*\))*(?:[\w/=#]|\({part}*\))"
    ))
    .expect("the pattern is valid")
});

/// How one byte looks.
#[derive(Clone, Copy, Default, PartialEq)]
enum Look {
    #[default]
    Plain,
    Strong,
    Emphasis,
    Code,
    /// Markdown's own punctuation, which is drawn softer.
    Syntax,
    Link,
}

/// What a line is part of.
#[derive(Clone, Copy, Default, PartialEq)]
enum Block {
    #[default]
    Prose,
    Code,
    Table,
}

pub fn render(body: &str) -> String {
    let text = text::block(body);
    let formatted = (text.len() <= LONGEST).then(|| Styled::of(&text).html());
    formatted
        .filter(|html| html.matches('<').count() <= MOST_TAGS)
        .unwrap_or_else(|| format!("<pre class=\"source\"><code>{}</code></pre>", escape(&text)))
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
}

/// A text, with a look and a block for each of its bytes.
struct Styled<'a> {
    text: &'a str,
    looks: Vec<Look>,
    blocks: Vec<Block>,
}

impl<'a> Styled<'a> {
    fn of(text: &'a str) -> Self {
        let mut styled = Self {
            text,
            looks: vec![Look::Plain; text.len()],
            blocks: vec![Block::Prose; text.len()],
        };
        for (event, range) in Parser::new_ext(text, Options::ENABLE_TABLES).into_offset_iter() {
            // `pkg/__init__.py` and `2*3*4` stress nothing.
            let starts_word = || {
                !text[..range.start].ends_with(|c: char| c.is_alphanumeric() || "/.)".contains(c))
            };
            match event {
                Event::Start(Tag::CodeBlock(_)) => styled.blocks[range].fill(Block::Code),
                Event::Start(Tag::Table(_)) => styled.blocks[range].fill(Block::Table),
                Event::Start(Tag::Heading { .. } | Tag::TableHead) => {
                    styled.paint(range, Look::Strong, &['#'])
                }
                Event::Start(Tag::Strong) if starts_word() => {
                    styled.paint(range, Look::Strong, &['*', '_'])
                }
                Event::Start(Tag::Emphasis) if starts_word() => {
                    styled.paint(range, Look::Emphasis, &['*', '_'])
                }
                Event::Code(_) => styled.paint(range, Look::Code, &['`']),
                _ => {}
            }
        }
        ADDRESS
            .find_iter(text)
            .for_each(|address| styled.looks[address.range()].fill(Look::Link));
        styled
    }

    /// Gives a range a look, but for the `marks` at its ends.
    fn paint(&mut self, range: Range<usize>, look: Look, marks: &[char]) {
        let rest = self.text[range.clone()].trim_start_matches(marks);
        let start = range.end - rest.len();
        self.looks[range].fill(Look::Syntax);
        self.looks[start..start + rest.trim_end_matches(marks).len()].fill(look);
    }

    fn html(&self) -> String {
        let lines = self.split(0..self.text.len(), |at| {
            self.text.as_bytes()[at - 1] == b'\n'
        });
        // A block inside a list or a quotation starts after that one's marks, and takes the whole line all the same.
        let block = |line: &Range<usize>| {
            self.blocks[line.clone()]
                .iter()
                .copied()
                .find(|it| *it != Block::Prose)
                .unwrap_or_default()
        };
        let html = |lines: &[Range<usize>]| {
            let each = |write: fn(&Self, Range<usize>) -> String| -> String {
                lines.iter().map(|line| write(self, line.clone())).collect()
            };
            match block(&lines[0]) {
                Block::Prose => each(Self::line),
                Block::Code => format!("<pre><code>{}</code></pre>", each(Self::inline)),
                Block::Table => format!("<table>{}</table>", each(Self::row)),
            }
        };
        lines
            .chunk_by(|a, b| block(a) == block(b))
            .map(html)
            .collect()
    }

    fn line(&self, line: Range<usize>) -> String {
        format!("<div dir=\"auto\">{}</div>", self.inline(line))
    }

    /// A cell starts at each bar, however many the header has.
    fn row(&self, line: Range<usize>) -> String {
        let bytes = self.text.as_bytes();
        let cells = self.split(line, |at| bytes[at] == b'|' && bytes[at - 1] != b'\\');
        let cells: String = cells
            .into_iter()
            .map(|cell| format!("<td>{}</td>", self.inline(cell)))
            .collect();
        format!("<tr>{cells}</tr>")
    }

    fn inline(&self, range: Range<usize>) -> String {
        let html = |run: Range<usize>| {
            let words = escape(&self.text[run.clone()]);
            match self.looks[run.start] {
                Look::Plain => words,
                Look::Strong => format!("<strong>{words}</strong>"),
                Look::Emphasis => format!("<em>{words}</em>"),
                Look::Code => format!("<code dir=\"ltr\">{words}</code>"),
                Look::Syntax => format!("<span class=\"syntax\">{words}</span>"),
                Look::Link => format!("<a href=\"{words}\">{words}</a>"),
            }
        };
        self.split(range, |at| self.looks[at] != self.looks[at - 1])
            .into_iter()
            .map(html)
            .collect()
    }

    /// Pieces that make up the whole range, none of them empty.
    fn split(
        &self,
        range: Range<usize>,
        starts_piece: impl Fn(usize) -> bool,
    ) -> Vec<Range<usize>> {
        let is_start = |at: &usize| {
            *at == range.start || (self.text.is_char_boundary(*at) && starts_piece(*at))
        };
        let bounds: Vec<usize> = range.clone().filter(is_start).chain([range.end]).collect();
        bounds.windows(2).map(|pair| pair[0]..pair[1]).collect()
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
            match &tag[1] {
                "" => open.push(tag[2].to_owned()),
                _ => assert_eq!(open.pop().as_deref(), Some(&tag[2]), "{html}"),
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
        let pieces = "*,**,_,__,`,```,~~~,~~,\n,\n,\n\n,\r\n,\r, , ,    ,\t,|,| a | b |\n|---|--:|\n,\\,# ,> ,- ,+ ,7. ,---,===,\
                      [,],(,),![,[x]: ,[ ] ,<,>,<b>,<!--,</pre>,\",',&,&amp;,&#x202e;,https://a.b/c,javascript:,word,2,é,\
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
            "a".repeat(LONGEST + 1),
        ] {
            let html = render(&body);
            assert_eq!((html.matches('<').count(), text_of(&html)), (4, body));
        }
    }
}
