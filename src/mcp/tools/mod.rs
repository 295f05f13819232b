//! What each MCP tool does. This file finds the function for a tool's name.
//!
//! Most tools return their text, which is then sent. A tool that shows mail sends its own result,
//! from inside the operation, so that the mail is marked only if the client got it.
//!
//! - `send` has the tools that write mail: `send`, `assign`, `reply` and `ack`.
//! - `read` has those that show it: `inbox` and `show`.
//! - `project` has `board`, `who`, `status` and `reserve`.
//! - `call` is what every tool is given, and `envelopes` fits mail into a result.

mod call;
mod envelopes;
mod project;
mod read;
mod send;

use anyhow::{Result, bail};
use serde_json::{Value, json};

use super::arguments::parse_arguments;
use crate::worker::upkeep;

pub use call::{Call, error_line};

/// Runs a tool and sends its result. The caller sends the error, if there is one.
pub fn run(call: &mut Call, tool: &str, mut arguments: Value) -> Result<()> {
    // Some models give null for each argument that they do not mean to give.
    if let Some(members) = arguments.as_object_mut() {
        members.retain(|_, value| !value.is_null());
    }

    // Sending does its own upkeep, which need not wait for the store to be brought up to date.
    match tool {
        "send" => send::send(call, arguments),
        "assign" if arguments.get("action").is_none() => {
            if let Some(members) = arguments.as_object_mut() {
                members.insert("type".to_owned(), json!("request"));
            }
            send::send(call, arguments)
        }
        _ => upkeep::run(call.cx, || run_in_fresh_store(call, tool, arguments)),
    }
}

fn run_in_fresh_store(call: &mut Call, tool: &str, arguments: Value) -> Result<()> {
    let text = match tool {
        "inbox" => return read::inbox(call, parse_arguments(arguments)?),
        "show" => return read::show(call, parse_arguments(arguments)?),
        "reply" => send::reply(call, parse_arguments(arguments)?)?,
        "assign" => send::change_task(call, arguments)?,
        "ack" => send::ack(call, parse_arguments(arguments)?)?,
        "board" => project::board(call)?,
        "who" => project::who(call)?,
        "status" => project::status(call, parse_arguments(arguments)?)?,
        "reserve" => project::reserve(call, parse_arguments(arguments)?)?,
        _ => bail!("the tool is listed, but missing"),
    };
    call.respond(&text, &[])
}
