//! Attachments on their way into a message, and out of one.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context as _, Result};

use super::{lookup, read_file};
use crate::context::Context;
use crate::error::FaultKind::{Invalid, NotFound};
use crate::files::{self, Survive};
use crate::model::{
    Attachment, Author, EventKind, Id, Message, Name, Staged, check_attachments, check_size,
};
use crate::platform::random;
use crate::rules::secrets;
use crate::store::Job;
use crate::store::database::settle;
use crate::{limits, text};

/// So much of each part is looked at again with the next, for a secret that spans the two.
const OVERLAP: usize = 4096;

/// Every file is looked at before any is read, so that a refusal is quick. `-` is stdin, if that is given.
pub fn stage_paths(
    cx: &Context,
    dir: &Path,
    paths: &[PathBuf],
    mut stdin: Option<&mut dyn Read>,
) -> Result<Vec<Staged>> {
    check_attachments(paths.len())?;
    let open = |path: &PathBuf| {
        let shown = text::line(&path.to_string_lossy(), 200);
        let file = read_file::open(cx, &dir.join(path), &shown)?;
        check_size(&shown, file.metadata()?.len()).map(|()| file)
    };
    let opened = paths
        .iter()
        .map(|path| (path != Path::new("-")).then(|| open(path)).transpose());
    let stage_one = |(path, file): (&PathBuf, Option<File>)| match file {
        Some(file) => stage(
            cx,
            &path.file_name().unwrap_or_default().to_string_lossy(),
            file,
        ),
        None => {
            let refuse = || {
                Invalid.error(
                    "there is no stdin left to attach",
                    "name a file in place of -",
                )
            };
            stage(cx, "stdin", stdin.take().ok_or_else(refuse)?)
        }
    };
    paths
        .iter()
        .zip(opened.collect::<Result<Vec<_>>>()?)
        .map(stage_one)
        .collect()
}

pub fn stage(cx: &Context, name: &str, mut source: impl Read) -> Result<Staged> {
    let (shown, mut copy) = (text::line(name, 200), cx.store.attachments.scratch()?);
    let mut attachment = Attachment {
        name: name.to_owned(),
        size: 0,
        parts: Vec::new(),
        path: None,
    };
    let (mut secret, mut recent) = (None, Vec::new());
    loop {
        let unreadable = |error| {
            Invalid.error(
                format!("cannot read {shown}: {error}"),
                "name a file, or an archive of a folder",
            )
        };
        let part = next_part(&mut source).map_err(unreadable)?;
        if part.is_empty() {
            return Ok(Staged {
                attachment,
                copy: Arc::new(copy),
                secret,
            });
        }
        attachment.size += part.len() as u64;
        check_size(&shown, attachment.size)?;
        attachment.parts.push(Id::of(&part));
        copy.write_all(&part)
            .context("cannot keep a copy of the attachment")?;
        // Without its zeros, a key in UTF-16 reads as it does in ASCII.
        recent.drain(..recent.len().saturating_sub(OVERLAP));
        recent.extend(part.into_iter().filter(|byte| *byte != 0));
        secret = secret.or_else(|| secrets::find(&String::from_utf8_lossy(&recent)));
    }
}

fn next_part(source: impl Read) -> io::Result<Vec<u8>> {
    let mut part = Vec::new();
    source
        .take(limits::PART as u64)
        .read_to_end(&mut part)
        .map(|_| part)
}

/// Keeps a file for a later request of the HTTP API, which names it by the id.
pub fn upload(cx: &Context, name: &str, bytes: &[u8]) -> Result<Id> {
    check_size(&text::line(name, 200), bytes.len() as u64)?;
    let (id, attachments) = (Id::of(&random::<20>()?), &cx.store.attachments);
    attachments.remove_expired_uploads()?;
    let paths = attachments.upload(&id);
    files::write_with_mode(&paths.content, bytes, Survive::Kill, 0o600)?;
    files::write_with_mode(&paths.name, name.as_bytes(), Survive::Kill, 0o600)?;
    Ok(id)
}

pub fn stage_uploads(cx: &Context, ids: &[String]) -> Result<Vec<Staged>> {
    check_attachments(ids.len())?;
    let stage_one = |id: &String| {
        let paths = cx.store.attachments.upload(&id.parse().ok()?);
        Some(stage(
            cx,
            &fs::read_to_string(paths.name).ok()?,
            File::open(paths.content).ok()?,
        ))
    };
    let unknown = |id| {
        NotFound.error(
            format!("no upload has the id \"{id}\""),
            "upload the file again; one is kept for a day",
        )
    };
    ids.iter()
        .map(|id| stage_one(id).unwrap_or_else(|| Err(unknown(text::line(id, 40)))))
        .collect()
}

/// Records the parts that the history lacks, one at a time, so that memory does not grow with the files.
pub fn keep(cx: &Context, (name, by): (&Name, Author), files: &[Staged]) -> Result<()> {
    for Staged {
        attachment, copy, ..
    } in files
    {
        (&**copy).rewind()?;
        for hash in &attachment.parts {
            let bytes = next_part(&**copy)?;
            if !cx.db.parts()?.has_part(hash)? {
                settle::record_if(&cx.db, || cx.sign_next(name, by, EventKind::part(&bytes)))?;
            }
        }
    }
    // Until then the spool has a copy of each part, and they are not compressed.
    let is_large = files.iter().map(|it| it.attachment.size).sum::<u64>() > limits::PART as u64;
    if is_large {
        cx.store.jobs.ask_for(Job::Repack)
    } else {
        Ok(())
    }
}

/// Another machine's purge cannot know of mail that we had yet to push, and may take parts that this needs.
pub fn restore(cx: &Context) -> Result<()> {
    let ids = cx.db.parts()?.messages_with_files()?;
    let messages = cx.db.messages()?.messages(ids)?;
    for message in messages.iter().filter(|it| !it.remote) {
        for (it, path) in message
            .attachments
            .iter()
            .filter_map(|it| Some((it, it.path.as_ref()?)))
        {
            if !it.parts.iter().try_fold(true, |has, hash| {
                anyhow::Ok(has && cx.db.parts()?.has_part(hash)?)
            })? {
                keep(
                    cx,
                    (&message.from, message.by),
                    &[stage(cx, &it.name, File::open(path)?)?],
                )?;
            }
        }
    }
    Ok(())
}

fn path_of(it: &Attachment) -> Result<&Path> {
    let missing = || {
        NotFound.error(
            format!("{} has not all reached this machine", it.file_name()),
            "try `msg sync`",
        )
    };
    it.path.as_deref().ok_or_else(missing)
}

pub fn read(cx: &Context, id: &str, at: usize) -> Result<Vec<u8>> {
    let message = lookup::message(cx, id)?;
    let has = text::count(message.attachments.len(), "attachment");
    let found = message
        .attachments
        .get(at)
        .ok_or_else(|| NotFound.error(format!("that message has {has}"), "the first is 0"))?;
    Ok(fs::read(path_of(found)?)?)
}

/// Copies a message's attachments into a folder, and returns their paths. A name that is taken gets a number.
pub fn save(cx: &Context, message: &Message, dir: &Path) -> Result<Vec<PathBuf>> {
    if message.attachments.is_empty() {
        return Err(NotFound.error(
            format!("{} has no attachments", message.id.short()),
            "leave out --save",
        ));
    }
    read_file::check_folder(cx, dir)?;
    let save_one = |it: &Attachment| {
        let (mut source, name) = (File::open(path_of(it)?)?, it.file_name());
        let (stem, ending) = name.split_at(name.find('.').unwrap_or(name.len()));
        fs::create_dir_all(dir)?;
        for number in 1.. {
            let path = dir.join(if number == 1 {
                name.clone()
            } else {
                format!("{stem}-{number}{ending}")
            });
            match File::create_new(&path) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                file => {
                    let copied = io::copy(&mut source, &mut file?)
                        .inspect_err(|_| drop(fs::remove_file(&path)));
                    return Ok(copied.map(|_| path)?);
                }
            }
        }
        anyhow::bail!("every name is taken")
    };
    message
        .attachments
        .iter()
        .map(save_one)
        .collect::<Result<_>>()
        .with_context(|| format!("cannot save to {}", dir.display()))
}
