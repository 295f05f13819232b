//! Reading the product's source files, without their tests.

use std::fs;
use std::path::{Path, PathBuf};

pub struct Source {
    /// Such as `store/index/mod.rs`.
    pub path: String,
    /// The text before the file's unit tests.
    pub text: String,
    /// The same text, without the lines that are comments.
    pub code: String,
}

impl Source {
    /// The folder or file directly below `src/`, such as `store`.
    pub fn layer(&self) -> &str {
        self.path.split(['/', '.']).next().unwrap()
    }

    /// The module's path from the crate's root, such as `store::index`.
    pub fn module(&self) -> String {
        let file = self.path.trim_end_matches(".rs");
        file.trim_end_matches("/mod").replace('/', "::")
    }
}

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// Every file at any depth below `folder`.
pub fn files_below(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            files.extend(files_below(&path));
        } else {
            files.push(path);
        }
    }
    files
}

pub fn sources() -> Vec<Source> {
    let root = repository().join("src");
    let mut sources = Vec::new();
    for file in files_below(&root) {
        let path = file.strip_prefix(&root).unwrap().to_str().unwrap();
        let is_test = path.ends_with("tests.rs") || path.contains("_tests/");
        if path.ends_with(".rs") && !is_test {
            sources.push(source(path, &fs::read_to_string(&file).unwrap()));
        }
    }
    assert!(sources.len() > 100, "the sources were not found");
    sources
}

pub fn source(path: &str, whole_file: &str) -> Source {
    let text = whole_file
        .split("#[cfg(test)]\nmod tests {")
        .next()
        .unwrap();
    let code_lines: Vec<&str> = text
        .lines()
        .filter(|line| !line.trim_start().starts_with("//"))
        .collect();
    Source {
        path: path.to_owned(),
        text: text.to_owned(),
        code: code_lines.join("\n"),
    }
}
