//! Choosing a remote, and tying the user's own `git push` and `git pull` to it.

use std::path::Path;

use anyhow::Result;

use super::pre_push::{add_pre_push, remove_pre_push};
use super::{Record, Report};
use crate::env::Env;
use crate::error::FaultKind::Invalid;
use crate::error::one_line;
use crate::git::{Git, without_passwords};
use crate::ops::{Context, Light, sync};
use crate::settings::{self, Key, Source};
use crate::store::{FOLDER, Project};
use crate::sync::{Remote, pulled};
use crate::text;

const ORIGIN: &str = "origin";

#[derive(Default)]
pub struct Share {
    pub remote: Option<String>,
    pub track: bool,
}

/// Returns what was asked for, with a relative path read from `dir`.
pub(super) fn check(project: &Project, dir: &Path, env: &Env, share: &Share) -> Result<Share> {
    if share.track && project.git.is_none() {
        return Err(Invalid.error("--track needs a git repository", "run `git init` first"));
    }
    let mut remote = share.remote.clone();
    if let Some(given) = &mut remote {
        if let Some(path) =
            dir.join(&given).canonicalize().ok().filter(|_| given.starts_with('.') && dir != project.main)
        {
            *given = path.to_string_lossy().into_owned();
        }
        let cx = Context::of(Light::of(project.clone(), env.without_key()))?;
        Remote::named(cx.sharing_unattended(), &Key::named("sync.remote")?.check(given)?)?;
    }
    Ok(Share { remote, track: share.track })
}

/// Writes the settings for the route that was asked for or found, and does a first sync.
pub(super) fn choose(cx: Context, share: &Share, report: &mut Report) -> Result<Context> {
    let set = |key: &str, value: &str| settings::file::write(&cx.settings_file(), key, Some(value));
    if share.track {
        set("sync.remote", share.remote.as_deref().or(cx.settings().sync_remote.as_deref()).unwrap_or(ORIGIN))?;
        set("sync.track", "true")?;
        set("sync.push", "false")?;
    } else if let Some(remote) = &share.remote {
        set("sync.remote", remote)?;
        set("sync.push", "true")?;
        if cx.settings().sync_track {
            set("sync.track", "false")?;
            report.changes.push("stopped committing mail on the code branch".to_owned());
        }
    } else if cx.settings().lookup("sync.remote").1 == Source::Default
        && let Ok(origin) = Remote::named(cx.sharing_unattended(), ORIGIN)
    {
        if has_mail_branch(&cx, &origin) {
            set("sync.remote", ORIGIN)?;
        } else if code_carries_mail(&cx.store.project) {
            set("sync.remote", ORIGIN)?;
            set("sync.push", "false")?;
            report.remarks.push(
                "origin's code branches carry mail, which is now read; `msg init --track` sends yours that way too"
                    .into(),
            );
        }
    }
    let cx = cx.reopen()?;
    wire_sharing(&cx, report)?;
    let merged = match (cx.settings().pushes_mail_branch(), Remote::chosen(cx.sharing_unattended())) {
        (true, _) => sync::sync(&cx).map(|(synced, _)| synced.received),
        (false, Ok(_)) => pulled::import_pulled(cx.sharing()),
        // Under --track, origin may be added later.
        (false, Err(_)) => return Ok(cx),
    };
    match merged {
        Ok(merged) if merged.events > 0 => {
            report.changes.push(format!("took in {} from the remote", text::count(merged.messages, "message")))
        }
        Ok(_) => {}
        Err(error) => report.remarks.push(one_line(&error)),
    }
    Ok(cx)
}

/// A narrow or stale clone has no tracking ref for it, so the remote is asked too. That sends nothing.
fn has_mail_branch(cx: &Context, origin: &Remote) -> bool {
    let is_known =
        |tracking| Git::at(&cx.store.project.main).args(["rev-parse", "-q", "--verify"]).arg(tracking).run().is_ok();
    origin.tracking_ref().is_some_and(is_known) || origin.tip().is_ok_and(|tip| tip.is_some())
}

fn code_carries_mail(project: &Project) -> bool {
    let git = || Git::at(&project.main);
    let format = format!("--format=%(objectname):{FOLDER}/events");
    let found = git().args(["for-each-ref", &format, "refs/remotes/origin/"]).run().and_then(|trees| {
        git().env("GIT_NO_LAZY_FETCH", "1").args(["cat-file", "--batch-check"]).input(format!("{trees}\n")).run()
    });
    found.is_ok_and(|found| found.contains(" tree "))
}

/// Brings the pre-push hook and the fetch refspec in line with the settings.
pub fn wire_sharing(cx: &Context, report: &mut Report) -> Result<()> {
    pulled::watch_for_pulls(cx.sharing())?;
    if let (Some(remote), branch) = (&cx.settings().sync_remote, &cx.settings().sync_branch) {
        cx.db.pushed()?.follow_remote(&format!("{branch} {}", without_passwords(remote)))?;
    }
    if cx.store.project.git.is_none() {
        return Ok(());
    }
    let remote = Remote::chosen(cx.sharing_unattended()).ok();
    let mut record = Record::load(&cx.store)?;
    set_refspec(cx, remote.as_ref(), &mut record, report)?;
    record.save(&cx.store)?;
    if cx.settings().pushes_mail_branch() { add_pre_push(cx, report) } else { remove_pre_push(cx, report) }
}

pub(super) fn unwire(cx: &Context, record: &mut Record, report: &mut Report) -> Result<()> {
    if cx.settings().lookup("sync.remote").1 == Source::Clone {
        for key in ["sync.remote", "sync.push", "sync.track"] {
            settings::file::write(&cx.settings_file(), key, None)?;
        }
        pulled::watch_for_pulls(cx.reopen()?.sharing())?;
        report.changes.extend(cx.settings().is_shared().then(|| "stopped sharing mail".to_owned()));
    }
    if cx.store.project.git.is_none() {
        return Ok(());
    }
    set_refspec(cx, None, record, report).and_then(|()| remove_pre_push(cx, report))
}

/// Makes `git fetch` bring the mail branch, where the remote's own refspecs do not.
fn set_refspec(cx: &Context, remote: Option<&Remote>, record: &mut Record, report: &mut Report) -> Result<()> {
    let wanted = remote.and_then(|remote| {
        let (name, tracking) = remote.name().zip(remote.tracking_ref())?;
        let all_branches = format!("refs/heads/*:refs/remotes/{name}/*");
        let refspecs = remote.settings("fetch");
        let is_covered = remote.branch.starts_with("refs/heads/")
            && refspecs.iter().any(|it| it.trim_start_matches('+') == all_branches);
        // With a star, since an exact refspec would break the user's pull while the branch is absent.
        (!is_covered && !refspecs.is_empty())
            .then(|| (format!("remote.{name}.fetch"), format!("+{}*:{tracking}*", remote.branch)))
    });
    if wanted == record.refspec {
        return Ok(());
    }
    let config = || Git::at(&cx.store.project.main).args(["config", "--local"]);
    if let Some((key, value)) = record.refspec.take() {
        config().args(["--fixed-value", "--unset-all", &key, &value]).try_run()?;
        report.changes.push(format!("removed the mail branch from {key}"));
    }
    if let Some((key, value)) = &wanted {
        config().args(["--add", key, value]).run()?;
        report.changes.push(format!("added the mail branch to {key}, so that `git pull` brings it"));
    }
    record.refspec = wanted;
    Ok(())
}
