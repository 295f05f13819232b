//! Asking a remote which refs it has, with `git ls-remote`. Nothing is fetched or sent.

use anyhow::Result;

use super::command::git_for;
use super::errors::connection_error;
use crate::sync::remote::{ALIAS, Remote};

/// Which branches of mail a remote has.
#[derive(Clone, Copy)]
pub struct Branches {
    /// It has the mail branch that this clone uses.
    pub has_mail: bool,
    /// That branch is the plain one, and the remote has a sealed one.
    pub has_sealed_twin: bool,
}

pub fn list_branches(remote: &Remote) -> Result<Branches> {
    let names = list_refs(remote, &format!("{}*", remote.branch))?;
    Ok(Branches {
        has_mail: names.contains(&remote.branch),
        has_sealed_twin: names.contains(&remote.sealed_branch()),
    })
}

/// The names of the remote's refs that match `pattern`.
pub fn list_refs(remote: &Remote, pattern: &str) -> Result<Vec<String>> {
    let mut git = git_for(remote)?.arg("ls-remote");
    if pattern.starts_with("refs/heads/") {
        // With this flag the remote leaves out its other refs, of which a host may have very many.
        git = git.arg("--heads");
    }
    let output = git.args([ALIAS, pattern]).try_run()?;
    if !output.ok {
        return Err(connection_error(remote, "reach", &output.error_line()));
    }

    Ok(String::from_utf8_lossy(&output.stdout)
        .lines()
        .filter_map(|line| line.split_once('\t'))
        .map(|(_commit, name)| name.to_owned())
        .collect())
}

pub fn has_ref(remote: &Remote, reference: &str) -> Result<bool> {
    let names = list_refs(remote, reference)?;
    Ok(names.iter().any(|name| name == reference))
}

pub fn has_mail_branch(remote: &Remote) -> Result<bool> {
    has_ref(remote, &remote.branch)
}
