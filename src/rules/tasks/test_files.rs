//! Telling a test file by its path, going by the habits of the common languages.
//!
//! Tests that stand inside a source file, as Rust's unit tests do, cannot be told this way.

const TEST_FOLDERS: [&str; 9] = [
    "test",
    "tests",
    "testing",
    "testdata",
    "spec",
    "specs",
    "e2e",
    "__tests__",
    "__snapshots__",
];

/// Words that mark a file's name when they stand between dots, dashes or underscores.
const TEST_WORDS: [&str; 5] = ["test", "tests", "spec", "conftest", "cy"];

/// Endings that mark a name in camel case, such as `LoginTest.java`.
const TEST_SUFFIXES: [&str; 3] = ["Test", "Tests", "Spec"];

pub fn is_test_file(path: &str) -> bool {
    let (folders, name) = path.rsplit_once('/').unwrap_or(("", path));
    let is_in_test_folder = folders
        .split('/')
        .any(|folder| TEST_FOLDERS.contains(&folder.to_lowercase().as_str()));

    let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
    let has_test_word = stem
        .split(['.', '-', '_'])
        .any(|word| TEST_WORDS.contains(&word));
    let has_test_suffix = TEST_SUFFIXES.iter().any(|suffix| stem.ends_with(suffix));

    is_in_test_folder || has_test_word || has_test_suffix
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_usual_names_of_tests_are_known() {
        for path in [
            "tests/login.rs",
            "src/__tests__/login.js",
            "src/login.test.ts",
            "login_test.go",
            "test_login.py",
            "test.sh",
            "app/LoginTest.java",
            "Tests/App/Login.swift",
        ] {
            assert!(is_test_file(path), "{path}");
        }
    }

    #[test]
    fn a_name_that_only_has_the_letters_is_no_test() {
        for path in [
            "src/latest.rs",
            "contest/a.py",
            "attestation.go",
            "app.spec",
        ] {
            assert!(!is_test_file(path), "{path}");
        }
    }
}
