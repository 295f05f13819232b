//! Pending mail as plain files, so that a hook needs no index.
//!
//! Each name has a folder in `local/inbox/`, with one file for each pending message. A file's name
//! holds the whole [`Entry`], so a listing is enough to choose what to deliver. What this machine
//! remembers about delivering to a name is in `local/desks/`.
//!
//! Inboxes are derived from the index and written without fsync. So they are in doubt after every
//! start of the machine, until the store has been healed.

use std::collections::HashSet;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::attachments::Attachments;
use super::damage::Damage;
use crate::files::{self, Survive};
use crate::model::{Author, Entry, Message, Name, Priority, Signal, Time};
use crate::rules::pause::StandingSignals;
use crate::{limits, platform, text};

const INBOXES_FOLDER: &str = "inbox";
const STATES_FOLDER: &str = "desks";
const STANDING_SIGNAL_FILE: &str = "everyone.json";

/// Lists the boots in which the store was last known to be whole. The file lies among the inboxes,
/// so that deleting the inboxes requests healing too.
const HEALED_BOOTS_FILE: &str = "inbox/.boot";

/// One block of the usual file systems.
const SMALL_FOLDER_BYTES: u64 = 4096;

/// The priorities in the order of delivery. A file's name starts with an index into this list.
const PRIORITIES: [Priority; 4] = [
    Priority::Urgent,
    Priority::High,
    Priority::Normal,
    Priority::Low,
];
const SIGNALS: [Signal; 3] = [Signal::Pause, Signal::Resume, Signal::Abort];

pub struct Inboxes {
    local: PathBuf,
    damage: Damage,
}

impl Inboxes {
    pub(super) fn at(local: &Path) -> Self {
        Self {
            local: local.to_owned(),
            damage: Damage::at(local),
        }
    }

    fn dir(&self, name: &Name) -> PathBuf {
        self.local.join(INBOXES_FOLDER).join(name.as_str())
    }

    fn entry_file(&self, name: &Name, entry: &Entry) -> PathBuf {
        self.dir(name).join(file_name(entry))
    }

    /// The names for which mail may be waiting, whether or not they have joined.
    pub fn names(&self) -> Result<Vec<Name>> {
        let mut names = self.names_in(INBOXES_FOLDER)?;
        names.retain(|name| self.may_have_mail(name));
        Ok(names)
    }

    pub fn names_with_state(&self) -> Result<Vec<Name>> {
        self.names_in(STATES_FOLDER)
    }

    fn names_in(&self, folder: &str) -> Result<Vec<Name>> {
        let file_names = files::list(&self.local.join(folder))?;
        let names = file_names
            .into_iter()
            .filter_map(|file_name| Name::try_from(file_name).ok());
        Ok(names.collect())
    }

    /// Returns false only if no mail waits. This reads only the start of a long backlog.
    pub fn may_have_mail(&self, name: &Name) -> bool {
        match fs::read_dir(self.dir(name)) {
            Ok(mut listing) => listing.next().is_some(),
            Err(error) => error.kind() != ErrorKind::NotFound,
        }
    }

    /// The mail that waits for a name: highest priority first, then oldest first.
    pub fn entries(&self, name: &Name) -> Result<Vec<Entry>> {
        let file_names = files::list(&self.dir(name))?;
        Ok(parse_in_delivery_order(file_names))
    }

    /// The signals among [`Self::entries`]. Every send asks for these, so the rest of a backlog is
    /// neither parsed nor sorted.
    pub fn signals(&self, name: &Name) -> Result<Vec<Entry>> {
        let mut file_names = files::list(&self.dir(name))?;
        file_names.retain(|file_name| is_signal_file(file_name));
        Ok(parse_in_delivery_order(file_names))
    }

    pub(super) fn has(&self, name: &Name, message: &Message) -> bool {
        self.entry_file(name, &Entry::of(message)).exists()
    }

    /// Reads an entry's message. Returns `None` if the entry has just been withdrawn, or its file
    /// is torn. A torn file is set aside, and healing is requested.
    pub fn read(&self, name: &Name, entry: &Entry) -> Result<Option<Message>> {
        let path = self.entry_file(name, entry);
        let Some(bytes) = files::read(&path)? else {
            return Ok(None);
        };

        match serde_json::from_slice(&bytes) {
            Ok(mut message) => {
                Attachments::at(&self.local).fill_in_paths(&mut message);
                Ok(Some(message))
            }
            Err(error) => {
                self.request_healing()?;
                let reason = format!("it is not an inbox entry: {error}");
                self.damage.set_aside(&path, &reason)?;
                Ok(None)
            }
        }
    }

    /// Puts a message in the name's inbox, or updates it there. Returns whether the entry is new.
    pub(super) fn put(&self, name: &Name, message: &Message) -> Result<bool> {
        let path = self.entry_file(name, &Entry::of(message));
        let bytes = serde_json::to_vec(&inbox_copy(name, message))?;

        let existing = files::read(&path)?;
        if existing.as_ref() != Some(&bytes) {
            files::write(&path, &bytes, Survive::Kill)?;
        }
        Ok(existing.is_none())
    }

    pub fn remove<'a>(
        &self,
        name: &Name,
        entries: impl IntoIterator<Item = &'a Entry>,
    ) -> Result<()> {
        let folder = self.dir(name);
        let mut has_removed = false;
        for entry in entries {
            has_removed |= files::remove(&folder.join(file_name(entry)))?;
        }

        // ext4 never shrinks a folder, so listing one that was once large stays slow. A small folder
        // is kept, since removing it and making it again would slow every message.
        if has_removed && files::size(&folder) > SMALL_FOLDER_BYTES {
            let _ = fs::remove_dir(folder);
        }
        Ok(())
    }

    /// Removes every file in the inbox except those of `wanted`. Returns the removed entries.
    pub(super) fn keep_only(&self, name: &Name, wanted: &[Entry]) -> Result<Vec<Entry>> {
        let wanted: HashSet<String> = wanted.iter().map(file_name).collect();
        let folder = self.dir(name);

        let mut removed = Vec::new();
        for file_name in files::list(&folder)? {
            if wanted.contains(&file_name) {
                continue;
            }
            files::remove(&folder.join(&file_name))?;
            if let Some(entry) = parse_file_name(&file_name) {
                removed.push(entry);
            }
        }

        let _ = fs::remove_dir(folder);
        Ok(removed)
    }

    /// Removes the state of a name that will not be used again, and its folder if no mail waits.
    pub fn forget(&self, name: &Name) -> Result<()> {
        files::remove(&self.state_file(name))?;
        let _ = fs::remove_dir(self.dir(name));
        Ok(())
    }

    pub fn state_file(&self, name: &Name) -> PathBuf {
        self.local.join(STATES_FOLDER).join(name.as_str())
    }

    /// What this machine remembers about delivering to the name.
    pub fn state<T: DeserializeOwned + Default>(&self, name: &Name) -> Result<T> {
        let state = files::read_json(&self.state_file(name))?;
        Ok(state.unwrap_or_default())
    }

    /// Saves the state. The default state has no file. The caller holds the inbox's lock.
    pub fn save_state<T: Serialize + Default + PartialEq>(
        &self,
        name: &Name,
        state: &T,
        survive: Survive,
    ) -> Result<()> {
        let path = self.state_file(name);
        if *state == T::default() {
            files::remove(&path)?;
            return Ok(());
        }
        files::write_json(&path, state, survive)
    }

    /// The pauses and resumes that bind names whether or not those find them in their inboxes.
    pub fn standing_signals(&self) -> Result<StandingSignals> {
        let saved = files::read_json(&self.local.join(STANDING_SIGNAL_FILE))?;
        Ok(saved.unwrap_or_default())
    }

    pub(super) fn save_standing_signals(&self, standing: &StandingSignals) -> Result<()> {
        let path = self.local.join(STANDING_SIGNAL_FILE);
        if standing.is_empty() {
            files::remove(&path)?;
            return Ok(());
        }
        files::write_json(&path, standing, Survive::PowerCut)
    }

    fn healed_boots_file(&self) -> PathBuf {
        self.local.join(HEALED_BOOTS_FILE)
    }

    /// Whether healing was requested, or the machine has started since the last healing.
    pub fn need_healing(&self) -> bool {
        let this_boot = platform::boot_id();
        let Ok(healed_boots) = fs::read_to_string(self.healed_boots_file()) else {
            return true;
        };

        // In a sandbox that hides the boot's id we cannot tell, and leave it to the hooks outside.
        if this_boot.is_empty() {
            return false;
        }
        !healed_boots.lines().any(|boot| boot == this_boot)
    }

    pub(super) fn request_healing(&self) -> Result<()> {
        files::remove(&self.healed_boots_file())?;
        Ok(())
    }

    /// The ids of the boots in which the store was last healed, one to a line, latest first.
    pub(super) fn healed_in(&self) -> String {
        fs::read_to_string(self.healed_boots_file()).unwrap_or_default()
    }

    /// Records that the store was healed in this boot. `earlier_boots` is what
    /// [`Self::healed_boots`] returned before the healing.
    pub(super) fn mark_healed(&self, earlier_boots: &str) -> Result<()> {
        let this_boot = platform::boot_id();
        let mut boots = vec![this_boot];

        // The latest other boot stays listed, since a container may have a boot id of its own.
        if let Some(other_boot) = earlier_boots.lines().find(|boot| *boot != this_boot) {
            boots.push(other_boot);
        }

        files::write(
            &self.healed_boots_file(),
            boots.join("\n").as_bytes(),
            Survive::Kill,
        )
    }
}

/// The form in which an inbox stores a message: addressed to that name alone, and with no more of
/// the body than one hook output can hold. If the body is cut, its end is stored too.
fn inbox_copy(name: &Name, message: &Message) -> Message {
    const LINE_ENDS: [char; 2] = ['\n', '\r'];

    let mut copy = message.truncated(limits::HOOK_OUTPUT, 3 * limits::HOOK_OUTPUT);
    copy.to = vec![name.clone()];

    let cut_off = message.body[copy.body.len()..].trim_end_matches(LINE_ENDS);
    copy.end = if cut_off.is_empty() {
        None
    } else {
        let body = message.body.trim_end_matches(LINE_ENDS);
        Some(text::tail(body, limits::HOOK_OUTPUT / 2).to_owned())
    };
    copy
}

/// Encodes an entry as `<rank>-<clock>-<id>-<expiry>-<kind>`, which sorts in the order of delivery.
/// An expiry of zero means never. The kind is the signal, or else the kind of author.
fn file_name(entry: &Entry) -> String {
    let rank = PRIORITIES
        .iter()
        .position(|priority| *priority == entry.priority)
        .unwrap_or(0);
    let expiry = match entry.expires {
        Some(time) => time.millis().max(1),
        None => 0,
    };
    let kind = match entry.signal {
        Some(signal) => signal.as_str(),
        None => entry.by.as_str(),
    };
    format!("{rank}-{:016x}-{}-{expiry:x}-{kind}", entry.clock, entry.id)
}

fn parse_file_name(file_name: &str) -> Option<Entry> {
    let mut parts = file_name.split('-');
    let rank: usize = parts.next()?.parse().ok()?;
    let clock = i64::from_str_radix(parts.next()?, 16).ok()?;
    let id = parts.next()?.parse().ok()?;
    let expiry = i64::from_str_radix(parts.next()?, 16).ok()?;
    let kind = parts.next()?;

    let priority = *PRIORITIES.get(rank)?;
    let signal = SIGNALS.into_iter().find(|signal| signal.as_str() == kind);
    let by = [Author::Person, Author::System]
        .into_iter()
        .find(|author| author.as_str() == kind)
        .unwrap_or(Author::Agent);
    let expires = if expiry > 0 {
        Some(Time::from_millis(expiry))
    } else {
        None
    };

    Some(Entry {
        id,
        priority,
        clock,
        signal,
        by,
        expires,
    })
}

fn parse_in_delivery_order(mut file_names: Vec<String>) -> Vec<Entry> {
    file_names.sort_unstable();
    file_names
        .iter()
        .filter_map(|file_name| parse_file_name(file_name))
        .collect()
}

fn is_signal_file(file_name: &str) -> bool {
    SIGNALS
        .iter()
        .any(|signal| file_name.ends_with(signal.as_str()))
}
