//! Aligned columns.

use std::borrow::Cow;

use anstyle::Style;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::console::{Console, DIM};

/// Text that is already escaped, and how to paint it.
pub type Cell = (Style, String);

/// Columns that are empty in every row are left out. On a terminal, the last is cut to fit.
pub fn table<const N: usize>(
    console: &Console,
    heading: Option<[&str; N]>,
    rows: Vec<[Cell; N]>,
) -> String {
    let used: Vec<usize> = (0..N)
        .filter(|column| rows.iter().any(|row| !row[*column].1.is_empty()))
        .collect();
    let heading = heading
        .filter(|_| !rows.is_empty())
        .map(|titles| titles.map(|title| (DIM, title.to_owned())));
    let rows = || heading.iter().chain(&rows);
    let widths: [usize; N] =
        std::array::from_fn(|column| rows().map(|row| width(&row[column].1)).max().unwrap_or(0));
    let size = console
        .is_terminal
        .then(terminal_size::terminal_size)
        .flatten();
    let screen = size.map_or(usize::MAX, |(width, _)| width.0.into());
    let mut out = String::new();
    for row in rows() {
        let (start, mut left) = (out.len(), screen);
        for column in &used {
            let (style, text) = &row[*column];
            let text = if Some(column) == used.last() {
                cut(text, left.max(24))
            } else {
                text.into()
            };
            match console.is_terminal && !text.is_empty() {
                true => out += &console.paint(*style, &text),
                false => out += &text,
            }
            out.extend(std::iter::repeat_n(
                ' ',
                widths[*column].saturating_sub(width(&text)) + 2,
            ));
            left = left.saturating_sub(widths[*column] + 2);
        }
        out.truncate(start + out[start..].trim_end().len());
        out.push('\n');
    }
    out
}

fn width(text: &str) -> usize {
    if text.is_ascii() {
        text.len()
    } else {
        text.width()
    }
}

fn cut(text: &str, room: usize) -> Cow<'_, str> {
    if width(text) <= room {
        return text.into();
    }
    let mut left = room - 1;
    let fits = |c: &char| {
        left.checked_sub(c.width().unwrap_or(0))
            .map(|rest| left = rest)
            .is_some()
    };
    text.chars().take_while(fits).chain(['…']).collect()
}
