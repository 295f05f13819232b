//! What a tool is given for one call, and how it responds.
//!
//! No hook tells an MCP client of new mail. So every result, an error included, ends with the
//! actor's count of unread mail.

use std::path::Path;

use anyhow::{Error, Result};

use crate::context::Context;
use crate::error::one_line;
use crate::mail::receive;
use crate::mcp::responder::Responder;
use crate::model::{Message, Status};
use crate::session::Actor;
use crate::text;

pub struct Call<'a, 'r> {
    pub cx: &'a Context,
    pub actor: &'a Actor,
    /// Where the relative paths in the arguments start.
    pub dir: &'a Path,
    pub responder: &'a mut Responder<'r>,
}

impl Call<'_, '_> {
    /// Sends `text` as the result, and succeeds only if the client got it. `shown` is the mail in
    /// that text, which is left out of the unread count although it is not marked yet.
    pub fn respond(&mut self, text: &str, shown: &[Message]) -> Result<()> {
        let text = self.append_unread_count(text, shown);
        self.responder.send_success(text)
    }

    pub fn respond_with_error(&mut self, error: &Error) -> Result<()> {
        let text = self.append_unread_count(&error_line(error), &[]);
        self.responder.send_error(text)
    }

    fn append_unread_count(&mut self, text: &str, shown: &[Message]) -> String {
        self.responder.lock_results();

        // The call has had its effect, so an error here would only make the model repeat the call.
        let Ok(unread) = receive::unread_count(self.cx, self.actor) else {
            return format!("{text}unread: unknown");
        };
        let shown_unread = shown
            .iter()
            .filter(|message| self.is_pending(message))
            .count();
        format!("{text}unread: {}", unread.saturating_sub(shown_unread))
    }

    fn is_pending(&self, message: &Message) -> bool {
        message
            .recipient(&self.actor.name)
            .is_some_and(|recipient| recipient.status == Status::Pending)
    }
}

/// An error and its hint, as a line of a result.
pub fn error_line(error: &Error) -> String {
    format!("error: {}\n", text::line(&one_line(error), 1000))
}
