//! Where the hook and the store were when `msg init` ran.
//!
//! A host and its containers can share one checkout, and each of these systems sees other paths.
//! The clients' settings have to work on all of them, so the paths of the last few systems are
//! kept. A hook that has moved looks the same as one on another system, so its old path stays too.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::handlers::HOOK_PROGRAM;
use crate::agents::grant::sandbox_paths;
use crate::clients::SandboxPaths;
use crate::context::Context;
use crate::error::ErrorKind;
use crate::files::path_as_text;
use crate::store::Project;
use crate::{files, platform, programs, text};

const MAX_SYSTEMS: usize = 4;

/// How much of a path a message shows.
const MAX_SHOWN_LENGTH: usize = 200;

/// The paths as one system sees them.
#[derive(Serialize, Deserialize)]
struct SystemPaths {
    /// The host name and the mount namespace, because a container may have its host's name.
    host: String,
    hook: String,
    #[serde(rename = "paths")]
    store: SandboxPaths,
}

impl SystemPaths {
    fn current(project: &Project) -> Result<Self> {
        let hook = programs::find_stable_path(HOOK_PROGRAM)?;
        if programs::is_throw_away(&hook.canonicalize()?) {
            return Err(ErrorKind::Refused.error(
                format!(
                    "{} lies in a cache, and the hooks would stop when that is cleared",
                    hook.display()
                ),
                "nothing was changed; install the wheel with `uv tool install` or \
                 `pipx install`, and try again",
            ));
        }

        Ok(Self {
            host: format!("{} {}", platform::host_name(), platform::mount_namespace()),
            hook: path_as_text(&hook)?,
            store: sandbox_paths(project)?,
        })
    }

    fn store_dir(&self) -> &Path {
        Path::new(&self.store.writable)
    }

    fn hook_exists(&self) -> bool {
        Path::new(&self.hook).exists()
    }

    /// Whether these earlier paths can be forgotten in favour of the current ones.
    fn is_replaced_by(&self, current: &Self) -> bool {
        let has_same_store = self.store.writable == current.store.writable;
        if has_same_store && self.hook == current.hook {
            return true;
        }

        // Another store that exists here is that of the project from which this one was copied.
        if !has_same_store && self.store_dir().exists() {
            return true;
        }

        // A hook that cannot be seen from here may be on another system, so its paths are kept.
        self.host == current.host && self.hook_exists()
    }
}

/// The paths of each system on which `msg init` ran, starting with the latest.
#[derive(Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct KnownPaths {
    systems: Vec<SystemPaths>,
}

impl KnownPaths {
    /// The file lies beside the settings, where a sandboxed agent cannot write.
    fn file(project: &Project) -> PathBuf {
        project.settings_dir().join("views.json")
    }

    pub fn load(project: &Project) -> Result<Self> {
        let known_paths = files::read_json(&Self::file(project))?;
        Ok(known_paths.unwrap_or_default())
    }

    /// Returns this system's paths, followed by those earlier ones that may be another system's.
    pub fn load_with_current(project: &Project) -> Result<Self> {
        let current = SystemPaths::current(project)?;
        let mut systems = Self::load(project)?.systems;
        systems.retain(|earlier| !earlier.is_replaced_by(&current));
        systems.insert(0, current);
        systems.truncate(MAX_SYSTEMS);
        Ok(Self { systems })
    }

    pub fn save(&self, project: &Project) -> Result<()> {
        files::update_json(&Self::file(project), self, 0o666)
    }

    pub fn is_empty(&self) -> bool {
        self.systems.is_empty()
    }

    pub fn forget(project: &Project) -> Result<()> {
        files::remove(&Self::file(project))?;
        Ok(())
    }

    /// The store's paths on this system, which [`Self::load_with_current`] has put first.
    pub fn current_store(&self) -> &SandboxPaths {
        &self.systems[0].store
    }

    /// The store's paths on each system. They are sorted, so that a second `msg init` on any of
    /// those systems changes nothing.
    pub fn all_stores(&self) -> Vec<&SandboxPaths> {
        let mut stores: Vec<_> = self.systems.iter().map(|system| &system.store).collect();
        stores.sort_by_key(|store| &store.writable);
        stores.dedup_by_key(|store| &store.writable);
        stores
    }

    /// The hook's path, if it is the same on every system.
    pub fn only_hook(&self) -> Option<&str> {
        let hook = &self.systems.first()?.hook;
        if self.systems.iter().any(|system| system.hook != *hook) {
            return None;
        }
        Some(hook)
    }

    /// Each folder in which the hook was seen, sorted and joined with colons as in `PATH`.
    pub fn hook_search_path(&self) -> String {
        let mut folders: Vec<&str> = self
            .systems
            .iter()
            .filter_map(|system| Path::new(&system.hook).parent()?.to_str())
            .collect();
        folders.sort_unstable();
        folders.dedup();
        folders.join(":")
    }

    /// Whether the installed handlers would find a hook on this system.
    fn can_find_hook(&self) -> bool {
        if self.systems.iter().any(SystemPaths::hook_exists) {
            return true;
        }
        let handlers_search_path = self.only_hook().is_none();
        handlers_search_path && programs::installed(HOOK_PROGRAM).next().is_some()
    }

    fn has_store(&self, store_dir: &Path) -> bool {
        let mut systems = self.systems.iter();
        systems.any(|system| system.store_dir() == store_dir)
    }
}

/// Says why the clients' settings do not fit, if the binaries or the project have moved since
/// `msg init`. Every command asks, so the usual answer costs only one read and one stat.
pub fn describe_stale_paths(cx: &Context) -> Option<String> {
    let project = &cx.store.project;
    let known_paths = KnownPaths::load(project).ok()?;
    let latest = known_paths.systems.first()?;

    if !known_paths.can_find_hook() {
        let hook = text::line(&latest.hook, MAX_SHOWN_LENGTH);
        return Some(format!("the hooks run {hook}, which is not here"));
    }
    if !known_paths.has_store(&project.store) {
        let store = text::line(&latest.store.writable, MAX_SHOWN_LENGTH);
        return Some(format!(
            "the clients' settings look for the mail in {store}"
        ));
    }
    None
}
