//! The remote location to which the user chose to send mail.
//!
//! A remote's name can come to mean another repository, so the chosen URLs are remembered, and
//! [`chosen_remote`] refuses a remote that has changed. A change in our own settings is the user's
//! choice, and is followed. The location that was left is remembered until it has a redirect.

use std::path::PathBuf;

use anyhow::{Error, Result};
use serde::{Deserialize, Serialize};

use super::remote::{Remote, SEALED_SUFFIX};
use super::sharing::Sharing;
use super::{failure, project, urls};
use crate::error::ErrorKind;
use crate::files::{self, Survive};
use crate::settings::{self, Source};
use crate::store::Store;

/// Writing a redirect is given up in the end, because the old location may be gone for good.
const MAX_REDIRECT_TRIES: u32 = 5;

/// Only the user may read the record, because a URL can hold a token.
const RECORD_MODE: u32 = 0o600;

/// A mail branch on a remote, with the URLs that the remote had when it was chosen.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct RemoteLocation {
    #[serde(rename = "given")]
    name_or_url: String,
    branch: String,
    #[serde(rename = "fetch")]
    fetch_url: String,
    #[serde(rename = "push")]
    push_url: String,
}

impl RemoteLocation {
    pub(super) fn of(remote: &Remote) -> Self {
        Self {
            name_or_url: remote.name_or_url.clone(),
            branch: remote.branch.clone(),
            fetch_url: remote.fetch_url().to_owned(),
            push_url: remote.push_url().to_owned(),
        }
    }

    pub(super) fn is_fetched_by(&self, remote: &Remote) -> bool {
        self.branch == remote.branch
            && remote.is_same_repository(&self.fetch_url, remote.fetch_url())
    }

    pub(super) fn is_pushed_to_by(&self, remote: &Remote) -> bool {
        remote.is_same_repository(&self.push_url, remote.push_url())
    }

    pub(super) fn is_sealed(&self) -> bool {
        self.branch.ends_with(SEALED_SUFFIX)
    }

    /// `refs/heads/agent-mail on URL`.
    pub fn shown(&self) -> String {
        format!("{} on {}", self.branch, urls::display(&self.fetch_url))
    }

    /// A remote that reaches this location. The project's name for the URL is used if there still
    /// is one, because a named remote may have settings of its own.
    pub(super) fn read_remote<'a>(&self, sharing: Sharing<'a>) -> Result<Remote<'a>> {
        let mut remote = Remote::read(sharing, &self.fetch_url)?;
        if let Some(name) = remote.find_name_for(&self.fetch_url) {
            remote = Remote::read(sharing, name)?;
        }
        remote.branch = self.branch.clone();
        remote.is_sealed &= self.is_sealed();
        Ok(remote)
    }
}

#[derive(Serialize, Deserialize)]
struct Record {
    chosen: RemoteLocation,
    /// Where mail was pushed before, until a redirect has been written there.
    #[serde(rename = "left")]
    previous: Option<RemoteLocation>,
    #[serde(default, rename = "tries")]
    redirect_tries: u32,
}

impl Record {
    fn new(chosen: RemoteLocation, previous: Option<RemoteLocation>) -> Self {
        Self {
            chosen,
            previous,
            redirect_tries: 0,
        }
    }

    /// The record lies beside the settings, where a sandboxed agent cannot write.
    fn path(store: &Store) -> PathBuf {
        store.project.settings_dir().join("place.json")
    }

    fn load(store: &Store) -> Result<Option<Self>> {
        files::read_json(&Self::path(store))
    }

    fn save(&self, store: &Store) -> Result<()> {
        let json = serde_json::to_vec(self)?;
        files::write_with_mode(&Self::path(store), &json, Survive::PowerCut, RECORD_MODE)
    }
}

/// The remote that mail is shared through. Fails if git's settings have changed where it leads.
pub fn chosen_remote(sharing: Sharing<'_>) -> Result<Remote<'_>> {
    let Some(name_or_url) = &sharing.settings.sync_remote else {
        return Err(ErrorKind::NotFound.error(
            "this project's mail is not shared",
            "`msg init --remote origin` shares it",
        ));
    };
    let remote = Remote::read(sharing, name_or_url)?;
    check_against_record(&remote)?;
    remote.ensure_exists()?;

    // A process that may not write leaves the mark to the next one.
    let _ = project::follow_remote(&remote);
    Ok(remote)
}

fn check_against_record(remote: &Remote) -> Result<()> {
    let Some(Record { chosen, .. }) = Record::load(remote.sharing.db)? else {
        return follow_settings(remote);
    };
    if chosen.branch == remote.sealed_branch() {
        return Err(ErrorKind::Refused.error(
            "this project's mail is encrypted, but this clone has lost its note of that, so \
             nothing is exchanged",
            "`msg init --encrypt` joins again",
        ));
    }
    if chosen.name_or_url != remote.name_or_url {
        return follow_settings(remote);
    }
    if let Some(change) = describe_url_change(&chosen, remote) {
        return Err(url_changed_error(&chosen, remote, &change));
    }
    if chosen.branch != remote.branch {
        return follow_settings(remote);
    }
    Ok(())
}

/// Records the remote that our own settings name as the user's choice.
fn follow_settings(remote: &Remote) -> Result<()> {
    if are_settings_outdated(remote.sharing) {
        return Err(ErrorKind::Refused.error(
            "the mail's remote or branch was changed while this was running",
            "nothing is lost; `msg sync` uses the new one",
        ));
    }
    if remote.exists() {
        // A sandboxed command cannot write the record, and leaves that to the next command.
        let _ = choose(remote);
    }
    Ok(())
}

/// Whether the user has named another location since this process read its settings. Following
/// the old settings would undo that move.
fn are_settings_outdated(sharing: Sharing) -> bool {
    let on_disk = settings::file::load(None, Some(&sharing.db.project.settings_file()));
    ["sync.remote", "sync.branch"].into_iter().any(|key| {
        let saved = on_disk.lookup(key);
        let in_use = sharing.settings.lookup(key);
        saved.source == Source::Clone && saved.value != in_use.value
    })
}

/// Says how the remote has come to lead elsewhere than `chosen`. `None` if it has not.
fn describe_url_change(chosen: &RemoteLocation, remote: &Remote) -> Option<String> {
    let name = remote.shown();
    if !remote.exists() {
        return Some(format!("there is no remote named {name} any more"));
    }
    if !remote.is_same_repository(&chosen.fetch_url, remote.fetch_url()) {
        return Some(format!("{name} is now {}", remote.shown_url()));
    }

    let push_url = remote.push_url();
    if !remote.is_same_repository(&chosen.push_url, push_url) && remote.pushes_elsewhere() {
        let push_url = urls::display(push_url);
        return Some(format!("pushes to {name} now go to {push_url}"));
    }
    None
}

fn url_changed_error(chosen: &RemoteLocation, remote: &Remote, change: &str) -> Error {
    let chosen_url = urls::display(&chosen.fetch_url);
    let way_to_stay = match remote.find_name_for(&chosen.fetch_url) {
        Some(name) if name != remote.name_or_url => urls::display(name),
        _ => chosen_url.clone(),
    };

    let mut hint = format!("`msg init --remote {way_to_stay}` keeps it where it is");
    if remote.exists() {
        let name = remote.shown();
        hint += &format!(", and `msg init --remote {name}` sends it all to the new place");
    }
    ErrorKind::Refused.error(
        format!("mail is shared through {chosen_url}, but {change}, so nothing is exchanged"),
        hint,
    )
}

/// Records the remote as the user's choice. If that is a move away from a location to which mail
/// was pushed, returns that location.
pub fn choose(remote: &Remote) -> Result<Option<RemoteLocation>> {
    let db = remote.sharing.db;
    let chosen = RemoteLocation::of(remote);
    let Some(mut record) = Record::load(db)? else {
        Record::new(chosen, None).save(db)?;
        return Ok(None);
    };

    if record.chosen.is_fetched_by(remote) {
        if record.chosen != chosen {
            record.chosen = chosen;
            record.save(db)?;
        }
        return Ok(None);
    }

    let was_pushed_to =
        db.pushed()?.has_mail_branch()? && remote.sharing.settings.pushes_mail_branch();
    let previous = if was_pushed_to {
        Some(record.chosen)
    } else {
        record.previous
    };
    let previous = previous.filter(|location| !location.is_fetched_by(remote));

    db.pushed()?.forget_remote()?;
    failure::clear(db)?;
    let record = Record::new(chosen, previous);
    record.save(db)?;
    Ok(record.previous)
}

/// Whether the chosen location holds encrypted mail.
pub(super) fn is_sealed(store: &Store) -> Result<bool> {
    let record = Record::load(store)?;
    Ok(record.is_some_and(|record| record.chosen.is_sealed()))
}

/// Whether the location is the one that the user has chosen.
pub(super) fn is_chosen(store: &Store, location: &RemoteLocation) -> Result<bool> {
    let Some(Record { chosen, .. }) = Record::load(store)? else {
        return Ok(false);
    };
    let base = &store.project.main;
    Ok(chosen.branch == location.branch
        && urls::is_same_repository(base, &chosen.fetch_url, &location.fetch_url))
}

/// Returns the location that still needs a redirect, and counts one try at writing it. After the
/// first try, only a sync that the user asked for tries again.
pub fn location_awaiting_redirect(
    store: &Store,
    user_asked: bool,
) -> Result<Option<RemoteLocation>> {
    let Some(mut record) = Record::load(store)? else {
        return Ok(None);
    };
    let max_tries = if user_asked { MAX_REDIRECT_TRIES } else { 1 };
    if record.previous.is_none() || record.redirect_tries >= max_tries {
        return Ok(None);
    }

    record.redirect_tries += 1;
    record.save(store)?;
    Ok(record.previous)
}

/// Records that the previous location needs no redirect any more.
pub fn record_redirect_done(store: &Store) -> Result<()> {
    let Some(mut record) = Record::load(store)? else {
        return Ok(());
    };
    record.previous = None;
    record.save(store)
}

/// Forgets the chosen location and all that was known about it, for when sharing ends.
pub fn forget(sharing: Sharing) -> Result<()> {
    let had_record = files::remove(&Record::path(sharing.db))?;
    if had_record {
        sharing.db.pushed()?.forget_remote()?;
    }
    failure::clear(sharing.db)
}
