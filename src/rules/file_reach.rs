//! Which files an agent may have `msg` read for it: those in the project or a temporary directory.
//!
//! `msg send` runs without asking the user, so it must not reach further than the agent's own tools
//! do. Only paths are compared here, so the caller must resolve symbolic links first.

use std::path::{Path, PathBuf};

/// A `.env` file whose name has one of these parts is a model for others, and is meant to be shared.
const TEMPLATE_WORDS: [&str; 4] = ["example", "sample", "template", "dist"];

/// Whether the file's name is one under which programs keep their secrets, such as `.env`,
/// `.env.local` or `prod.env`.
pub fn is_env_file(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let name = name.to_lowercase();
    let name = name.trim_end_matches('~');
    let words: Vec<&str> = name.split(['.', '-', '_']).collect();

    let starts_as_one = name.starts_with('.') && matches!(words[1], "env" | "envrc");
    let is_template = words.iter().any(|word| TEMPLATE_WORDS.contains(word));
    (starts_as_one || name.ends_with(".env")) && !is_template
}

/// The directories that decide what may be read. Every path is absolute, with no links in it.
pub struct Reach {
    pub home: Option<PathBuf>,
    pub temporary: Vec<PathBuf>,
    pub store: PathBuf,
}

impl Reach {
    pub fn allows(&self, file: &Path, is_in_project: bool) -> bool {
        // A git directory and the store hold keys and tokens.
        let is_in_git_directory = file.iter().any(|part| part == ".git");
        if is_in_git_directory || file.starts_with(&self.store) {
            return false;
        }
        is_in_project || self.is_temporary(file)
    }

    fn is_temporary(&self, file: &Path) -> bool {
        self.temporary
            .iter()
            .any(|directory| file.starts_with(directory) && !self.is_private(file, directory))
    }

    /// A home that lies inside the temporary directory is still private. A temporary directory that
    /// lies inside the home is not.
    fn is_private(&self, file: &Path, temporary_directory: &Path) -> bool {
        let Some(home) = &self.home else {
            return false;
        };
        file.starts_with(home) && !temporary_directory.starts_with(home)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn env_files_are_known_by_name_and_their_templates_are_not() {
        for name in [
            ".env",
            "a/.ENV.local",
            ".env-prod",
            ".env~",
            "prod.env",
            ".envrc",
        ] {
            assert!(is_env_file(Path::new(name)), "{name}");
        }
        for name in [
            ".env.example",
            "sample.env",
            "env.rs",
            ".environment",
            ".env/a",
            "",
        ] {
            assert!(!is_env_file(Path::new(name)), "{name}");
        }
    }

    #[test]
    fn an_agent_reads_neither_a_git_directory_nor_a_home_inside_the_temporary_directory() {
        let reach = Reach {
            home: Some("/tmp/home".into()),
            temporary: vec!["/tmp".into()],
            store: "/data/store".into(),
        };
        let in_project = true;
        let outside = false;

        assert!(reach.allows(Path::new("/tmp/draft"), outside));
        assert!(reach.allows(Path::new("/p/a.rs"), in_project));

        assert!(!reach.allows(Path::new("/tmp/home/notes"), outside));
        assert!(!reach.allows(Path::new("/p/.git/config"), in_project));
        assert!(!reach.allows(Path::new("/data/store/key"), in_project));
        assert!(!reach.allows(Path::new("/etc/passwd"), outside));
    }
}
