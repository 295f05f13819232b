//! Patterns for file reservations: `*`, `?`, `**` and `{a,b}`.
//!
//! Reservations must know whether two patterns can match the same path, which glob crates do not
//! answer. Square brackets are literal, as in `app/[id]/page.tsx`.
//!
//! Braces are expanded first. What remains is a sequence of path segments, each of which is a
//! sequence of characters. One search compares two sequences with wildcards, at both levels.

/// Bounds the work that a pattern from another machine can cause.
const MAX_ALTERNATIVES: usize = 32;

/// One element of a sequence with wildcards.
enum Token<T> {
    /// Matches any number of items: `*` among characters, and `**` among segments.
    Many,
    One(T),
}

enum Character {
    /// Written as `?`.
    Any,
    Literal(char),
}

/// The part of a pattern between two slashes.
type Segment = Vec<Token<Character>>;

/// A pattern that has no braces.
type PathPattern = Vec<Token<Segment>>;

/// Whether some path matches both patterns.
pub fn overlap(left: &str, right: &str) -> bool {
    let right_alternatives = parse(right);
    parse(left).iter().any(|left| {
        right_alternatives
            .iter()
            .any(|right| paths_overlap(left, right))
    })
}

/// Whether the pattern matches a path, in which every character is literal.
pub fn matches(pattern: &str, path: &str) -> bool {
    if !path.starts_with(fixed_start(pattern)) {
        return false;
    }

    let path: PathPattern = path.split('/').map(literal_segment).collect();
    parse(pattern)
        .iter()
        .any(|alternative| paths_overlap(alternative, &path))
}

/// Whether the pattern's braces have few enough alternatives for all of them to be compared.
pub fn is_tractable(pattern: &str) -> bool {
    expand_braces(pattern).len() <= MAX_ALTERNATIVES
}

/// Counts the pattern's characters once its braces are expanded. The work of comparing two patterns
/// is at most the product of their counts.
pub fn weight(pattern: &str) -> usize {
    expand_braces(pattern)
        .iter()
        .map(|alternative| alternative.chars().count())
        .sum()
}

/// Returns the prefix that every matching path has. `dir/**` also matches `dir`, so a trailing
/// slash is left out.
pub fn fixed_start(pattern: &str) -> &str {
    let first_wildcard = pattern.find(['*', '?', '{']).unwrap_or(pattern.len());
    pattern[..first_wildcard].trim_end_matches('/')
}

fn paths_overlap(left: &PathPattern, right: &PathPattern) -> bool {
    sequences_overlap(left, right, segments_overlap)
}

fn segments_overlap(left: &Segment, right: &Segment) -> bool {
    sequences_overlap(left, right, characters_overlap)
}

fn characters_overlap(left: &Character, right: &Character) -> bool {
    match (left, right) {
        (Character::Literal(left), Character::Literal(right)) => left == right,
        (Character::Any, _) | (_, Character::Any) => true,
    }
}

/// Whether two sequences with wildcards can be walked to their ends together. The search visits
/// each pair of positions at most once.
fn sequences_overlap<T>(
    left: &[Token<T>],
    right: &[Token<T>],
    items_overlap: impl Fn(&T, &T) -> bool,
) -> bool {
    let row_length = right.len() + 1;
    let mut visited = vec![false; (left.len() + 1) * row_length];
    let mut pending = vec![(0, 0)];

    while let Some((left_index, right_index)) = pending.pop() {
        if left_index > left.len() || right_index > right.len() {
            continue;
        }
        let cell = left_index * row_length + right_index;
        if visited[cell] {
            continue;
        }
        visited[cell] = true;

        match (left.get(left_index), right.get(right_index)) {
            (None, None) => return true,
            // Either the wildcard ends here, or it takes in the other side's next token.
            (Some(Token::Many), _) | (_, Some(Token::Many)) => {
                pending.push((left_index + 1, right_index));
                pending.push((left_index, right_index + 1));
            }
            (Some(Token::One(left_item)), Some(Token::One(right_item)))
                if items_overlap(left_item, right_item) =>
            {
                pending.push((left_index + 1, right_index + 1));
            }
            _ => {}
        }
    }
    false
}

/// Parses a pattern into one [`PathPattern`] for each alternative of its braces.
fn parse(pattern: &str) -> Vec<PathPattern> {
    expand_braces(pattern)
        .iter()
        .map(|alternative| alternative.split('/').map(parse_segment).collect())
        .collect()
}

fn parse_segment(text: &str) -> Token<Segment> {
    if text == "**" {
        return Token::Many;
    }
    Token::One(text.chars().map(parse_character).collect())
}

fn parse_character(character: char) -> Token<Character> {
    match character {
        '*' => Token::Many,
        '?' => Token::One(Character::Any),
        _ => Token::One(Character::Literal(character)),
    }
}

fn literal_segment(text: &str) -> Token<Segment> {
    let characters = text.chars().map(Character::Literal);
    Token::One(characters.map(Token::One).collect())
}

/// Expands braces, innermost first. It stops at one alternative more than [`MAX_ALTERNATIVES`].
fn expand_braces(pattern: &str) -> Vec<String> {
    let mut expanded = Vec::new();
    let mut pending = vec![pattern.to_owned()];

    while expanded.len() <= MAX_ALTERNATIVES
        && let Some(text) = pending.pop()
    {
        if let Some((head, after)) = text.split_once('}')
            && let Some((before, choices)) = head.rsplit_once('{')
        {
            for choice in choices.split(',') {
                pending.push(format!("{before}{choice}{after}"));
            }
        } else {
            expanded.push(text);
        }
    }
    expanded
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_overlap_when_a_path_fits_both() {
        for (left, right, expected) in [
            ("src/auth/**", "src/**/*.rs", true),
            ("src/auth/**", "src/authz/**", false),
            ("**/*.rs", "**/*.md", false),
            ("src/a*", "src/*z", true),
            ("src/*.{rs,toml}", "src/Cargo.toml", true),
            ("src/*", "src/a/b", false),
            ("a?c", "ab", false),
            ("**", "anything/at/all", true),
        ] {
            assert_eq!(overlap(left, right), expected, "{left} {right}");
            assert_eq!(overlap(right, left), expected, "{right} {left}");
        }
    }

    #[test]
    fn paths_are_literal() {
        assert!(matches("app/[id]/**", "app/[id]/page.tsx"));
        assert!(!matches("src/main.rs", "src/*"));
        assert!(!is_tractable(&"{a,b}".repeat(40)));
    }
}
