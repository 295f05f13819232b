//! What a headless run said last, for the senders of the requests that it left open.
//!
//! A model may write its result as its last words, and never run `msg reply`. With nobody at its
//! terminal, those words would be lost. So a hook saves them at the end of each turn that leaves an
//! answer owed, and they are sent once the session has ended. They close no request.

use anyhow::Result;

use crate::context::{Context, FileContext};
use crate::files::{self, Survive};

use crate::model::{
    Author, Content, EventKind, Message, MessageType, Mode, Name, Session, Task, Time,
};
use crate::rules::secrets;
use crate::{inbox, text};

/// How much of the end of the words is saved.
const MAX_CHARS: usize = 4000;

const SUBJECT: &str = "No answer: the run ended with this open. These were its last words.";

struct LastWords {
    said_at: Time,
    text: String,
}

/// Saves the last words of a turn, in place of any earlier ones. Does nothing for a session that
/// has a person at its terminal.
pub fn save(cx: &FileContext, session: &Session, words: &str) -> Result<()> {
    if session.mode == Mode::Attended || words.trim().is_empty() {
        return Ok(());
    }

    let file = cx.store.sessions.last_words_file(&session.id);
    let saved = (cx.now(), text::tail(words, MAX_CHARS));
    files::write_json(&file, &saved, Survive::Kill)
}

/// For a name whose session has ended: sends its last words, if any were saved, as a reply to each
/// request that it left open.
pub fn send_to_requesters(cx: &Context, name: &Name) -> Result<()> {
    let Some(words) = take_saved(cx, name)? else {
        return Ok(());
    };
    let body = match secrets::find(&words.text) {
        Some(kind) => format!("(They are left out, since they seem to hold {kind}.)"),
        None => words.text,
    };

    for request in inbox::unanswered_requests(cx, name)? {
        if request.kind != MessageType::Request {
            continue;
        }
        // Words from before the name had the task are about something else.
        if let Some(task) = cx.db.tasks()?.get(&request.id)?
            && task.released <= words.said_at
        {
            spool_reply(cx, name, task, request, &body)?;
        }
    }
    cx.refresh()
}

/// Reads the words and removes their file. Of two processes that race here, only the one that
/// removes the file gets the words.
fn take_saved(cx: &Context, name: &Name) -> Result<Option<LastWords>> {
    let Some(session) = cx.store.sessions.holder(name)? else {
        return Ok(None);
    };
    let file = cx.store.sessions.last_words_file(&session.id);
    let Some((said_at, text)) = files::read_json(&file)? else {
        return Ok(None);
    };

    let was_removed = files::remove(&file)?;
    if !was_removed {
        return Ok(None);
    }
    Ok(Some(LastWords { said_at, text }))
}

fn spool_reply(cx: &Context, name: &Name, task: Task, request: Message, body: &str) -> Result<()> {
    let content = Content {
        subject: Some(SUBJECT.to_owned()),
        task: request.task,
        reply_to: Some(task.id),
        thread: Some(request.thread),
        ..Content::new(vec![task.owner], body.to_owned())
    };

    let kind = EventKind::Sent(Box::new(content));
    cx.spool_event(name, Author::Agent, kind, Survive::PowerCut)
}
