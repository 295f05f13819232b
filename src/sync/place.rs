//! Where the user chose to send mail. A remote's name can come to mean another place, so its URLs are remembered.

use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::sealed::SUFFIX;
use super::{Remote, Sharing, address};
use crate::error::FaultKind::Refused;
use crate::files::{self, Survive};
use crate::settings::{self, Source};
use crate::store::Store;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Place {
    given: String,
    branch: String,
    fetch: String,
    push: String,
}

#[derive(Serialize, Deserialize)]
struct Record {
    chosen: Place,
    /// Where mail was pushed before, until word of the move has been left there.
    left: Option<Place>,
    /// How often that has been tried.
    #[serde(default)]
    tries: u32,
}

/// The old place may be gone for good.
const MOST_TRIES: u32 = 5;

impl Place {
    fn of(remote: &Remote) -> Self {
        let (fetch, push) = (
            remote.fetch_url().to_owned(),
            remote.push_url().1.to_owned(),
        );
        Self {
            given: remote.given.clone(),
            branch: remote.branch.clone(),
            fetch,
            push,
        }
    }

    fn is_read_by(&self, remote: &Remote) -> bool {
        self.branch == remote.branch && remote.is_same(&self.fetch, remote.fetch_url())
    }

    /// `refs/heads/agent-mail on URL`.
    pub fn shown(&self) -> String {
        format!("{} on {}", self.branch, address::shown(&self.fetch))
    }

    /// By the project's name for it, if there still is one, since that may have settings.
    pub fn remote<'a>(&self, sharing: Sharing<'a>) -> Result<Remote<'a>> {
        let by_url = Remote::read(sharing, &self.fetch)?;
        let mut remote = by_url
            .name_for(&self.fetch)
            .map(|name| Remote::read(sharing, name))
            .unwrap_or(Ok(by_url))?;
        remote.branch = self.branch.clone();
        remote.is_sealed &= self.branch.ends_with(SUFFIX);
        Ok(remote)
    }
}

/// Beside the settings, where a sandboxed agent cannot write.
fn file(store: &Store) -> PathBuf {
    store.project.settings_dir().join("place.json")
}

fn load(store: &Store) -> Result<Option<Record>> {
    files::read_json(&file(store))
}

fn save(store: &Store, record: &Record) -> Result<()> {
    // A URL may hold a token.
    files::write_with_mode(
        &file(store),
        &serde_json::to_vec(record)?,
        Survive::PowerCut,
        0o600,
    )
}

pub(super) fn is_sealed(store: &Store) -> Result<bool> {
    Ok(load(store)?.is_some_and(|it| it.chosen.branch.ends_with(SUFFIX)))
}

/// Fails if git's settings have changed where mail would go. A change in our own settings is the user's choice.
pub(super) fn check(remote: &Remote) -> Result<()> {
    let chosen = load(remote.sharing.db)?.map(|record| record.chosen);
    // A sandboxed command cannot write the record, and leaves that to the next.
    let adopt = || {
        if is_outdated(remote.sharing) {
            let why = "the mail's remote or branch was changed while this was running";
            return Err(Refused.error(why, "nothing is lost; `msg sync` uses the new one"));
        }
        let _ = remote.exists().then(|| choose(remote));
        Ok(())
    };
    if chosen
        .as_ref()
        .is_some_and(|it| it.branch.strip_suffix(SUFFIX) == Some(&remote.branch))
    {
        let why = "this project's mail is encrypted, but this clone has lost its note of that, so nothing is exchanged";
        return Err(Refused.error(why, "`msg init --encrypt` joins again"));
    }
    let Some(chosen) = chosen.filter(|it| it.given == remote.given) else {
        return adopt();
    };
    let (name, push) = (remote.shown(), remote.push_url().1);
    let now = if !remote.exists() {
        format!("there is no remote named {name} any more")
    } else if !remote.is_same(&chosen.fetch, remote.fetch_url()) {
        format!("{name} is now {}", remote.shown_url())
    } else if !remote.is_same(&chosen.push, push) && remote.pushes_elsewhere() {
        format!("pushes to {name} now go to {}", address::shown(push))
    } else {
        return if chosen.branch == remote.branch {
            Ok(())
        } else {
            adopt()
        };
    };
    let old = address::shown(&chosen.fetch);
    let stay = remote
        .name_for(&chosen.fetch)
        .filter(|it| *it != remote.given)
        .map_or(old.clone(), address::shown);
    let switch = format!(", and `msg init --remote {name}` sends it all to the new place");
    let hint = format!(
        "`msg init --remote {stay}` keeps it where it is{}",
        if remote.exists() { &switch } else { "" }
    );
    Err(Refused.error(
        format!("mail is shared through {old}, but {now}, so nothing is exchanged"),
        hint,
    ))
}

/// Whether the user has named another place since these settings were read. Going by them would undo that move.
fn is_outdated(sharing: Sharing) -> bool {
    let now = settings::file::load(None, Some(&sharing.db.project.settings_file()));
    ["sync.remote", "sync.branch"].into_iter().any(|key| {
        let current = now.lookup(key);
        current.source == Source::Clone && current.value != sharing.settings.lookup(key).value
    })
}

/// Makes this the place. Returns the one that is left, if mail was pushed there.
pub fn choose(remote: &Remote) -> Result<Option<Place>> {
    let (db, chosen) = (remote.sharing.db, Place::of(remote));
    let Some(before) = load(db)? else {
        return save(
            db,
            &Record {
                chosen,
                left: None,
                tries: 0,
            },
        )
        .map(|()| None);
    };
    if before.chosen.is_read_by(remote) {
        let is_news = before.chosen != chosen;
        return if is_news {
            save(db, &Record { chosen, ..before }).map(|()| None)
        } else {
            Ok(None)
        };
    }
    let was_used = db.pushed()?.has_mail_branch()? && remote.sharing.settings.pushes_mail_branch();
    let left = was_used
        .then_some(before.chosen)
        .or(before.left)
        .filter(|left| !left.is_read_by(remote));
    db.pushed()?.forget_remote()?;
    super::trouble::clear(db)?;
    save(
        db,
        &Record {
            chosen,
            left: left.clone(),
            tries: 0,
        },
    )
    .map(|()| left)
}

/// The place that was left, if its users have yet to be told. After the first try, only a sync that `is_asked` for tries.
pub fn left_untold(store: &Store, is_asked: bool) -> Result<Option<Place>> {
    let is_due =
        |it: &Record| it.left.is_some() && it.tries < if is_asked { MOST_TRIES } else { 1 };
    let Some(record) = load(store)?.filter(is_due) else {
        return Ok(None);
    };
    let record = Record {
        tries: record.tries + 1,
        ..record
    };
    save(store, &record).map(|()| record.left)
}

pub fn note_told(store: &Store) -> Result<()> {
    load(store)?.map_or(Ok(()), |record| {
        save(
            store,
            &Record {
                left: None,
                ..record
            },
        )
    })
}

/// When sharing ends.
pub fn forget(sharing: Sharing) -> Result<()> {
    if files::remove(&file(sharing.db))? {
        sharing.db.pushed()?.forget_remote()?;
    }
    super::trouble::clear(sharing.db)
}
