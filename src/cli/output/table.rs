//! Aligned columns.
//!
//! A column that is empty in every row is left out. On a terminal, the last column is cut to fit
//! the screen. Widths are those on the screen, so a wide character counts twice.

use std::borrow::Cow;

use anstyle::Style;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::console::Console;
use super::style::DIM;

/// The spaces between two columns.
const GAP: usize = 2;

/// However narrow the screen is, the last column is not cut to less than this.
const MIN_LAST_WIDTH: usize = 24;

pub struct Cell {
    style: Style,
    text: String,
}

impl Cell {
    /// The text must be escaped already.
    pub fn new(style: Style, text: impl Into<String>) -> Self {
        Self {
            style,
            text: text.into(),
        }
    }
}

/// A column that is shown.
struct Column {
    /// The position of its cell in each row.
    index: usize,
    width: usize,
}

/// Formats rows with no heading.
pub fn table<const N: usize>(
    console: &Console,
    rows: impl IntoIterator<Item = [Cell; N]>,
) -> String {
    format_table(console, None, rows.into_iter().collect())
}

/// Formats rows under a heading. With no rows, the heading is left out too.
pub fn table_with_heading<const N: usize>(
    console: &Console,
    heading: [&str; N],
    rows: impl IntoIterator<Item = [Cell; N]>,
) -> String {
    let heading = heading.map(|title| Cell::new(DIM, title));
    format_table(console, Some(heading), rows.into_iter().collect())
}

fn format_table<const N: usize>(
    console: &Console,
    heading: Option<[Cell; N]>,
    rows: Vec<[Cell; N]>,
) -> String {
    if rows.is_empty() {
        return String::new();
    }
    let columns = used_columns(heading.as_ref(), &rows);
    let screen_width = screen_width(console);

    let mut out = String::new();
    for row in heading.iter().chain(&rows) {
        out += format_row(console, row, &columns, screen_width).trim_end();
        out.push('\n');
    }
    out
}

fn used_columns<const N: usize>(heading: Option<&[Cell; N]>, rows: &[[Cell; N]]) -> Vec<Column> {
    let mut columns = Vec::new();
    for index in 0..N {
        if rows.iter().all(|row| row[index].text.is_empty()) {
            continue;
        }

        let all_rows = heading.into_iter().chain(rows);
        let widths = all_rows.map(|row| display_width(&row[index].text));
        let width = widths.max().unwrap_or(0);
        columns.push(Column { index, width });
    }
    columns
}

fn screen_width(console: &Console) -> usize {
    if console.is_terminal
        && let Some((width, _height)) = terminal_size::terminal_size()
    {
        width.0.into()
    } else {
        usize::MAX
    }
}

fn format_row(console: &Console, row: &[Cell], columns: &[Column], screen_width: usize) -> String {
    let mut line = String::new();
    let mut room = screen_width;

    for (position, column) in columns.iter().enumerate() {
        let cell = &row[column.index];
        let is_last = position + 1 == columns.len();
        let text = if is_last {
            cut_to_width(&cell.text, room.max(MIN_LAST_WIDTH))
        } else {
            Cow::from(&cell.text)
        };

        // Colour codes around an empty cell would keep the end of the line from being trimmed.
        if console.is_terminal && !text.is_empty() {
            line += &console.paint(cell.style, &text);
        } else {
            line += &text;
        }

        let padding = column.width.saturating_sub(display_width(&text)) + GAP;
        line.extend(std::iter::repeat_n(' ', padding));
        room = room.saturating_sub(column.width + GAP);
    }
    line
}

fn display_width(text: &str) -> usize {
    if text.is_ascii() {
        text.len()
    } else {
        text.width()
    }
}

fn cut_to_width(text: &str, max_width: usize) -> Cow<'_, str> {
    if display_width(text) <= max_width {
        return text.into();
    }

    let mut kept = String::new();
    // The ellipsis takes one column.
    let mut width = 1;
    for character in text.chars() {
        width += character.width().unwrap_or(0);
        if width > max_width {
            break;
        }
        kept.push(character);
    }
    kept.push('…');
    kept.into()
}
