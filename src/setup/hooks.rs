//! Planning the edits that install the clients' hooks in every worktree.
//!
//! A client gets hooks in its settings file, files that are ours alone, or both. Each file is
//! either *local*, so it names this machine's paths and stays out of git, or *shared*, so it names
//! no such path and can be committed. Planning updates the record in memory, and writes nothing.

use std::fs;
use std::path::Path;

use anyhow::{Context as _, Result};

use super::edit::Edit;
use super::handlers::SHARED_CALL;
use super::hook_items::{self, Scope};
use super::known_paths::KnownPaths;
use super::options::InitOptions;
use super::record::{self, InstalledHooks};
use super::report::Report;
use super::{client_settings, own_files, sandbox, versions};
use crate::clients::{self, CLIENTS, Client, OwnFile, Settings};
use crate::env::search_path;
use crate::error::ErrorKind;
use crate::files;
use crate::git::Git;
use crate::store::Project;

/// Returns the edits to apply, and updates `installed` as if they had been applied.
pub fn plan_edits(
    installed: &mut InstalledHooks,
    project: &Project,
    options: &InitOptions,
    known_paths: &KnownPaths,
    report: &mut Report,
) -> Result<Vec<Edit>> {
    installed.follow_moves(project);

    let mut chosen = options.clients.clone();
    if chosen.is_empty() {
        chosen = default_clients(installed);
        suggest_other_clients(&chosen, report);
    }

    let mut edits = Vec::new();
    edits.extend(sandbox::plan_edit(
        installed,
        options,
        &chosen,
        known_paths,
    )?);

    let mut planner = Planner {
        project,
        options,
        known_paths,
        installed,
        report,
        edits: &mut edits,
    };
    for client in chosen {
        planner.plan_client(client)?;
    }

    for edit in &edits {
        installed.add_missing_folders(project, &edit.path);
    }
    Ok(edits)
}

/// One of the files that `msg init` writes for a client.
#[derive(Clone, Copy)]
pub enum ClientFile {
    /// The settings file that only this clone uses.
    Settings(&'static Settings),
    Own(&'static OwnFile),
}

impl ClientFile {
    /// The path from the top of a worktree.
    pub fn path(self) -> &'static str {
        match self {
            Self::Settings(settings) => settings.own,
            Self::Own(file) => file.path,
        }
    }
}

/// As [`plan_edits`], for one local file in one worktree. A file that git tracks there is skipped.
pub fn plan_one_file(
    installed: &mut InstalledHooks,
    project: &Project,
    known_paths: &KnownPaths,
    client: &Client,
    worktree: &Path,
    file: ClientFile,
) -> Result<Vec<Edit>> {
    let mut edits = Vec::new();
    let mut planner = Planner {
        project,
        options: &InitOptions::default(),
        known_paths,
        installed,
        report: &mut Report::default(),
        edits: &mut edits,
    };

    let target = Target {
        worktree,
        file: file.path(),
        scope: Scope::Local,
    };
    match file {
        ClientFile::Settings(_) if planner.is_tracked(&target) => {}
        ClientFile::Settings(settings) => planner.plan_settings_file(client, settings, &target)?,
        ClientFile::Own(own_file) => planner.plan_own_file(client, own_file, worktree)?,
    }

    for edit in &edits {
        installed.add_missing_folders(project, &edit.path);
    }
    Ok(edits)
}

/// The clients to install for if the user has named none.
fn default_clients(installed: &InstalledHooks) -> Vec<&'static Client> {
    let mut chosen = CLIENTS.to_vec();
    chosen.retain(|client| installed.has_client(client));
    if chosen.is_empty() {
        chosen.push(clients::DEFAULT);
    }
    chosen
}

fn suggest_other_clients(chosen: &[&Client], report: &mut Report) {
    for client in CLIENTS {
        let is_chosen = chosen.iter().any(|other| other.name == client.name);
        if !is_chosen && is_on_path(client.install.program) {
            report.suggestions.push(format!(
                "{} is on PATH: `msg init --client {}` adds it",
                client.title, client.name
            ));
        }
    }
}

fn is_on_path(program: &str) -> bool {
    let folders = search_path();
    folders.iter().any(|folder| folder.join(program).is_file())
}

/// One file to install, in one worktree.
struct Target<'a> {
    worktree: &'a Path,
    /// The path from the top of the worktree.
    file: &'static str,
    scope: Scope,
}

struct Planner<'a> {
    project: &'a Project,
    options: &'a InitOptions,
    known_paths: &'a KnownPaths,
    installed: &'a mut InstalledHooks,
    report: &'a mut Report,
    edits: &'a mut Vec<Edit>,
}

impl Planner<'_> {
    fn plan_client(&mut self, client: &Client) -> Result<()> {
        self.check_version(client)?;
        if !self.options.clients.is_empty() {
            self.report_manual_steps(client);
        }

        let mut worktrees = vec![self.project.main.clone()];
        worktrees.extend(record::linked_worktrees(self.project));
        for worktree in &worktrees {
            if let Some(settings) = &client.install.settings
                && (*worktree == self.project.main || client.install.is_per_worktree)
            {
                for target in self.settings_targets(settings, worktree) {
                    self.plan_settings_file(client, settings, &target)?;
                }
            }
            for file in client.install.files {
                self.plan_own_file(client, file, worktree)?;
            }
        }
        Ok(())
    }

    /// Warns of a client that is too old, and refuses one that our hooks would harm.
    fn check_version(&mut self, client: &Client) -> Result<()> {
        let Some(outdated) = versions::outdated(client) else {
            return Ok(());
        };
        if outdated.rejects_settings {
            let hint = format!("nothing was changed; {}", outdated.remedy);
            return Err(ErrorKind::Refused.error(outdated.problem, hint));
        }
        self.report
            .add_note(format!("{}; {}", outdated.problem, outdated.remedy));
        Ok(())
    }

    /// Reports the steps that only the user can take.
    fn report_manual_steps(&mut self, client: &Client) {
        let is_sandbox_open = self.options.opens_sandbox || self.installed.sandbox.is_some();
        for step in (client.install.steps_left)(self.known_paths.current_store()) {
            let is_done = is_sandbox_open && step.contains("--open-sandbox");
            if !is_done {
                self.report.add_note(step);
            }
        }
    }

    /// Lists the client's settings files that get hooks.
    fn settings_targets<'w>(&self, settings: &Settings, worktree: &'w Path) -> Vec<Target<'w>> {
        let mut own = Target {
            worktree,
            file: settings.own,
            scope: Scope::Local,
        };

        if has_local_file(settings) {
            let mut targets = vec![own];
            if self.options.shares_hooks {
                targets.push(Target {
                    worktree,
                    file: settings.shared,
                    scope: Scope::Shared,
                });
            }
            return targets;
        }

        // The client has only this file. If git tracks it, it must name no path of this machine.
        if self.options.shares_hooks || self.has_shared_hooks(own.file) || self.is_tracked(&own) {
            own.scope = Scope::Shared;
        }
        vec![own]
    }

    /// Whether a settings file in the main checkout has shared hooks already.
    fn has_shared_hooks(&self, file: &str) -> bool {
        let text = fs::read_to_string(self.project.main.join(file));
        text.is_ok_and(|text| text.contains(SHARED_CALL))
    }

    fn plan_settings_file(
        &mut self,
        client: &Client,
        settings: &Settings,
        target: &Target,
    ) -> Result<()> {
        if self.arrives_by_commit(target) {
            // The worktree that the user is in still gets the hooks, if git has the file there.
            let is_edited_here = target.worktree == self.project.top && self.is_tracked(target);
            if !is_edited_here {
                return self.remove_local_hooks(target);
            }
        }

        let path = target.worktree.join(target.file);
        let key = self.key(target);
        let wanted = hook_items::for_settings(settings, target.scope, self.known_paths)?;
        let before = files::read(&path)?;

        let added = self.installed.settings.entry(key.clone()).or_default();
        // A file that the user made, and may mean to commit, is not ours to hide from git.
        let may_hide = added.is_private || before.is_none() || has_local_file(settings);
        added.is_private = target.scope == Scope::Local && may_hide;

        let after =
            client_settings::add(before.as_deref(), &wanted, settings.allows_comments, added)
                .with_context(|| format!("cannot use {}", path.display()))?;
        let Some(after) = after else {
            return Ok(());
        };

        let mut description = format!("added hooks for {} to {key}", client.title);
        if target.scope == Scope::Shared {
            description += "; commit it to share them";
        } else if self.is_tracked(target) {
            self.report.add_note(format!(
                "git tracks {key}, which now names paths of this machine; do not commit that"
            ));
        }
        self.edits.push(Edit {
            path,
            new_text: Some(after),
            description,
        });
        Ok(())
    }

    /// Removes the hooks that an earlier run wrote to a private settings file.
    fn remove_local_hooks(&mut self, target: &Target) -> Result<()> {
        let key = self.key(target);
        if let Some(added) = self.installed.settings.get(&key)
            && added.is_private
        {
            let path = target.worktree.join(target.file);
            self.edits.extend(Edit::remove_hooks(path, &key, added)?);
            self.installed.settings.remove(&key);
        }
        Ok(())
    }

    fn plan_own_file(&mut self, client: &Client, file: &OwnFile, worktree: &Path) -> Result<()> {
        let target = Target {
            worktree,
            file: file.path,
            scope: self.own_file_scope(client, file),
        };
        if self.arrives_by_commit(&target) {
            self.remove_own_file(&target);
            return Ok(());
        }
        if target.scope == Scope::Local && self.is_tracked(&target) {
            return Ok(());
        }

        let path = worktree.join(file.path);
        let key = self.key(&target);
        let text = match target.scope {
            Scope::Local => own_files::local_text(file, self.known_paths),
            Scope::Shared => own_files::shared_text(file),
        };
        if target.scope == Scope::Shared {
            self.installed.shared_files.insert(key.clone());
        }
        if !own_files::plan_write(&path, key, &text, &mut self.installed.files)? {
            return Ok(());
        }

        let shown = record::key_of(self.project, worktree, &shown_path(file));
        let mut description = format!("added {shown} for {}", client.title);
        if target.scope == Scope::Shared {
            description += "; commit it to share it";
        }
        self.edits.push(Edit {
            path,
            new_text: Some(text),
            description,
        });
        Ok(())
    }

    /// A file that was shared once stays shared. A client that has a local settings file shares its
    /// hooks through its second settings file, so our own files for it stay local.
    fn own_file_scope(&self, client: &Client, file: &OwnFile) -> Scope {
        if client.install.settings.as_ref().is_some_and(has_local_file) {
            return Scope::Local;
        }
        if self.options.shares_hooks || self.installed.shared_files.contains(file.path) {
            Scope::Shared
        } else {
            Scope::Local
        }
    }

    /// Removes a file that an earlier run wrote, unless the user has changed it.
    fn remove_own_file(&mut self, target: &Target) {
        let path = target.worktree.join(target.file);
        let key = self.key(target);
        if let Some(hash) = self.installed.files.remove(&key)
            && own_files::is_unchanged(&path, &hash)
        {
            self.edits.push(Edit {
                path,
                new_text: None,
                description: format!("removed {key}"),
            });
        }
    }

    /// Whether this is a shared file in a linked worktree. A commit brings such a file there, and
    /// an untracked copy of ours would make git refuse that checkout or merge.
    fn arrives_by_commit(&self, target: &Target) -> bool {
        target.scope == Scope::Shared && target.worktree != self.project.main
    }

    fn key(&self, target: &Target) -> String {
        record::key_of(self.project, target.worktree, target.file)
    }

    fn is_tracked(&self, target: &Target) -> bool {
        if self.project.git.is_none() || !target.worktree.join(target.file).exists() {
            return false;
        }
        let listing = Git::at(target.worktree).args(["ls-files", "--", target.file]);
        listing.run().is_ok_and(|listed| !listed.is_empty())
    }
}

/// Whether the client has a settings file for this clone alone, besides the one that is committed.
fn has_local_file(settings: &Settings) -> bool {
    settings.own != settings.shared
}

/// The path by which the report names one of our files. It is cut to three parts, because several
/// files in one folder are one thing to the user.
fn shown_path(file: &OwnFile) -> String {
    let parts: Vec<&str> = file.path.split('/').take(3).collect();
    parts.join("/")
}
