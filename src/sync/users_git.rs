//! Git on the store, with the settings that the user's own `git push` and `git pull` have.
//!
//! Which those are can depend on the repository, the worktree and the branch, so git lists them in the project, and
//! they are handed over in the environment. No token reaches a file or a command line.

use std::io::Write;

use anyhow::Result;

use super::remote::{Setting, settings_of};
use super::{Asks, Remote};
use crate::git::Git;

/// What the remote is called in such a run.
pub(super) const NAME: &str = "agent-mail-remote";

/// Sections that describe the project's repository, and say nothing of how a remote is reached.
const NOT_FOR_THE_STORE: &[&str] = &[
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
const YET_FOR_THE_STORE: &[&str] = &["core.sshcommand", "core.gitproxy", "core.askpass"];
const OF_THE_REMOTE: &[&str] = &[
    "proxy",
    "proxyauthmethod",
    "receivepack",
    "serveroption",
    "uploadpack",
    "vcs",
];

pub(super) fn for_remote(remote: &Remote) -> Result<Git> {
    let (sharing, project) = (remote.sharing, &remote.sharing.db.project);
    // A relative URL is read from the main checkout, whichever worktree we are in.
    let store = |git: Git| git.on(&project.repo_dir());
    let mut settings: Vec<Setting> = remote
        .config
        .iter()
        .filter(|(key, _)| is_for_the_store(key))
        .cloned()
        .collect();
    if settings.iter().any(|(key, _)| adds_up(key)) {
        for known in settings_of(store(Git::as_configured(&project.main)))? {
            let twin = settings
                .iter()
                .position(|it| *it == known && adds_up(&it.0));
            twin.map(|at| settings.remove(at));
        }
    }
    // The URLs as they are written, so that git applies `insteadOf` once.
    let url = remote
        .settings("url")
        .first()
        .copied()
        .unwrap_or(&remote.given);
    let push_url = remote
        .settings("pushurl")
        .get(remote.push_url().0)
        .map(|url| ("pushurl", *url));
    let others = OF_THE_REMOTE
        .iter()
        .flat_map(|key| remote.settings(key).into_iter().map(|value| (*key, value)));
    let of_remote = [("url", url)].into_iter().chain(push_url).chain(others);
    settings.extend(
        of_remote.map(|(key, value)| (format!("remote.{NAME}.{key}"), Some(value.to_owned()))),
    );

    let git = Git::at(&project.main)
        .env("GIT_NO_LAZY_FETCH", "1")
        .set("fetch.bundleURI", "");
    let git = store(git.with_settings(&settings));
    let limit = sharing
        .db
        .locks
        .within_deadline(sharing.settings.sync_timeout);
    Ok(match sharing.asks {
        Asks::Person => git.echo(sharing.db.on_progress.map(|_| show_transfer as fn(&str))),
        Asks::Askpass => git.unattended(limit),
        Asks::Nobody => git.unattended(limit).without_dialogs(),
    })
}

fn is_for_the_store(key: &str) -> bool {
    YET_FOR_THE_STORE.contains(&key)
        || key
            .split('.')
            .next()
            .is_some_and(|it| !NOT_FOR_THE_STORE.contains(&it))
}

/// Git reads the user's and the system's files for the store too, and would use these twice.
fn adds_up(key: &str) -> bool {
    key.ends_with(".extraheader") || key.ends_with(".helper") || key == "push.pushoption"
}

/// Passes on git's progress lines for a transfer that is large enough to take a while.
fn show_transfer(chunk: &str) {
    for line in chunk
        .split(['\r', '\n'])
        .filter(|line| line.contains("% (") && line.contains("iB/s") && !line.contains("done"))
    {
        let _ = write!(
            std::io::stderr(),
            "\r\x1b[K{}\r",
            crate::text::line(line.trim(), 78)
        );
    }
}
