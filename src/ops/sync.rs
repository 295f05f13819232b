//! Exchanging mail with the remote, when someone asks for that.

use anyhow::Result;

use super::run::run;
use super::{Context, upkeep};
use crate::sync::{Remote, code, pulled};

pub use crate::sync::branch::Synced;
pub use crate::sync::code::Committed;

/// Both directions, as far as the settings allow. Also returns the remote's name.
pub fn sync(cx: &Context) -> Result<(Synced, String)> {
    let remote = Remote::chosen(cx.sharing())?.shown();
    // Imported here and not by `run`, so that what a `git pull` brought is counted too.
    let pulled = pulled::import_pulled(cx.sharing())?;
    run(cx, || {
        let mut synced = upkeep::exchange(cx, cx.sharing())?;
        synced.received += pulled;
        upkeep::scrub_if_asked(cx).map(|()| (synced, remote))
    })
}

/// For git's pre-push hook: syncs if the user's push goes to the remote that mail is shared through.
pub fn with_users_push(cx: &Context, name: &str, url: &str) -> Result<()> {
    let is_ours = cx.settings().pushes_mail_branch() && Remote::chosen(cx.sharing()).is_ok_and(|it| it.is(name, url));
    if is_ours { run(cx, || upkeep::exchange(cx, cx.sharing())).map(drop) } else { Ok(()) }
}

/// Commits this machine's new events on the code branch.
pub fn commit(cx: &Context) -> Result<Committed> {
    run(cx, || code::commit_on_code_branch(cx.sharing()))
}
