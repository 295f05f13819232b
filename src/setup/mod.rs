//! `msg init` and `msg uninstall`: every change to a file that is the user's.

pub mod client_settings;
pub mod configure;
mod handlers;

mod sharing;
mod skill;
pub mod versions;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use serde::{Deserialize, Serialize};

pub use handlers::installed_programs;

pub use sharing::Share;

use crate::clients::{self, Client};
use crate::env::{Env, our_program, resolve};
use crate::error::FaultKind::{NotFound, Refused};
use crate::files::{self, Survive};
use crate::git::Git;
use crate::model::Session;
use crate::ops::{Context, Light, upkeep};
use crate::settings::{self, START, Source};
use crate::store::database::{OnProgress, settle};
use crate::store::{FOLDER, Lock, Project, Store};
use crate::text::region;
use client_settings::Added;
use handlers::{Reach, SHARED_CALL};

pub struct Plan {
    pub clients: Vec<&'static Client>,
    /// Also write hooks that can be committed.
    pub shared: bool,
    pub share: Share,
}

/// What a run did, a line each.
#[derive(Default)]
pub struct Report {
    pub store: PathBuf,
    pub changes: Vec<String>,
    pub remarks: Vec<String>,
}

/// What `msg init` has added, so that `msg uninstall` can take out that and no more.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Record {
    /// By path from the main checkout.
    settings: BTreeMap<String, Added>,
    skills: skill::Written,
    /// The key and value of the refspec that was added to the project's git settings.
    refspec: Option<(String, String)>,
}

impl Record {
    fn load(store: &Store) -> Result<Self> {
        Ok(files::read_json(&store.local("installed.json"))?.unwrap_or_default())
    }

    fn save(&self, store: &Store) -> Result<()> {
        let (path, bytes) = (store.local("installed.json"), serde_json::to_vec(self)?);
        // It holds copies of the user's settings, which may hold secrets.
        if files::read(&path)?.as_ref() == Some(&bytes) {
            Ok(())
        } else {
            files::write_with_mode(&path, &bytes, Survive::PowerCut, 0o600)
        }
    }
}

/// Everything that can be refused is looked at before anything is written.
pub fn init(dir: &Path, env: Env, plan: &Plan, on_progress: Option<OnProgress>) -> Result<(Context, Report)> {
    let dir = resolve(dir)?;
    let project = Project::for_init(&dir, env.data_dir.as_deref()).ok_or_else(|| {
        NotFound.error("this is not a git repository, and HOME is not set", "run `git init` first, or set HOME")
    })?;
    let is_bare = |dir: &Path| dir.join("HEAD").is_file() && dir.join("objects").is_dir() && dir.join("refs").is_dir();
    if project.git.is_none() && dir.ancestors().any(is_bare) {
        return Err(Refused.error("this is a bare repository", "run `msg init` in a worktree of it"));
    }
    let store = Store::open(project.clone(), env.clock);
    if store.mirror.is_foreign() {
        let why = format!("{} belongs to another tool", project.folder().display());
        return Err(Refused.error(why, "nothing was changed; move it away if that tool is no longer in use"));
    }
    let (hook, paths) = (hook_program()?, handlers::sandbox_paths(&project)?);
    let mut record = Record::load(&store)?;
    let (mut edits, mut outdated) = (Vec::new(), BTreeMap::new());
    for (client, file, reach) in targets(&project, plan) {
        if let Some(old) = outdated
            .entry(client.name)
            .or_insert_with(|| versions::outdated(client))
            .as_ref()
            .filter(|it| it.rejects_settings)
        {
            return Err(Refused.error(&old.problem, format!("nothing was changed; {}", old.remedy)));
        }
        let path = project.main.join(file);
        let wanted = handlers::wanted(client, reach, &hook, &paths)?;
        let before = files::read(&path)?;
        let added = record.settings.entry(file.to_owned()).or_default();
        added.made_folder |= path.parent().is_some_and(|folder| !folder.exists());
        let is_ours_alone =
            added.is_private || before.is_none() || client.install.settings != client.install.shared_settings;
        added.is_private = reach == Reach::Local && is_ours_alone;
        let after = client_settings::add(before.as_deref(), &wanted, client.install.allows_comments, added)
            .with_context(|| format!("cannot use {}", path.display()))?;
        edits.extend(after.map(|text| (client, file, reach, text)));
    }
    let mut skills = Vec::new();
    for file in targets(&project, plan).iter().filter(|it| it.2 == Reach::Local).filter_map(|it| it.0.install.skill) {
        skills.extend(skill::is_wanted(&project, file, &mut record.skills)?.then_some(file));
    }
    let share = sharing::check(&project, &dir, &env, &plan.share)?;

    let mut report = Report { store: project.store.clone(), ..Report::default() };
    report.remarks.extend(outdated.into_values().flatten().map(|old| format!("{}; {}", old.problem, old.remedy)));
    let is_new = !project.has_store();
    exclude(&project, &record)?;
    settle::create(&Context::of(Light::of(project.clone(), env.without_key()))?.db)?;
    if is_new {
        report.changes.push(format!("made the mail store, and {FOLDER}/ to show it"));
    }
    record.save(&store)?;
    for (client, file, reach, text) in edits {
        files::replace_users_file(&project.main.join(file), text.as_bytes())?;
        let commit = if reach == Reach::Shared { "; commit it to share them" } else { "" };
        report.changes.push(format!("added hooks for {} to {file}{commit}", client.title));
        if reach == Reach::Local && is_tracked(&project, file) {
            report
                .remarks
                .push(format!("git tracks {file}, which now names paths of this machine; do not commit that"));
        }
    }
    skills.into_iter().try_for_each(|file| skill::install(&project, file, &mut report))?;
    if project.git.as_ref().is_some_and(|git| git.own != git.common) && project.main == project.top {
        let remark = "this repository has no main checkout, so run `msg init` in each worktree; they share one mailbox";
        report.remarks.push(remark.to_owned());
    }
    report.remarks.extend(plan.clients.iter().flat_map(|client| (client.install.steps_left)(&paths)));
    let cx = Context::of(Light::of(project, env))?.with_progress(on_progress);
    cx.settings().check()?;
    let cx = sharing::choose(cx, &share, &mut report)?;
    upkeep::finish(&cx);
    Ok((cx, report))
}

/// Takes out the hooks and rules, and ends sharing. The store and `.agent-mail/` stay.
pub fn uninstall(cx: &Context) -> Result<Report> {
    let (project, mut report) =
        (&cx.store.project, Report { store: cx.store.project.store.clone(), ..Report::default() });
    let mut record = Record::load(&cx.store)?;
    skill::remove(project, std::mem::take(&mut record.skills), &mut report)?;
    // With no hooks, an agent that mail started would never take it.
    for key in cx.settings().keys_under(START).filter(|key| cx.settings().lookup(key).1 == Source::Clone) {
        settings::file::write(&cx.settings_file(), key, None)?;
        report.changes.push(format!("removed {key}"));
    }
    for (file, added) in std::mem::take(&mut record.settings) {
        let path = project.main.join(&file);
        let Some(before) = files::read(&path)? else { continue };
        match client_settings::remove(&before, &added).with_context(|| format!("cannot use {}", path.display()))? {
            Some(text) if text.as_bytes() == before => continue,
            Some(text) => files::replace_users_file(&path, text.as_bytes())?,
            None => drop(files::remove(&path)?),
        }
        if let Some(folder) = path.parent().filter(|_| added.made_folder) {
            let _ = std::fs::remove_dir(folder);
        }
        report.changes.push(format!("removed the hooks from {file}"));
    }
    sharing::unwire(cx, &mut record, &mut report)?;
    exclude(project, &record)?;
    record.save(&cx.store)?;
    // Their hooks are gone, so nothing would tell us of their end. A plugin's hook names them again.
    let sessions = &cx.store.sessions;
    let end_all =
        || sessions.live()?.into_iter().try_for_each(|it| sessions.save(&Session { ended: true, via: None, ..it }));
    cx.store.locks.holding(Lock::Sessions, end_all)?;
    cx.store.watchers.wake();
    Ok(report)
}

/// A settings file that git tracks gets hooks with no path of this machine in them.
fn targets(project: &Project, plan: &Plan) -> Vec<(&'static Client, &'static str, Reach)> {
    let was_shared =
        |file: &str| std::fs::read_to_string(project.main.join(file)).is_ok_and(|it| it.contains(SHARED_CALL));
    let mut targets = Vec::new();
    for client in plan.clients.iter().copied().chain(plan.clients.is_empty().then_some(clients::DEFAULT)) {
        let has_one_file = client.install.settings == client.install.shared_settings;
        let is_shared = has_one_file
            && (plan.shared || was_shared(client.install.settings) || is_tracked(project, client.install.settings));
        targets.push((client, client.install.settings, if is_shared { Reach::Shared } else { Reach::Local }));
        if plan.shared && !has_one_file {
            targets.push((client, client.install.shared_settings, Reach::Shared));
        }
    }
    targets
}

fn is_tracked(project: &Project, file: &str) -> bool {
    project.git.is_some()
        && Git::at(&project.main).args(["ls-files", "--", file]).run().is_ok_and(|found| !found.is_empty())
}

fn hook_program() -> Result<PathBuf> {
    let path = our_program("hook-prompt")?;
    match path.is_file() {
        true => Ok(path),
        false => Err(NotFound.error(format!("{} is missing", path.display()), "`./install.sh` installs it beside msg")),
    }
}

/// Keeps our files out of `git status`, without touching a file that is committed.
fn exclude(project: &Project, record: &Record) -> Result<()> {
    let Some(git) = &project.git else { return Ok(()) };
    let private = record.settings.iter().filter(|(_, added)| added.is_private).map(|(file, _)| file.as_str());
    let lines: String = std::iter::once(FOLDER)
        .chain(private)
        .chain(record.skills.keys().map(String::as_str))
        .map(|path| format!("/{path}\n"))
        .collect();
    let path = git.common.join("info/exclude");
    let before = files::read(&path)?.unwrap_or_default();
    let after = region::with(&before, &lines, before.len());
    if after == before { Ok(()) } else { files::replace_users_file(&path, &after) }
}
