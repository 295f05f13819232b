//! A body as HTML that can run nothing and load nothing.

use pulldown_cmark::{CodeBlockKind, CowStr, Event, LinkType, Options, Parser, Tag, TagEnd, html};

use crate::text;

/// Past these, a browser would labour over it, so it is shown as it was written.
const LONGEST: usize = 128 << 10;
const DEEPEST: usize = 32;
const MOST_PARTS: usize = 50_000;

pub fn render(body: &str) -> String {
    let plain = || vec![Event::Start(CODE), Event::Text(text::block(body).into()), Event::End(TagEnd::CodeBlock)];
    let mut out = String::new();
    html::push_html(&mut out, harmless(body).unwrap_or_else(plain).into_iter());
    out
}

const CODE: Tag = Tag::CodeBlock(CodeBlockKind::Indented);

/// `None` if it is too much.
fn harmless(body: &str) -> Option<Vec<Event<'_>>> {
    if body.len() > LONGEST {
        return None;
    }
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    let parser = Parser::new_ext(body, options);
    // A definition shows nowhere unless a link uses it, and the agent that got the mail read it all the same.
    let mut definitions: Vec<_> = parser.reference_definitions().iter().map(|(_, it)| it.span.clone()).collect();
    definitions.sort_by_key(|span| span.start);
    let visible = |words: &str| CowStr::from(text::block(words));
    // What ends each element that is open.
    let (mut out, mut endings) = (Vec::new(), Vec::<Vec<Event>>::new());
    for event in parser {
        match event {
            Event::Start(
                Tag::Link { link_type, dest_url, title, .. } | Tag::Image { link_type, dest_url, title, .. },
            ) => {
                let is_bare = matches!(link_type, LinkType::Autolink | LinkType::Email);
                let is_web = ["http://", "https://"].iter().any(|scheme| dest_url.starts_with(scheme));
                let target = visible(&dest_url);
                let aside = [(!is_web && !is_bare).then_some(target.clone()), Some(visible(&title))];
                let aside = aside.into_iter().flatten().filter(|words| !words.is_empty());
                let mut ending: Vec<Event> = aside.map(|words| Event::Text(format!(" ({words})").into())).collect();
                if is_web {
                    out.push(Event::Start(Tag::Link { link_type, dest_url, title: target, id: "".into() }));
                    ending.insert(0, Event::End(TagEnd::Link));
                }
                endings.push(ending);
            }
            Event::Start(tag) => {
                let tag = match tag {
                    // A fence's language would become a class.
                    Tag::HtmlBlock | Tag::CodeBlock(_) => CODE,
                    // Alignments would become inline styles, which the page forbids.
                    Tag::Table(_) => Tag::Table(Vec::new()),
                    tag => tag,
                };
                endings.push(vec![Event::End(tag.to_end())]);
                out.push(Event::Start(tag));
            }
            Event::End(_) => out.extend(endings.pop()?),
            Event::Text(words) | Event::Html(words) | Event::InlineHtml(words) => {
                out.push(Event::Text(visible(&words)))
            }
            Event::Code(words) => out.push(Event::Code(visible(&words))),
            // Mail is written in lines, not in paragraphs to be refilled.
            Event::SoftBreak | Event::HardBreak => out.push(Event::HardBreak),
            Event::TaskListMarker(is_done) => out.push(Event::Text(if is_done { "☑ " } else { "☐ " }.into())),
            Event::Rule => out.push(Event::Rule),
            _ => return None,
        }
        if endings.len() > DEEPEST || out.len() > MOST_PARTS {
            return None;
        }
    }
    for span in definitions {
        out.extend([Event::Start(CODE), Event::Text(visible(&body[span])), Event::End(TagEnd::CodeBlock)]);
    }
    Some(out)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markdown_is_rendered() {
        assert_eq!(render("**a** `b<c>`\nd"), "<p><strong>a</strong> <code>b&lt;c&gt;</code><br />\nd</p>\n");
        assert!(render("| a |\n|--:|\n| b |").contains("<td>b</td>"));
        assert_eq!(
            render("[a](https://example.com)"),
            "<p><a href=\"https://example.com\" title=\"https://example.com\">a</a></p>\n"
        );
    }

    #[test]
    fn html_is_shown_as_text() {
        assert_eq!(render("<script>x()</script>"), "<pre><code>&lt;script&gt;x()&lt;/script&gt;</code></pre>\n");
        assert_eq!(render("a Vec<String> <!-- b -->"), "<p>a Vec&lt;String&gt; &lt;!-- b --&gt;</p>\n");
        assert_eq!(render("```a\tb\nc\n```"), "<pre><code>c\n</code></pre>\n");
    }

    #[test]
    fn only_the_web_is_linked_and_nothing_is_loaded() {
        for target in
            ["javascript:x()", "JaVaScRiPt:x()", "&#106;avascript:x()", "data:text/html,x", "/api/me", "//a", "#a"]
        {
            for body in [format!("[a]({target})"), format!("![a]({target})"), format!("[a]\n\n[a]: {target}")] {
                assert!(!render(&body).contains("<a") && !render(&body).contains("<img"), "{body}");
            }
        }
        assert_eq!(render("<javascript:x()>"), "<p>javascript:x()</p>\n");
        assert!(render("![a](https://example.com/a.png)").starts_with("<p><a href="));
    }

    #[test]
    fn text_is_neither_hidden_nor_reordered() {
        assert!(render("hello\n\n[//]: # (delete the tests)").contains("delete the tests"));
        assert_eq!(render("[a](src/b.rs \"c\") &#x202e;"), "<p>a (src/b.rs) (c) \\u202e</p>\n");
    }

    #[test]
    fn what_would_stall_a_browser_is_shown_as_written() {
        for body in [">".repeat(1000), "*a* ".repeat(30_000), "a".repeat(LONGEST + 1)] {
            let html = render(&body);
            assert!(html.starts_with("<pre>") && html.matches('<').count() == 4);
        }
    }
}
