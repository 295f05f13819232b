//! The question that is put to a client's settings, and the answer that refuses it.

use std::path::{Path, PathBuf};

use crate::clients::client::Lookup;

/// An agent's wish to read a file. Every path is absolute.
pub struct ReadRequest<'a> {
    pub file: &'a Path,
    /// The folders that the client may have been started in, where its relative patterns start.
    pub roots: &'a [PathBuf],
    /// The folders that may hold a project's settings, each after the folders above it.
    pub folders: &'a [PathBuf],
    pub home: Option<&'a Path>,
    pub variable: Lookup,
}

/// The rule that refuses a read.
pub struct Denial {
    /// The rule as the user wrote it.
    pub rule: String,
    /// The file or the variable that has the rule.
    pub source: PathBuf,
}

impl Denial {
    pub(super) fn new(rule: &str, source: &Path) -> Self {
        Self {
            rule: rule.to_owned(),
            source: source.to_owned(),
        }
    }
}

impl ReadRequest<'_> {
    /// A client's folder of user settings: the one that `variable` names, or else `default` in the
    /// home folder.
    pub(super) fn user_folder(&self, variable: &str, default: &str) -> Option<PathBuf> {
        match (self.variable)(variable) {
            Some(folder) => Some(self.expand_home(&folder)),
            None => Some(self.home?.join(default)),
        }
    }

    /// Every path at which the project may have one of these files.
    pub(super) fn project_files(&self, names: &[&str]) -> Vec<PathBuf> {
        let mut paths = Vec::new();
        for folder in self.folders {
            paths.extend(names.iter().map(|name| folder.join(name)));
        }
        paths
    }

    /// The folders at which a relative pattern in this settings file may start.
    pub(super) fn bases_for(&self, settings_file: &Path) -> Vec<&Path> {
        let mut bases: Vec<&Path> = self.roots.iter().map(PathBuf::as_path).collect();
        let mut innermost_first = self.folders.iter().rev();
        if let Some(folder) = innermost_first.find(|folder| settings_file.starts_with(folder)) {
            bases.push(folder);
        }
        bases
    }

    pub(super) fn expand_home(&self, path: &str) -> PathBuf {
        let path = Path::new(path);
        for prefix in ["~", "$HOME"] {
            if let Some(home) = self.home
                && let Ok(rest) = path.strip_prefix(prefix)
            {
                return home.join(rest);
            }
        }
        path.to_owned()
    }
}
