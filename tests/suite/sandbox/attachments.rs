//! Making files to attach, and reading the attachments that arrive.

use std::fs;

use serde_json::Value;

use super::shell::Shell;
use super::text::pluck;

/// Bytes that do not compress. The same length always gives the same bytes.
pub fn random_bytes(length: usize) -> Vec<u8> {
    let mut rng = fastrand::Rng::with_seed(length as u64);
    std::iter::repeat_with(|| rng.u8(..)).take(length).collect()
}

/// The bytes of each attachment of a message, read from the paths in its JSON.
#[track_caller]
pub fn attachment_contents(message: &Value) -> Vec<Vec<u8>> {
    let paths = pluck(&message["attachments"], "path");
    paths.iter().map(|path| fs::read(path).unwrap()).collect()
}

/// How many parts of attachments the history holds.
pub fn count_parts(shell: &Shell) -> usize {
    let subjects = shell.ok("git -C .agent-mail log --format=%s");
    subjects.matches("stored a part").count()
}
