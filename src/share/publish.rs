//! Getting a new message on its way to other machines.

use anyhow::Result;

use super::exchange::hanging;
use super::{links, moving};
use crate::context::Context;
use crate::error::one_line;
use crate::model::{Message, Name};
use crate::session::{Actor, presence};
use crate::sync::branch::{self, Push};
use crate::sync::code::{Committed, commit_on_code_branch};
use crate::sync::trouble;

/// A message that is safely kept.
pub struct Sent {
    pub message: Message,
    /// What did not go as it should afterwards.
    pub remarks: Vec<String>,
    /// A push was due, and the mail is not where teammates fetch it. The remarks say why.
    pub push_failed: bool,
}

/// Gets a new event on its way to other machines: by a commit on the code branch, or by a push.
/// In a session the push is left to the worker, so that the agent does not wait for the network.
pub fn publish(cx: &Context, actor: &Actor, message: Message, push_now: bool) -> Sent {
    let (settings, mut remarks) = (cx.settings(), Vec::new());
    let later = "the next send or `msg commit` commits it";
    match settings
        .sync_track
        .then(|| commit_on_code_branch(cx.sharing()))
    {
        Some(Ok(Committed::Waiting(why))) => {
            remarks.push(format!("not on the code branch yet, since {why}; {later}"))
        }
        Some(Err(error)) => remarks.push(format!("not on the code branch yet: {error:#}; {later}")),
        None if settings.is_shared() && !settings.sync_push => {
            remarks.push("other machines get this after `msg commit` and `git push`".to_owned());
        }
        _ => {}
    }
    let pushes = (push_now && settings.pushes_mail_branch())
        || (actor.session.is_none() && settings.syncs_by_itself());
    let failure = match hanging(cx).filter(|_| !push_now) {
        _ if !pushes => None,
        Some(why) => Some(why),
        None => push(cx).err().map(|error| one_line(&error)),
    };
    if failure.is_some() && actor.is_command {
        // The remark says the same as the alert would.
        let _ = cx.store.alerts.withdraw(trouble::ALERT);
    }
    remarks.extend(failure.iter().map(|why| format!("not yet pushed: {why}")));
    let is_addressed = |link: &Name| {
        message
            .to
            .iter()
            .filter_map(Name::split)
            .any(|(_, project)| project == *link)
    };
    let unlinked = (push_now || actor.session.is_none())
        .then(|| links::sync(cx, push_now, is_addressed).err())
        .flatten();
    remarks.extend(
        unlinked
            .iter()
            .map(|error| format!("not yet pushed: {}", one_line(error))),
    );
    let left_behind = moving::left_behind(cx).ok().flatten();
    remarks.extend(left_behind.iter().map(one_line));
    Sent {
        message,
        remarks,
        push_failed: failure.is_some() || unlinked.is_some() || (push_now && left_behind.is_some()),
    }
}

fn push(cx: &Context) -> Result<()> {
    branch::exchange(cx.sharing(), Push::IfBehind(&presence::here(&cx.files)?))?;
    moving::see_to_moves(cx, cx.sharing(), false)
}
