//! What a headless run said last, for the senders of the requests that it left open. Nobody else would ever read it.

use anyhow::Result;

use crate::context::{Context, FileContext};
use crate::files::{self, Survive};
use crate::inbox::forward_chain::taken_over;
use crate::model::{Author, Content, EventKind, MessageType, Mode, Name, Session, Time};
use crate::rules::secrets;
use crate::{inbox, text};

/// Characters from the end.
const MOST: usize = 4000;

/// For the finish of a turn that leaves something owed.
pub fn keep(cx: &FileContext, session: &Session, words: &str) -> Result<()> {
    match session.mode == Mode::Attended || words.trim().is_empty() {
        true => Ok(()),
        false => files::write_json(
            &cx.store.sessions.last_words_file(&session.id),
            &(cx.now(), text::tail(words, MOST)),
            Survive::Kill,
        ),
    }
}

/// For a name whose session has ended. It closes nothing.
pub fn pass_on(cx: &Context, name: &Name) -> Result<()> {
    let Some(file) = cx
        .store
        .sessions
        .holder(name)?
        .map(|it| cx.store.sessions.last_words_file(&it.id))
    else {
        return Ok(());
    };
    let Some((said_at, words)) = files::read_json::<(Time, String)>(&file)? else {
        return Ok(());
    };
    // Of two processes that get here, one removes it.
    if !files::remove(&file)? {
        return Ok(());
    }
    let body = secrets::find(&words).map_or(words, |kind| {
        format!("(They are left out, since they seem to hold {kind}.)")
    });
    for request in inbox::still_owed(cx, name)?
        .into_iter()
        .filter(|it| it.kind == MessageType::Request)
    {
        if cx
            .db
            .tasks()?
            .get(&request.id)?
            .is_none_or(|task| task.released > said_at)
        {
            continue;
        }
        let to = taken_over(cx, &request.id)?.map_or(request.from, |(origin, _)| origin);
        let content = Content {
            subject: Some(
                "No answer: the run ended with this open. These were its last words.".to_owned(),
            ),
            task: request.task,
            reply_to: Some(request.id),
            thread: Some(request.thread),
            ..Content::new(vec![to], body.clone())
        };
        cx.spool(
            name,
            Author::Agent,
            EventKind::Sent(Box::new(content)),
            Survive::PowerCut,
        )?;
    }
    cx.refresh()
}
