//! Keeping git from erasing the user's stored login.
//!
//! After one 401, git tells every credential helper to erase the login that it gave. A host may
//! answer 401 for a moment, and we poll all day, so sooner or later that would log the user out.
//! Git has no setting against it. So our commands get the same helpers in the same order, each
//! behind a shell function that drops `erase`.

use crate::git::{GitSetting, quote};

pub(super) fn is_helper(setting: &GitSetting) -> bool {
    setting.key.starts_with("credential.") && setting.key.ends_with(".helper")
}

/// Settings that replace the credential helpers among `settings` with ones that never erase.
pub fn helpers_that_never_erase(settings: &[GitSetting]) -> Vec<GitSetting> {
    // An empty value makes git forget the helpers that it has read from its files.
    let mut helpers = vec![GitSetting {
        key: "credential.helper".to_owned(),
        value: Some(String::new()),
    }];
    for setting in settings.iter().filter(|setting| is_helper(setting)) {
        helpers.push(GitSetting {
            key: setting.key.clone(),
            value: setting.value.as_deref().map(without_erase),
        });
    }
    helpers
}

/// Git makes a shell command of a helper's value, and appends `get`, `store` or `erase` to it.
fn without_erase(helper: &str) -> String {
    if helper.is_empty() {
        return String::new();
    }

    let command = match helper.strip_prefix('!') {
        Some(shell_command) => shell_command.to_owned(),
        None if helper.starts_with('/') => helper.to_owned(),
        None => format!("git credential-{helper}"),
    };
    let command = quote(&command);
    format!(r#"!guard() {{ test "$1" = erase || eval {command} "$1"; }}; guard"#)
}
