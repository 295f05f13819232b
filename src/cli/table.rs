//! Aligned columns.

use anstyle::Style;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::console::{Console, DIM};
use crate::platform;

/// Text that is already escaped, and how to paint it.
pub type Cell = (Style, String);

impl Console {
    /// Columns that are empty in every row are left out. On a terminal, the last is cut to fit.
    pub fn table<const N: usize>(&self, heading: Option<[&str; N]>, rows: Vec<[Cell; N]>) -> String {
        let used: Vec<usize> = (0..N).filter(|column| rows.iter().any(|row| !row[*column].1.is_empty())).collect();
        let heading = heading.filter(|_| !rows.is_empty()).map(|titles| titles.map(|title| (DIM, title.to_owned())));
        let rows: Vec<[Cell; N]> = heading.into_iter().chain(rows).collect();
        let widths: Vec<usize> =
            (0..N).map(|column| rows.iter().map(|row| row[column].1.width()).max().unwrap_or(0)).collect();
        let screen = platform::terminal_width().filter(|_| self.is_terminal).unwrap_or(usize::MAX);
        let mut out = String::new();
        for row in &rows {
            let (mut line, mut left) = (String::new(), screen);
            for column in &used {
                let (style, text) = &row[*column];
                let text = if Some(column) == used.last() { cut(text, left.max(24)) } else { text.clone() };
                if !text.is_empty() {
                    line += &self.paint(*style, &text);
                }
                line += &" ".repeat(widths[*column].saturating_sub(text.width()) + 2);
                left = left.saturating_sub(widths[*column] + 2);
            }
            out += line.trim_end();
            out.push('\n');
        }
        out
    }
}

fn cut(text: &str, width: usize) -> String {
    if text.width() <= width {
        return text.to_owned();
    }
    let mut left = width - 1;
    let fits = |c: &char| left.checked_sub(c.width().unwrap_or(0)).map(|rest| left = rest).is_some();
    text.chars().take_while(fits).chain(['…']).collect()
}
