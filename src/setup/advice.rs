//! What is left for the user to do after `msg init`: the decisions that a client keeps for them.

use super::handlers::guarded_paths;
use crate::client::Client;
use crate::store::Store;

pub fn steps_left(client: &Client, store: &Store) -> Vec<String> {
    let trust = client.trust_step.map(|step| format!("{} runs no hook until you {step}", client.title));
    trust.into_iter().chain(client.needs_profile.then(|| profile(client, store))).collect()
}

/// We do not write it: choosing a profile replaces the user's own choice of sandbox. Dotted keys can
/// go at the top of any file, and the lines of a second project can go beside them.
fn profile(client: &Client, store: &Store) -> String {
    let access =
        [(store.project.store.clone(), "write")].into_iter().chain(guarded_paths(store).map(|it| (it, "read")));
    let lines: String = access
        .map(|(path, access)| {
            let key = toml_edit::Key::new(path.to_string_lossy());
            format!("\n    permissions.agent-mail.filesystem.{key} = \"{access}\"")
        })
        .collect();
    format!(
        "in {}'s sandbox, mail arrives but cannot be sent, since the store is read-only. To allow it, put these \
         lines at the top of ~/.codex/config.toml, and use no `sandbox_mode` or `--sandbox`:\n    \
         default_permissions = \"agent-mail\"\n    permissions.agent-mail.extends = \":workspace\"{lines}",
        client.title
    )
}
