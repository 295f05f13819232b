//! A team's move to another remote, as the clone that moves and the clones that stay see it.
//!
//! The clone that moves leaves a redirect at the old location. A clone that fetches the redirect
//! alerts its person, but never follows by itself, since mail must go only where the user sent it.
//! The latest `moved` event holds, so a person can also call the move off.

use anyhow::{Error, Result};

use crate::context::{Context, person};
use crate::error::ErrorKind::Refused;
use crate::error::one_line;
use crate::model::{Author, EventKind, Move};
use crate::session::presence;
use crate::store::Alert;
use crate::store::database::commit;
use crate::sync::branch::{self, Push};
use crate::sync::location::{self, RemoteLocation};
use crate::sync::moving::{MoveEvents, OldBranch, find_departure, write_redirect};
use crate::sync::{Sharing, former};
use crate::{limits, text};

/// The index's `meta` key for the id of the move that the person was last alerted to.
const ALERTED_MOVE: &str = "remote moved";

/// The key of the alert that the team's mail has moved away.
const MOVED_ALERT: &str = "moved";

/// The key of the alert that no redirect could be left at the old location.
const NO_REDIRECT_ALERT: &str = "moved-untold";

/// Returns an error to show, if the team's mail has moved away from the location that this clone
/// uses.
pub fn remote_moved_error(cx: &Context) -> Result<Option<Error>> {
    let Some(departure) = find_departure(&cx.db)? else {
        return Ok(None);
    };
    if !cx.settings().is_shared() {
        return Ok(None);
    }

    let head = &departure.event.head;
    let machine = cx.db.names()?.machine_label(&head.machine)?.label;
    let why = format!(
        "{}, on {machine}, has moved the team's mail, so those who followed get nothing from here",
        head.actor
    );
    let hint = format!(
        "if that is right, follow with {}; a person's `msg init --remote` with the present remote \
         keeps the team here",
        commands_to_follow(&departure.destination)
    );
    Ok(Some(Refused.error(why, hint)))
}

fn commands_to_follow(destination: &Move) -> String {
    let url = shell_word(destination.to.as_deref().unwrap_or_default());
    let init = format!("`msg init --remote {url}`");
    match &destination.branch {
        Some(branch) => format!("`msg config sync.branch {}` and {init}", shell_word(branch)),
        None => init,
    }
}

/// Makes another machine's text safe to show, and to paste into a shell.
fn shell_word(untrusted: &str) -> String {
    let line = text::line(untrusted, limits::LINE);
    shlex::try_quote(&line).unwrap_or_default().into_owned()
}

/// Records that the team's mail is at the location that this clone uses, which overrides any
/// earlier move.
pub fn record_mail_is_here(cx: &Context) -> Result<()> {
    let actor = person(&cx.files)?;
    commit::record_if(&cx.db, || cx.sign_next(&actor, author(cx), mail_is_here()))?;
    Ok(())
}

/// For after a sync that has worked. It writes the redirect if this clone has moved, and alerts the
/// person if the team has. A redirect that has failed before is tried again only if `user_asked`.
pub(super) fn announce_remote_change(
    cx: &Context,
    sharing: Sharing,
    user_asked: bool,
) -> Result<()> {
    if cx.settings().pushes_mail_branch()
        && let Some(old_location) = location::location_awaiting_redirect(&cx.store, user_asked)?
    {
        announce_own_move(cx, sharing, &old_location)?;
    }
    if user_asked && former::had_plain_mail(&cx.db)? {
        delete_plain_machine_refs(cx, sharing);
    }
    update_moved_alert(cx)
}

/// Where the mail is encrypted, deletes the machines' refs that keep the plain mail of before. A
/// failure is a note, since it must not hold up the sealed mail.
pub fn delete_plain_machine_refs(cx: &Context, sharing: Sharing) {
    if let Err(error) = former::delete_plain_machine_refs(sharing) {
        cx.add_note(one_line(&error));
    }
}

fn announce_own_move(cx: &Context, sharing: Sharing, old_location: &RemoteLocation) -> Result<()> {
    let presence = presence::of_this_machine(&cx.files)?;
    let written = write_redirect(sharing, old_location, &presence, |destination| {
        sign_move(cx, destination)
    });
    match written {
        Ok(old_branch) => {
            if old_branch == OldBranch::Redirects {
                cx.add_note(format!(
                    "the clones on {} are told of the move, with the new URL; once they have \
                     followed, you can delete it",
                    old_location.shown()
                ));
            }
            location::record_redirect_done(&cx.store)?;
            cx.store.alerts.withdraw(NO_REDIRECT_ALERT)?;
        }
        Err(error) => report_missing_redirect(cx, old_location, &error)?,
    }

    // If the latest move still leads away, the user has gone somewhere other than where the team
    // was told to go. The new location must not pass that move on as the last word.
    if find_departure(&cx.db)?.is_some() {
        record_mail_is_here(cx)?;
        branch::exchange(sharing, Push::IfBehind(&presence))?;
    }
    Ok(())
}

fn report_missing_redirect(
    cx: &Context,
    old_location: &RemoteLocation,
    error: &Error,
) -> Result<()> {
    let text = format!(
        "no word of the move could be left at {}: {error:#}; `msg sync` tries again, or tell your \
         team",
        old_location.shown()
    );
    raise_alert(cx, NO_REDIRECT_ALERT, text.clone())?;
    cx.add_note(text);
    Ok(())
}

/// Alerts the person once to each move, and withdraws the alert when the move no longer holds.
fn update_moved_alert(cx: &Context) -> Result<()> {
    let latest_move = find_departure(&cx.db)?.map(|departure| departure.event.id.to_string());
    let alerted_move = cx.db.index()?.meta::<Option<String>>(ALERTED_MOVE)?;
    if alerted_move.flatten() == latest_move {
        return Ok(());
    }

    match remote_moved_error(cx)? {
        Some(error) => raise_alert(cx, MOVED_ALERT, one_line(&error))?,
        None => cx.store.alerts.withdraw(MOVED_ALERT)?,
    }
    cx.db.index()?.set_meta(ALERTED_MOVE, latest_move)?;
    Ok(())
}

fn raise_alert(cx: &Context, key: &str, text: String) -> Result<()> {
    let alert = Alert {
        text,
        message: None,
    };
    cx.store.alerts.raise(key, &alert)
}

/// Signs the redirect for the old location, and then the arrival for the new one. The arrival has
/// the later clock, so it holds for a clone that has both.
fn sign_move(cx: &Context, destination: Move) -> Result<MoveEvents> {
    let actor = person(&cx.files)?;
    let by = author(cx);

    let redirect = cx.sign_next(&actor, by, EventKind::Moved(destination))?;
    let arrival = cx
        .files
        .sign(&actor, by, cx.now(), redirect.clock(), mail_is_here())?;
    Ok(MoveEvents {
        for_old_place: vec![redirect],
        arrival,
    })
}

/// A move with no destination says that the mail is wherever that event is.
fn mail_is_here() -> EventKind {
    EventKind::Moved(Move::default())
}

fn author(cx: &Context) -> Author {
    if cx.env.is_person() {
        Author::Person
    } else {
        Author::Agent
    }
}
