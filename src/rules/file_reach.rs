//! Which files an agent may have `msg` read for it. `msg send` runs without asking the user, so it must not reach
//! further than the agent's own tools do.

use std::path::{Path, PathBuf};

/// Every path here is absolute, with no links in it.
pub struct Reach {
    pub home: Option<PathBuf>,
    pub temporary: Vec<PathBuf>,
    pub store: PathBuf,
}

impl Reach {
    pub fn allows(&self, file: &Path, is_in_project: bool) -> bool {
        // A home that lies inside the temporary directory is still a home.
        let is_private = |dir: &Path| {
            self.home
                .as_ref()
                .is_some_and(|home| file.starts_with(home) && !dir.starts_with(home))
        };
        let is_scratch = self
            .temporary
            .iter()
            .any(|dir| file.starts_with(dir) && !is_private(dir));
        // A git directory holds keys and tokens.
        let is_gits = file.iter().any(|part| part == ".git") || file.starts_with(&self.store);
        !is_gits && (is_in_project || is_scratch)
    }
}
