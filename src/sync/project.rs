//! Which project this clone belongs to, and keeping other projects' mail branches out.
//!
//! Each event carries a [`ProjectMark`]. A mail branch is judged by the code's first commit, since
//! two projects can be pointed at one repository for mail. That is done only until the branch and
//! this store share an event, so a team that has formed is never split. Mail on a code branch is
//! judged in `pulled/foreign.rs`.
//!
//! Where either side has no mark, as in a shallow clone, the mail is taken.

use std::collections::BTreeSet;

use anyhow::Result;

use super::remote::Remote;
use super::sharing::Sharing;
use super::urls;
use crate::error::ErrorKind;
use crate::git::Git;
use crate::model::{Id, ProjectMark};
use crate::store::database::unrelated;
use crate::store::{Database, Project};

/// How many hex digits of the first commit's id a mark has.
const ROOT_LENGTH: usize = 16;

/// Works out the mark anew. `name_or_url` is the remote that mail is or would be shared through.
pub fn record_mark(sharing: Sharing, name_or_url: &str) -> Result<()> {
    let repository = match Remote::named(sharing, name_or_url) {
        Ok(remote) => Some(repository_mark(&remote)),
        Err(_) => None,
    };
    save_mark(sharing, repository)
}

/// Works out the mark anew if it is not for this remote.
pub(super) fn follow_remote(remote: &Remote) -> Result<()> {
    let repository = Some(repository_mark(remote));
    if remote.sharing.db.project_mark()?.repository == repository {
        return Ok(());
    }
    save_mark(remote.sharing, repository)
}

fn save_mark(sharing: Sharing, repository: Option<String>) -> Result<()> {
    let db = sharing.db;
    let root = find_root(&db.project);
    db.save_project_mark(&ProjectMark { root, repository })
}

pub(super) fn repository_mark(remote: &Remote) -> String {
    let name = urls::owner_and_name(&remote.sharing.db.project.main, remote.fetch_url());
    Id::of(name.as_bytes()).short().to_owned()
}

/// The code's first commit. A shallow clone does not know it.
fn find_root(project: &Project) -> Option<String> {
    if project.git.as_ref()?.common.join("shallow").exists() {
        return None;
    }
    let commit = Git::at(project.worktree())
        .args([
            "rev-list",
            "--first-parent",
            "--max-parents=0",
            "HEAD",
            "--",
        ])
        .run()
        .ok()?;
    Some(commit.get(..ROOT_LENGTH)?.to_owned())
}

/// Fails if the plain commit `head` of the remote's mail branch holds another project's mail.
pub(super) fn check_mail_branch(remote: &Remote, head: &str) -> Result<()> {
    let db = remote.sharing.db;
    if db.project_mark()?.root.is_none() {
        return Ok(());
    }
    let headers = unrelated::sample(db, head)?;
    let Some(newest) = headers.first() else {
        return Ok(());
    };

    let trust = db.keys.trust()?;
    let mut roots = BTreeSet::new();
    for header in &headers {
        if trust.is_approved(&header.machine.fingerprint()) {
            return Ok(());
        }
        roots.extend(header.project.root.clone());
    }

    if is_our_code(db, &roots)? {
        return Ok(());
    }

    Err(ErrorKind::Refused.error(
        format!(
            "{} on {} holds another project's mail, so nothing is exchanged",
            remote.branch,
            remote.shown()
        ),
        format!(
            "`msg config sync.branch NAME` gives this project a branch of its own. If that mail is \
             your team's, `msg trust approve {}` joins it",
            newest.machine.fingerprint()
        ),
    ))
}

/// Whether code with one of these first commits may be this project's.
pub(super) fn is_our_code(db: &Database, roots: &BTreeSet<String>) -> Result<bool> {
    let Some(our_root) = db.project_mark()?.root else {
        return Ok(true);
    };
    // Two branches of one project can have different first commits.
    Ok(roots.is_empty()
        || roots.contains(&our_root)
        || roots.iter().any(|root| has_commit(&db.project, root)))
}

/// `id` comes from another machine, so git is given it only if it is plain hex.
fn has_commit(project: &Project, id: &str) -> bool {
    if id.len() != ROOT_LENGTH || !id.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return false;
    }
    Git::at(project.worktree())
        .env("GIT_NO_LAZY_FETCH", "1")
        .args(["cat-file", "-e", id])
        .run()
        .is_ok()
}
