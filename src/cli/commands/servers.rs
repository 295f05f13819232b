//! The servers run in a binary of their own, so that `msg` and the hook do not load them.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use clap::{Args, Parser, Subcommand};
use serde_json::json;

use crate::cli::console::Console;
use crate::cli::{Everywhere, Exit, Start};
use crate::context::Context;
use crate::env::Env;
use crate::error::FaultKind::NotFound;
use crate::error::hint_for;
use crate::http::HttpServer;
use crate::model::Author;
use crate::session::identify;
use crate::{platform, programs};

/// Serve MCP on stdio, for clients without hooks
///
/// The client acts under --as, AGENT_MAIL_NAME, or its session's name. With none of them, it gets a generated name that lasts until it disconnects.
#[derive(Args)]
#[command(after_help = "Example:\n  msg mcp --as designer")]
pub struct Mcp {}

impl Mcp {
    pub(super) fn run(self, start: &Start) -> Result<Exit> {
        hand_to_server(start)
    }
}

/// Serve the web page and the HTTP API on loopback
///
/// It prints the page's address. The token in it is new at each start, and lets its holder read all mail and write as you.
#[derive(Args)]
#[command(after_help = "Example:\n  msg serve --port 7420")]
pub struct Serve {
    /// The port; 0 picks any free one. By default a project has the same one at each start
    #[arg(long)]
    port: Option<u16>,
}

impl Serve {
    pub(super) fn run(self, start: &Start) -> Result<Exit> {
        hand_to_server(start)
    }
}

/// Returns only if that fails.
fn hand_to_server(start: &Start) -> Result<Exit> {
    let server = programs::find("msg-server")?;
    let error = platform::turn_into(Command::new(&server).args(&start.arguments[1..]));
    Err(NotFound.error(
        format!("cannot run {}: {error}", server.display()),
        "install agent-mail again",
    ))
}

/// What `msg mcp` and `msg serve` run
#[derive(Parser)]
#[command(name = "msg-server", version = programs::VERSION, arg_required_else_help = true)]
struct Servers {
    #[command(flatten)]
    everywhere: Everywhere,
    #[command(subcommand)]
    server: Server,
}

#[derive(Subcommand)]
enum Server {
    Mcp(Mcp),
    Serve(Serve),
}

/// The whole of `msg-server`. Returns the exit code.
pub fn main(arguments: &[OsString]) -> i32 {
    let servers = match Servers::try_parse_from(arguments) {
        Ok(servers) => servers,
        Err(error) => {
            let _ = error.print();
            return error.exit_code();
        }
    };
    let console = Console::new(servers.everywhere.json);
    match serve(servers, &console) {
        Ok(()) => Exit::Done as i32,
        Err(error) => {
            console.error(&format!("{error:#}"), hint_for(&error).as_deref());
            Exit::Failed as i32
        }
    }
}

fn serve(Servers { everywhere, server }: Servers, console: &Console) -> Result<()> {
    let dir = everywhere.dir.as_deref().unwrap_or(Path::new("."));
    let cx = Context::open(dir, Env::of_our_binary())?;
    let Server::Serve(Serve { port }) = server else {
        return crate::mcp::serve(cx, dir, everywhere.name);
    };
    let actor = identify::of_command(&cx, everywhere.name.clone())?;
    let server = HttpServer::bind(cx, everywhere.name, actor.by, port)?;
    let (api, token) = (format!("{}/api", server.origin), &server.token);
    let url = format!("{}/#token={token}", server.origin);
    let facts =
        json!({ "url": url, "api": api, "token": token, "name": actor.name, "by": actor.by });
    console.result(&facts, || format!("{url}\n"))?;
    if !console.json {
        let who = if actor.by == Author::Person {
            "a person"
        } else {
            "an agent"
        };
        console.remark(&format!(
            "open that address to write as {}, marked as {who}; Ctrl-C stops it",
            actor.name
        ));
    }
    server.run()
}
