//! Importing event files from trees in the user's repository.
//!
//! The index remembers which tree each ref had at the last import, and only the difference is read.
//! So an import costs as much as there is new mail. Every file passes the store's ingest checks.

use std::collections::{BTreeMap, HashSet};

use anyhow::{Result, bail, ensure};

use super::foreign::ForeignFilter;
use crate::format::SignedEvent;
use crate::git::Git;
use crate::model::Id;
use crate::store::Database;
use crate::store::database::commit;
use crate::store::database::ingest::{Ingest, Received};
use crate::sync::remote::Remote;
use crate::sync::transport::helpers_that_never_erase;

/// How many bytes of events are held in memory at once.
const BATCH_BYTES: usize = 8 << 20;
/// The key under which the index keeps the tree that each ref had when it was last read.
const KNOWN_TREES_KEY: &str = "remote trees";
/// What `git cat-file --batch=-` prints before each object.
const OBJECT_HEADER: &[u8] = b"-\n";

/// Where a ref's event files would be.
pub(super) struct MailTree {
    pub reference: String,
    /// Names the tree of event files, which may not exist.
    pub revision: String,
    pub is_mail_branch: bool,
}

struct TreeFile {
    path: String,
    object: String,
    is_regular: bool,
}

struct SizedFile {
    file: TreeFile,
    size: usize,
}

/// The checks that an event file must pass.
struct Checks {
    ingest: Ingest,
    foreign: ForeignFilter,
    /// Whether the tree that is being read is the mail branch's.
    is_mail_branch: bool,
}

impl Checks {
    /// Whether the file is another project's event. The ingest judges a file that is no event.
    fn is_foreign(&mut self, content: &[u8]) -> bool {
        let Ok(SignedEvent {
            event: Ok(event), ..
        }) = SignedEvent::parse(content.to_vec())
        else {
            return false;
        };
        if self.is_mail_branch {
            !self.foreign.accepts_from_mail_branch(&event.head)
        } else {
            !self.foreign.accepts_from_code_branch(&event.head)
        }
    }
}

/// Imports this project's valid events in each tree.
pub(super) fn import_trees(remote: &Remote, trees: &[MailTree]) -> Result<Received> {
    let db = remote.sharing.db;
    let mut checks = Checks {
        ingest: Ingest::new(db)?,
        foreign: ForeignFilter::load(remote)?,
        is_mail_branch: false,
    };

    let old_trees = load_known_trees(db)?;
    let mut new_trees = import_changes(remote, trees, &old_trees, &mut checks)?;
    while checks.foreign.reconsider() {
        new_trees = import_changes(remote, trees, &BTreeMap::new(), &mut checks)?;
    }

    checks.foreign.save(db)?;
    if new_trees != old_trees {
        let json = serde_json::to_string(&new_trees)?;
        db.index()?.set_meta(KNOWN_TREES_KEY, json)?;
    }
    Ok(checks.ingest.received)
}

/// Imports what each tree adds to `old_trees`, and returns the id of each ref's tree.
fn import_changes(
    remote: &Remote,
    trees: &[MailTree],
    old_trees: &BTreeMap<String, String>,
    checks: &mut Checks,
) -> Result<BTreeMap<String, String>> {
    let mut new_trees = BTreeMap::new();
    let mut imported: HashSet<String> = old_trees.values().cloned().collect();

    let objects = describe_objects(remote, trees.iter().map(|tree| tree.revision.as_str()))?;
    for (tree, object) in trees.iter().zip(objects) {
        let tree_id = match object {
            Some(object) if object.kind == "tree" => object.id,
            _ => continue,
        };
        let is_new = imported.insert(tree_id.clone());
        if is_new {
            // A new branch most likely shares its mail with a branch that we know.
            let base = old_trees
                .get(&tree.reference)
                .or(new_trees.values().next())
                .or(old_trees.values().next());
            let files = changed_files(remote, base.map(String::as_str), &tree_id)?;
            checks.is_mail_branch = tree.is_mail_branch;
            import_files(remote, files, checks)?;
        }
        new_trees.insert(tree.reference.clone(), tree_id);
    }

    Ok(new_trees)
}

fn load_known_trees(db: &Database) -> Result<BTreeMap<String, String>> {
    let Some(json) = db.index()?.meta::<String>(KNOWN_TREES_KEY)? else {
        return Ok(BTreeMap::new());
    };
    Ok(serde_json::from_str(&json).unwrap_or_default())
}

/// In a partial clone git fetches the objects that it lacks, so it must not ask for a password,
/// or erase one.
fn project_git(remote: &Remote) -> Git {
    Git::at(remote.sharing.db.project.worktree())
        .unattended(remote.sharing.settings.sync_timeout * 4)
        .without_dialogs()
        .with_settings(&helpers_that_never_erase(&remote.git_settings))
}

/// The files that `tree` adds to `base` or changes. If there is no such base, that is all of them.
fn changed_files(remote: &Remote, base: Option<&str>, tree: &str) -> Result<Vec<TreeFile>> {
    let base = match base {
        Some(base) if object_exists(remote, base) => base.to_owned(),
        _ => empty_tree(remote)?,
    };

    let is_partial_clone = !remote.settings("promisor").is_empty();
    if is_partial_clone {
        // Counting lines makes git fetch all the missing files at once, and not one by one.
        diff_trees(remote, "--shortstat", &base, tree)?;
    }
    let diff = diff_trees(remote, "--raw", &base, tree)?;

    let mut files = Vec::new();
    let mut records = diff.split('\0');
    while let (Some(header), Some(path)) = (records.next(), records.next()) {
        let fields: Vec<&str> = header.split(' ').collect();
        if let [_old_mode, mode, _old_object, object, _status] = fields[..] {
            files.push(TreeFile {
                path: path.to_owned(),
                object: object.to_owned(),
                is_regular: mode.starts_with("100"),
            });
        }
    }
    Ok(files)
}

fn empty_tree(remote: &Remote) -> Result<String> {
    project_git(remote)
        .args(["hash-object", "-t", "tree", "--stdin"])
        .run()
}

fn diff_trees(remote: &Remote, format: &str, base: &str, tree: &str) -> Result<String> {
    project_git(remote)
        .args(["diff-tree", "-r", "-z", "--no-renames", "--diff-filter=AMT"])
        .args([format, base, tree])
        .run()
}

/// Imports the files that the store lacks, and records that the remote carries all these events.
fn import_files(remote: &Remote, files: Vec<TreeFile>, checks: &mut Checks) -> Result<()> {
    let mut carried_ids = Vec::new();
    let mut unknown_files = Vec::new();
    for file in files {
        let index = remote.sharing.db.index()?;
        match Id::in_path(&file.path) {
            Some(id) if index.has(&id)? || index.is_purged(&id)? => carried_ids.push(id),
            _ => unknown_files.push(file),
        }
    }

    let object_ids = unknown_files.iter().map(|file| file.object.as_str());
    let objects = describe_objects(remote, object_ids)?;
    let mut batch = Vec::new();
    let mut batch_bytes = 0;
    for (file, object) in unknown_files.into_iter().zip(objects) {
        let size = match object {
            Some(object) => object.size,
            // A submodule's entry names no object of this repository.
            None if !file.is_regular => 0,
            None => bail!("git cannot read {}", file.object),
        };
        if let Err(reason) = Ingest::check_file(&file.path, file.is_regular, size) {
            checks.ingest.skip(&file.path, &file.object, &reason)?;
            continue;
        }

        batch.push(SizedFile { file, size });
        batch_bytes += size;
        if batch_bytes >= BATCH_BYTES {
            carried_ids.extend(import_batch(remote, &batch, checks)?);
            batch.clear();
            batch_bytes = 0;
        }
    }
    carried_ids.extend(import_batch(remote, &batch, checks)?);

    remote.sharing.db.pushed()?.set_on_code_branch(&carried_ids)
}

/// Reads the files with one git command, and returns the ids of the events that were admitted.
fn import_batch(remote: &Remote, batch: &[SizedFile], checks: &mut Checks) -> Result<Vec<Id>> {
    if batch.is_empty() {
        return Ok(Vec::new());
    }
    let object_ids = batch.iter().map(|sized| sized.file.object.as_str());
    let output = project_git(remote)
        .args(["cat-file", "--batch=-"])
        .input(one_per_line(object_ids))
        .bytes()?;

    let mut events = Vec::new();
    let mut unread = &output[..];
    for SizedFile { file, size } in batch {
        // Each object is printed as the header, the content, and a newline.
        let content_end = OBJECT_HEADER.len() + size;
        let is_complete = unread.starts_with(OBJECT_HEADER) && unread.len() > content_end;
        ensure!(is_complete, "git cannot read {}", file.object);
        let content = unread[OBJECT_HEADER.len()..content_end].to_vec();
        unread = &unread[content_end + 1..];

        if checks.is_foreign(&content) {
            continue;
        }
        match checks.ingest.admit(&file.path, content) {
            Ok(signed) => events.push(signed),
            Err(reason) => checks.ingest.skip(&file.path, &file.object, &reason)?,
        }
    }

    events.sort_by_key(|signed| signed.clock());
    commit::commit_ingested(remote.sharing.db, &events)?;
    Ok(events.into_iter().map(|signed| signed.id).collect())
}

/// A line of `git cat-file --batch-check`.
struct ObjectInfo {
    id: String,
    kind: String,
    size: usize,
}

impl ObjectInfo {
    fn parse(line: &str) -> Option<Self> {
        let fields: Vec<&str> = line.split(' ').collect();
        let [id, kind, size] = fields[..] else {
            return None;
        };
        Some(Self {
            id: id.to_owned(),
            kind: kind.to_owned(),
            size: size.parse().ok()?,
        })
    }
}

/// Describes the object of each revision, in order. A revision that names no object gives `None`.
fn describe_objects<'a>(
    remote: &Remote,
    revisions: impl IntoIterator<Item = &'a str>,
) -> Result<Vec<Option<ObjectInfo>>> {
    let input = one_per_line(revisions);
    if input.is_empty() {
        return Ok(Vec::new());
    }
    let listing = project_git(remote)
        .args(["cat-file", "--batch-check"])
        .input(input)
        .run()?;
    Ok(listing.lines().map(ObjectInfo::parse).collect())
}

fn object_exists(remote: &Remote, id: &str) -> bool {
    describe_objects(remote, [id]).is_ok_and(|objects| matches!(objects[..], [Some(_)]))
}

fn one_per_line<'a>(lines: impl IntoIterator<Item = &'a str>) -> String {
    lines.into_iter().map(|line| format!("{line}\n")).collect()
}
