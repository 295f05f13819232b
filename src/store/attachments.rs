//! Attachments as read-only files, for an agent's own tools. They are derived from the index, and can be written again.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};

use crate::files;
use crate::model::{Attachment, Id, Message};
use crate::platform::random_token;

/// How long an upload waits for its message.
const UPLOAD_KEPT: Duration = Duration::from_secs(86_400);

pub struct Attachments {
    pub dir: PathBuf,
    uploads: PathBuf,
}

impl Attachments {
    pub fn at(local: &Path) -> Self {
        Self {
            dir: local.join("attachments"),
            uploads: local.join("uploads"),
        }
    }

    fn path(&self, it: &Attachment) -> PathBuf {
        self.dir.join(it.key().as_str()).join(it.file_name())
    }

    /// Gives the paths to those of a message's attachments that are here.
    pub fn locate(&self, message: &mut Message) {
        for it in &mut message.attachments {
            it.path = Some(self.path(it)).filter(|path| path.exists());
        }
        message
            .results
            .iter_mut()
            .for_each(|result| self.locate(result));
    }

    pub(super) fn has(&self, it: &Attachment) -> bool {
        fs::metadata(self.path(it)).is_ok_and(|found| found.len() == it.size)
    }

    /// Leaves nothing if the parts do not add up to its size.
    pub(super) fn write(
        &self,
        it: &Attachment,
        parts: impl Iterator<Item = Result<Vec<u8>>>,
    ) -> Result<()> {
        let draft = self.dir.join(".draft.tmp");
        let write = || {
            let mut file = files::create_anew(&draft, 0o444)?;
            for part in parts {
                file.write_all(&part?)?;
            }
            // Nothing else would show that a power cut has torn it.
            files::sync_file(&file)?;
            if file.metadata()?.len() == it.size {
                files::relocate(&draft, &self.path(it))
            } else {
                Ok(())
            }
        };
        write()
            .with_context(|| format!("cannot write {}", self.path(it).display()))
            .and(files::remove(&draft).map(drop))
    }

    pub(super) fn keep_only(&self, wanted: &[Attachment]) -> Result<()> {
        let wanted: HashSet<PathBuf> = wanted.iter().map(|it| self.path(it)).collect();
        for path in files::walk(&self.dir)
            .into_iter()
            .filter(|path| !wanted.contains(path))
        {
            files::remove(&path)?;
            let _ = path.parent().map(fs::remove_dir);
        }
        Ok(())
    }

    /// A file with no name, which goes when it is closed.
    pub fn scratch(&self) -> Result<File> {
        let path = self.uploads.join(format!(".{}.tmp", random_token::<5>()?));
        files::create_anew(&path, 0o600).and_then(|file| files::remove(&path).map(|_| file))
    }

    /// Where a file that came through the HTTP API waits for its message, and where its name does.
    pub fn upload(&self, id: &Id) -> [PathBuf; 2] {
        ["bytes", "name"].map(|end| self.uploads.join(format!("{id}.{end}")))
    }

    /// With `all` for a purge, since an upload may be a copy of what went.
    pub fn drop_uploads(&self, all: bool) -> Result<()> {
        let is_due = |path: &PathBuf| all || files::age(path).is_some_and(|age| age > UPLOAD_KEPT);
        files::walk(&self.uploads)
            .into_iter()
            .filter(is_due)
            .try_for_each(|path| files::remove(&path).map(drop))
    }
}
