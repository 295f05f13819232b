//! `msg mcp` and `msg serve`. The page, and the official MCP client, are tested in `tests/web`.

mod api;
mod client;
mod files;
mod guard;
mod listings;
mod mcp;
mod stream;
