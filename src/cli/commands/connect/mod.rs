//! Commands that serve other programs.
//!
//! `statusline` fills a client's status line. `mcp` and `serve` only define their arguments, and
//! then `exec` replaces the process with `msg-server`.

mod exec;
mod mcp;
mod serve;
mod statusline;

pub use mcp::Mcp;
pub use serve::Serve;
pub use statusline::Statusline;
