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

/// Whether the same push would be refused again. A host's rules say "declined", and a pack over its
/// limit is an "unpacker error". A lost race is neither, nor is a failure before the remote decided
/// on any ref.
pub fn is_permanent_refusal(reason: &str) -> bool {
    let summary = reason.split(';').next().unwrap_or(reason);
    !is_rejection_by_remote(reason)
        || summary.contains("declined")
        || summary.contains("unpacker error")
}

/// The error for a push that will not work if it is tried again.
pub fn push_error(remote: &Remote, reason: &str) -> Error {
    if !is_rejection_by_remote(reason) {
        return connection_error(remote, "push to", reason);
    }
    ErrorKind::Failed.error(
        format!("cannot push to {}: {reason}", remote.shown()),
        format!(
            "nothing is lost. Have the host let you push to {}, with git's `user.email` as the \
             committer, and run `msg sync`. If it will not, `msg config sync.branch` names another \
             branch, and `msg init --track` carries mail on the code branch instead",
            remote.branch
        ),
    )
}

/// The error for a remote that has not let a purge replace the mail branch.
pub fn refused_purge_error(remote: &Remote, reason: &str) -> Error {
    let name = remote.shown();
    let remedy = if is_rejection_by_remote(reason) {
        format!("have the host allow a force push to {}", remote.branch)
    } else {
        "see that `git push` works, and that the host takes a push of this size".to_owned()
    };
    ErrorKind::Failed.error(
        format!(
            "the text is still there, since the push failed: {}",
            reason.replace(ALIAS, &name)
        ),
        format!(
            "{remedy}, and run the purge again; if the text holds a secret, replace the secret"
        ),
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
