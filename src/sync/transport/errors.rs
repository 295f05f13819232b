//! The errors of commands that reach a remote, each with a hint that fits git's reason.
//!
//! Git has no machine-readable form for these reasons, so they are told apart by their wording.

use anyhow::Error;

use crate::error::ErrorKind;
use crate::sync::remote::{ALIAS, Remote};

/// How git says that the remote uses SHA-256, while the store uses SHA-1.
const HASH_MISMATCH_PHRASES: [&str; 4] = [
    "hash algorithm",
    "mismatched algorithms",
    "object-format",
    "object format",
];

/// Whether the remote itself refused the ref. Otherwise the push failed before it got that far.
pub fn is_rejection_by_remote(reason: &str) -> bool {
    reason.starts_with("[remote rejected]")
}

/// Whether the same push would be refused again. A host's rules say "declined", which a lost race
/// never does. A failure before the remote decided on any ref is no race either.
pub fn is_permanent_refusal(reason: &str) -> bool {
    let summary = reason.split(';').next().unwrap_or(reason);
    !is_rejection_by_remote(reason) || summary.contains("declined")
}

/// The error for a push that will not work if it is tried again.
pub fn push_error(remote: &Remote, reason: &str) -> Error {
    if !is_rejection_by_remote(reason) {
        return connection_error(remote, "push to", reason);
    }
    ErrorKind::Failed.error(
        format!("cannot push to {}: {reason}", remote.shown()),
        "nothing is lost. If the remote will not take this branch, `msg config sync.branch` names \
         another, and `msg init --track` carries mail on the code branch instead",
    )
}

/// The error "cannot ACTION REMOTE: REASON".
pub(super) fn connection_error(remote: &Remote, action: &str, reason: &str) -> Error {
    let lowercase_reason = reason.to_lowercase();
    let is_hash_mismatch = HASH_MISMATCH_PHRASES
        .iter()
        .any(|phrase| lowercase_reason.contains(phrase));
    let hint = if is_hash_mismatch {
        "a SHA-256 remote cannot hold the mail branch; `msg init --track` carries mail on the code \
         branch instead"
    } else {
        "nothing is lost; when `git fetch` and `git push` work again, `msg sync` will too"
    };

    let name = remote.shown();
    let reason = reason.replace(ALIAS, &name);
    ErrorKind::Failed.error(format!("cannot {action} {name}: {reason}"), hint)
}
