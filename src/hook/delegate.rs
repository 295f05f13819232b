//! Delegating a call to `msg`, when it needs the database.
//!
//! `msg` gets the hook's own arguments, and the parsed call on stdin. It inherits stdout and
//! stderr, so it answers the client directly. Only its exit code comes back through `hook-prompt`.

use std::io::Write;
use std::ops::Range;
use std::process::{Command, Stdio};

use anyhow::{Context as _, Result, bail};

use super::input::encode_delegated;
use super::options::Options;
use crate::delivery::Request;
use crate::model::HookEvent;
use crate::programs;

/// The first argument that makes `msg` handle a delegated call.
pub const DELEGATED_FLAG: &str = "--hook";

/// `msg` adds this to the hook's exit code, so that no failure of its own can pass for an answer.
pub const EXIT_CODE_OFFSET: i32 = 64;

/// The exit codes with which `msg` says that it has handled the call.
const HANDLED_CODES: Range<i32> = EXIT_CODE_OFFSET..EXIT_CODE_OFFSET + 8;

/// Has `msg` handle the call, and returns the exit code for the client.
pub fn delegate_to_msg(options: &Options, request: &Request) -> Result<i32> {
    let mut child = Command::new(programs::find("msg")?)
        .arg(DELEGATED_FLAG)
        .args(options.arguments)
        .stdin(Stdio::piped())
        .spawn()
        .context("cannot run msg")?;

    let input = encode_delegated(request)?;
    if let Some(mut stdin) = child.stdin.take() {
        stdin.write_all(&input)?;
    }

    let status = child.wait()?;
    let exit_code = match status.code() {
        Some(code) if HANDLED_CODES.contains(&code) => code - EXIT_CODE_OFFSET,
        _ => bail!("msg ended with {status}"),
    };

    // Only a wake is passed on, since any other code but 0 could drop the user's prompt.
    let is_wake =
        request.call.event == HookEvent::Bell && Some(exit_code) == options.client.wake_code;
    Ok(if is_wake { exit_code } else { 0 })
}
