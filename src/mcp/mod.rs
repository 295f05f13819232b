//! The MCP server of `msg mcp`, for clients without hooks. It serves one client, on stdio.
//!
//! Each tool call runs on a blocking thread. A call that shows mail first waits until its result
//! has been written to the client, and only then marks the mail as read.
//!
//! - `handler` answers the protocol's requests, and starts each tool call.
//! - `arguments` has the list of tools, and the types that their schemas are made from.
//! - `tools` is what each tool does.
//! - `responder` sends one call's result.
//! - `transport` reads and writes the messages, and knows whether a result was written.

mod arguments;
mod handler;
mod responder;
mod tools;
mod transport;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, Result};
use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;

use crate::context::Context;
use crate::model::Name;
use crate::server::build_runtime;
use handler::{Handler, Server};
use transport::StdioTransport;

/// How long running calls get to mark the mail that they showed, once the client has gone.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(30);

/// Serves until the client closes its end. Relative paths in a tool's arguments start in `dir`.
pub fn serve(cx: Context, dir: &Path, name: Option<Name>) -> Result<()> {
    let server = Arc::new(Server::new(cx, dir, name)?);
    let runtime = build_runtime()?;
    let served = runtime.block_on(run_session(server.clone()));

    // After a failure a read of stdin may be under way. Nothing can interrupt that read, so waiting
    // would only use up the whole grace period.
    let grace = if served.is_ok() {
        SHUTDOWN_GRACE
    } else {
        Duration::ZERO
    };
    runtime.shutdown_timeout(grace);

    let _ = server.close_connection();
    served
}

async fn run_session(server: Arc<Server>) -> Result<()> {
    let transport = StdioTransport::open()?;
    let session = match Handler(server).serve(transport).await {
        Ok(session) => session,
        Err(ServerInitializeError::ConnectionClosed(_)) => return Ok(()),
        Err(error) => return Err(error).context("the client did not start an MCP session"),
    };
    session.waiting().await?;
    Ok(())
}
