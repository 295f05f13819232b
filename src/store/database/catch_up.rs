//! Committing events, and folding whatever the branch has that the index lacks.

use std::sync::mpsc;

use anyhow::{Result, anyhow};
use git2::Oid;

use super::Database;
use super::fold::fold;
use super::ingest::Ingest;
use crate::format::SignedEvent;
use crate::model::Id;
use crate::store::history::commit::Committer;
use crate::store::history::objects::ObjectId;
use crate::store::history::repo::{Repo, plain_head, set_head};
use crate::store::index;

/// Whether the signatures of the events that the index lacks have just been checked.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Checked {
    Yes,
    No,
}

pub(super) fn commit_and_fold(
    db: &Database,
    events: &[&SignedEvent],
    checked: Checked,
) -> Result<()> {
    let dir = db.project.repo_dir();
    let plain = plain_head(&dir)?;
    let before = plain.map_or_else(|| Repo::open(&dir)?.head().map(ObjectId::from), Ok)?;
    let mut committer = Committer::on(&dir, before, (db.clock)());
    for (done, signed) in events.iter().enumerate() {
        if !db.index()?.is_purged(&signed.id)? {
            committer.append(signed)?;
        }
        db.progress("committing", done);
    }
    let head = committer.finish()?;
    if plain != Some(head) {
        set_head(&dir, head)?;
    }
    if db.index()?.meta("head")? != Some(before.to_string()) {
        return catch_up(db, &Repo::open(&dir)?, checked);
    }
    fold(db, head, |index, changes| {
        events
            .iter()
            .try_for_each(|signed| index::fold::add(index, signed, changes))
    })
}

/// Old mail can arrive late, so this compares trees and follows no cursor.
pub(super) fn catch_up(db: &Database, repo: &Repo, checked: Checked) -> Result<()> {
    let folded = db
        .index()?
        .meta::<String>("head")?
        .and_then(|commit| commit.parse().ok());
    let (head, mut done) = (repo.head()?, 0);
    let ingest = (checked == Checked::No)
        .then(|| Ingest::new(db))
        .transpose()?;
    fold(db, head.into(), |index, changes| {
        let mut take = |signed: SignedEvent| {
            done += 1;
            db.progress("indexing", done);
            index::fold::add(index, &signed, changes)
        };
        if index.last_seq()? > 0 {
            return read_new(
                repo,
                (folded, head),
                ingest,
                |id| index.has(id).unwrap_or(false),
                take,
            );
        }
        // A rebuild takes everything, so one thread can read git while this one writes the index.
        index.prepare_for_bulk()?;
        let ((queue, found), dir) = (mpsc::sync_channel(16), &repo.dir);
        let pass_on = move |it| {
            queue
                .send(it)
                .map_err(|_| anyhow!("the index takes no more"))
        };
        std::thread::scope(|scope| {
            let reader = scope.spawn(move || {
                read_new(
                    &Repo::open(dir)?,
                    (folded, head),
                    ingest,
                    |_| false,
                    pass_on,
                )
            });
            found.into_iter().try_for_each(&mut take)?;
            reader
                .join()
                .map_err(|_| anyhow!("reading the branch panicked"))?
        })
    })
}

fn read_new(
    repo: &Repo,
    (folded, head): (Option<Oid>, Oid),
    mut ingest: Option<Ingest>,
    is_known: impl Fn(&Id) -> bool,
    mut take: impl FnMut(SignedEvent) -> Result<()>,
) -> Result<()> {
    let folded = folded.and_then(|commit| repo.tree_of(commit).ok());
    repo.added(
        folded.as_ref(),
        &repo.tree_of(head)?,
        "",
        &mut |path, entry| {
            let is_purged = |id: &Id| {
                ingest
                    .as_ref()
                    .is_some_and(|ingest| ingest.purged.contains(id))
            };
            if Id::in_path(path).is_some_and(|id| is_known(&id) || is_purged(&id)) {
                return Ok(());
            }
            let Some(ingest) = &mut ingest else {
                // A file that is no event was noted when it came in.
                return match repo.read(entry.id()).and_then(SignedEvent::parse) {
                    Err(error) if !error.is::<git2::Error>() => Ok(()),
                    read => take(read?),
                };
            };
            match ingest.admit_entry(repo, path, entry) {
                Err(why) if !why.is::<git2::Error>() => {
                    ingest.pass_over(path, &entry.id().to_string(), &why)
                }
                admitted => take(admitted?),
            }
        },
    )
}
