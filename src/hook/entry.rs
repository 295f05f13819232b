//! The entry points for a hook call: one in `hook-prompt`, and one in `msg`.
//!
//! Both run the same code, and differ in the context that they give it. Only the entry point of
//! `msg` names the context that has a database, which keeps that code out of `hook-prompt`.

use std::ffi::OsString;
use std::process::Command;

use super::delegate::EXIT_CODE_OFFSET;
use super::options::Options;
use super::runner::{Runner, print};
use super::{git_push, input};
use crate::context::Context;
use crate::delivery::start_listener;
use crate::{clients, platform, programs};

/// The `main` of `hook-prompt`. For a hook call, the exit code is the client's code for a wake, and
/// otherwise 0, whatever went wrong.
pub fn main(arguments: &[OsString]) -> i32 {
    if let Some(first) = arguments.get(1)
        && (first == git_push::PRE_PUSH_FLAG || first == git_push::PUSHED_FLAG)
    {
        return git_push::delegate_if_pushing(arguments);
    }
    if has_flag(arguments, "--help", "-h") {
        return print_information(&help());
    }
    if has_flag(arguments, "--version", "-V") {
        return print_information(&format!("hook-prompt {}\n", programs::VERSION));
    }

    let options = Options::parse(&arguments[1..]);
    let listen_flag = arguments
        .iter()
        .position(|word| word == start_listener::LISTEN_FLAG);
    if let Some(position) = listen_flag {
        exec_listener(&options, &arguments[position + 1..]);
        return 0;
    }

    let runner = Runner {
        options: &options,
        is_delegated: false,
        open_context: Ok,
    };
    runner.run(|| input::read_from_client(options.client))
}

/// The `main` of `msg` for a call that `hook-prompt` has delegated.
pub fn run_delegated(arguments: &[OsString]) -> i32 {
    // If the client gives up on the hook, nobody reads what we print.
    platform::die_with_parent();

    let runner = Runner {
        options: &Options::parse(&arguments[2..]),
        is_delegated: true,
        open_context: Context::new,
    };
    EXIT_CODE_OFFSET + runner.run(input::read_delegated)
}

fn has_flag(arguments: &[OsString], long: &str, short: &str) -> bool {
    arguments.iter().any(|word| word == long || word == short)
}

/// Replaces this process with `msg` as a listener, since a listener needs what only `msg` links.
/// Returns only if that fails.
fn exec_listener(options: &Options, listener_arguments: &[OsString]) {
    let mut command = Command::new(programs::find("msg").unwrap_or_default());
    command
        .args([start_listener::LISTEN_FLAG, options.client.name])
        .args(listener_arguments);

    let error = platform::exec(&mut command);
    options.explain(format_args!("cannot run msg: {error}"));
}

/// Returns the exit code.
fn print_information(text: &str) -> i32 {
    match print(text) {
        Ok(()) => 0,
        Err(_) => 1,
    }
}

fn help() -> String {
    let client_names = clients::names().replace(", ", "|");
    format!(
        "hook-prompt delivers agent-mail. `msg init` installs it as a hook; it reads the event on \
         stdin.\n\n\
         usage: hook-prompt [--client {client_names}] [--explain]\n\n  \
         --explain  say on stderr what was decided, and why\n\n\
         To try it:  echo '{{}}' | AGENT_MAIL_NAME=bob hook-prompt\n"
    )
}
