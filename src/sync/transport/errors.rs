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

/// Whether the push failed for some other cause than a quicker machine. A host's rules say
/// "declined", and a pack over its limit is an "unpacker error". A lost race is neither, nor is it a
/// failure before the remote decided on any ref.
pub fn rules_out_lost_race(reason: &str) -> bool {
    let summary = reason.split(';').next().unwrap_or(reason);
    !is_rejection_by_remote(reason)
        || summary.contains("declined")
        || summary.contains("unpacker error")
}

/// Whether the host may object to what was in the push. A host that is down, busy or wants a login
/// says nothing about the mail, and nor does a connection that just ends.
pub fn may_object_to_content(reason: &str) -> bool {
    if is_rejection_by_remote(reason) {
        return rules_out_lost_race(reason);
    }
    match http_status(reason) {
        Some(401 | 408 | 429) => false,
        Some(status) => (400..500).contains(&status),
        // A host hangs up on a pack that is over its limit, but says so first.
        None => reason.contains("exceeds maximum allowed size"),
    }
}

fn http_status(reason: &str) -> Option<u16> {
    let (_, rest) = reason.split_once("RPC failed; HTTP ")?;
    rest.get(..3)?.parse().ok()
}

/// The error for a push that is not worth repeating at once.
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

#[cfg(test)]
mod tests {
    use super::*;

    const HANG_UP: &str = "fatal: the remote end hung up unexpectedly";

    fn http_failure(status: u16) -> String {
        format!("error: RPC failed; HTTP {status} curl 22; {HANG_UP}")
    }

    #[test]
    fn a_passing_failure_is_no_objection_to_the_mail() {
        for status in [401, 408, 429, 500, 502, 503, 504] {
            assert!(!may_object_to_content(&http_failure(status)), "{status}");
        }
        assert!(!may_object_to_content(HANG_UP));
        assert!(!may_object_to_content(
            "[remote rejected] (failed to update ref); error"
        ));
    }

    #[test]
    fn a_rule_or_a_size_limit_may_be_one() {
        let too_large = format!("remote: fatal: pack exceeds maximum allowed size; {HANG_UP}");
        assert!(may_object_to_content(&too_large));
        assert!(may_object_to_content(&http_failure(413)));
        assert!(may_object_to_content(
            "[remote rejected] (pre-receive hook declined); HTTP 502"
        ));
    }
}
