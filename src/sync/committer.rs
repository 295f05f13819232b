//! Asking git who the user is, so that the commits of a push have the user as their committer.

use anyhow::Result;

use crate::git::Git;
use crate::store::Database;
use crate::store::history::identity;

/// For before the commits of a push are made. If the user has not told git who they are, the
/// committer is agent-mail itself.
pub(super) fn renew(db: &Database) -> Result<()> {
    // Without this setting, git would make up an address from the machine's name.
    let output = Git::as_configured(db.project.worktree())
        .set("user.useConfigOnly", "true")
        .args(["var", "GIT_COMMITTER_IDENT"])
        .try_run()?;

    // Git prints the time after the identity, and prints nothing if it knows no identity.
    let line = String::from_utf8_lossy(&output.stdout);
    let identity = line.rfind('>').map(|end| &line[..=end]);
    identity::save(&db.project.repo_dir(), identity)
}
