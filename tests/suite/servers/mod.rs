//! `msg mcp` and `msg serve`.
