//! What a reader of a repository can find in it.

use crate::sandbox::Shell;

/// Whether any object that was ever pushed to the repository has the word.
pub fn ever_had(repository: &Shell, word: &str) -> bool {
    let search = format!("git cat-file --batch-all-objects --batch | grep -aq {word}");
    repository.run(&search).code == 0
}

/// Whether any ref of the repository reaches the word.
pub fn still_has(repository: &Shell, word: &str) -> bool {
    repository.ok("git log --all -p").contains(word)
}
