//! Putting the store right after a power cut or other damage.
//!
//! Git's newest objects, the inboxes and the end of the index are written without fsync. So after
//! every start of the machine, and after any failure to commit, they are checked against the spool.

use std::fs;

use anyhow::Result;
use git2::Oid;

use super::catch_up::{Checked, commit_and_fold};
use super::checkpoint::checkpoint;
use super::union::union;
use super::{Database, filing};
use crate::files::{self, Survive};
use crate::format::{SignedEvent, Verifier};
use crate::git::Git;
use crate::model::Id;
use crate::store::Job;
use crate::store::history::commit::{commit_tree, root};
use crate::store::history::packs::pack_files;
use crate::store::history::repo::{Repo, set_head};
use crate::store::history::shortcuts::drop_shortcuts;
use crate::store::history::{Source, raw_pack};
use crate::store::index::{Changes, Pushed, is_corrupt};
use crate::{limits, text};

/// The index's note of the tracking ref's commit that was merged last.
pub(super) const MERGED_PULL: &str = "remote pulled";

pub(super) fn heal_locked(db: &Database, thorough: bool) -> Result<Vec<String>> {
    let healed_in = db.inboxes.healed_in();
    // If we die half-way, the next process starts again.
    db.inboxes.ask_for_healing()?;
    let mut mended = Vec::new();
    let had_repo = db.project.repo_dir().exists();
    Repo::make(&db.project.repo_dir())?;
    drop_shortcuts(db);
    if db
        .index()
        .and_then(|index| index.check())
        .is_err_and(|error| is_corrupt(&error))
    {
        db.discard_index()?;
        mended.push("rebuilt the damaged index".to_owned());
    }
    let is_new = !had_repo && db.index()?.last_seq()? == 0;
    match set_aside_bad_objects(db, thorough)? {
        0 => {}
        bad => mended.push(format!(
            "set aside {}",
            text::count(bad, "damaged git file")
        )),
    }
    let repo = db.repo()?;
    let checkpoint = checkpoint(db)?.filter(|_| !thorough);
    let mut spare = db
        .spool
        .read_kept()?
        .into_iter()
        .map(|(_, signed)| signed)
        .collect::<Vec<_>>();
    let is_whole = match repo.head() {
        Ok(head) => is_connected(db, head, checkpoint)?,
        Err(_) => false,
    };
    if !is_whole {
        spare.extend(salvage(db, &repo)?);

        rewind(db, &repo, thorough)?;
        mended.extend(
            (!is_new).then(|| "rebuilt the mail branch from the copies that survived".to_owned()),
        );
    }
    if !is_new {
        drop_broken_incoming(db, &repo, checkpoint)?;
    }
    if thorough && drop_invalid_files(db, &repo)? {
        mended.push("took files that are not valid events off the mail branch".to_owned());
    }
    if thorough || db.index()?.meta("head")? != Some(repo.head()?.to_string()) {
        spare.extend(only_in_the_index(db, &repo)?);
    }

    // A crash may have lost imported events, so the stamps are emptied and the last pull is imported again.
    if db.pull_stamps().exists() {
        files::write(&db.pull_stamps(), b"", Survive::Kill)?;
    }
    db.index()?.set_meta(MERGED_PULL, "")?;
    spare.sort_by_key(|signed| signed.time);
    commit_and_fold(db, &spare.iter().collect::<Vec<_>>(), Checked::No)?;
    let index = db.index()?;
    filing::file_reservations(db, &index, &mut Changes::default())?;
    filing::file_attachments(db, &index, None)?;
    filing::refile_all(db, &index)?
        .iter()
        .for_each(|name| db.bells.ring(name));
    if !is_new {
        // Mail must not wait for a checkout that is out of reach, as it can be from a sandbox.
        if let Err(error) = db.mirror.drop_torn() {
            db.failures.log("healing", &format!("{error:#}"));
        }
        db.jobs.ask_for(Job::Mirror)?;
    }
    db.inboxes.mark_healed(&healed_in)?;
    Ok(mended)
}

/// Commits our own tree without what a merge would not have taken. Returns whether there was any.
fn drop_invalid_files(db: &Database, repo: &Repo) -> Result<bool> {
    let head = repo.head()?;
    let tree = repo.tree_of(head)?;
    let clean = union(db, repo, None, &tree, Source::Remote)?
        .tree
        .map_or_else(|| repo.git.treebuilder(None)?.write(), Ok)?;
    if clean != tree.id() {
        set_head(
            &repo.dir,
            commit_tree(
                repo,
                clean,
                &[head],
                "drop what is not mail\n",
                (db.clock)(),
            )?,
        )?;
    }
    Ok(clean != tree.id())
}

/// The index holds every event's bytes, so it gives back what the branch has lost.
fn only_in_the_index(db: &Database, repo: &Repo) -> Result<Vec<SignedEvent>> {
    let (tree, mut verifier) = (repo.tree_of(repo.head()?)?, Verifier::default());
    let (mut found, mut is_damaged) = (Vec::new(), false);
    let scanned = db.index()?.each_event_after(0, |signed| {
        if !repo.contains(&tree, &signed.path())? {
            // SQLite has no checksums, and a flipped bit must not enter history as a new event.
            match verifier.open(signed.bytes) {
                Ok(signed) => found.push(signed),
                Err(_) => is_damaged = true,
            }
        }
        Ok(())
    });
    match scanned {
        Err(error)
            if error.is::<git2::Error>()
                || (error.is::<rusqlite::Error>() && !is_corrupt(&error)) =>
        {
            return Err(error);
        }
        Ok(()) if !is_damaged => {}
        _ => {
            // These have no other copy, so they must be safe before the index goes.
            found
                .iter()
                .try_for_each(|signed| db.spool.add(signed, Survive::PowerCut))?;
            db.discard_index()?;
        }
    }
    Ok(found)
}

/// Git takes a torn file for a written one, so bad ones must go before any commit.
fn set_aside_bad_objects(db: &Database, packs_too: bool) -> Result<usize> {
    let (objects, aside) = (
        db.project.repo_dir().join("objects"),
        db.damage.objects_dir(),
    );
    let mut bad = Vec::new();
    for path in db.packs().indexes()? {
        let is_whole = match raw_pack::is_raw(&path) {
            // A repack may be removing it just now.
            true => raw_pack::is_whole(&path)? || !path.exists(),
            false => {
                !packs_too
                    || Git::bare(&db.project.repo_dir())
                        .arg("verify-pack")
                        .arg(&path)
                        .try_run()?
                        .ok
            }
        };
        if !is_whole {
            bad.extend(pack_files(&path).into_iter().filter(|path| path.exists()));
        }
    }
    let loose = git2::Odb::new()?;
    loose.add_disk_alternate(&objects.to_string_lossy())?;
    for (id, path) in db.packs().loose_objects()? {
        let is_huge = loose
            .read_header(id)
            .is_ok_and(|(size, _)| size > limits::TREE);
        if !is_huge && loose.read(id).is_err() && path.exists() {
            bad.push(path);
        }
    }
    for path in &bad {
        files::relocate(path, &aside.join(path.strip_prefix(&objects)?))?;
    }
    Ok(bad.len())
}

/// Whether every object between `base` and `commit` is there.
fn is_connected(db: &Database, commit: Oid, base: Option<Oid>) -> Result<bool> {
    let git = Git::bare(&db.project.repo_dir()).args([
        "rev-list",
        "--objects",
        "--quiet",
        &commit.to_string(),
    ]);
    Ok(git.args(base.map(|base| format!("^{base}"))).try_run()?.ok)
}

/// Moves the branch back to the last commit that is known to be whole.
fn rewind(db: &Database, repo: &Repo, thorough: bool) -> Result<()> {
    let safe = match checkpoint(db)? {
        Some(commit) if is_connected(db, commit, Some(commit).filter(|_| !thorough))? => commit,
        _ => {
            files::remove(&db.local("checkpoint"))?;
            root(repo)?
        }
    };
    set_head(&repo.dir, safe)?;
    let index = db.index()?;
    index.set_meta("head", "")?;
    Pushed(&*index).forget_remote()
}

/// Git trusts what its refs reach, and would not fetch a missing object again.
fn drop_broken_incoming(db: &Database, repo: &Repo, checkpoint: Option<Oid>) -> Result<()> {
    for path in files::walk(&db.project.repo_dir().join("refs/incoming")) {
        let name = path
            .strip_prefix(db.project.repo_dir())?
            .to_string_lossy()
            .into_owned();
        if !repo
            .git
            .refname_to_id(&name)
            .map_or(Ok(false), |commit| is_connected(db, commit, checkpoint))?
        {
            files::remove(&path)?;
        }
    }
    Ok(())
}

/// Events that the index lacks: in what can be read of the branch, and our own in `.agent-mail/`.
fn salvage(db: &Database, repo: &Repo) -> Result<Vec<SignedEvent>> {
    let (index, trust, mut verifier) = (db.index()?, db.keys.trust()?, Verifier::default());
    let mut found = Vec::new();
    let mut open: Vec<Oid> = repo
        .head()
        .and_then(|head| Ok(repo.tree_of(head)?.id()))
        .into_iter()
        .collect();
    while let Some(id) = open.pop() {
        match repo.git.find_tree(id) {
            Ok(tree) => open.extend(tree.iter().map(|entry| entry.id())),
            Err(_) => {
                let unknown = repo
                    .read(id)
                    .ok()
                    .filter(|bytes| !index.has(&Id::of(bytes)).unwrap_or(false));
                found.extend(unknown.and_then(|bytes| verifier.open(bytes).ok()));
            }
        }
    }
    for path in files::walk(&db.project.folder().join("events")) {
        let bytes = fs::File::open(path).and_then(|file| files::read_up_to(file, limits::EVENT));
        // Others' files there may have come with a stranger's branch.
        let is_ours = |signed: &SignedEvent| {
            signed
                .event
                .as_ref()
                .is_ok_and(|event| trust.own.contains(&event.head.machine))
        };
        found.extend(
            bytes
                .ok()
                .and_then(|bytes| verifier.open(bytes).ok())
                .filter(is_ours),
        );
    }
    Ok(found)
}
