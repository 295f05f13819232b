//! Choosing a remote, and tying the user's own `git push` and `git pull` to it.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{Record, Report, hook_program, region};
use crate::config::{self, Key};
use crate::error::FaultKind::Invalid;
use crate::error::one_line;
use crate::files::{self, Survive};
use crate::git::Git;
use crate::office::Office;
use crate::store::{FOLDER, Project};
use crate::surroundings::Surroundings;
use crate::sync::{Manner, Remote};
use crate::text;

const ORIGIN: &str = "origin";
/// Where a pre-push hook that we cannot add lines to is kept, and run from ours.
const CHAINED: &str = "pre-push.before-agent-mail";
const SHEBANG: &[u8] = b"#!/bin/sh\n";

#[derive(Default)]
pub struct Share {
    pub remote: Option<String>,
    pub track: bool,
}

/// Returns what was asked for, with a relative path read from `dir`.
pub(super) fn check(project: &Project, dir: &Path, around: &Surroundings, share: &Share) -> Result<Share> {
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
        let office = Office::of(project.clone(), around.without_key())?;
        Remote::named(&office, &Key::named("sync.remote")?.check(given)?)?;
    }
    Ok(Share { remote, track: share.track })
}

/// Writes the settings for the route that was asked for or found, and does a first sync.
pub(super) fn choose(office: Office, share: &Share, report: &mut Report) -> Result<Office> {
    let set = |key: &str, value: &str| config::write(&office.settings_file(), key, Some(value));
    if share.track {
        set("sync.remote", share.remote.as_deref().or(office.config().text("sync.remote")).unwrap_or(ORIGIN))?;
        set("sync.track", "true")?;
        set("sync.push", "false")?;
    } else if let Some(remote) = &share.remote {
        set("sync.remote", remote)?;
        set("sync.push", "true")?;
        if office.config().is_on("sync.track") {
            set("sync.track", "false")?;
            report.changes.push("stopped committing mail on the code branch".to_owned());
        }
    } else if office.config().lookup("sync.remote").1 == config::Source::Default
        && let Ok(origin) = Remote::named(&office, ORIGIN)
    {
        if has_mail_branch(&office, &origin) {
            set("sync.remote", ORIGIN)?;
        } else if code_carries_mail(&office.store.project) {
            set("sync.remote", ORIGIN)?;
            set("sync.push", "false")?;
            report.remarks.push(
                "origin's code branches carry mail, which is now read; `msg init --track` sends yours that way too"
                    .into(),
            );
        }
    }
    let office = office.reopen()?;
    wire_sharing(&office, report)?;
    let merged = match (office.pushes_mail_branch(), Remote::chosen(&office)) {
        (true, _) => office.sync(office.manner()).map(|synced| synced.received),
        (false, Ok(_)) => office.import_pulled(),
        // Under --track, origin may be added later.
        (false, Err(_)) => return Ok(office),
    };
    match merged {
        Ok(merged) if merged.events > 0 => {
            report.changes.push(format!("took in {} from the remote", text::count(merged.messages, "message")))
        }
        Ok(_) => {}
        Err(error) => report.remarks.push(one_line(&error)),
    }
    Ok(office)
}

/// A narrow or stale clone has no tracking ref for it, so the remote is asked too. That sends nothing.
fn has_mail_branch(office: &Office, origin: &Remote) -> bool {
    let is_known = |tracking| {
        Git::at(&office.store.project.main).args(["rev-parse", "-q", "--verify"]).arg(tracking).run().is_ok()
    };
    origin.tracking_ref().is_some_and(is_known) || origin.has_branch(Manner::Unattended).unwrap_or(false)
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
pub fn wire_sharing(office: &Office, report: &mut Report) -> Result<()> {
    office.watch_for_pulls()?;
    if office.store.project.git.is_none() {
        return Ok(());
    }
    let remote = Remote::chosen(office).ok();
    let mut record = Record::load(&office.store)?;
    set_refspec(office, remote.as_ref(), &mut record, report)?;
    record.save(&office.store)?;
    if office.pushes_mail_branch() { add_pre_push(office, report) } else { remove_pre_push(office, report) }
}

pub(super) fn unwire(office: &Office, record: &mut Record, report: &mut Report) -> Result<()> {
    if office.config().lookup("sync.remote").1 == config::Source::Clone {
        for key in ["sync.remote", "sync.push", "sync.track"] {
            config::write(&office.settings_file(), key, None)?;
        }
        office.reopen()?.watch_for_pulls()?;
        report.changes.extend(office.is_shared().then(|| "stopped sharing mail".to_owned()));
    }
    if office.store.project.git.is_none() {
        return Ok(());
    }
    set_refspec(office, None, record, report).and_then(|()| remove_pre_push(office, report))
}

/// Makes `git fetch` bring the mail branch, where the remote's own refspecs do not.
fn set_refspec(office: &Office, remote: Option<&Remote>, record: &mut Record, report: &mut Report) -> Result<()> {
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
    let config = || Git::at(&office.store.project.main).args(["config", "--local"]);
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

/// The pre-push hook's path, and whether that is inside the git directory, and so this clone's alone.
fn pre_push_file(office: &Office) -> Result<(PathBuf, bool)> {
    let project = &office.store.project;
    let folder = project.main.join(Git::as_configured(&project.main).args(["rev-parse", "--git-path", "hooks"]).run()?);
    let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let is_private = project.git.as_ref().is_some_and(|git| real(&folder).starts_with(real(&git.common)));
    Ok((folder.join("pre-push"), is_private))
}

pub fn pre_push_is_wired(office: &Office) -> Result<bool> {
    let (path, is_private) = pre_push_file(office)?;
    // Hook managers keep the user's lines one folder up from their own stubs.
    let above = path.parent().and_then(Path::parent).filter(|_| !is_private).map(|folder| folder.join("pre-push"));
    let has_line =
        |path: PathBuf| fs::read(path).is_ok_and(|text| String::from_utf8_lossy(&text).contains("--pre-push"));
    Ok(has_line(path) || above.is_some_and(has_line))
}

fn add_pre_push(office: &Office, report: &mut Report) -> Result<()> {
    let (path, is_private) = pre_push_file(office)?;
    if !is_private {
        let line = r#"hook-prompt --pre-push "$1" "$2" </dev/null || true"#;
        let remark = format!(
            "git's hooks are not this clone's own, so none was edited. For `git push` to carry mail, add this line to {}:\n    {line}",
            path.display()
        );
        report.remarks.extend((!pre_push_is_wired(office)?).then_some(remark));
        return Ok(());
    }
    let hook = shlex::try_quote(&hook_program()?.to_string_lossy())?.into_owned();
    // Before the user's own lines, which may end in `exit`. It leaves stdin to them.
    let mut lines = format!("if [ -x {hook} ]; then {hook} --pre-push \"$1\" \"$2\" </dev/null || true; fi\n");
    let (chained, mut before) = (path.with_file_name(CHAINED), files::read(&path)?);
    if fs::symlink_metadata(&path).is_ok_and(|found| !can_add_lines(&found, before.as_deref().unwrap_or_default())) {
        anyhow::ensure!(
            fs::symlink_metadata(&chained).is_err(),
            "{} is in the way of the pre-push hook",
            chained.display()
        );
        fs::rename(&path, &chained)?;
        before = None;
    }
    if fs::symlink_metadata(&chained).is_ok() && before.as_ref().is_none_or(|text| region::without(text) == SHEBANG) {
        lines += &format!("if [ -x \"${{0%/*}}/{CHAINED}\" ]; then exec \"${{0%/*}}/{CHAINED}\" \"$@\"; fi\n");
    }
    let text = before.as_deref().unwrap_or(SHEBANG);
    let after = region::with(text, &lines, text.iter().position(|byte| *byte == b'\n').map_or(text.len(), |at| at + 1));
    match &before {
        Some(before) if *before == after => return Ok(()),
        Some(_) => files::replace_users_file(&path, &after)?,
        None => files::write_with_mode(&path, &after, Survive::PowerCut, 0o755)?,
    }
    report.changes.push("added to git's pre-push hook, so that `git push` carries mail".to_owned());
    Ok(())
}

/// Only a shell script of this clone's own, which git would run.
fn can_add_lines(found: &fs::Metadata, text: &[u8]) -> bool {
    let first = String::from_utf8_lossy(text.split(|byte| *byte == b'\n').next().unwrap_or_default()).into_owned();
    let is_shell = first.starts_with("#!")
        && first.split(['/', ' ']).any(|word| ["sh", "bash", "dash", "zsh", "ksh"].contains(&word));
    found.is_file() && found.permissions().mode() & 0o100 != 0 && is_shell && text.contains(&b'\n')
}

fn remove_pre_push(office: &Office, report: &mut Report) -> Result<()> {
    let (path, is_private) = pre_push_file(office)?;
    let Some(before) = files::read(&path).ok().flatten().filter(|text| is_private && region::is_in(text)) else {
        return Ok(());
    };
    match region::without(&before) {
        rest if rest != SHEBANG => files::replace_users_file(&path, &rest)?,
        _ if fs::rename(path.with_file_name(CHAINED), &path).is_ok() => {}
        _ => drop(files::remove(&path)?),
    }
    report.changes.push("removed our lines from git's pre-push hook".to_owned());
    Ok(())
}
