//! Where the server listens.

use std::io::ErrorKind;
use std::net::{Ipv4Addr, TcpListener};

use anyhow::Result;

use crate::context::Context;
use crate::error::FaultKind::Failed;

/// Below the ports that systems give to outgoing connections.
const LOWEST: u16 = 20_000;
const CHOICES: u32 = 10_000;
const TRIES: u16 = 20;

/// With no port given, a project has its own, or the next that is free.
/// A browser keeps drafts by port, so that must be the same from run to run.
pub fn listen(cx: &Context, port: Option<u16>) -> Result<TcpListener> {
    let bind = |port| TcpListener::bind((Ipv4Addr::LOCALHOST, port));
    let bound = port.map_or_else(
        || {
            let own = own_port(cx);
            let is_taken = |it: &std::io::Result<_>| {
                it.as_ref()
                    .is_err_and(|it| it.kind() == ErrorKind::AddrInUse)
            };
            (own..own + TRIES)
                .map(bind)
                .find(|it| !is_taken(it))
                .unwrap_or_else(|| bind(0))
        },
        bind,
    );
    bound.map_err(|error| {
        let port = port.unwrap_or_else(|| own_port(cx));
        Failed.error(
            format!("cannot listen on port {port}: {error}"),
            "choose another, or leave out --port",
        )
    })
}

/// It follows from where the store is, so all worktrees agree on it.
fn own_port(cx: &Context) -> u16 {
    LOWEST
        + (crc32fast::hash(cx.files.settings_file().as_os_str().as_encoded_bytes()) % CHOICES)
            as u16
}
