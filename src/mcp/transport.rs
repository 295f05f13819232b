//! The SDK's stdio transport, extended to tell each call whether its result was written.
//!
//! The SDK writes a result after the tool has returned, and drops the result if the call was
//! cancelled. Had the tool already marked its mail as read, nobody would ever see that mail. So
//! this transport gives each incoming request a [`RequestTracker`], and updates it as the request
//! is cancelled or answered.

use std::collections::HashMap;
use std::io;

use rmcp::RoleServer;
use rmcp::model::{
    ClientNotification, ClientRequest, GetExtensions, JsonRpcMessage, ProtocolVersion, RequestId,
};
use rmcp::service::{RxJsonRpcMessage, TxJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::transport::async_rw::AsyncRwTransport;
use tokio::fs::File;
use tokio::io::Stdin;
use tokio::runtime::Handle;
use tokio::sync::watch;

use crate::platform;

#[derive(Clone, Copy, PartialEq, Eq)]
enum RequestState {
    /// The client is waiting for the result.
    Awaited,
    /// The client has closed our stdin. It may still read a result, but will not stay for long.
    InputClosed,
    /// The result is written and flushed.
    Written,
}

/// Follows one request. The channel closes without reaching `Written` if the request is cancelled
/// or the write fails.
#[derive(Clone)]
pub struct RequestTracker {
    state: watch::Receiver<RequestState>,
}

impl RequestTracker {
    /// Whether the client still wants the tool to go on waiting for mail.
    pub fn is_awaited(&self) -> bool {
        let is_channel_open = self.state.has_changed().is_ok();
        is_channel_open && *self.state.borrow() == RequestState::Awaited
    }

    /// Blocks until the result is written, or never will be. Returns whether it was written.
    pub fn wait_until_written(&self) -> bool {
        let mut receiver = self.state.clone();
        let written = receiver.wait_for(|state| *state == RequestState::Written);
        Handle::current().block_on(written).is_ok()
    }
}

pub struct StdioTransport {
    inner: AsyncRwTransport<RoleServer, Stdin, File>,
    /// The other end of each unanswered request's tracker. Removing an entry closes its channel.
    unanswered: HashMap<RequestId, watch::Sender<RequestState>>,
}

impl StdioTransport {
    pub fn open() -> io::Result<Self> {
        let stdin = tokio::io::stdin();
        let stdout = File::from_std(platform::stdout()?);
        Ok(Self {
            inner: AsyncRwTransport::new(stdin, stdout),
            unanswered: HashMap::new(),
        })
    }

    fn track(&mut self, id: RequestId) -> RequestTracker {
        let (sender, state) = watch::channel(RequestState::Awaited);
        self.unanswered.insert(id, sender);
        RequestTracker { state }
    }

    fn note_incoming(&mut self, message: &mut RxJsonRpcMessage<RoleServer>) {
        match message {
            JsonRpcMessage::Request(request) => {
                let tracker = self.track(request.id.clone());
                request.request.extensions_mut().insert(tracker);
            }
            JsonRpcMessage::Notification(message) => {
                if let ClientNotification::CancelledNotification(cancelled) = &message.notification
                    && let Some(id) = &cancelled.params.request_id
                {
                    self.unanswered.remove(id);
                }
            }
            _ => {}
        }
    }

    fn set_all_unanswered(&self, state: RequestState) {
        for sender in self.unanswered.values() {
            sender.send_replace(state);
        }
    }
}

impl Transport<RoleServer> for StdioTransport {
    type Error = io::Error;

    fn send(
        &mut self,
        message: TxJsonRpcMessage<RoleServer>,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let answered = match &message {
            JsonRpcMessage::Response(response) => self.unanswered.remove(&response.id),
            // A protocol error ends the request too, but the client does not get the result.
            JsonRpcMessage::Error(error) => {
                if let Some(id) = &error.id {
                    self.unanswered.remove(id);
                }
                None
            }
            _ => None,
        };

        let write = self.inner.send(message);
        async move {
            write.await?;
            if let Some(sender) = answered {
                sender.send_replace(RequestState::Written);
            }
            Ok(())
        }
    }

    async fn receive(&mut self) -> Option<RxJsonRpcMessage<RoleServer>> {
        let Some(mut message) = self.inner.receive().await else {
            self.set_all_unanswered(RequestState::InputClosed);
            return None;
        };
        avoid_version_with_batches(&mut message);
        self.note_incoming(&mut message);
        Some(message)
    }

    async fn close(&mut self) -> io::Result<()> {
        self.unanswered.clear();
        self.inner.close().await
    }
}

/// Has a client that asks for protocol 2025-03-26 offered the version before that one. Under
/// 2025-03-26 a server must take batches of requests, which the SDK cannot. Left alone, the SDK
/// would offer its newest version, which such a client cannot know.
fn avoid_version_with_batches(message: &mut RxJsonRpcMessage<RoleServer>) {
    if let JsonRpcMessage::Request(request) = message
        && let ClientRequest::InitializeRequest(initialize) = &mut request.request
        && initialize.params.protocol_version == ProtocolVersion::V_2025_03_26
    {
        initialize.params.protocol_version = ProtocolVersion::V_2024_11_05;
    }
}
