//! Reading event files out of trees in the user's repository.

use std::collections::{BTreeMap, HashSet};

use anyhow::{Context as _, Result, ensure};

use super::{Remote, Sharing};
use crate::format::SignedEvent;
use crate::git::Git;
use crate::model::Id;
use crate::store::database::ingest::{Ingest, Received};
use crate::store::database::settle;

/// Bytes of events that are held in memory at once.
const BATCH: usize = 8 << 20;
/// The index's note of which tree each ref had when it was last read.
const SEEN: &str = "remote trees";

struct File {
    path: String,
    object: String,
    is_regular: bool,
}

/// Adopts the valid events in each ref's tree, which is given as a revision. It costs what is new.
pub(super) fn import_files(
    sharing: Sharing,
    remote: &Remote,
    trees: &[(String, String)],
) -> Result<Received> {
    let seen = sharing
        .db
        .index()?
        .meta::<String>(SEEN)?
        .and_then(|text| serde_json::from_str(&text).ok());
    let seen: BTreeMap<String, String> = seen.unwrap_or_default();
    let (mut now, mut ingest) = (BTreeMap::new(), Ingest::new(sharing.db)?);
    let mut done: HashSet<String> = seen.values().cloned().collect();
    let found = describe_objects(sharing, trees.iter().map(|(_, revision)| revision.as_str()))?;
    for ((reference, _), found) in trees.iter().zip(found) {
        let Some((tree, _, _)) = found.filter(|(_, kind, _)| kind == "tree") else {
            continue;
        };
        if done.insert(tree.clone()) {
            // A new branch most likely shares its mail with one that we know.
            let base = seen
                .get(reference)
                .or(now.values().next())
                .or(seen.values().next());
            let files = new_files(sharing, remote, base.map(String::as_str), &tree)?;
            adopt_files(sharing, files, &mut ingest)?;
        }
        now.insert(reference.clone(), tree);
    }
    if now != seen {
        sharing
            .db
            .index()?
            .set_meta(SEEN, serde_json::to_string(&now)?)?;
    }
    Ok(ingest.received)
}

/// In a partial clone git fetches what it lacks, so it must not prompt.
fn project_git(sharing: Sharing) -> Git {
    Git::at(sharing.db.project.worktree())
        .unattended(sharing.settings.sync_timeout * 4)
        .without_dialogs()
}

fn new_files(
    sharing: Sharing,
    remote: &Remote,
    base: Option<&str>,
    tree: &str,
) -> Result<Vec<File>> {
    let base = base.filter(|base| {
        describe_objects(sharing, [*base]).is_ok_and(|found| matches!(found[..], [Some(_)]))
    });
    let empty = || {
        project_git(sharing)
            .args(["hash-object", "-t", "tree", "--stdin"])
            .run()
    };
    let base = base.map_or_else(empty, |base| Ok(base.to_owned()))?;
    let diff = |how: &str| {
        project_git(sharing)
            .args([
                "diff-tree",
                "-r",
                "-z",
                "--no-renames",
                "--diff-filter=AMT",
                how,
                &base,
                tree,
            ])
            .run()
    };
    if !remote.settings("promisor").is_empty() {
        // Counting lines makes git fetch all the missing files in one go, not one by one.
        diff("--shortstat")?;
    }
    let raw = diff("--raw")?;
    let mut parts = raw.split('\0');
    let mut files = Vec::new();
    while let (Some(header), Some(path)) = (parts.next(), parts.next()) {
        let fields: Vec<&str> = header.split(' ').collect();
        let [_, mode, _, object, _] = fields[..] else {
            continue;
        };
        files.push(File {
            path: path.to_owned(),
            object: object.to_owned(),
            is_regular: mode.starts_with("100"),
        });
    }
    Ok(files)
}

fn adopt_files(sharing: Sharing, files: Vec<File>, ingest: &mut Ingest) -> Result<()> {
    let (mut carried, mut unknown) = (Vec::new(), Vec::new());
    for file in files {
        let index = sharing.db.index()?;
        match Id::in_path(&file.path) {
            Some(id) if index.has(&id)? || index.is_purged(&id)? => carried.push(id),
            _ => unknown.push(file),
        }
    }
    let sizes = describe_objects(sharing, unknown.iter().map(|file| file.object.as_str()))?;
    let (mut batch, mut bytes) = (Vec::new(), 0);
    for (file, found) in unknown.iter().zip(sizes) {
        // A submodule's entry names no object of ours.
        let size = found
            .map(|(_, _, size)| size)
            .or((!file.is_regular).then_some(0));
        let size = size.with_context(|| format!("git cannot read {}", file.object))?;
        if let Err(why) = Ingest::check_file(&file.path, file.is_regular, size) {
            ingest.pass_over(&file.path, &file.object, &why)?;
            continue;
        }
        batch.push((file, size));
        bytes += size;
        if bytes >= BATCH {
            carried.extend(adopt_batch(sharing, &std::mem::take(&mut batch), ingest)?);
            bytes = 0;
        }
    }
    carried.extend(adopt_batch(sharing, &batch, ingest)?);
    sharing.db.pushed()?.set_carried(&carried)
}

fn adopt_batch(sharing: Sharing, batch: &[(&File, usize)], ingest: &mut Ingest) -> Result<Vec<Id>> {
    if batch.is_empty() {
        return Ok(Vec::new());
    }
    let objects: String = batch
        .iter()
        .map(|(file, _)| format!("{}\n", file.object))
        .collect();
    let output = project_git(sharing)
        .args(["cat-file", "--batch=-"])
        .input(objects)
        .bytes()?;
    let (mut rest, mut events) = (&output[..], Vec::<SignedEvent>::new());
    for (file, size) in batch {
        // Each is a line with our "-", the content, and a newline.
        ensure!(
            rest.len() >= size + 3 && rest.starts_with(b"-\n"),
            "git cannot read {}",
            file.object
        );
        match ingest.admit(&file.path, rest[2..2 + size].to_vec()) {
            Ok(signed) => events.push(signed),
            Err(why) => ingest.pass_over(&file.path, &file.object, &why)?,
        }
        rest = &rest[size + 3..];
    }
    events.sort_by_key(|signed| signed.clock());

    settle::adopt(sharing.db, &events)?;
    Ok(events.into_iter().map(|signed| signed.id).collect())
}

/// The id, type and size of each revision that exists.
fn describe_objects<'a>(
    sharing: Sharing,
    revisions: impl IntoIterator<Item = &'a str>,
) -> Result<Vec<Option<(String, String, usize)>>> {
    let input: String = revisions
        .into_iter()
        .map(|revision| format!("{revision}\n"))
        .collect();
    if input.is_empty() {
        return Ok(Vec::new());
    }
    let described = project_git(sharing)
        .args(["cat-file", "--batch-check"])
        .input(input)
        .run()?;
    let parse = |line: &str| match line.split(' ').collect::<Vec<_>>()[..] {
        [id, kind, size] => Some((id.to_owned(), kind.to_owned(), size.parse().ok()?)),
        _ => None,
    };
    Ok(described.lines().map(parse).collect())
}
