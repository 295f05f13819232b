//! The styles of text on a terminal, named for what they mean.

use anstyle::{AnsiColor, Style};

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const NOTABLE: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default().bold();

/// What follows `ESC [` in the sequences that set and reset these styles. No other sequence reaches
/// a terminal.
pub const STYLE_CODES: [&str; 6] = ["0m", "1m", "2m", "31m", "32m", "33m"];
