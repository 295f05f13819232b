//! Patterns for file reservations: `*`, `?`, `**` and `{a,b}`.
//!
//! Reservations must know whether two patterns can match one path, which glob crates do not
//! answer. Square brackets are literal, as in `app/[id]/page.tsx`.

/// Bounds the work that a pattern from another machine can cause.
const MOST_ALTERNATIVES: usize = 32;

#[derive(Clone, PartialEq)]
enum Token<T> {
    /// Any number of items.
    Many,
    One(T),
}

/// `None` stands for any one character.
type Segment = Vec<Token<Option<char>>>;

/// Whether some path matches both patterns.
pub fn overlap(a: &str, b: &str) -> bool {
    let others = parse(b);
    parse(a)
        .iter()
        .any(|a| others.iter().any(|b| paths_meet(a, b)))
}

/// Whether the pattern matches a path, in which every character is literal.
pub fn matches(pattern: &str, path: &str) -> bool {
    if !path.starts_with(fixed_start(pattern)) {
        return false;
    }
    let literal =
        |segment: &str| Token::One(segment.chars().map(|c| Token::One(Some(c))).collect());
    let path: Vec<_> = path.split('/').map(literal).collect();
    parse(pattern)
        .iter()
        .any(|pattern| paths_meet(pattern, &path))
}

/// Whether the braces stay within what [`overlap`] and [`matches`] will expand.
pub fn is_tractable(pattern: &str) -> bool {
    expand(pattern).len() <= MOST_ALTERNATIVES
}

/// Characters once the braces are expanded. Comparing two patterns takes at most the product of theirs.
pub fn weight(pattern: &str) -> usize {
    expand(pattern).iter().map(|it| it.chars().count()).sum()
}

fn paths_meet(a: &[Token<Segment>], b: &[Token<Segment>]) -> bool {
    meet(a, b, |a, b| {
        meet(a, b, |a, b| a.is_none() || b.is_none() || a == b)
    })
}

/// Whether two sequences with wildcards can be walked to their ends together.
fn meet<T>(a: &[Token<T>], b: &[Token<T>], agree: impl Fn(&T, &T) -> bool) -> bool {
    let width = b.len() + 1;
    let mut seen = vec![false; (a.len() + 1) * width];
    let mut open = vec![(0, 0)];
    while let Some((i, j)) = open.pop() {
        if i > a.len() || j > b.len() || std::mem::replace(&mut seen[i * width + j], true) {
            continue;
        }
        match (a.get(i), b.get(j)) {
            (None, None) => return true,
            (Some(Token::Many), _) | (_, Some(Token::Many)) => {
                open.extend([(i + 1, j), (i, j + 1)])
            }
            (Some(Token::One(x)), Some(Token::One(y))) if agree(x, y) => open.push((i + 1, j + 1)),
            _ => {}
        }
    }
    false
}

fn parse(pattern: &str) -> Vec<Vec<Token<Segment>>> {
    let character = |c| match c {
        '*' => Token::Many,
        '?' => Token::One(None),
        c => Token::One(Some(c)),
    };
    let segment = |text: &str| match text {
        "**" => Token::Many,
        text => Token::One(text.chars().map(character).collect()),
    };
    expand(pattern)
        .iter()
        .map(|pattern| pattern.split('/').map(segment).collect())
        .collect()
}

/// Expands braces, innermost first, and stops just past the limit.
fn expand(pattern: &str) -> Vec<String> {
    let (mut done, mut open) = (Vec::new(), vec![pattern.to_owned()]);
    while let Some(text) = open.pop().filter(|_| done.len() <= MOST_ALTERNATIVES) {
        match text
            .find('}')
            .and_then(|end| Some((text[..end].rfind('{')?, end)))
        {
            Some((start, end)) => {
                let choices = text[start + 1..end].split(',');
                open.extend(
                    choices.map(|choice| format!("{}{choice}{}", &text[..start], &text[end + 1..])),
                );
            }
            None => done.push(text),
        }
    }
    done
}

/// The start that every path which fits the pattern has. `dir/**` also fits `dir`, so a last slash is left out.
pub fn fixed_start(pattern: &str) -> &str {
    pattern[..pattern.find(['*', '?', '{']).unwrap_or(pattern.len())].trim_end_matches('/')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_overlap_when_a_path_fits_both() {
        for (a, b, expected) in [
            ("src/auth/**", "src/**/*.rs", true),
            ("src/auth/**", "src/authz/**", false),
            ("**/*.rs", "**/*.md", false),
            ("src/a*", "src/*z", true),
            ("src/*.{rs,toml}", "src/Cargo.toml", true),
            ("src/*", "src/a/b", false),
            ("a?c", "ab", false),
            ("**", "anything/at/all", true),
        ] {
            assert_eq!(
                (overlap(a, b), overlap(b, a)),
                (expected, expected),
                "{a} {b}"
            );
        }
    }

    #[test]
    fn paths_are_literal() {
        assert!(matches("app/[id]/**", "app/[id]/page.tsx"));
        assert!(!matches("src/main.rs", "src/*"));
        assert!(!is_tractable(&"{a,b}".repeat(40)));
    }
}
