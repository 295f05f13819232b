//! The steps of sharing that a command runs by themselves, outside a full sync.

use anyhow::Result;

use crate::context::Context;
use crate::model::{Presence, States};
use crate::session::presence;
use crate::sync::branch::{self, Push};
use crate::sync::gate::Survey;
use crate::sync::{code, failure, pace};

pub use super::users_push::{UsersPush, carries_mail};
pub use crate::sync::code::Committed;

/// For when sharing ends. It tells the other machines that this one has no sessions any more, if
/// they were told of any and the last sync worked.
pub fn withdraw_presence(cx: &Context) -> Result<()> {
    let can_push = cx.settings().pushes_mail_branch() && failure::current(&cx.store).is_none();
    if !can_push || !pace::has_said_live(&cx.db)? {
        return Ok(());
    }

    let no_sessions = Presence {
        states: States::new(),
        ..presence::of_this_machine(&cx.files)?
    };
    branch::exchange(cx.sharing(), Push::Now(&no_sessions))?;
    Ok(())
}

/// Commits this machine's new events on the code branch.
pub fn commit_on_code_branch(cx: &Context) -> Result<Committed> {
    code::commit_on_code_branch(cx.sharing(), Survey::Now)
}
