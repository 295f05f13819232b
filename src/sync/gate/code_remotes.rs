//! Which remotes a commit on the current code branch may reach.
//!
//! They are the remote that mail is shared through, and the one that git pushes the branch to. A
//! branch that has no such remote yet may be pushed to any. A push that names another remote than
//! git would choose cannot be foreseen.

use anyhow::Result;

use crate::git::Git;
use crate::sync::remote::Remote;
use crate::sync::sharing::Sharing;

/// What `branch.NAME.remote` is when the upstream is a local branch.
const LOCAL_UPSTREAM: &str = ".";

/// Those of the remotes that exist. `name_or_url` is the one that mail is or would be shared
/// through, and comes first.
pub fn code_remotes<'a>(sharing: Sharing<'a>, name_or_url: &str) -> Result<Vec<Remote<'a>>> {
    let shared = Remote::read(sharing, name_or_url)?;
    let names = match push_remote(&shared) {
        Some(name) => vec![name],
        None => shared.project_remote_names(),
    };

    let mut remotes = Vec::new();
    for name in names {
        if name != name_or_url {
            remotes.push(Remote::read(sharing, name)?);
        }
    }
    remotes.insert(0, shared);
    remotes.retain(Remote::exists);
    Ok(remotes)
}

/// The name or URL that `git push` would choose, by the git settings that `remote` has read.
fn push_remote<'a>(remote: &'a Remote) -> Option<&'a str> {
    let head = Git::at(&remote.sharing.db.project.top)
        .args(["symbolic-ref", "-q", "HEAD"])
        .run()
        .unwrap_or_default();
    let branch = head.strip_prefix("refs/heads/").unwrap_or_default();

    let keys = [
        format!("branch.{branch}.pushremote"),
        "remote.pushdefault".to_owned(),
        format!("branch.{branch}.remote"),
    ];
    keys.iter()
        .find_map(|key| last_value(remote, key))
        .filter(|name| *name != LOCAL_UPSTREAM)
}

fn last_value<'a>(remote: &'a Remote, key: &str) -> Option<&'a str> {
    let settings = &remote.git_settings;
    let setting = settings.iter().rfind(|setting| setting.key == key)?;
    setting.value.as_deref()
}
