//! Chooses the loopback port that the server listens on.
//!
//! A browser keeps the page's drafts for each port apart, so a project must get the same port from
//! run to run.
//! Unless the user gives one, the port therefore follows from the path of the store.

use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, TcpListener};

use anyhow::Result;

use crate::context::Context;
use crate::error::ErrorKind::Failed;

/// Projects get ports from this one up, which are below those that systems give to outgoing
/// connections.
const FIRST_PROJECT_PORT: u16 = 20_000;
const PROJECT_PORT_COUNT: u32 = 10_000;

/// How many ports in a row are tried before the system is left to choose.
const PORTS_TO_TRY: u16 = 20;
const ANY_FREE_PORT: u16 = 0;

/// Listens on the requested port, or else on the project's port or the next one that is free.
pub fn listen(cx: &Context, requested: Option<u16>) -> Result<TcpListener> {
    let port = requested.unwrap_or_else(|| project_port(cx));
    let bound = if requested.is_some() {
        bind(port)
    } else {
        bind_first_free(port)
    };

    bound.map_err(|error| {
        Failed.error(
            format!("cannot listen on port {port}: {error}"),
            "choose another, or leave out --port",
        )
    })
}

fn bind_first_free(first: u16) -> io::Result<TcpListener> {
    for port in first..first + PORTS_TO_TRY {
        match bind(port) {
            Err(error) if error.kind() == ErrorKind::AddrInUse => continue,
            bound => return bound,
        }
    }
    bind(ANY_FREE_PORT)
}

fn bind(port: u16) -> io::Result<TcpListener> {
    TcpListener::bind((Ipv4Addr::LOCALHOST, port))
}

/// All worktrees of a clone share one store, so they agree on the port.
fn project_port(cx: &Context) -> u16 {
    let path_in_store = cx.files.settings_file();
    let hash = crc32fast::hash(path_in_store.as_os_str().as_encoded_bytes());
    FIRST_PROJECT_PORT + (hash % PROJECT_PORT_COUNT) as u16
}
