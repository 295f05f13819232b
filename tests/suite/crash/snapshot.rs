//! A tree of files, held in memory. It keeps bytes, modes and inode numbers, but no times, and it
//! follows symbolic links.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File, OpenOptions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use regex_lite::Regex;

/// The parts of a path that differ from run to run: hashes, times, temporary names, and the folders
/// that git spreads its objects over.
static RANDOM_PARTS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"[0-9a-z]{16,}|/[0-9a-f]{2}\b|/\d{4}\b|\.\w{8}\.tmp|tmp_\w+|\.tmp-\d+").unwrap()
});

pub type Bytes = Arc<Vec<u8>>;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Entry {
    pub inode: u64,
    pub mode: u32,
    /// `None` for a folder.
    pub bytes: Option<Bytes>,
}

impl Entry {
    pub fn is_folder(&self) -> bool {
        self.bytes.is_none()
    }
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Snapshot {
    /// By path from the root. A folder sorts before its contents, so the root comes first.
    pub entries: BTreeMap<PathBuf, Entry>,
}

/// One path at which two snapshots differ.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Difference {
    /// The path, with `*` for each random part.
    pattern: String,
    /// `None` for a folder, or for a file that has gone.
    size: Option<usize>,
}

impl Snapshot {
    /// Another process may be in the middle of a call, so this reads the tree until two readings in
    /// a row agree.
    pub fn take(root: &Path) -> Self {
        let mut previous = Self::read(root).ok();
        for _ in 0..100 {
            match Self::read(root).ok() {
                Some(current) if previous.as_ref() == Some(&current) => return current,
                current => previous = current,
            }
        }
        panic!("{} cannot be read", root.display())
    }

    fn read(root: &Path) -> io::Result<Self> {
        let mut snapshot = Self::default();
        snapshot.add_tree(root, Path::new(""))?;
        Ok(snapshot)
    }

    fn add_tree(&mut self, root: &Path, path: &Path) -> io::Result<()> {
        let mut file = File::open(root.join(path))?;
        let metadata = file.metadata()?;

        let mut bytes = None;
        if metadata.is_dir() {
            for child in fs::read_dir(root.join(path))? {
                // With its record of where it was, a restored store would count as a copy.
                let name = child?.file_name();
                if name != "site.json" {
                    self.add_tree(root, &path.join(name))?;
                }
            }
        } else if metadata.is_file() {
            let mut content = Vec::new();
            file.read_to_end(&mut content)?;
            bytes = Some(Arc::new(content));
        }

        let entry = Entry {
            inode: metadata.ino(),
            mode: metadata.mode(),
            bytes,
        };
        self.entries.insert(path.to_owned(), entry);
        Ok(())
    }

    /// A summary of how this tree differs from `start`. It leaves out all that is random, so two
    /// runs that did the same work have the same summary.
    pub fn differences_from(&self, start: &Self) -> Vec<Difference> {
        let paths: BTreeSet<&PathBuf> = self.entries.keys().chain(start.entries.keys()).collect();

        let mut differences = Vec::new();
        for path in paths {
            let current = self.entries.get(path).map(|entry| &entry.bytes);
            let original = start.entries.get(path).map(|entry| &entry.bytes);
            if current == original {
                continue;
            }

            let pattern = RANDOM_PARTS
                .replace_all(&path.to_string_lossy(), "*")
                .into_owned();
            let mut size = current.and_then(Option::as_ref).map(|bytes| bytes.len());

            // How many folders git needs for its objects depends on their hashes.
            if size.is_none() && pattern.ends_with("/objects*") {
                continue;
            }
            // The sizes of compressed objects and of the log vary, so only tell empty from not.
            if pattern.contains("/objects") || pattern.ends_with("hook.log") {
                size = size.map(|size| size.min(1));
            }
            differences.push(Difference { pattern, size });
        }
        differences.sort();
        differences
    }

    /// Writes the tree to a folder that has none of its files yet.
    pub fn write_to(&self, root: &Path) {
        for (path, entry) in &self.entries {
            let path = root.join(path);
            let Some(bytes) = &entry.bytes else {
                fs::create_dir_all(path).unwrap();
                continue;
            };

            let mut file = OpenOptions::new()
                .write(true)
                .create_new(true)
                .mode(entry.mode)
                .open(path)
                .unwrap();
            file.write_all(bytes).unwrap();
        }
    }
}
