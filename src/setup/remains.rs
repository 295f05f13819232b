//! What `msg uninstall` leaves, here and on the remote.

use anyhow::Result;

use crate::context::Context;
use crate::store::FOLDER;
use crate::sync::{chosen_remote, machines};
use crate::{programs, text};

/// A line each. It must be asked before sharing ends.
pub fn remains(cx: &Context) -> Result<Vec<String>> {
    let (project, settings) = (&cx.store.project, cx.settings());
    let mut left = vec![format!(
        "the mail, this clone's key and its settings, in {}",
        project.store.display()
    )];
    let ignored = if project.git.is_some() {
        ", and its line in git's info/exclude"
    } else {
        ""
    };
    left.push(format!("{FOLDER}/, which shows the mail{ignored}"));
    if let Some(folder) = programs::lasting("msg")
        .ok()
        .as_ref()
        .and_then(|msg| msg.parent())
    {
        left.push(format!(
            "the three programs in {}, which other projects may use",
            folder.display()
        ));
    }
    if cx.store.links.has_any() {
        left.push(
            "the links to other projects, and their copies of your mail to them; see `msg link`"
                .to_owned(),
        );
    }
    let unpushed = cx
        .db
        .pushed()
        .and_then(|it| it.count_unpushed())
        .ok()
        .filter(|it| *it > 0 && settings.is_shared());
    left.extend(
        unpushed.map(|it| format!("{} that no other machine has yet", text::count(it, "event"))),
    );
    if settings.is_shared() && !settings.pushes_mail_branch() {
        left.push(format!(
            "the mail that was committed in {FOLDER}/ on code branches, here and on the remote"
        ));
    } else if let Ok(remote) = chosen_remote(cx.sharing_unattended()) {
        left.push(format!(
            "on {}, all the shared mail, in {} and below {}; once nobody uses it, `git push --delete` removes those",
            remote.shown(),
            remote.branch,
            machines::folder(&remote)
        ));
    }
    Ok(left)
}
