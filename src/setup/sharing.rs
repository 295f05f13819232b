//! Starting and stopping to share mail through a remote.
//!
//! Mail leaves the machine only if the user asks for that, or if `origin` has the team's mail
//! already and this clone has none to publish. The choice is written to the clone's settings, and a
//! first sync follows. If that sync fails, the user gets a note and `msg init` still succeeds.

use std::path::Path;

use anyhow::Result;

use super::encryption::{self, Encryption};
use super::git_wiring;
use super::options::SharingOptions;
use super::report::Report;
use crate::context::{Context, FileContext};
use crate::env::Env;
use crate::error::{ErrorKind, one_line};
use crate::git::Git;
use crate::model::{Bodies, EventKind};
use crate::settings::{self, Key, Source};
use crate::share::{commands, moving};
use crate::store::database::ingest::Received;
use crate::store::index::Cursor;
use crate::store::{FOLDER, Project};
use crate::sync::gate::{self, Route, Survey};
use crate::sync::{
    Remote, Sharing, branch, chosen_remote, failure, list_branches, location, project, pulled,
};
use crate::text;
use crate::worker::sync_now;

const ORIGIN: &str = "origin";
const EVENTS_PER_READ: usize = 100;

/// Checks the options, and returns them with the remote that is to be saved in the settings. `dir`
/// is the folder in which the user typed them.
pub fn resolve_options(
    project: &Project,
    dir: &Path,
    env: &Env,
    options: &SharingOptions,
) -> Result<SharingOptions> {
    if options.track && project.git.is_none() {
        return Err(
            ErrorKind::Invalid.error("--track needs a git repository", "run `git init` first")
        );
    }
    let cx = Context::new(FileContext::new(project.clone(), env.without_key()))?;
    if options.track {
        gate::check_store(&cx.store, Route::CodeBranch)?;
    } else if options.plain {
        gate::check_store(&cx.store, Route::MailBranch)?;
    }

    let mut remote = options.remote.clone();
    if remote.is_none() && options.encrypt.is_some() {
        // Encrypted mail can travel only on a mail branch, which needs a remote.
        remote = Some(current_or_origin(&cx).to_owned());
    }
    if remote.is_none() && options.plain && !options.track && !cx.settings().is_shared() {
        remote = Some(ORIGIN.to_owned());
    }

    if remote.is_none() && options.track && !cx.settings().is_shared() {
        remote = name_of_only_code_remote(&cx)?.filter(|name| name != ORIGIN);
    }

    if let Some(remote) = &mut remote {
        // A relative path in the settings is read from the main checkout, and not from `dir`.
        if remote.starts_with('.')
            && dir != project.main
            && let Ok(path) = dir.join(&remote).canonicalize()
        {
            *remote = path.to_string_lossy().into_owned();
        }
        check_remote(cx.sharing_unattended(), remote)?;
    }

    Ok(SharingOptions {
        remote,
        track: options.track,
        encrypt: options.encrypt.clone(),
        plain: options.plain,
    })
}

/// Fails unless `name_or_url` is a valid value of `sync.remote`, and names a remote.
pub fn check_remote(sharing: Sharing, name_or_url: &str) -> Result<()> {
    let value = Key::named("sync.remote")?.check(name_or_url)?;
    Remote::named(sharing, &value)?;
    Ok(())
}

/// Where there is no `origin`, this is the remote from which the code branch brings mail.
fn name_of_only_code_remote(cx: &Context) -> Result<Option<String>> {
    let remotes = gate::code_remotes(cx.sharing_unattended(), ORIGIN)?;
    match remotes.as_slice() {
        [only] => Ok(only.name().map(str::to_owned)),
        _ => Ok(None),
    }
}

fn current_or_origin(cx: &Context) -> &str {
    cx.settings().sync_remote.as_deref().unwrap_or(ORIGIN)
}

/// Whether nobody has set `sync.remote`, not even to turn sharing off.
fn is_undecided(cx: &Context) -> bool {
    cx.settings().lookup("sync.remote").source == Source::Default
}

/// Saves the route that was asked for or found, and runs a first sync. Returns a context that has
/// the new settings.
pub fn start(cx: Context, options: &SharingOptions, report: &mut Report) -> Result<Context> {
    let intended_remote = options.remote.as_deref().unwrap_or(current_or_origin(&cx));
    project::record_mark(cx.sharing_unattended(), intended_remote)?;

    if options.remote.is_none() && !options.track && is_undecided(&cx) && holds_mail(&cx)? {
        note_if_origin_has_mail(&cx, report);
        git_wiring::update(&cx, report)?;
        return Ok(cx);
    }
    ask_gate(&cx, options)?;

    let remote_to_join = match &options.remote {
        Some(remote) => Some(remote.as_str()),
        None if is_undecided(&cx) => Some(ORIGIN),
        None => None,
    };
    let encryption = encryption::turn_on_if_due(&cx, options, remote_to_join, report)?;
    let mut received = save_route(&cx, options, encryption, report)?;

    let cx = cx.reopen()?;
    if options.remote.is_some() {
        confirm_named_remote(&cx, report)?;
    }
    git_wiring::update(&cx, report)?;

    // A clone that joins encrypted mail writes no redirect at the location that it leaves. A
    // redirect is in plain text, and could reveal encrypted activity.
    if encryption == Encryption::Joined {
        location::record_redirect_done(&cx.store)?;
    }

    let Some(synced) = first_sync(&cx) else {
        return Ok(cx);
    };

    // For the same reason, a clone that starts encryption writes its redirect in the first sync or
    // not at all.
    if encryption != Encryption::Unchanged {
        location::record_redirect_done(&cx.store)?;
    }
    if encryption == Encryption::Started && synced.is_ok() {
        moving::delete_plain_machine_refs(&cx, cx.sharing());
    }

    match synced {
        Ok(more) => received += more,
        Err(error) => note_failed_sync(&cx, &error, report)?,
    }
    if received.events > 0 {
        let messages = text::count(received.messages, "message");
        report.add_change(format!("took in {messages} from the remote"));
    }
    report.notes.extend(cx.files.take_notes());

    // A clone that joins encrypted mail has followed the team's move. It only seems to be left
    // behind, because it cannot read the event that ends the move until it is a member.
    if let Some(moved) = moving::remote_moved_error(&cx)?
        && encryption != Encryption::Joined
    {
        report.add_note(one_line(&moved));
    }
    Ok(cx)
}

/// The failure may have raised an alert in the same words, which the person need not read as well.
fn note_failed_sync(cx: &Context, error: &anyhow::Error, report: &mut Report) -> Result<()> {
    let why = one_line(error);
    if cx.env.is_person() && failure::current(&cx.store).is_some_and(|failure| failure.why == why) {
        cx.store.alerts.withdraw(failure::ALERT)?;
    }
    report.add_note(why);
    Ok(())
}

/// Whether the store has anything to publish, apart from the names that have joined.
fn holds_mail(cx: &Context) -> Result<bool> {
    cx.refresh()?;
    let mut cursor = Cursor::nowhere();
    loop {
        let page = cx
            .db
            .stream()?
            .resume(&cursor, EVENTS_PER_READ, Bodies::FirstLine)?;
        let Some((last_seq, last_event)) = page.events.last() else {
            return Ok(false);
        };
        for (_, event) in &page.events {
            if !matches!(
                event.kind,
                EventKind::Joined(_) | EventKind::Left | EventKind::Startable { .. }
            ) {
                return Ok(true);
            }
        }
        cursor = page.from.moved_to(*last_seq, &last_event.id);
    }
}

/// The user did not ask for sharing, so an `origin` that cannot be reached gets no note.
fn note_if_origin_has_mail(cx: &Context, report: &mut Report) {
    let Ok(origin) = Remote::named(cx.sharing_unattended(), ORIGIN) else {
        return;
    };
    if list_branches(&origin).is_ok_and(|found| found.has_mail || found.has_sealed_twin) {
        report.add_note(
            "origin has a team's mail, which was not joined, because that would publish the mail \
             of this clone. `msg init --remote origin` joins, and shares all of it",
        );
    }
}

/// Records `--plain`, and fails if `--track` would commit mail where it may not go.
fn ask_gate(cx: &Context, options: &SharingOptions) -> Result<()> {
    let name_or_url = options.remote.as_deref().unwrap_or(current_or_origin(cx));
    if options.plain {
        let sharing = cx.sharing_unattended();
        let mut remotes = Vec::new();
        if options.track {
            remotes = gate::code_remotes(sharing, name_or_url)?;
        }
        if remotes.is_empty() {
            remotes.push(Remote::named(sharing, name_or_url)?);
        }
        for remote in &remotes {
            gate::choose_plain(remote)?;
        }
    }
    if options.track {
        gate::check_code_branch(cx.sharing(), name_or_url, Survey::Now)?;
    }
    Ok(())
}

/// Writes the settings that say how mail travels. Returns what was received while looking for mail
/// on `origin`.
fn save_route(
    cx: &Context,
    options: &SharingOptions,
    encryption: Encryption,
    report: &mut Report,
) -> Result<Received> {
    if options.track {
        let remote = options.remote.as_deref().unwrap_or(current_or_origin(cx));
        save_setting(cx, "sync.remote", remote)?;
        save_setting(cx, "sync.track", "true")?;
        save_setting(cx, "sync.push", "false")?;
    } else if let Some(remote) = &options.remote {
        save_setting(cx, "sync.remote", remote)?;
        save_setting(cx, "sync.push", "true")?;
        if cx.settings().sync_track {
            save_setting(cx, "sync.track", "false")?;
            report.add_change("stopped committing mail on the code branch");
        }
    } else if is_undecided(cx) {
        if !cx.store.keys.is_sealed() {
            return join_origin_if_it_has_mail(cx, report);
        }
        // Encryption was just turned on because `origin` has encrypted mail.
        if encryption != Encryption::Unchanged {
            save_setting(cx, "sync.remote", ORIGIN)?;
        }
    }
    Ok(Received::default())
}

fn save_setting(cx: &Context, key: &str, value: &str) -> Result<()> {
    settings::file::write(&cx.files.settings_file(), key, Some(value))
}

fn join_origin_if_it_has_mail(cx: &Context, report: &mut Report) -> Result<Received> {
    let Ok(origin) = Remote::named(cx.sharing_unattended(), ORIGIN) else {
        return Ok(Received::default());
    };

    match import_mail_branch(&origin) {
        Ok(Some(received)) => {
            save_setting(cx, "sync.remote", ORIGIN)?;
            return Ok(received);
        }
        Err(error) if ErrorKind::of(&error) == ErrorKind::Refused => {
            let why = one_line(&error);
            report.add_note(format!("mail is not shared through origin: {why}"));
        }
        // The user did not ask for sharing, so an `origin` that cannot be reached gets no note.
        Ok(None) | Err(_) => {}
    }

    if has_mail_on_code_branches(&cx.store.project).unwrap_or(false) {
        save_setting(cx, "sync.remote", ORIGIN)?;
        save_setting(cx, "sync.push", "false")?;
        report.add_note(
            "origin's code branches carry mail, which is now read; `msg init --track` sends yours \
             that way too",
        );
    }
    Ok(Received::default())
}

/// Imports the remote's mail branch, and sends nothing. Returns `None` if there is no such branch.
fn import_mail_branch(remote: &Remote) -> Result<Option<Received>> {
    if let Some(received) = pulled::import_for_preview(remote)? {
        return Ok(Some(received));
    }
    // A narrow or stale clone has no tracking ref for the branch, so the remote is asked too.
    branch::fetch_for_preview(remote)
}

/// Whether any branch that was fetched from `origin` has mail committed on it.
fn has_mail_on_code_branches(project: &Project) -> Result<bool> {
    let format = format!("--format=%(objectname):{FOLDER}/events");
    let event_folders = Git::at(&project.main)
        .args(["for-each-ref", &format, "refs/remotes/origin/"])
        .run()?;
    let objects = Git::at(&project.main)
        .env("GIT_NO_LAZY_FETCH", "1")
        .args(["cat-file", "--batch-check"])
        .input(format!("{event_folders}\n"))
        .run()?;
    // `cat-file` prints "ID tree SIZE" for each folder that exists.
    Ok(objects.contains(" tree "))
}

/// Chooses the remote that the user has named. If the team was told to move away from that remote,
/// and a person names it again, the team is told to stay.
fn confirm_named_remote(cx: &Context, report: &mut Report) -> Result<()> {
    let person_was_told_to_move = cx.env.is_person() && moving::remote_moved_error(cx)?.is_some();
    let has_moved = choose_location(cx, report)?;
    if person_was_told_to_move && !has_moved {
        moving::record_mail_is_here(cx)?;
        report.add_change("told the other clones that the mail stays here");
    }
    Ok(())
}

/// Records the present URLs of the remote in the settings as the location for mail, and says who
/// can read the mail there. Returns whether that is a move from another location.
pub fn choose_location(cx: &Context, report: &mut Report) -> Result<bool> {
    let Some(name_or_url) = &cx.settings().sync_remote else {
        return Ok(false);
    };
    let Ok(remote) = Remote::named(cx.sharing_unattended(), name_or_url) else {
        return Ok(false);
    };

    let previous = location::choose(&remote)?;
    report.add_note(describe_readers(cx, &remote));

    let Some(previous) = previous else {
        return Ok(false);
    };
    report.add_note(format!(
        "the mail so far stays in {}, for whoever can read that",
        previous.shown()
    ));
    Ok(true)
}

fn describe_readers(cx: &Context, remote: &Remote) -> String {
    let urls = remote.shown_urls();

    if cx.store.keys.is_sealed() {
        format!(
            "whoever can read {urls} learns only who pushes mail, when, how much, and from how many \
             machines. Without a member's key nobody can read it"
        )
    } else {
        format!(
            "whoever can read {urls} can read all the mail, past and future, and whoever can push \
             to it can send mail. `--encrypt` keeps it from all but the machines that you approve"
        )
    }
}

/// Syncs the mail branch, or else imports what the user has pulled. Returns `None` if there is no
/// remote, which is no error: mail may not be shared, and `--track` works before `origin` is added.
fn first_sync(cx: &Context) -> Option<Result<Received>> {
    let remote = chosen_remote(cx.sharing_unattended());
    if cx.settings().pushes_mail_branch() {
        return Some(sync_mail_branch(cx));
    }

    match remote {
        Ok(_) => Some(pulled::import_pulled(cx.sharing())),
        Err(error) if ErrorKind::of(&error) == ErrorKind::NotFound => None,
        Err(error) => Some(Err(error)),
    }
}

fn sync_mail_branch(cx: &Context) -> Result<Received> {
    let synced = sync_now::sync(cx)?.synced;
    Ok(synced.received)
}

/// Stops sharing, if it is the clone's own settings that name the remote.
pub fn stop(cx: &Context, report: &mut Report) -> Result<()> {
    if cx.settings().lookup("sync.remote").source != Source::Clone {
        return Ok(());
    }

    // Without this, other machines would go on showing our sessions as live. It may fail, since an
    // uninstall has to work with no network.
    let _ = commands::withdraw_presence(cx);

    location::forget(cx.sharing())?;
    for key in ["sync.remote", "sync.push", "sync.track"] {
        settings::file::write(&cx.files.settings_file(), key, None)?;
    }
    pulled::watch_for_pulls(cx.reopen()?.sharing())?;

    // `cx` still has the settings from before the change.
    if cx.settings().is_shared() {
        report.add_change("stopped sharing mail");
    }
    Ok(())
}
