//! Staging the files that are to be attached: from paths, from stdin or from uploads.
//!
//! Staging reads a file once, a part at a time, into a private copy. So the bytes that are sent are
//! the bytes that were hashed and searched for secrets, even if the sender's file goes on changing.
//! Nothing enters the history here.

use std::fs::{self, File};
use std::io::{self, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context as _, Result};

use crate::context::Context;
use crate::error::ErrorKind::{Invalid, NotFound};
use crate::files::{self, Survive};
use crate::mail::file_access::FileAccess;
use crate::mail::order::keep_last;
use crate::model::{Attachment, Id, Staged, check_attachments, check_size};
use crate::platform::random;
use crate::rules::secrets;
use crate::{limits, text};

/// How many bytes of each part are searched again with the next, for a secret that spans the two.
const SEARCH_OVERLAP: usize = 4096;

/// How much of a file's name an error shows.
const MAX_SHOWN_NAME: usize = 200;

enum Source {
    File { name: String, file: BufReader<File> },
    Stdin,
}

/// Stages files by their paths, of which the relative ones start at `dir`. The path `-` stands for
/// `stdin`, which can be attached only once.
pub fn stage_paths(
    cx: &Context,
    access: &FileAccess,
    dir: &Path,
    paths: &[PathBuf],
    mut stdin: Option<&mut dyn Read>,
) -> Result<Vec<Staged>> {
    check_attachments(paths.len())?;

    // Every file is opened and measured before any is read, so that a refusal is quick.
    let mut sources = Vec::new();
    for path in paths {
        sources.push(open_source(access, dir, path)?);
    }

    let mut staged = Vec::new();
    for source in sources {
        match source {
            Source::File { name, file } => staged.push(stage(cx, &name, file)?),
            Source::Stdin => {
                let Some(stdin) = stdin.take() else {
                    return Err(Invalid.error(
                        "there is no stdin left to attach",
                        "name a file in place of -",
                    ));
                };
                staged.push(stage(cx, "stdin", stdin)?);
            }
        }
    }
    Ok(staged)
}

fn open_source(access: &FileAccess, dir: &Path, path: &Path) -> Result<Source> {
    if path == Path::new("-") {
        access.check_stdin()?;
        return Ok(Source::Stdin);
    }

    let shown_path = text::line(&path.to_string_lossy(), MAX_SHOWN_NAME);
    let file = access.open_to_send(&dir.join(path), &shown_path)?;
    check_size(&shown_path, file.get_ref().metadata()?.len())?;

    let name = path.file_name().unwrap_or_default();
    Ok(Source::File {
        name: name.to_string_lossy().into_owned(),
        file,
    })
}

/// Stores a file for a later request of the HTTP API, which names the file by the returned id.
pub fn store_upload(cx: &Context, name: &str, bytes: &[u8]) -> Result<Id> {
    check_size(&text::line(name, MAX_SHOWN_NAME), bytes.len() as u64)?;
    let id = Id::of(&random::<20>()?);
    cx.store.attachments.remove_expired_uploads()?;

    let paths = cx.store.attachments.upload_paths(&id);
    files::write_with_mode(&paths.content, bytes, Survive::Kill, 0o600)?;
    files::write_with_mode(&paths.name, name.as_bytes(), Survive::Kill, 0o600)?;
    Ok(id)
}

/// Stages files by the ids that [`upload`] returned.
pub fn stage_uploads(cx: &Context, ids: &[String]) -> Result<Vec<Staged>> {
    check_attachments(ids.len())?;

    let mut staged = Vec::new();
    for id in ids {
        let Some((name, file)) = open_upload(cx, id) else {
            return Err(NotFound.error(
                format!("no upload has the id \"{}\"", text::line(id, 40)),
                "upload the file again; one is kept for a day",
            ));
        };
        staged.push(stage(cx, &name, file)?);
    }
    Ok(staged)
}

/// The name and the content of an upload, or `None` if the id is malformed or the upload has gone.
fn open_upload(cx: &Context, id: &str) -> Option<(String, File)> {
    let paths = cx.store.attachments.upload_paths(&id.parse().ok()?);
    let name = fs::read_to_string(paths.name).ok()?;
    let file = File::open(paths.content).ok()?;
    Some((name, file))
}

/// Stages whatever `source` yields, under this name.
pub fn stage(cx: &Context, name: &str, mut source: impl Read) -> Result<Staged> {
    let shown_name = text::line(name, MAX_SHOWN_NAME);
    let mut copy = cx.store.attachments.temporary_file()?;
    let mut search = SecretSearch {
        own_key: cx.store.keys.key()?.seed_text(),
        ..SecretSearch::default()
    };
    let mut attachment = Attachment {
        name: name.to_owned(),
        size: 0,
        parts: Vec::new(),
        path: None,
        obstacle: None,
    };

    loop {
        let part = read_part(&mut source).map_err(|error| {
            Invalid.error(
                format!("cannot read {shown_name}: {error}"),
                "name a file, or an archive of a folder",
            )
        })?;
        if part.is_empty() {
            break;
        }

        attachment.size += part.len() as u64;
        check_size(&shown_name, attachment.size)?;
        attachment.parts.push(Id::of(&part));
        copy.write_all(&part)
            .context("cannot keep a copy of the attachment")?;
        search.feed(&part);

        // A short part has met the end of the file. A log may have grown since, but only the last
        // part may be short, so what was there when it was read is what is sent.
        if part.len() < limits::PART {
            break;
        }
    }

    Ok(Staged {
        attachment,
        copy: Arc::new(copy),
        secret: search.found,
    })
}

/// Reads the next part of a file. The part is empty at the end of the file.
pub fn read_part(source: impl Read) -> io::Result<Vec<u8>> {
    let mut part = Vec::new();
    source.take(limits::PART as u64).read_to_end(&mut part)?;
    Ok(part)
}

/// Looks for the first secret in a file that is read a part at a time.
#[derive(Default)]
struct SecretSearch {
    own_key: String,
    /// The latest part, after the end of the part before it.
    window: Vec<u8>,
    /// The kind of secret.
    found: Option<&'static str>,
}

impl SecretSearch {
    fn feed(&mut self, part: &[u8]) {
        if self.found.is_some() {
            return;
        }

        keep_last(&mut self.window, SEARCH_OVERLAP);
        // Without its zeros, a key in UTF-16 reads as it does in ASCII.
        self.window.extend(part.iter().filter(|byte| **byte != 0));
        self.found =
            secrets::find_with_own_key(&String::from_utf8_lossy(&self.window), &self.own_key);
    }
}
