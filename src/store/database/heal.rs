//! Putting the store right after a power cut or other damage.
//!
//! Git's newest objects, the inboxes and the end of the index are written without fsync. So after
//! every start of the machine, and after any failure to commit, they are checked against the spool.
//!
//! Healing first removes what is damaged. It then gathers every surviving copy of an event, from
//! the spool, the branch, the index and `.agent-mail/`, and commits those that the branch lacks.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use git2::{Oid, Tree};

use super::catch_up::{Checked, commit_and_index};
use super::checkpoint::{CHECKPOINT_FILE, read_checkpoint};
use super::union::{commit_cleaned_tree, tree_or_empty, union};
use super::{Database, parts, plain_files, standing_signal};
use crate::files::{self, Survive};
use crate::format::{SignedEvent, Verifier};
use crate::model::Id;
use crate::store::Job;
use crate::store::history::commit::root;
use crate::store::history::packs::pack_files;
use crate::store::history::repo::{Repo, set_head};
use crate::store::history::shortcuts::remove_shortcuts;
use crate::store::history::{Source, raw_pack};
use crate::store::index::{Changes, Index, Pushed, is_corrupt, meta};
use crate::{limits, text};

/// How much of the history healing checks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Depth {
    /// Only what a power cut can have torn: the objects that are newer than the checkpoint.
    SinceCheckpoint,
    /// Every object and every event.
    Full,
}

/// Heals the store, and creates its repository if that is missing. The caller holds the store's
/// lock. Returns a line for the user about each thing that was mended.
pub(super) fn heal_locked(db: &Database, depth: Depth) -> Result<Vec<String>> {
    let healed_in = db.inboxes.healed_in();
    // If this process dies half-way, the next process starts healing again.
    db.inboxes.request_healing()?;
    let mut mended = Vec::new();

    let had_repo = db.project.repo_dir().exists();
    Repo::create(&db.project.repo_dir())?;
    remove_shortcuts(db);
    if is_index_damaged(db) {
        db.discard_index()?;
        mended.push("rebuilt the damaged index".to_owned());
    }
    let is_new_store = !had_repo && db.index()?.last_seq()? == 0;

    let damaged_files = set_aside_damaged_objects(db, depth)?;
    if damaged_files > 0 {
        mended.push(format!(
            "set aside {}",
            text::count(damaged_files, "damaged git file")
        ));
    }

    let repo = db.repo()?;
    let checkpoint = read_checkpoint(db)?;
    let trusted_base = if depth == Depth::Full {
        None
    } else {
        checkpoint
    };
    let kept = db.spool.read_kept()?;
    let mut survivors: Vec<SignedEvent> = kept.into_iter().map(|(_, signed)| signed).collect();

    if !is_branch_whole(db, &repo, trusted_base)? {
        survivors.extend(salvage(db, &repo)?);
        rewind_branch(db, &repo, depth)?;
        if !is_new_store {
            mended.push("rebuilt the mail branch from the copies that survived".to_owned());
        }
    }
    if !is_new_store {
        remove_broken_incoming_refs(db, &repo, trusted_base)?;
    }
    if depth == Depth::Full && drop_invalid_files(db, &repo)? {
        mended.push("took files that are not valid events off the mail branch".to_owned());
    }
    if depth == Depth::Full || db.index()?.meta(meta::HEAD)? != Some(repo.head()?.to_string()) {
        survivors.extend(recover_from_index(db, &repo)?);
    }

    forget_last_pull(db)?;
    survivors.sort_by_key(|signed| signed.time);
    let survivors: Vec<&SignedEvent> = survivors.iter().collect();
    commit_and_index(db, &survivors, Checked::No)?;

    rebuild_plain_files(db)?;
    if !is_new_store {
        heal_mirror(db)?;
    }
    db.inboxes.mark_healed(&healed_in)?;
    Ok(mended)
}

fn is_index_damaged(db: &Database) -> bool {
    let checked = db.index().and_then(|index| index.check());
    checked.is_err_and(|error| is_corrupt(&error))
}

/// Has the user's last pull imported again, because a crash may have lost the imported events.
fn forget_last_pull(db: &Database) -> Result<()> {
    if db.pull_stamps().exists() {
        files::write(&db.pull_stamps(), b"", Survive::Kill)?;
    }
    db.index()?.set_meta(meta::MERGED_PULL, "")
}

fn rebuild_plain_files(db: &Database) -> Result<()> {
    let index = db.index()?;
    plain_files::write_reservations(db, &index, &mut Changes::default())?;
    plain_files::remove_orphaned_attachments(db, &index)?;

    let mut names_to_ring = plain_files::rebuild_inboxes(db, &index)?;
    names_to_ring.extend(standing_signal::write(db, &index)?);
    for name in names_to_ring {
        db.bells.ring(&name);
    }
    Ok(())
}

/// Removes the torn files in `.agent-mail/`, and leaves it to the worker to write them again.
fn heal_mirror(db: &Database) -> Result<()> {
    // The checkout can be out of reach, as from a sandbox. Mail must not wait for it.
    if let Err(error) = db.mirror.drop_torn() {
        db.failures.log("healing", &format!("{error:#}"));
    }
    db.jobs.request(Job::Mirror)
}

/// Takes off our branch the files that a merge would not have accepted. Returns whether there were
/// any.
fn drop_invalid_files(db: &Database, repo: &Repo) -> Result<bool> {
    let head = repo.head()?;
    let tree = repo.tree_of(head)?;
    let valid = union(db, repo, None, &tree, Source::Remote)?;
    let clean_tree = tree_or_empty(repo, valid.tree)?;
    if clean_tree == tree.id() {
        return Ok(false);
    }

    let commit = commit_cleaned_tree(db, repo, clean_tree, head)?;
    set_head(&repo.dir, commit)?;
    Ok(true)
}

/// Returns the events that the index has and the branch has lost. If reading them shows that the
/// index is damaged, the index is discarded.
fn recover_from_index(db: &Database, repo: &Repo) -> Result<Vec<SignedEvent>> {
    let tree = repo.tree_of(repo.head()?)?;
    let mut verifier = Verifier::default();
    let mut recovered = Vec::new();
    let mut is_damaged = false;

    let mut scanned = db.index()?.each_event_after(0, |signed| {
        if !repo.contains(&tree, &signed.path())? {
            // SQLite has no checksums, and a flipped bit must not enter the history as a new event.
            match verifier.open(signed.bytes) {
                Ok(signed) => recovered.push(signed),
                Err(_) => is_damaged = true,
            }
        }
        Ok(())
    });
    if scanned.is_ok() {
        scanned = recover_parts(db, repo, &tree, &mut recovered);
    }
    if let Err(error) = scanned {
        if !means_damaged_index(&error) {
            return Err(error);
        }
        is_damaged = true;
    }

    if is_damaged {
        // The recovered events have no other copy, so they must be safe before the index goes.
        for signed in &recovered {
            db.spool.add(signed, Survive::PowerCut)?;
        }
        db.discard_index()?;
    }
    Ok(recovered)
}

/// Adds to `recovered` the parts of attachments that the branch has lost, and whose blobs are still
/// there. The index forgets the other lost parts, since it has no copy of them.
fn recover_parts(
    db: &Database,
    repo: &Repo,
    tree: &Tree,
    recovered: &mut Vec<SignedEvent>,
) -> Result<()> {
    let index = db.index()?;
    for part in db.parts()?.all()? {
        if let Some(path) = index.path_of(&part.event)?
            && repo.contains(tree, &path)?
        {
            continue;
        }
        match parts::read_blob(repo, &part.blob) {
            Ok(signed) if signed.id == part.event => recovered.push(signed),
            _ => db.parts()?.forget_lost(&part.event)?,
        }
    }
    Ok(())
}

/// Whether a failure to scan the index comes from the index's contents, and not from git or from a
/// passing condition such as a busy database.
fn means_damaged_index(error: &anyhow::Error) -> bool {
    if error.is::<git2::Error>() {
        return false;
    }
    !error.is::<rusqlite::Error>() || is_corrupt(error)
}

/// Moves damaged packs and loose objects out of the repository, and returns the number of files.
/// Git takes a torn file for an object that it has, so such files must go before any commit.
fn set_aside_damaged_objects(db: &Database, depth: Depth) -> Result<usize> {
    let objects_dir = db.project.repo_dir().join("objects");
    let mut damaged = find_damaged_pack_files(db, depth)?;
    damaged.extend(find_damaged_loose_objects(db, &objects_dir)?);

    let aside_dir = db.damage.objects_dir();
    for path in &damaged {
        let destination = aside_dir.join(path.strip_prefix(&objects_dir)?);
        files::relocate(path, &destination)?;
    }
    Ok(damaged.len())
}

fn find_damaged_pack_files(db: &Database, depth: Depth) -> Result<Vec<PathBuf>> {
    let mut damaged = Vec::new();
    for pack_index in db.packs().indexes()? {
        if is_pack_damaged(db, &pack_index, depth)? {
            damaged.extend(
                pack_files(&pack_index)
                    .into_iter()
                    .filter(|path| path.exists()),
            );
        }
    }
    Ok(damaged)
}

fn is_pack_damaged(db: &Database, pack_index: &Path, depth: Depth) -> Result<bool> {
    if raw_pack::is_raw(pack_index) {
        // A pack that has vanished is not damaged: a repack may be removing it just now.
        return Ok(!raw_pack::is_whole(pack_index)? && pack_index.exists());
    }
    match depth {
        Depth::SinceCheckpoint => Ok(false),
        Depth::Full => {
            let verified = db.git().arg("verify-pack").arg(pack_index).try_run()?;
            Ok(!verified.ok)
        }
    }
}

fn find_damaged_loose_objects(db: &Database, objects_dir: &Path) -> Result<Vec<PathBuf>> {
    let objects = git2::Odb::new()?;
    objects.add_disk_alternate(&objects_dir.to_string_lossy())?;

    let mut damaged = Vec::new();
    for (id, path) in db.packs().loose_objects()? {
        let is_too_large_to_load = objects
            .read_header(id)
            .is_ok_and(|(size, _)| size > limits::TREE);
        if !is_too_large_to_load && objects.read(id).is_err() && path.exists() {
            damaged.push(path);
        }
    }
    Ok(damaged)
}

fn is_branch_whole(db: &Database, repo: &Repo, trusted_base: Option<Oid>) -> Result<bool> {
    match repo.head() {
        Ok(head) => has_all_objects(db, head, trusted_base),
        Err(_) => Ok(false),
    }
}

/// Whether every object that `commit` reaches is there. What `trusted_base` reaches is not checked.
fn has_all_objects(db: &Database, commit: Oid, trusted_base: Option<Oid>) -> Result<bool> {
    let mut git = db
        .git()
        .args(["rev-list", "--objects", "--quiet"])
        .arg(commit.to_string());
    if let Some(base) = trusted_base {
        git = git.arg(format!("^{base}"));
    }
    Ok(git.try_run()?.ok)
}

/// Moves the branch back to the checkpoint, or to the root commit if the checkpoint is damaged too.
fn rewind_branch(db: &Database, repo: &Repo, depth: Depth) -> Result<()> {
    let safe_commit = match find_whole_checkpoint(db, depth)? {
        Some(checkpoint) => checkpoint,
        None => {
            files::remove(&db.local_file(CHECKPOINT_FILE))?;
            root(repo)?
        }
    };
    set_head(&repo.dir, safe_commit)?;

    let index = db.index()?;
    index.set_meta(meta::HEAD, "")?;
    Pushed(&*index).forget_remote()
}

fn find_whole_checkpoint(db: &Database, depth: Depth) -> Result<Option<Oid>> {
    let Some(checkpoint) = read_checkpoint(db)? else {
        return Ok(None);
    };
    // With the checkpoint as its own base, git checks only that the commit is there.
    let trusted_base = if depth == Depth::Full {
        None
    } else {
        Some(checkpoint)
    };
    if has_all_objects(db, checkpoint, trusted_base)? {
        Ok(Some(checkpoint))
    } else {
        Ok(None)
    }
}

/// Removes each fetched ref that reaches a missing object. Git trusts what its refs reach, and
/// would not fetch the object again.
fn remove_broken_incoming_refs(
    db: &Database,
    repo: &Repo,
    trusted_base: Option<Oid>,
) -> Result<()> {
    for path in db.incoming_ref_files() {
        let ref_name = path.strip_prefix(db.project.repo_dir())?.to_string_lossy();
        let is_whole = match repo.git.refname_to_id(&ref_name) {
            Ok(commit) => has_all_objects(db, commit, trusted_base)?,
            Err(_) => false,
        };
        if !is_whole {
            files::remove(&path)?;
        }
    }
    Ok(())
}

/// Gathers the events that the index may lack, from a damaged branch and from `.agent-mail/`.
fn salvage(db: &Database, repo: &Repo) -> Result<Vec<SignedEvent>> {
    let index = db.index()?;
    let trust = db.keys.trust()?;
    let mut verifier = Verifier::default();
    let mut salvaged = salvage_from_branch(repo, &index, &mut verifier);

    for path in files::walk(&db.project.folder().join("events")) {
        // Only our own events are taken. Other files there may have come with a stranger's branch.
        if let Ok(file) = fs::File::open(path)
            && let Ok(bytes) = files::read_up_to(file, limits::EVENT)
            && let Ok(signed) = verifier.open(bytes)
            && let Ok(event) = &signed.event
            && trust.own.contains(&event.head.machine)
        {
            salvaged.push(signed);
        }
    }
    Ok(salvaged)
}

/// The valid events that the index lacks, in whatever can still be read of the head's tree.
fn salvage_from_branch(repo: &Repo, index: &Index, verifier: &mut Verifier) -> Vec<SignedEvent> {
    let mut to_visit = Vec::new();
    if let Ok(head) = repo.head()
        && let Ok(tree) = repo.tree_of(head)
    {
        to_visit.push(tree.id());
    }

    let mut salvaged = Vec::new();
    while let Some(object) = to_visit.pop() {
        if let Ok(tree) = repo.git.find_tree(object) {
            to_visit.extend(tree.iter().map(|entry| entry.id()));
        } else if let Ok(bytes) = repo.read(object)
            && !index.has(&Id::of(&bytes)).unwrap_or(false)
            && let Ok(signed) = verifier.open(bytes)
        {
            salvaged.push(signed);
        }
    }
    salvaged
}
