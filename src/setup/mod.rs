//! `msg init` and `msg uninstall`: every change to a file that is the user's.

pub mod client_settings;
pub mod configure;
mod handlers;
mod hooks;
mod own_files;
mod remains;
mod sharing;
pub mod versions;
mod views;

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

pub use handlers::installed_programs;
pub use own_files::program_in;

pub use sharing::Share;

use crate::clients::Client;
use crate::context::{Context, FileContext};
use crate::env::{Env, resolve};
use crate::error::FaultKind::{NotFound, Refused};
use crate::files;
use crate::model::Session;
use crate::platform;
use crate::settings::{self, START, Source};
use crate::store::database::{OnProgress, settle};
use crate::store::{FOLDER, Lock, Project, Store, access};
use crate::text::region;
use crate::worker::upkeep;
use hooks::Installed;
use views::Views;

pub struct Plan {
    pub clients: Vec<&'static Client>,
    /// Also write hooks that can be committed.
    pub shared: bool,
    /// Also change the user's own settings, so that a client's sandbox lets mail be sent.
    pub opens_sandbox: bool,
    pub share: Share,
}

/// What a run did, a line each.
#[derive(Default)]
pub struct Report {
    pub store: PathBuf,
    pub changes: Vec<String>,
    pub remarks: Vec<String>,
    /// What more could be installed.
    pub offers: Vec<String>,
    /// What an uninstall has not removed.
    pub left: Vec<String>,
}

/// What `msg init` has added, so that `msg uninstall` can take out that and no more.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Record {
    #[serde(flatten)]
    hooks: Installed,
    /// The key and value of the refspec that was added to the project's git settings.
    refspec: Option<(String, String)>,
}

impl Record {
    fn load(store: &Store) -> Result<Self> {
        Ok(files::read_json(&store.local("installed.json"))?.unwrap_or_default())
    }

    fn save(&self, store: &Store) -> Result<()> {
        // It holds copies of the user's settings, which may hold secrets.
        files::update_json(&store.local("installed.json"), self, 0o600)
    }
}

/// Everything that can be refused is looked at before anything is written.
pub fn init(
    dir: &Path,
    env: Env,
    plan: &Plan,
    on_progress: Option<OnProgress>,
) -> Result<(Context, Report)> {
    let dir = resolve(dir)?;
    let project = Project::for_init(&dir, env.data_dir.as_deref()).ok_or_else(|| {
        NotFound.error(
            "this is not a git repository, and HOME is not set",
            "run `git init` first, or set HOME",
        )
    })?;
    let is_bare = |dir: &Path| {
        dir.join("HEAD").is_file() && dir.join("objects").is_dir() && dir.join("refs").is_dir()
    };
    if project.git.is_none() && dir.ancestors().any(is_bare) {
        return Err(Refused.error(
            "this is a bare repository",
            "run `msg init` in a worktree of it",
        ));
    }
    let store = Store::open(project.clone(), env.clock);
    access::check_owner(&store)?;
    if store.mirror.is_foreign() {
        let why = format!("{} belongs to another tool", project.folder().display());
        return Err(Refused.error(
            why,
            "nothing was changed; move it away if that tool is no longer in use",
        ));
    }
    let (mut record, mut report) = (
        Record::load(&store)?,
        Report {
            store: project.store.clone(),
            ..Report::default()
        },
    );
    let views = Views::with_ours(&project)?;
    let edits = record.hooks.plan(&project, plan, &views, &mut report)?;
    let share = sharing::check(&project, &dir, &env, &plan.share)?;

    let is_new = !project.has_store();
    exclude(&project, &record)?;
    settle::create(&Context::of(FileContext::of(project.clone(), env.without_key()))?.db)?;
    if is_new {
        report
            .changes
            .push(format!("made the mail store, and {FOLDER}/ to show it"));
    }
    record.save(&store)?;
    edits
        .into_iter()
        .try_for_each(|edit| edit.apply(&mut report))?;
    views.save(&project)?;
    let owner = |path: &Path| std::fs::metadata(path).map(|it| platform::owner(&it)).ok();
    if let Some(user) =
        owner(&project.main).filter(|user| is_new && Some(*user) != owner(&project.store))
    {
        report.remarks.push(format!(
            "this checkout belongs to user {user}, who cannot write to the mail that you made"
        ));
    }
    if project
        .git
        .as_ref()
        .is_some_and(|git| git.own != git.common)
        && project.main == project.top
    {
        let remark = "this repository has no main checkout, so run `msg init` in each worktree; they share one mailbox";
        report.remarks.push(remark.to_owned());
    }
    let cx = Context::of(FileContext::of(project, env))?.with_progress(on_progress);
    cx.settings().check()?;
    let cx = sharing::choose(cx, &share, &mut report)?;
    upkeep::finish(&cx);
    Ok((cx, report))
}

/// Why the hooks or their rules no longer fit, if the binaries or the project have moved since `msg init`.
pub fn stale(cx: &Context) -> Option<String> {
    Views::stale(&cx.store.project, || {
        Record::load(&cx.store).ok()?.hooks.program()
    })
}

/// Takes out the hooks and rules, and ends sharing. The store and `.agent-mail/` stay.
pub fn uninstall(cx: &Context) -> Result<Report> {
    let (project, mut report) = (
        &cx.store.project,
        Report {
            store: cx.store.project.store.clone(),
            ..Report::default()
        },
    );
    let mut record = Record::load(&cx.store)?;
    report.left = remains::remains(cx)?;
    std::mem::take(&mut record.hooks).remove(project, &mut report)?;
    Views::forget(project)?;
    // With no hooks, an agent that mail started would never take it.
    for key in cx
        .settings()
        .keys_under(START)
        .filter(|key| cx.settings().lookup(key).source == Source::Clone)
    {
        settings::file::write(&cx.files.settings_file(), key, None)?;
        report.changes.push(format!("removed {key}"));
    }
    sharing::unwire(cx, &mut record, &mut report)?;
    exclude(project, &record)?;
    record.save(&cx.store)?;
    // Their hooks are gone, so nothing would tell us of their end. A plugin's hook names them again.
    let sessions = &cx.store.sessions;
    let end_all = || {
        sessions.live()?.into_iter().try_for_each(|it| {
            sessions.save(&Session {
                ended: true,
                via: None,
                ..it
            })
        })
    };
    cx.store.locks.holding(Lock::Sessions, end_all)?;
    cx.store.watchers.wake();
    Ok(report)
}

/// Keeps our files out of `git status`, without touching a file that is committed.
fn exclude(project: &Project, record: &Record) -> Result<()> {
    let Some(git) = &project.git else {
        return Ok(());
    };
    let lines: String = std::iter::once(FOLDER)
        .chain(record.hooks.private())
        .map(|path| format!("/{path}\n"))
        .collect();
    let path = git.common.join("info/exclude");
    let before = files::read(&path)?.unwrap_or_default();
    let after = region::with(&before, &lines, before.len());
    if after == before {
        Ok(())
    } else {
        files::replace_users_file(&path, &after)
    }
}
