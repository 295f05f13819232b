//! `msg serve` and `msg mcp`. `tests/web` tests the page, and the official MCP client.
//!
//! - `client` talks HTTP to a running server.
//! - `guard` tests whom that server answers, and `api`, `listings`, `files` and `stream` test its
//!   routes.
//! - `cards` tests what the API gives the page, so that the page can steer tasks.
//! - `mcp/` has the MCP server's tests, and a client of its own.

mod api;
mod cards;
pub mod client;
mod files;
mod guard;
mod landing;
mod listings;
mod mcp;
mod stream;
