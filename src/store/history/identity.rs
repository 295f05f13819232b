//! The user's git identity, which is the committer of the commits that this store makes.
//!
//! Hosts can demand that the committer is whoever pushes. A send must not wait for git to say who
//! that is, so the answer is kept in a file, which each push renews.

use std::path::Path;

use anyhow::Result;

use crate::files::{self, Survive};

const FILE: &str = "committer";

/// The characters that git allows in neither a name nor an address.
const SPECIAL_CHARACTERS: [char; 4] = ['<', '>', '\n', '\0'];

/// The identity as `NAME <EMAIL>`, or `None` if there is none.
pub fn read(repo_dir: &Path) -> Option<String> {
    let bytes = files::read(&repo_dir.join(FILE)).ok()??;
    let identity = String::from_utf8(bytes).ok()?;
    if is_well_formed(&identity) {
        Some(identity)
    } else {
        None
    }
}

pub fn save(repo_dir: &Path, identity: Option<&str>) -> Result<()> {
    if read(repo_dir).as_deref() == identity {
        return Ok(());
    }
    let text = identity.unwrap_or_default();
    files::write(&repo_dir.join(FILE), text.as_bytes(), Survive::Kill)
}

/// The text goes into commits as it is, so a damaged file must not count.
fn is_well_formed(identity: &str) -> bool {
    let Some((name, rest)) = identity.split_once(" <") else {
        return false;
    };
    let Some(email) = rest.strip_suffix('>') else {
        return false;
    };
    !name.is_empty() && !name.contains(SPECIAL_CHARACTERS) && !email.contains(SPECIAL_CHARACTERS)
}
