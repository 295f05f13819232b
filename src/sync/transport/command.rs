//! Git on the store, with the settings that the user's own `git push` and `git pull` have.
//!
//! Those settings can depend on the repository, the worktree and the branch. So git lists them in
//! the project, and they are passed on in the environment. No token reaches a file or a command
//! line.

use std::io::Write;

use anyhow::Result;

use super::login::{helpers_that_never_erase, is_helper};
use crate::git::{Git, GitSetting};
use crate::sync::remote::{ALIAS, Remote};
use crate::sync::sharing::PasswordPrompt;
use crate::text;

/// Sections that describe the project's repository, and say nothing of how a remote is reached.
const PROJECT_ONLY_SECTIONS: &[&str] = &[
    "alias",
    "branch",
    "core",
    "extensions",
    "hook",
    "include",
    "includeif",
    "remote",
    "submodule",
];
/// The keys in those sections that do say how a remote is reached.
const CONNECTION_KEYS: &[&str] = &["core.sshcommand", "core.gitproxy", "core.askpass"];
/// The keys below `remote.NAME` that are copied to the alias, apart from the URLs.
const REMOTE_KEYS: &[&str] = &[
    "proxy",
    "proxyauthmethod",
    "receivepack",
    "serveroption",
    "uploadpack",
    "vcs",
];

const PROGRESS_WIDTH: usize = 78;

/// Starts a git command on the store, in which the remote has the name [`ALIAS`].
pub(super) fn git_for(remote: &Remote) -> Result<Git> {
    let sharing = remote.sharing;
    let project = &sharing.db.project;

    let mut settings = connection_settings(remote)?;
    settings.extend(credential_helpers(remote)?);
    settings.extend(alias_settings(remote));

    // A relative URL is read from the main checkout, whichever worktree we are in.
    let git = Git::at(project.git_base())
        .env("GIT_NO_LAZY_FETCH", "1")
        .set("fetch.bundleURI", "")
        .with_settings(&settings)
        .git_dir(&project.repo_dir());

    let silence_limit = sharing.db.locks.within_deadline(remote.timeout);
    Ok(match sharing.asks {
        PasswordPrompt::Person if sharing.db.on_progress.is_some() => {
            git.on_stderr(show_transfer_progress)
        }
        PasswordPrompt::Person => git,
        PasswordPrompt::Askpass => git.unattended(silence_limit),
        PasswordPrompt::Nobody => git.unattended(silence_limit).without_dialogs(),
    })
}

/// The project's settings that can affect how any remote is reached, but for credential helpers.
fn connection_settings(remote: &Remote) -> Result<Vec<GitSetting>> {
    let mut settings: Vec<GitSetting> = remote
        .git_settings
        .iter()
        .filter(|setting| affects_connection(&setting.key) && !is_helper(setting))
        .cloned()
        .collect();
    if !settings.iter().any(is_cumulative) {
        return Ok(settings);
    }

    // Git reads the user's and the system's files for the store too, and would use a cumulative
    // setting from those files twice.
    for duplicate in store_settings(remote)?.into_iter().filter(is_cumulative) {
        if let Some(position) = settings.iter().position(|setting| *setting == duplicate) {
            settings.remove(position);
        }
    }
    Ok(settings)
}

/// The settings that git reads by itself when it runs on the store.
fn store_settings(remote: &Remote) -> Result<Vec<GitSetting>> {
    let project = &remote.sharing.db.project;
    Git::as_configured(project.git_base())
        .git_dir(&project.repo_dir())
        .list_settings()
}

fn credential_helpers(remote: &Remote) -> Result<Vec<GitSetting>> {
    if remote.sharing.db.project.git.is_some() {
        Ok(helpers_that_never_erase(&remote.git_settings))
    } else {
        Ok(helpers_that_never_erase(&store_settings(remote)?))
    }
}

fn affects_connection(key: &str) -> bool {
    let section = key.split('.').next().unwrap_or(key);
    CONNECTION_KEYS.contains(&key) || !PROJECT_ONLY_SECTIONS.contains(&section)
}

/// Whether git uses every value of the setting, and not only the last.
fn is_cumulative(setting: &GitSetting) -> bool {
    let key = &setting.key;
    key.ends_with(".extraheader") || key == "push.pushoption"
}

/// The settings that make [`ALIAS`] a copy of the remote.
fn alias_settings(remote: &Remote) -> Vec<GitSetting> {
    // The URLs are copied as they are written, so that git applies `insteadOf` only once.
    let urls = remote.settings("url");
    let url = urls.first().copied().unwrap_or(&remote.name_or_url);
    let mut settings = vec![alias_setting("url", url)];
    if let Some(push_url) = remote.settings("pushurl").get(remote.push_url_index()) {
        settings.push(alias_setting("pushurl", push_url));
    }

    for key in REMOTE_KEYS {
        for value in remote.settings(key) {
            settings.push(alias_setting(key, value));
        }
    }
    settings
}

fn alias_setting(key: &str, value: &str) -> GitSetting {
    GitSetting {
        key: format!("remote.{ALIAS}.{key}"),
        value: Some(value.to_owned()),
    }
}

/// Passes on git's progress lines for a transfer that is large enough to show its speed.
fn show_transfer_progress(stderr: &str) {
    for line in stderr.split(['\r', '\n']) {
        if line.contains("% (") && line.contains("iB/s") && !line.contains("done") {
            let line = text::line(line.trim(), PROGRESS_WIDTH);
            let _ = write!(std::io::stderr(), "\r\x1b[K{line}\r");
        }
    }
}
