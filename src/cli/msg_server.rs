//! The entry point of `msg-server`, which `msg mcp` and `msg serve` replace themselves with.
//!
//! The servers have a binary of their own, so that `msg` and the hook do not load their code. It is
//! given the same arguments as `msg` was, and parses them again.

use std::ffi::OsString;
use std::path::Path;

use anyhow::Result;
use clap::{Parser, Subcommand};
use serde_json::json;

use super::commands::connect::{Mcp, Serve};
use super::exit::Exit;
use super::invocation::GlobalFlags;
use super::output::console::{Console, print_usage};
use crate::context::Context;
use crate::env::Env;
use crate::error::hint_for;
use crate::http::HttpServer;
use crate::model::{Author, Name};
use crate::session::{Actor, identify};
use crate::{mcp, programs, setup};

/// What `msg mcp` and `msg serve` run
#[derive(Parser)]
#[command(name = "msg-server", version = programs::VERSION, arg_required_else_help = true)]
struct ServerCli {
    #[command(flatten)]
    global: GlobalFlags,
    #[command(subcommand)]
    server: Server,
}

#[derive(Subcommand)]
enum Server {
    Mcp(Mcp),
    Serve(Serve),
}

/// Runs `msg-server`, and returns its exit code.
pub fn main(arguments: &[OsString]) -> i32 {
    let cli = match ServerCli::try_parse_from(arguments) {
        Ok(cli) => cli,
        Err(error) => {
            print_usage(&error, arguments);
            return error.exit_code();
        }
    };
    let console = Console::new(cli.global.json);

    match run(cli, &console) {
        Ok(()) => Exit::Done.code(),
        Err(error) => {
            console.error(&format!("{error:#}"), hint_for(&error).as_deref());
            Exit::Failed.code()
        }
    }
}

fn run(cli: ServerCli, console: &Console) -> Result<()> {
    let dir = cli.global.dir.as_deref().unwrap_or(Path::new("."));
    let cx = Context::open(dir, Env::of_our_binary())?;
    setup::restore_hooks(&cx);
    console.notes(&cx.files.take_notes());

    match cli.server {
        Server::Mcp(_) => mcp::serve(cx, dir, cli.global.name),
        Server::Serve(flags) => serve_http(cx, console, cli.global.name, flags.port),
    }
}

fn serve_http(
    cx: Context,
    console: &Console,
    given_name: Option<Name>,
    port: Option<u16>,
) -> Result<()> {
    let actor = identify::of_command(&cx, given_name.clone())?;
    let server = HttpServer::bind(cx, given_name, actor.by, port)?;

    print_address(console, &server, &actor)?;
    server.run()
}

fn print_address(console: &Console, server: &HttpServer, actor: &Actor) -> Result<()> {
    let url = format!("{}/#token={}", server.origin, server.token);
    let value = json!({
        "url": url,
        "api": format!("{}/api", server.origin),
        "token": server.token,
        "name": actor.name,
        "by": actor.by,
    });
    console.print_result(&value, || format!("{url}\n"))?;

    let author = if actor.by == Author::Person {
        "a person"
    } else {
        "an agent"
    };
    console.note_unless_json(&format!(
        "open that address to write as {}, marked as {author}; Ctrl-C stops it",
        actor.name
    ));
    Ok(())
}
