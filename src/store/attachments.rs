//! Opened attachments: read-only files, which an agent can read with its own tools.
//!
//! A file in `local/attachments/` is unpacked from the history when someone opens the attachment,
//! and is removed a week after it was last opened. Files on their way into a message, such as
//! uploads through the HTTP API, wait in `local/uploads/`.

use std::collections::HashSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;

use crate::files;
use crate::model::{Attachment, Id, Message};
use crate::platform::{self, random_token};

/// How long an upload waits for its message.
const UPLOAD_LIFETIME: Duration = Duration::from_secs(24 * 60 * 60);

/// How long an attachment's file stays after it was last opened.
const OPENED_LIFETIME: Duration = Duration::from_secs(7 * 24 * 60 * 60);

/// The two files of one upload.
pub struct UploadPaths {
    pub content: PathBuf,
    /// The file that holds the name under which the content was uploaded.
    pub name: PathBuf,
}

pub struct Attachments {
    pub dir: PathBuf,
    uploads_dir: PathBuf,
}

impl Attachments {
    pub fn at(local: &Path) -> Self {
        Self {
            dir: local.join("attachments"),
            uploads_dir: local.join("uploads"),
        }
    }

    fn path(&self, attachment: &Attachment) -> PathBuf {
        let folder = self.dir.join(attachment.key().as_str());
        folder.join(attachment.file_name())
    }

    /// Sets the path of each attachment whose file is here, in the message and in its results.
    pub fn fill_in_paths(&self, message: &mut Message) {
        for attachment in &mut message.attachments {
            let path = self.path(attachment);
            attachment.path = if path.exists() { Some(path) } else { None };
        }
        for result in &mut message.results {
            self.fill_in_paths(result);
        }
    }

    /// Returns whether the attachment's file is here with the right size, and if so starts its
    /// lifetime again.
    pub(super) fn renew(&self, attachment: &Attachment) -> bool {
        let path = self.path(attachment);
        if !fs::metadata(&path).is_ok_and(|metadata| metadata.len() == attachment.size) {
            return false;
        }
        // This fails in a read-only store, where the file can still be read.
        let _ = platform::touch(&path);
        true
    }

    /// Makes the attachment's file from what `fill` writes. After an error no file is left. The
    /// caller holds the store's lock.
    pub(super) fn write(
        &self,
        attachment: &Attachment,
        fill: impl FnOnce(&mut File) -> Result<()>,
    ) -> Result<()> {
        let draft = self.dir.join(".draft.tmp");
        let written = write_through_draft(&draft, &self.path(attachment), fill);
        let _ = files::remove(&draft);
        written
    }

    /// Removes the files of all attachments except `wanted`.
    pub(super) fn keep_only(&self, wanted: &[Attachment]) -> Result<()> {
        let wanted: HashSet<PathBuf> = wanted
            .iter()
            .map(|attachment| self.path(attachment))
            .collect();

        for path in files::walk(&self.dir) {
            if !wanted.contains(&path) {
                remove_with_folder(&path)?;
            }
        }
        Ok(())
    }

    /// Removes the files that nobody has opened for a week.
    pub fn remove_unused(&self) -> Result<()> {
        for path in files::walk(&self.dir) {
            if files::age(&path).is_some_and(|age| age > OPENED_LIFETIME) {
                remove_with_folder(&path)?;
            }
        }
        Ok(())
    }

    /// Makes a file with no name, which disappears when it is closed.
    pub fn temporary_file(&self) -> Result<File> {
        let path = self
            .uploads_dir
            .join(format!(".{}.tmp", random_token::<5>()?));
        let file = files::create_anew(&path, 0o600)?;
        files::remove(&path)?;
        Ok(file)
    }

    /// Where a file that came through the HTTP API waits for its message.
    pub fn upload_paths(&self, id: &Id) -> UploadPaths {
        UploadPaths {
            content: self.uploads_dir.join(format!("{id}.bytes")),
            name: self.uploads_dir.join(format!("{id}.name")),
        }
    }

    pub fn remove_expired_uploads(&self) -> Result<()> {
        for path in files::walk(&self.uploads_dir) {
            if files::age(&path).is_some_and(|age| age > UPLOAD_LIFETIME) {
                files::remove(&path)?;
            }
        }
        Ok(())
    }

    /// A purge needs this, since an upload may be a copy of a purged attachment.
    pub fn remove_all_uploads(&self) -> Result<()> {
        for path in files::walk(&self.uploads_dir) {
            files::remove(&path)?;
        }
        Ok(())
    }
}

fn write_through_draft(
    draft: &Path,
    path: &Path,
    fill: impl FnOnce(&mut File) -> Result<()>,
) -> Result<()> {
    let mut file = files::create_anew(draft, 0o444)?;
    fill(&mut file)?;

    // Sync before the rename, since nothing would show that a power cut had torn the file.
    files::sync_file(&file)?;
    files::relocate(draft, path)
}

/// Removes a file, and its folder if nothing else is in that.
fn remove_with_folder(path: &Path) -> Result<()> {
    files::remove(path)?;
    if let Some(folder) = path.parent() {
        let _ = fs::remove_dir(folder);
    }
    Ok(())
}
