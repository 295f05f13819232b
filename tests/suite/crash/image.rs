//! A tree of files, held in memory.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, OpenOptions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use regex_lite::Regex;

/// Hashes, times, temporary names, and the folders that git spreads its objects over.
static RANDOM: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"[0-9a-z]{16,}|/[0-9a-f]{2}\b|/\d{4}\b|\.\w{8}\.tmp|tmp_\w+|\.tmp-\d+").unwrap()
});

pub type Bytes = Arc<Vec<u8>>;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Item {
    pub inode: u64,
    pub mode: u32,
    /// `None` for a folder.
    pub bytes: Option<Bytes>,
}

/// A folder sorts before what it holds.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Image(pub BTreeMap<PathBuf, Item>);

impl Image {
    /// Another process may be in the middle of a call, so it reads until it has seen the same twice.
    pub fn of(root: &Path) -> Self {
        let read = || {
            let mut image = Self::default();
            image.add(root, Path::new("")).ok().map(|()| image)
        };
        let mut last = read();
        for _ in 0..100 {
            match read() {
                Some(image) if last.as_ref() == Some(&image) => return image,
                next => last = next,
            }
        }
        panic!("{} cannot be read", root.display())
    }

    fn add(&mut self, root: &Path, path: &Path) -> io::Result<()> {
        let mut file = fs::File::open(root.join(path))?;
        let (found, mut bytes) = (file.metadata()?, Vec::new());
        if found.is_dir() {
            fs::read_dir(root.join(path))?
                .try_for_each(|entry| self.add(root, &path.join(entry?.file_name())))?;
        } else {
            file.read_to_end(&mut bytes)?;
        }
        let bytes = found.is_file().then(|| Arc::new(bytes));
        self.0.insert(
            path.to_owned(),
            Item {
                inode: found.ino(),
                mode: found.mode(),
                bytes,
            },
        );
        Ok(())
    }

    /// How it differs from `start`, in terms that leave out random names and what compression makes of them.
    pub fn outline(&self, start: &Self) -> Vec<(String, Option<usize>)> {
        let size = |image: &Self, path: &Path| Some(image.0.get(path)?.bytes.as_ref()?.len());
        let bytes = |image: &Self, path: &Path| image.0.get(path).map(|item| item.bytes.clone());
        let paths: BTreeSet<&PathBuf> = self.0.keys().chain(start.0.keys()).collect();
        let mut outline = Vec::new();
        for path in paths
            .into_iter()
            .filter(|path| bytes(self, path) != bytes(start, path))
        {
            let (name, size) = (path.to_string_lossy(), size(self, path));
            let name = RANDOM.replace_all(&name, "*").into_owned();
            let size_varies = name.contains("/objects") || name.ends_with("hook.log");
            outline.push((
                name,
                size.map(|size| if size_varies { size.min(1) } else { size }),
            ));
        }
        outline.retain(|(name, size)| size.is_some() || !name.ends_with("/objects*"));
        outline.sort();
        outline
    }

    pub fn write_to(&self, root: &Path) {
        for (path, item) in &self.0 {
            match &item.bytes {
                Some(bytes) => {
                    let file = OpenOptions::new()
                        .write(true)
                        .create_new(true)
                        .mode(item.mode)
                        .open(root.join(path));
                    file.unwrap().write_all(bytes).unwrap();
                }
                None => fs::create_dir_all(root.join(path)).unwrap(),
            }
        }
    }
}
