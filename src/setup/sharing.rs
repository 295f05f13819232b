//! Choosing a remote, and tying the user's own `git push` and `git pull` to it.

use std::path::Path;

use anyhow::Result;

use super::{Record, Report};
use crate::context::{Context, FileContext};
use crate::env::Env;
use crate::error::FaultKind::{Invalid, NotFound, Refused};
use crate::error::{FaultKind, one_line};
use crate::git::Git;
use crate::model::Id;
use crate::settings::{self, Key, Source};
use crate::share::{moving, sync};
use crate::store::database::ingest::Received;
use crate::store::{FOLDER, Project};
use crate::sync::push_hook::{self, Wiring};
use crate::sync::{Remote, branch, chosen_remote, has_mail_branch, place, pulled, sealed};
use crate::text;
use crate::worker::sync_now;

const ORIGIN: &str = "origin";

#[derive(Default)]
pub struct Share {
    pub remote: Option<String>,
    pub track: bool,
    /// With the id of the key to join, if the user has named one.
    pub encrypt: Option<Option<Id>>,
}

/// Returns what was asked for, with a relative path read from `dir`.
pub(super) fn check(project: &Project, dir: &Path, env: &Env, share: &Share) -> Result<Share> {
    if share.track && project.git.is_none() {
        return Err(Invalid.error("--track needs a git repository", "run `git init` first"));
    }
    let cx = Context::of(FileContext::of(project.clone(), env.without_key()))?;
    if share.track {
        sealed::refuse_plain(&cx.store, "--track")?;
    }
    // Encryption needs a branch to push.
    let usual = || {
        share.encrypt.as_ref().map(|_| {
            cx.settings()
                .sync_remote
                .clone()
                .unwrap_or_else(|| ORIGIN.to_owned())
        })
    };
    let mut remote = share.remote.clone().or_else(usual);
    if let Some(given) = &mut remote {
        if let Some(path) = dir
            .join(&given)
            .canonicalize()
            .ok()
            .filter(|_| given.starts_with('.') && dir != project.main)
        {
            *given = path.to_string_lossy().into_owned();
        }
        Remote::named(
            cx.sharing_unattended(),
            &Key::named("sync.remote")?.check(given)?,
        )?;
    }
    Ok(Share {
        remote,
        track: share.track,
        encrypt: share.encrypt.clone(),
    })
}

/// Writes the settings for the route that was asked for or found, and does a first sync.
pub(super) fn choose(cx: Context, share: &Share, report: &mut Report) -> Result<Context> {
    let set =
        |key: &str, value: &str| settings::file::write(&cx.files.settings_file(), key, Some(value));
    let mut received = Received::default();
    let sealing = seal_if_due(&cx, share, report)?;
    if share.track {
        set(
            "sync.remote",
            share
                .remote
                .as_deref()
                .or(cx.settings().sync_remote.as_deref())
                .unwrap_or(ORIGIN),
        )?;
        set("sync.track", "true")?;
        set("sync.push", "false")?;
    } else if let Some(remote) = &share.remote {
        set("sync.remote", remote)?;
        set("sync.push", "true")?;
        if cx.settings().sync_track {
            set("sync.track", "false")?;
            report
                .changes
                .push("stopped committing mail on the code branch".to_owned());
        }
    } else if cx.settings().lookup("sync.remote").source == Source::Default
        && cx.store.keys.is_sealed()
    {
        sealing.map(|_| set("sync.remote", ORIGIN)).transpose()?;
    } else if cx.settings().lookup("sync.remote").source == Source::Default
        && let Ok(origin) = Remote::named(cx.sharing_unattended(), ORIGIN)
    {
        if let Some(joined) = look_for_mail(&origin, report) {
            set("sync.remote", ORIGIN)?;
            received = joined;
        } else if code_carries_mail(&cx.store.project) {
            set("sync.remote", ORIGIN)?;
            set("sync.push", "false")?;
            report.remarks.push(
                "origin's code branches carry mail, which is now read; `msg init --track` sends yours that way too"
                    .into(),
            );
        }
    }
    let (cx, is_chosen) = (cx.reopen()?, share.remote.is_some());
    let was_told = is_chosen && cx.env.is_person() && moving::left_behind(&cx)?.is_some();
    if !(is_chosen && choose_place(&cx, report)?) && was_told {
        moving::stay(&cx)?;
        report
            .changes
            .push("told the other clones that the mail stays here".to_owned());
    }
    wire_sharing(&cx, report)?;
    // Word from one who joins could tell of what has been sealed since.
    if sealing == Some(false) {
        place::note_told(&cx.store)?;
    }
    let synced = match (
        cx.settings().pushes_mail_branch(),
        chosen_remote(cx.sharing_unattended()),
    ) {
        (true, _) => sync_now::sync(&cx).map(|(synced, _)| synced.received),
        (false, Ok(_)) => pulled::import_pulled(cx.sharing()),
        // Under --track, origin may be added later.
        (false, Err(error)) if FaultKind::of(&error) == NotFound => return Ok(cx),
        (false, Err(error)) => Err(error),
    };
    // Word of the move is plain, so it is left now or never.
    if sealing.is_some() {
        place::note_told(&cx.store)?;
    }
    match synced {
        Ok(more) => received += more,
        Err(error) => report.remarks.push(one_line(&error)),
    }
    if received.events > 0 {
        report.changes.push(format!(
            "took in {} from the remote",
            text::count(received.messages, "message")
        ));
    }
    report.remarks.extend(cx.files.take_remarks());
    // One who joins the encrypted mail has followed, though the word of its arrival can be read only once it is a member.
    report.remarks.extend(
        moving::left_behind(&cx)?
            .filter(|_| sealing != Some(false))
            .iter()
            .map(one_line),
    );
    Ok(cx)
}

/// Turns encryption on before any remote is chosen, if it was asked for, or if the remote that is to be joined has it.
/// If so, returns whether we are the first.
fn seal_if_due(cx: &Context, share: &Share, report: &mut Report) -> Result<Option<bool>> {
    let is_first = cx.settings().lookup("sync.remote").source == Source::Default;
    let to_join = share
        .remote
        .as_deref()
        .or(is_first.then_some(ORIGIN))
        .filter(|_| !cx.store.keys.is_sealed());
    let remote = to_join
        .and_then(|given| Remote::named(cx.sharing_unattended(), given).ok())
        .filter(|_| !share.track);
    let is_found = match remote.as_ref().map(sealed::is_at).transpose() {
        // The others could not be told, and would go on in the clear.
        Err(error) if share.encrypt == Some(None) => {
            return Err(error.context("encryption was not turned on"));
        }
        found => found.ok().flatten() == Some(true),
    };
    if !is_found && share.encrypt.is_none() {
        return Ok(None);
    }
    let founds = !is_found && share.encrypt == Some(None);
    if let Some(remote) = remote.filter(|_| founds) {
        join_plain_mail(cx, &remote)?;
    }
    if !cx.store.keys.is_sealed() {
        report.changes.push(
            "turned on encryption, for good: nothing more leaves this clone in the clear"
                .to_owned(),
        );
        if cx.settings().sync_track || !cx.settings().sync_push {
            report.remarks.push(
                "mail that was committed on a code branch stays there, for whoever can read that"
                    .to_owned(),
            );
        }
    }
    let key_source = match share.encrypt.clone().flatten() {
        Some(id) => sealed::KeySource::Pinned(id),
        None if founds => sealed::KeySource::RemoteOrNew,
        None => sealed::KeySource::Remote,
    };
    sealed::turn_on(cx.sharing(), key_source)?;
    Ok(Some(founds))
}

/// If the remote has plain mail, encrypting is a move away from that, which takes it along and tells its users.
fn join_plain_mail(cx: &Context, remote: &Remote) -> Result<()> {
    if has_mail_branch(remote)? && branch::look_at(remote).is_ok() {
        place::choose(remote)?;
        cx.db.pushed()?.set_pushed(0, &[])?;
    }
    Ok(())
}

/// Takes in origin's mail branch, if it has one. A narrow or stale clone has no tracking ref for it, so the remote
/// is asked too. That sends nothing.
fn look_for_mail(origin: &Remote, report: &mut Report) -> Option<Received> {
    let found = pulled::look_at(origin)
        .transpose()
        .or_else(|| branch::look_at(origin).transpose())?;
    let not_joined =
        |error: &anyhow::Error| format!("mail is not shared through origin: {}", one_line(error));
    report.remarks.extend(
        found
            .as_ref()
            .err()
            .filter(|error| FaultKind::of(error) == Refused)
            .map(not_joined),
    );
    found.ok()
}

/// Makes the remote that the settings name the place for mail, wherever it now is. Returns whether that is a move.
pub(super) fn choose_place(cx: &Context, report: &mut Report) -> Result<bool> {
    let remote = cx
        .settings()
        .sync_remote
        .as_deref()
        .and_then(|given| Remote::named(cx.sharing_unattended(), given).ok());
    let Some(remote) = remote else {
        return Ok(false);
    };
    let left = place::choose(&remote)?;
    let url = remote.shown_url()
        + &remote
            .shown_push_url()
            .map(|push| format!(" or {push}"))
            .unwrap_or_default();
    report.remarks.push(match cx.store.keys.is_sealed() {
        true => format!(
            "whoever can read {url} learns only when mail is sent, how much, and by how many machines. Without a member's \
             key nobody can read it: `msg trust new-key --approve` makes a recovery key"
        ),
        false => format!(
            "whoever can read {url} can read all the mail, past and future, and whoever can push to it can send mail; \
             if that repository is public, so is the mail. `--encrypt` keeps it private"
        ),
    });
    report.remarks.extend(left.iter().map(|left| {
        format!(
            "the mail so far stays in {}, for whoever can read that. Clones that use it are told of the move, with the \
             new URL; once they have followed, you can delete it",
            left.shown()
        )
    }));
    Ok(left.is_some())
}

fn code_carries_mail(project: &Project) -> bool {
    let git = || Git::at(&project.main);
    let format = format!("--format=%(objectname):{FOLDER}/events");
    let found = git()
        .args(["for-each-ref", &format, "refs/remotes/origin/"])
        .run()
        .and_then(|trees| {
            git()
                .env("GIT_NO_LAZY_FETCH", "1")
                .args(["cat-file", "--batch-check"])
                .input(format!("{trees}\n"))
                .run()
        });
    found.is_ok_and(|found| found.contains(" tree "))
}

/// Brings the git hook and the fetch refspec in line with the settings.
pub fn wire_sharing(cx: &Context, report: &mut Report) -> Result<()> {
    pulled::watch_for_pulls(cx.sharing())?;
    if !cx.settings().is_shared() {
        place::forget(cx.sharing())?;
    }
    if cx.store.project.git.is_none() {
        return Ok(());
    }
    let remote = chosen_remote(cx.sharing_unattended()).ok();
    let mut record = Record::load(&cx.store)?;
    set_refspec(cx, remote.as_ref(), &mut record, report)?;
    record.save(&cx.store)?;
    if !cx.settings().pushes_mail_branch() {
        return remove_push_hook(cx, report);
    }
    match push_hook::add(&cx.store)? {
        Wiring::WasThere => {}
        Wiring::Added(place) => {
            report
                .changes
                .push(format!("added {place}, so that `git push` carries mail"));
            if remote.is_some_and(|it| it.name().is_some() && !it.tracks_all_branches()) {
                report
                    .remarks
                    .extend(push_hook::advice_without_tracking(&cx.store)?);
            }
        }
        Wiring::Lacking(advice) => report.remarks.push(advice),
    }
    Ok(())
}

fn remove_push_hook(cx: &Context, report: &mut Report) -> Result<()> {
    report
        .changes
        .extend(push_hook::remove(&cx.store)?.then(|| "removed our git hook".to_owned()));
    Ok(())
}

pub(super) fn unwire(cx: &Context, record: &mut Record, report: &mut Report) -> Result<()> {
    if cx.settings().lookup("sync.remote").source == Source::Clone {
        // The other machines would otherwise go on showing our sessions as live.
        let _ = sync::sign_off(cx);
        place::forget(cx.sharing())?;
        for key in ["sync.remote", "sync.push", "sync.track"] {
            settings::file::write(&cx.files.settings_file(), key, None)?;
        }
        pulled::watch_for_pulls(cx.reopen()?.sharing())?;
        report.changes.extend(
            cx.settings()
                .is_shared()
                .then(|| "stopped sharing mail".to_owned()),
        );
    }
    if cx.store.project.git.is_none() {
        return Ok(());
    }
    set_refspec(cx, None, record, report).and_then(|()| remove_push_hook(cx, report))
}

/// Makes `git fetch` bring the mail branch, where the remote's own refspecs do not.
fn set_refspec(
    cx: &Context,
    remote: Option<&Remote>,
    record: &mut Record,
    report: &mut Report,
) -> Result<()> {
    let wanted = remote.and_then(|remote| {
        let (name, tracking) = remote.name().zip(remote.tracking_ref())?;
        let is_covered = remote.branch.starts_with("refs/heads/") && remote.tracks_all_branches();
        // With a star, since an exact refspec would break the user's pull while the branch is absent.
        (!is_covered && !remote.settings("fetch").is_empty()).then(|| {
            (
                format!("remote.{name}.fetch"),
                format!("+{}*:{tracking}*", remote.branch),
            )
        })
    });
    if wanted == record.refspec {
        return Ok(());
    }
    let config = || Git::at(&cx.store.project.main).args(["config", "--local"]);
    if let Some((_, value)) = record.refspec.take() {
        // `git remote rename` changes the key, and the value's second half.
        let source = value.split(':').next().unwrap_or_default();
        let pattern = format!(
            "^{}:",
            source
                .chars()
                .map(|c| if "+*.$()|{}".contains(c) {
                    format!("[{c}]")
                } else {
                    c.into()
                })
                .collect::<String>()
        );
        let listed = config()
            .args([
                "--name-only",
                "--get-regexp",
                r"^remote\..*\.fetch$",
                &pattern,
            ])
            .run()
            .unwrap_or_default();
        for key in listed.lines() {
            config().args(["--unset-all", key, &pattern]).try_run()?;
            report
                .changes
                .push(format!("removed the mail branch from {key}"));
        }
    }
    if let Some((key, value)) = &wanted {
        config().args(["--add", key, value]).run()?;
        report.changes.push(format!(
            "added the mail branch to {key}, so that `git pull` brings it"
        ));
    }
    record.refspec = wanted;
    Ok(())
}
