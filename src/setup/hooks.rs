//! Installing the clients' hooks in every worktree, and taking them out again.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use serde::{Deserialize, Serialize};

use super::client_settings::{self, Added};
use super::handlers::{self, Reach, SHARED_CALL};
use super::views::Views;
use super::{Plan, Report, own_files, versions};
use crate::clients::{self, CLIENTS, Client, SandboxPaths, Settings, sandbox_profile};
use crate::env::{search_path, variable};
use crate::error::FaultKind::{Invalid, Refused};
use crate::files;
use crate::git::Git;
use crate::store::Project;

/// What has been written. A path is from the main checkout, or whole if it is in another worktree.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Installed {
    settings: BTreeMap<String, Added>,
    #[serde(rename = "skills")]
    files: own_files::Written,
    /// Those of `files` that are meant to be committed.
    shared: BTreeSet<String>,
    /// The folders that were made for all those.
    folders: BTreeSet<PathBuf>,
    /// Where each linked worktree was, by git's name for it.
    worktrees: BTreeMap<String, PathBuf>,
    /// The user's own settings file, and the paths that it was told to let through a sandbox.
    sandbox: Option<(PathBuf, SandboxPaths)>,
}

/// A file to write or remove, and what to say of it.
pub struct Edit {
    path: PathBuf,
    text: Option<String>,
    change: String,
}

impl Edit {
    pub fn apply(self, report: &mut Report) -> Result<()> {
        match &self.text {
            Some(text) => files::replace_users_file(&self.path, text.as_bytes())?,
            None => drop(files::remove(&self.path)?),
        }
        if report.changes.last() != Some(&self.change) {
            report.changes.push(self.change);
        }
        Ok(())
    }
}

/// What stays the same for all the files of one run.
struct Site<'a> {
    project: &'a Project,
    plan: &'a Plan,
    views: &'a Views,
}

impl Installed {
    /// Notes what is to be written, and writes nothing.
    pub fn plan(
        &mut self,
        project: &Project,
        plan: &Plan,
        views: &Views,
        report: &mut Report,
    ) -> Result<Vec<Edit>> {
        let site = Site {
            project,
            plan,
            views,
        };
        self.follow_moves(project);
        let is_installed = |client: &&Client| self.has(client);
        let mut chosen = plan.clients.clone();
        if chosen.is_empty() {
            chosen.extend(CLIENTS.into_iter().filter(is_installed));
            chosen.extend(chosen.is_empty().then_some(clients::DEFAULT));
            let is_on_path = |client: &&Client| {
                search_path()
                    .iter()
                    .any(|it| it.join(client.install.program).is_file())
            };
            let others = CLIENTS
                .into_iter()
                .filter(|it| chosen.iter().all(|own| own.name != it.name))
                .filter(is_on_path);
            report.offers.extend(others.map(|it| {
                format!(
                    "{} is on PATH: `msg init --client {}` adds it",
                    it.title, it.name
                )
            }));
        }
        let mut edits = Vec::from_iter(self.open_sandbox(&site, &chosen)?);
        for client in chosen {
            match versions::outdated(client) {
                Some(old) if old.rejects_settings => {
                    return Err(
                        Refused.error(&old.problem, format!("nothing was changed; {}", old.remedy))
                    );
                }
                old => report
                    .remarks
                    .extend(old.map(|old| format!("{}; {}", old.problem, old.remedy))),
            }
            if !plan.clients.is_empty() {
                let steps = (client.install.steps_left)(site.views.own_paths()).into_iter();
                report.remarks.extend(steps.filter(|step| {
                    !(plan.opens_sandbox || self.sandbox.is_some())
                        || !step.contains("--open-sandbox")
                }));
            }
            for top in worktrees(project) {
                if let Some(settings) = client
                    .install
                    .settings
                    .as_ref()
                    .filter(|_| top == project.main || client.install.is_per_worktree)
                {
                    edits.extend(self.plan_settings(&site, client, settings, &top, report)?);
                }
                edits.extend(self.plan_files(&site, client, &top)?);
            }
        }
        let missing = |edit: &Edit| {
            edit.path
                .ancestors()
                .skip(1)
                .take_while(|it| !it.exists())
                .map(Path::to_owned)
                .collect::<Vec<_>>()
        };
        self.folders
            .extend(edits.iter().flat_map(missing).map(|it| {
                it.strip_prefix(&project.main)
                    .map_or(it.clone(), Path::to_owned)
            }));
        Ok(edits)
    }

    /// The path by which the settings name the hook.
    pub fn program(&self) -> Option<String> {
        self.settings
            .values()
            .flat_map(Added::programs)
            .find(|it| Path::new(it).is_absolute())
    }

    /// Our files go along with `git worktree move`.
    fn follow_moves(&mut self, project: &Project) {
        // A copy of the project has the original's record, and must leave the original's sandbox rules alone.
        self.sandbox.take_if(|(_, it)| {
            project.store != Path::new(&it.writable) && Path::new(&it.writable).exists()
        });
        let name_of = |top: &Path| {
            Some(
                std::fs::read_to_string(top.join(".git"))
                    .ok()?
                    .trim()
                    .rsplit('/')
                    .next()?
                    .to_owned(),
            )
        };
        let now = worktrees(project)
            .into_iter()
            .skip(1)
            .filter_map(|top| Some((name_of(&top)?, top)))
            .collect();
        let before = std::mem::replace(&mut self.worktrees, now);
        let moved = |path: &Path| {
            let follow = |(name, old)| {
                Some(
                    self.worktrees
                        .get::<String>(name)?
                        .join(path.strip_prefix::<&PathBuf>(old).ok()?),
                )
            };
            before
                .iter()
                .find_map(follow)
                .unwrap_or_else(|| path.to_owned())
        };
        let key = |key: String| moved(Path::new(&key)).display().to_string();
        self.settings = std::mem::take(&mut self.settings)
            .into_iter()
            .map(|(file, it)| (key(file), it))
            .collect();
        self.files = std::mem::take(&mut self.files)
            .into_iter()
            .map(|(file, it)| (key(file), it))
            .collect();
        self.folders = self.folders.iter().map(|it| moved(it)).collect();
    }

    fn has(&self, client: &Client) -> bool {
        client
            .install
            .settings
            .as_ref()
            .is_some_and(|it| self.settings.contains_key(it.own))
            || client
                .install
                .files
                .iter()
                .any(|it| self.files.contains_key(it.path))
    }

    fn plan_settings(
        &mut self,
        site: &Site,
        client: &Client,
        settings: &Settings,
        top: &Path,
        report: &mut Report,
    ) -> Result<Vec<Edit>> {
        let (is_main, mut edits) = (top == site.project.main, Vec::new());
        for (file, reach) in site.targets(settings, top) {
            let (path, key) = (top.join(file), site.key(top, file));
            // A commit brings such a file to the other worktrees, where one of ours would be in its way.
            if !is_main
                && reach == Reach::Shared
                && !(top == site.project.top && site.is_tracked(top, file))
            {
                if self.settings.get(&key).is_some_and(|it| it.is_private) {
                    edits.extend(
                        self.settings
                            .remove(&key)
                            .map_or(Ok(None), |it| removal(path, &key, &it))?,
                    );
                }
                continue;
            }
            let (wanted, before) = (
                handlers::wanted(settings, reach, site.views)?,
                files::read(&path)?,
            );
            let added = self.settings.entry(key.clone()).or_default();
            let is_ours_alone =
                added.is_private || before.is_none() || settings.own != settings.shared;
            added.is_private = reach == Reach::Local && is_ours_alone;
            let after =
                client_settings::add(before.as_deref(), &wanted, settings.allows_comments, added)
                    .with_context(|| format!("cannot use {}", path.display()))?;
            let Some(text) = after else { continue };
            if reach == Reach::Local && site.is_tracked(top, file) {
                report.remarks.push(format!(
                    "git tracks {key}, which now names paths of this machine; do not commit that"
                ));
            }
            let commit = if reach == Reach::Shared {
                "; commit it to share them"
            } else {
                ""
            };
            edits.push(Edit {
                path,
                text: Some(text),
                change: format!("added hooks for {} to {key}{commit}", client.title),
            });
        }
        Ok(edits)
    }

    fn plan_files(&mut self, site: &Site, client: &Client, top: &Path) -> Result<Vec<Edit>> {
        let mut edits = Vec::new();
        for file in client.install.files {
            let has_own_settings = client
                .install
                .settings
                .as_ref()
                .is_some_and(|it| it.own != it.shared);
            let is_shared =
                !has_own_settings && (site.plan.shared || self.shared.contains(file.path));
            if is_shared && top != site.project.main {
                let (path, key) = (top.join(file.path), site.key(top, file.path));
                let is_ours = self
                    .files
                    .remove(&key)
                    .is_some_and(|hash| own_files::is_unchanged(&path, &hash));
                edits.extend(is_ours.then(|| Edit {
                    path,
                    text: None,
                    change: format!("removed {key}"),
                }));
                continue;
            } else if !is_shared && site.is_tracked(top, file.path) {
                continue;
            }
            let (key, text) = (
                site.key(top, file.path),
                own_files::text(file, Some(site.views).filter(|_| !is_shared)),
            );
            self.shared.extend(is_shared.then(|| key.clone()));
            if own_files::is_wanted(&site.project.main, &key, &text, &mut self.files)? {
                // Several files in one folder are one thing to the user.
                let shown = site.key(
                    top,
                    &file.path.split('/').take(3).collect::<Vec<_>>().join("/"),
                );
                let commit = if is_shared {
                    "; commit it to share it"
                } else {
                    ""
                };
                edits.push(Edit {
                    path: top.join(file.path),
                    text: Some(text),
                    change: format!("added {shown} for {}{commit}", client.title),
                });
            }
        }
        Ok(edits)
    }

    fn open_sandbox(&mut self, site: &Site, chosen: &[&Client]) -> Result<Option<Edit>> {
        let client = sandbox_profile::CLIENT;
        let has_moved = |(path, paths): &(PathBuf, SandboxPaths)| {
            let is_gone = site
                .views
                .all_paths()
                .iter()
                .all(|it| it.writable != paths.writable);
            is_gone && sandbox_profile::file(variable).is_ok_and(|it| it == *path)
        };
        if !site.plan.opens_sandbox && !self.sandbox.as_ref().is_some_and(has_moved) {
            return Ok(None);
        } else if site.plan.opens_sandbox && chosen.iter().all(|it| it.name != client.name) {
            return Err(Invalid.error(
                format!("--open-sandbox is for {}", client.title),
                format!("add `--client {}`", client.name),
            ));
        }
        let path = sandbox_profile::file(variable)?;
        let before = String::from_utf8(files::read(&path)?.unwrap_or_default())?;
        let cannot = || format!("cannot use {}", path.display());
        // The project may have moved since.
        let earlier = self
            .sandbox
            .as_ref()
            .filter(|(_, paths)| paths.writable != site.views.own_paths().writable);
        let rest = earlier.map_or(Ok(before.clone()), |(_, paths)| {
            sandbox_profile::close(&before, paths)
        });
        let text = rest
            .and_then(|rest| sandbox_profile::open(&rest, site.views.own_paths()))
            .with_context(cannot)?;
        // Lines that the user wrote are not ours to remove.
        if text != before {
            self.sandbox = Some((path.clone(), site.views.own_paths().clone()));
        }
        let change = format!(
            "let {}'s sandbox write mail, in {}",
            client.title,
            path.display()
        );
        Ok((text != before).then_some(Edit {
            path,
            text: Some(text),
            change,
        }))
    }

    /// The paths, from the top of any worktree, that git is not to show.
    pub fn private(&self) -> impl Iterator<Item = &str> {
        let settings = self
            .settings
            .iter()
            .filter(|(_, added)| added.is_private)
            .map(|(file, _)| file);
        let all = settings.chain(
            self.files
                .keys()
                .filter(|file| !self.shared.contains(*file)),
        );
        all.map(String::as_str)
            .filter(|file| Path::new(file).is_relative())
    }

    pub fn remove(mut self, project: &Project, report: &mut Report) -> Result<()> {
        self.follow_moves(project);
        let mut folders = self.folders;
        own_files::remove(&project.main, self.files, report)?;
        for (file, added) in self.settings {
            let Some(edit) = removal(project.main.join(&file), &file, &added)? else {
                continue;
            };
            folders.extend(
                Path::new(&file)
                    .parent()
                    .filter(|_| added.made_folder)
                    .map(Path::to_owned),
            );
            edit.apply(report)?;
        }
        if let Some((path, paths)) = self.sandbox.filter(|(path, _)| path.exists()) {
            let text = sandbox_profile::close(&std::fs::read_to_string(&path)?, &paths)
                .with_context(|| format!("cannot use {}", path.display()))?;
            if text.is_empty() {
                files::remove(&path).map(drop)?
            } else {
                files::replace_users_file(&path, text.as_bytes())?
            }
            report.changes.push(format!(
                "removed this project's paths from {}",
                path.display()
            ));
        }
        // The deepest first, and only those that are empty now.
        folders
            .iter()
            .rev()
            .for_each(|folder| drop(std::fs::remove_dir(project.main.join(folder))));
        Ok(())
    }
}

impl Site<'_> {
    /// A settings file that git tracks gets hooks with no path of this machine in them.
    fn targets(&self, settings: &Settings, top: &Path) -> Vec<(&'static str, Reach)> {
        let was_shared = || {
            std::fs::read_to_string(self.project.main.join(settings.own))
                .is_ok_and(|it| it.contains(SHARED_CALL))
        };
        let has_one_file = settings.own == settings.shared;
        let is_shared = has_one_file
            && (self.plan.shared || was_shared() || self.is_tracked(top, settings.own));
        let own = (
            settings.own,
            if is_shared {
                Reach::Shared
            } else {
                Reach::Local
            },
        );
        [own]
            .into_iter()
            .chain((self.plan.shared && !has_one_file).then_some((settings.shared, Reach::Shared)))
            .collect()
    }

    fn key(&self, top: &Path, file: &str) -> String {
        if top == self.project.main {
            file.to_owned()
        } else {
            top.join(file).display().to_string()
        }
    }

    fn is_tracked(&self, top: &Path, file: &str) -> bool {
        self.project.git.is_some()
            && top.join(file).exists()
            && Git::at(top)
                .args(["ls-files", "--", file])
                .run()
                .is_ok_and(|found| !found.is_empty())
    }
}

fn removal(path: PathBuf, shown: &str, added: &Added) -> Result<Option<Edit>> {
    let Some(before) = files::read(&path)? else {
        return Ok(None);
    };
    let text = client_settings::remove(&before, added)
        .with_context(|| format!("cannot use {}", path.display()))?;
    let is_change = text.as_ref().is_none_or(|text| text.as_bytes() != before);
    Ok(is_change.then(|| Edit {
        path,
        text,
        change: format!("removed the hooks from {shown}"),
    }))
}

/// The main checkout, and then the others that are still there.
fn worktrees(project: &Project) -> Vec<PathBuf> {
    let linked = project
        .git
        .iter()
        .flat_map(|git| git.linked_worktrees())
        .filter(|top| *top != project.main && top.to_str().is_some());
    [project.main.clone()].into_iter().chain(linked).collect()
}
