//! The SDK's stdio transport, made to tell each call whether its result really left.
//!
//! The SDK writes a result after the tool has returned, and drops it if the call was cancelled.
//! Mail that a tool marked by itself would then be read by nobody.

use std::collections::HashMap;
use std::io;

use rmcp::RoleServer;
use rmcp::model::{ClientNotification, GetExtensions, JsonRpcMessage, RequestId};
use rmcp::service::{RxJsonRpcMessage, TxJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::transport::async_rw::AsyncRwTransport;
use tokio::fs::File;
use tokio::io::Stdin;
use tokio::runtime::Handle;
use tokio::sync::watch;

use crate::platform;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Fate {
    Awaited,
    /// The client has closed its end. It may still read a result, but will not stay for long.
    Hurried,
    Written,
}

/// Follows one request. Its sender is dropped when the request is cancelled or the write fails.
#[derive(Clone)]
pub struct Ticket(watch::Receiver<Fate>);

impl Ticket {
    /// Whether the client still wants us to wait.
    pub fn is_awaited(&self) -> bool {
        self.0.has_changed().is_ok() && *self.0.borrow() == Fate::Awaited
    }

    /// Blocks until it is known.
    pub fn is_written(&self) -> bool {
        Handle::current()
            .block_on(self.0.clone().wait_for(|fate| *fate == Fate::Written))
            .is_ok()
    }
}

pub struct Stdio {
    pipes: AsyncRwTransport<RoleServer, Stdin, File>,
    unanswered: HashMap<RequestId, watch::Sender<Fate>>,
}

impl Stdio {
    pub fn open() -> io::Result<Self> {
        let pipes = AsyncRwTransport::new(tokio::io::stdin(), File::from_std(platform::stdout()?));
        Ok(Self {
            pipes,
            unanswered: HashMap::new(),
        })
    }
}

impl Transport<RoleServer> for Stdio {
    type Error = io::Error;

    fn send(
        &mut self,
        item: TxJsonRpcMessage<RoleServer>,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let fate = match &item {
            JsonRpcMessage::Response(response) => self.unanswered.remove(&response.id),
            JsonRpcMessage::Error(error) => {
                error.id.as_ref().and_then(|id| self.unanswered.remove(id));
                None
            }
            _ => None,
        };
        let write = self.pipes.send(item);
        async move {
            write.await?;
            fate.map(|fate| fate.send_replace(Fate::Written));
            Ok(())
        }
    }

    async fn receive(&mut self) -> Option<RxJsonRpcMessage<RoleServer>> {
        let mut message = self.pipes.receive().await;
        match &mut message {
            Some(JsonRpcMessage::Request(request)) => {
                let (sender, receiver) = watch::channel(Fate::Awaited);
                self.unanswered.insert(request.id.clone(), sender);
                request.request.extensions_mut().insert(Ticket(receiver));
            }
            Some(JsonRpcMessage::Notification(notice)) => {
                if let ClientNotification::CancelledNotification(cancelled) = &notice.notification {
                    cancelled
                        .params
                        .request_id
                        .as_ref()
                        .and_then(|id| self.unanswered.remove(id));
                }
            }
            Some(_) => {}
            None => self
                .unanswered
                .values()
                .for_each(|fate| fate.send_modify(|fate| *fate = Fate::Hurried)),
        }
        message
    }

    async fn close(&mut self) -> io::Result<()> {
        self.unanswered.clear();
        self.pipes.close().await
    }
}
