//! `msg uninstall`: removing what the record says that `msg init` added, and ending sharing.
//!
//! No mail is removed. The store, `.agent-mail/` and the remote's mail stay, and the report lists
//! them.

use std::{fs, mem};

use anyhow::Result;

use super::edit::Edit;
use super::known_paths::KnownPaths;
use super::record::{InstalledHooks, Record};
use super::report::Report;
use super::{git_wiring, landing, own_files, sandbox, sharing};
use crate::agents::{definition, stop};
use crate::context::Context;
use crate::model::StopReason;
use crate::settings::{self, START, Source};
use crate::store::{FOLDER, Lock, Project, Store};
use crate::sync::{chosen_remote, machines};
use crate::team::end;
use crate::team::record::Team;
use crate::{programs, text};

pub fn uninstall(cx: &Context) -> Result<Report> {
    let project = &cx.store.project;
    let mut report = Report::for_project(project);

    // This comes first, because the remote is not known once sharing has ended.
    report.leftovers = list_leftovers(cx);

    // The agents go before the hooks, which report their end.
    stop_agents(cx, &mut report)?;

    // Without the known paths, no other command puts the hooks back.
    let mut record = cx.store.locks.with_lock(Lock::Hooks, || {
        let mut record = Record::load(&cx.store)?;
        remove_hooks(mem::take(&mut record.hooks), project, &mut report)?;
        KnownPaths::forget(project)?;
        Ok(record)
    })?;
    remove_start_commands(cx, &mut report)?;
    landing::remove_worktree(cx, &mut report)?;
    sharing::stop(cx, &mut report)?;
    git_wiring::remove(cx, &mut record, &mut report)?;
    git_wiring::update_excludes(project, &record)?;
    record.save(&cx.store)?;

    end_live_sessions(&cx.store)?;
    cx.store.watchers.wake();
    Ok(report)
}

fn remove_hooks(
    mut installed: InstalledHooks,
    project: &Project,
    report: &mut Report,
) -> Result<()> {
    installed.follow_moves(project);
    own_files::remove_unchanged(&project.main, installed.files, report)?;

    for (key, added) in &installed.settings {
        if let Some(edit) = Edit::remove_hooks(project.main.join(key), key, added)? {
            edit.apply(report)?;
        }
    }

    if let Some((settings_file, paths)) = &installed.sandbox {
        sandbox::close(settings_file, paths, report)?;
    }

    // In reverse order, each folder comes before its parent. Removing a folder fails if it still
    // holds something, and then it is meant to stay.
    for folder in installed.folders.iter().rev() {
        let _ = fs::remove_dir(project.main.join(folder));
    }
    Ok(())
}

fn stop_agents(cx: &Context, report: &mut Report) -> Result<()> {
    let names = stop::stoppable_names(cx)?;
    for name in stop::stop(cx, &names, StopReason::Person)? {
        report.add_change(format!("stopped {name}"));
    }
    end::end_if_due(cx)?;
    for name in &names {
        definition::remove(cx, name)?;
    }
    Ok(())
}

/// Removes the clone's commands that start an agent when mail comes for it. Without hooks, such an
/// agent would never get that mail.
fn remove_start_commands(cx: &Context, report: &mut Report) -> Result<()> {
    for key in cx.settings().keys_under(START) {
        if cx.settings().lookup(key).source == Source::Clone {
            settings::file::write(&cx.files.settings_file(), key, None)?;
            report.add_change(format!("removed {key}"));
        }
    }
    Ok(())
}

/// Marks every live session as ended, because no hook is left to report its end. A session that
/// has its hooks from a plugin comes back at its next hook call.
fn end_live_sessions(store: &Store) -> Result<()> {
    store.locks.with_lock(Lock::Sessions, || {
        for mut session in store.sessions.live()? {
            session.ended = true;
            session.via = None;
            store.sessions.save(&session)?;
        }
        Ok(())
    })
}

/// Describes what an uninstall leaves here and on the remote, in one line each.
fn list_leftovers(cx: &Context) -> Vec<String> {
    let project = &cx.store.project;
    let mut leftovers = vec![format!(
        "the mail, this clone's key and its settings, in {}",
        project.store.display()
    )];

    let mut mirror = format!("{FOLDER}/, which shows the mail");
    if project.git.is_some() {
        mirror += ", and its line in git's info/exclude";
    }
    leftovers.push(mirror);

    if let Ok(msg) = programs::find_stable_path("msg")
        && let Some(folder) = msg.parent()
    {
        leftovers.push(format!(
            "the three programs in {}, which other projects may use",
            folder.display()
        ));
    }

    if cx.store.links.has_any() {
        leftovers.push(
            "the links to other projects, and their copies of your mail to them; see `msg link`"
                .to_owned(),
        );
    }

    if let Ok(Some(team)) = Team::load(&cx.files)
        && team.members.iter().any(|member| member.checkout.is_some())
    {
        leftovers
            .push("the team's worktrees and branches; `msg stop --clean` removes them".to_owned());
    }

    leftovers.extend(describe_unpushed_events(cx));
    leftovers.extend(describe_shared_mail(cx));
    leftovers
}

fn describe_unpushed_events(cx: &Context) -> Option<String> {
    let unpushed = cx.db.pushed().ok()?.count_unpushed().ok()?;
    if unpushed == 0 || !cx.settings().is_shared() {
        return None;
    }
    let events = text::count(unpushed, "event");
    Some(format!("{events} that no other machine has yet"))
}

fn describe_shared_mail(cx: &Context) -> Option<String> {
    if cx.settings().is_shared() && !cx.settings().pushes_mail_branch() {
        return Some(format!(
            "the mail that was committed in {FOLDER}/ on code branches, here and on the remote"
        ));
    }

    let remote = chosen_remote(cx.sharing_unattended()).ok()?;
    Some(format!(
        "on {}, all the shared mail, in {} and below {}; once nobody uses it, \
         `git push --delete` removes those",
        remote.shown(),
        remote.branch,
        machines::ref_prefix(&remote)
    ))
}
