//! What we add to the project's own git repository.
//!
//! A git hook makes `git push` carry mail, and a fetch refspec makes `git pull` bring it. Lines in
//! `info/exclude` keep our files out of `git status`. None of these is a file that is committed.

use anyhow::Result;

use super::record::Record;
use super::report::Report;
use crate::context::Context;
use crate::files;
use crate::git::Git;
use crate::store::{FOLDER, Project};
use crate::sync::push_hook::{self, HookInstallation};
use crate::sync::{Remote, chosen_remote, location, pulled};
use crate::text::region;

/// With no refspec at all, as in a bare clone, git fetches the remote's `HEAD`, and `git pull` merges
/// that. Our refspec would end this, so this one goes before it and keeps a pull as it was.
const HEAD_REFSPEC: &str = "HEAD:";

/// Brings the git hook and the fetch refspec in line with the settings.
pub fn update(cx: &Context, report: &mut Report) -> Result<()> {
    pulled::watch_for_pulls(cx.sharing())?;
    if !cx.settings().is_shared() {
        location::forget(cx.sharing())?;
    }
    let project = &cx.store.project;
    if project.git.is_none() {
        return Ok(());
    }

    let remote = chosen_remote(cx.sharing_unattended()).ok();
    let mut record = Record::load(&cx.store)?;
    let refspec = remote.as_ref().and_then(needed_refspec);
    match (&remote, &refspec) {
        (Some(remote), Some((key, _))) if pulls_only_head(project, remote, &record) => {
            add_head_refspec(project, remote, key, &mut record)?;
        }
        _ => remove_head_refspec(project, &mut record)?,
    }
    set_refspec(project, refspec, &mut record, report)?;
    record.save(&cx.store)?;

    if cx.settings().pushes_mail_branch() {
        add_push_hook(cx, remote.as_ref(), report)
    } else {
        remove_push_hook(cx, report)
    }
}

/// Removes the git hook and the fetch refspec. The caller saves the record.
pub fn remove(cx: &Context, record: &mut Record, report: &mut Report) -> Result<()> {
    let project = &cx.store.project;
    if project.git.is_none() {
        return Ok(());
    }
    remove_head_refspec(project, record)?;
    set_refspec(project, None, record, report)?;
    remove_push_hook(cx, report)
}

/// Lists `.agent-mail` and the record's private files in our own region of `info/exclude`.
pub fn update_excludes(project: &Project, record: &Record) -> Result<()> {
    let Some(git) = &project.git else {
        return Ok(());
    };

    let mut patterns = format!("/{FOLDER}\n");
    for file in record.hooks.private_files() {
        patterns += &format!("/{file}\n");
    }

    let path = git.common.join("info/exclude");
    let before = files::read(&path)?.unwrap_or_default();
    let after = region::with(&before, &patterns, before.len());
    if after != before {
        files::replace_users_file(&path, &after)?;
    }
    Ok(())
}

fn add_push_hook(cx: &Context, remote: Option<&Remote>, report: &mut Report) -> Result<()> {
    match push_hook::add(&cx.store)? {
        HookInstallation::WasThere => {}
        HookInstallation::Lacking(advice) => report.add_note(advice),
        HookInstallation::Added(hook) => {
            report.add_change(format!("added {hook}, so that `git push` carries mail"));
            if let Some(remote) = remote
                && remote.name().is_some()
                && !remote.tracks_all_branches()
                && let Some(advice) = push_hook::advice_without_tracking(&cx.store)?
            {
                report.add_note(advice);
            }
        }
    }
    Ok(())
}

fn remove_push_hook(cx: &Context, report: &mut Report) -> Result<()> {
    if push_hook::remove(&cx.store)? {
        report.add_change("removed our git hook");
    }
    Ok(())
}

/// Returns the key and the value of a refspec that makes `git fetch` bring the mail branch. There
/// is none if the remote's own refspecs bring that branch.
fn needed_refspec(remote: &Remote) -> Option<(String, String)> {
    let name = remote.name()?;
    let tracking_ref = remote.tracking_ref()?;
    let is_covered = remote.branch.starts_with("refs/heads/") && remote.tracks_all_branches();
    if is_covered {
        return None;
    }

    // The refspec is a pattern, because an exact one would break the user's pull for as long as the
    // branch does not exist.
    let key = format!("remote.{name}.fetch");
    let value = format!("+{}*:{tracking_ref}*", remote.branch);
    Some((key, value))
}

/// Whether the remote has no refspecs but ours, and has a `HEAD` to pull. A refspec for a missing
/// `HEAD` would fail every fetch. A bare clone copies the remote's `HEAD`, so its own is asked.
fn pulls_only_head(project: &Project, remote: &Remote, record: &Record) -> bool {
    let recorded = record.refspec.as_ref().map(|(_, value)| source_of(value));
    let has_own_refspecs = remote
        .settings("fetch")
        .into_iter()
        .any(|refspec| refspec != HEAD_REFSPEC && Some(source_of(refspec)) != recorded);
    let Some(git) = &project.git else {
        return false;
    };
    if has_own_refspecs {
        return false;
    }

    let head = Git::bare(&git.common).args(["rev-parse", "-q", "--verify", "HEAD"]);
    head.run().is_ok()
}

fn add_head_refspec(
    project: &Project,
    remote: &Remote,
    key: &str,
    record: &mut Record,
) -> Result<()> {
    if remote.settings("fetch").contains(&HEAD_REFSPEC) {
        return Ok(());
    }
    // It may be on a remote that was chosen earlier.
    remove_head_refspec(project, record)?;
    git_config(project)
        .args(["--add", key, HEAD_REFSPEC])
        .run()?;
    record.has_head_refspec = true;
    Ok(())
}

fn remove_head_refspec(project: &Project, record: &mut Record) -> Result<()> {
    if record.has_head_refspec {
        remove_refspec(project, HEAD_REFSPEC)?;
        record.has_head_refspec = false;
    }
    Ok(())
}

/// Replaces the refspec that the record lists with the wanted one, in git and in the record.
fn set_refspec(
    project: &Project,
    wanted: Option<(String, String)>,
    record: &mut Record,
    report: &mut Report,
) -> Result<()> {
    if wanted == record.refspec {
        return Ok(());
    }

    if let Some((_, old_value)) = record.refspec.take() {
        for key in remove_refspec(project, &old_value)? {
            report.add_change(format!("removed the mail branch from {key}"));
        }
    }
    if let Some((key, value)) = &wanted {
        git_config(project).args(["--add", key, value]).run()?;
        report.add_change(format!(
            "added the mail branch to {key}, so that `git pull` brings it"
        ));
    }
    record.refspec = wanted;
    Ok(())
}

/// Removes a refspec from every remote. It is matched by the part before its colon, because
/// `git remote rename` changes both its key and the part after the colon.
/// Returns the keys that had it.
fn remove_refspec(project: &Project, refspec: &str) -> Result<Vec<String>> {
    let pattern = format!("^{}:", escape_for_regex(source_of(refspec)));

    let listing = git_config(project)
        .args(["--name-only", "--get-regexp"])
        .args([r"^remote\..*\.fetch$", &pattern]);
    // Git fails if nothing matches.
    let keys = listing.run().unwrap_or_default();

    for key in keys.lines() {
        git_config(project)
            .args(["--unset-all", key, &pattern])
            .try_run()?;
    }
    Ok(keys.lines().map(str::to_owned).collect())
}

fn source_of(refspec: &str) -> &str {
    refspec.split(':').next().unwrap_or_default()
}

/// Escapes those characters of a refspec that are special in a regular expression.
fn escape_for_regex(refspec: &str) -> String {
    let mut escaped = String::new();
    for character in refspec.chars() {
        if "+*.$()|{}".contains(character) {
            escaped += &format!("[{character}]");
        } else {
            escaped.push(character);
        }
    }
    escaped
}

fn git_config(project: &Project) -> Git {
    Git::at(&project.main).args(["config", "--local"])
}
