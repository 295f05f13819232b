//! Where the hook and the store were when `msg init` ran. A host and its containers share a checkout, and see other paths.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use serde::{Deserialize, Serialize};

use crate::clients::SandboxPaths;
use crate::error::FaultKind::Refused;
use crate::store::Project;
use crate::{files, platform, programs, text};

const MOST: usize = 4;

#[derive(Serialize, Deserialize)]
struct View {
    /// A container may have its host's name, so this has the mount namespace too.
    host: String,
    hook: String,
    paths: SandboxPaths,
}

/// The latest first.
#[derive(Default, Serialize, Deserialize)]
pub struct Views(Vec<View>);

/// Beside the settings, where a sandboxed agent cannot write.
fn file(project: &Project) -> PathBuf {
    project.settings_dir().join("views.json")
}

impl Views {
    fn load(project: &Project) -> Result<Self> {
        Ok(files::read_json(&file(project))?.unwrap_or_default())
    }

    /// Ours, and those earlier ones that may be another system's.
    pub fn with_ours(project: &Project) -> Result<Self> {
        let (ours, Self(mut views)) = (View::here(project)?, Self::load(project)?);
        views.retain(|it| !it.is_replaced_by(&ours));
        Ok(Self([ours].into_iter().chain(views).take(MOST).collect()))
    }

    pub fn save(&self, project: &Project) -> Result<()> {
        files::update_json(&file(project), self, 0o666)
    }

    pub fn forget(project: &Project) -> Result<()> {
        files::remove(&file(project)).map(drop)
    }

    pub fn own_paths(&self) -> &SandboxPaths {
        &self.0[0].paths
    }

    /// Sorted, so that a second `msg init` on either side changes nothing.
    pub fn all_paths(&self) -> Vec<&SandboxPaths> {
        let mut paths: Vec<&SandboxPaths> = self.0.iter().map(|it| &it.paths).collect();
        paths.sort_by_key(|it| &it.writable);
        paths.dedup_by_key(|it| &it.writable);
        paths
    }

    /// The hook's path, if all agree on it.
    pub fn only_hook(&self) -> Option<&str> {
        let first = &self.0.first()?.hook;
        self.0.iter().all(|it| it.hook == *first).then_some(first)
    }

    /// Each folder that the hook was seen in.
    pub fn folders(&self) -> Vec<&str> {
        let mut folders: Vec<&str> = self
            .0
            .iter()
            .filter_map(|it| Path::new(&it.hook).parent()?.to_str())
            .collect();
        folders.sort_unstable();
        folders.dedup();
        folders
    }

    /// What no longer holds of that which `msg init` wrote. Every command asks, so it costs one read and one stat.
    /// An earlier release kept no views, so then `earlier_hook` is asked.
    pub fn stale(
        project: &Project,
        earlier_hook: impl FnOnce() -> Option<String>,
    ) -> Option<String> {
        let is_missing =
            |hook: &str| format!("the hooks run {}, which is not here", text::line(hook, 200));
        let views = Self::load(project).ok()?;
        let Some(latest) = views.0.first() else {
            return earlier_hook()
                .filter(|hook| !Path::new(hook).exists())
                .map(|hook| is_missing(&hook));
        };
        let is_looked_up =
            || views.only_hook().is_none() && programs::installed("hook-prompt").next().is_some();
        if !views.0.iter().any(|it| Path::new(&it.hook).exists()) && !is_looked_up() {
            return Some(is_missing(&latest.hook));
        }
        views
            .0
            .iter()
            .all(|it| project.store != Path::new(&it.paths.writable))
            .then(|| {
                format!(
                    "the clients' settings look for the mail in {}",
                    text::line(&latest.paths.writable, 200)
                )
            })
    }
}

impl View {
    fn here(project: &Project) -> Result<Self> {
        let hook = programs::lasting("hook-prompt")?;
        if programs::is_throw_away(&hook.canonicalize()?) {
            return Err(Refused.error(
                format!("{} lies in a cache, and the hooks would stop when that is cleared", hook.display()),
                "nothing was changed; install the wheel with `uv tool install` or `pipx install`, and try again",
            ));
        }
        // Both of these can name a program, which a hook would then run outside the sandbox.
        let read_only = [
            as_text(&project.settings_dir())?,
            as_text(&project.repo_dir().join("config"))?,
        ];
        let paths = SandboxPaths {
            writable: as_text(&project.store)?,
            read_only,
        };
        let host = format!("{} {}", platform::host_name(), platform::mount_namespace());
        Ok(Self {
            host,
            hook: as_text(&hook)?,
            paths,
        })
    }

    /// A hook that cannot be seen from here may have moved, or may be on the other side. So that view stays.
    fn is_replaced_by(&self, ours: &Self) -> bool {
        let has_our_store = self.paths.writable == ours.paths.writable;
        let is_of_a_copy = !has_our_store && Path::new(&self.paths.writable).exists();
        is_of_a_copy
            || (has_our_store && self.hook == ours.hook)
            || (self.host == ours.host && Path::new(&self.hook).exists())
    }
}

fn as_text(path: &Path) -> Result<String> {
    path.to_str()
        .map(str::to_owned)
        .with_context(|| format!("{} is not UTF-8", path.display()))
}
