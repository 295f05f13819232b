//! Pending mail as plain files, one folder a name, so that a hook needs no index.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::attachments::Attachments;
use super::damage::Damage;
use crate::files::{self, Survive};
use crate::model::{Author, Entry, Message, Name, Priority, Signal, Time};
use crate::{limits, platform, text};

const RANKS: [Priority; 4] = [
    Priority::Urgent,
    Priority::High,
    Priority::Normal,
    Priority::Low,
];
const SIGNALS: [Signal; 3] = [Signal::Pause, Signal::Resume, Signal::Abort];

/// Names the boot in which the store was last known to be whole. It lies among the inboxes, so
/// that deleting those asks for healing too.
const BOOT: &str = "inbox/.boot";

/// File names sort in the order of delivery.
fn file_name(entry: &Entry) -> String {
    let rank = RANKS
        .iter()
        .position(|rank| *rank == entry.priority)
        .unwrap_or(0);
    let expires = entry.expires.map_or(0, |time| time.millis().max(1));
    let kind = entry.signal.map_or(entry.by.as_str(), Signal::as_str);
    format!(
        "{rank}-{:016x}-{}-{expires:x}-{kind}",
        entry.clock, entry.id
    )
}

fn parse(file: &str) -> Option<Entry> {
    let mut parts = file.split('-');
    let priority = *RANKS.get(parts.next()?.parse::<usize>().ok()?)?;
    let clock = i64::from_str_radix(parts.next()?, 16).ok()?;
    let id = parts.next()?.parse().ok()?;
    let expires = i64::from_str_radix(parts.next()?, 16).ok()?;
    let kind = parts.next()?;
    let signal = SIGNALS.into_iter().find(|signal| signal.as_str() == kind);
    let by = [Author::Person, Author::System]
        .into_iter()
        .find(|by| by.as_str() == kind)
        .unwrap_or(Author::Agent);
    Some(Entry {
        id,
        priority,
        clock,
        signal,
        by,
        expires: (expires > 0).then(|| Time::from_millis(expires)),
    })
}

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
        self.local.join("inbox").join(name.as_str())
    }

    /// The names that mail may wait for, whether or not they have joined.
    pub fn names(&self) -> Result<Vec<Name>> {
        self.names_in("inbox")
    }

    pub fn names_with_state(&self) -> Result<Vec<Name>> {
        self.names_in("desks")
    }

    fn names_in(&self, folder: &str) -> Result<Vec<Name>> {
        Ok(files::list(&self.local.join(folder))?
            .into_iter()
            .filter_map(|name| Name::try_from(name).ok())
            .collect())
    }

    /// False when nothing waits. It costs one system call, however much does.
    pub fn may_have_mail(&self, name: &Name) -> bool {
        self.dir(name).exists()
    }

    /// What waits for a name: highest priority first, then oldest first.
    pub fn entries(&self, name: &Name) -> Result<Vec<Entry>> {
        self.entries_where(name, |_| true)
    }

    /// The signals among [`Self::entries`]. Every send asks, so the rest of a backlog is neither parsed nor sorted.
    pub fn signals(&self, name: &Name) -> Result<Vec<Entry>> {
        self.entries_where(name, |file| {
            SIGNALS.iter().any(|signal| file.ends_with(signal.as_str()))
        })
    }

    fn entries_where(
        &self,
        name: &Name,
        is_wanted: impl Fn(&String) -> bool,
    ) -> Result<Vec<Entry>> {
        let mut files = files::list(&self.dir(name))?;
        files.retain(is_wanted);
        files.sort_unstable();
        Ok(files.iter().filter_map(|file| parse(file)).collect())
    }

    /// Removes every file but those of `wanted`, and returns the entries among them.
    pub(super) fn keep_only(&self, name: &Name, wanted: &[Entry]) -> Result<Vec<Entry>> {
        let wanted: HashSet<String> = wanted.iter().map(file_name).collect();
        let stray: Vec<String> = files::list(&self.dir(name))?
            .into_iter()
            .filter(|it| !wanted.contains(it))
            .collect();
        stray
            .iter()
            .try_for_each(|file| files::remove(&self.dir(name).join(file)).map(drop))?;
        let _ = fs::remove_dir(self.dir(name));
        Ok(stray.iter().filter_map(|file| parse(file)).collect())
    }

    pub(super) fn has(&self, name: &Name, message: &Message) -> bool {
        self.dir(name).join(file_name(&Entry::of(message))).exists()
    }

    /// `None` when it has just been withdrawn, or is torn. A torn entry is set aside, and asks for healing.
    pub fn read(&self, name: &Name, entry: &Entry) -> Result<Option<Message>> {
        let path = self.dir(name).join(file_name(entry));
        let Some(bytes) = files::read(&path)? else {
            return Ok(None);
        };
        let located = |mut message| {
            Attachments::at(&self.local).locate(&mut message);
            Some(message)
        };
        serde_json::from_slice(&bytes)
            .map(located)
            .or_else(|error| {
                self.ask_for_healing()?;
                self.damage
                    .set_aside(&path, &format!("it is not an inbox entry: {error}"))
                    .map(|()| None)
            })
    }

    /// Whether the entry is new. It holds no more of the message than one hook output can.
    pub(super) fn put(&self, name: &Name, message: &Message) -> Result<bool> {
        let mut entry = message.cut(limits::HOOK_OUTPUT, 3 * limits::HOOK_OUTPUT);
        entry.to = vec![name.clone()];
        let rest = message.body[entry.body.len()..].trim_end_matches(['\n', '\r']);
        let whole_end = || {
            text::tail(
                message.body.trim_end_matches(['\n', '\r']),
                limits::HOOK_OUTPUT / 2,
            )
            .to_owned()
        };
        entry.end = (!rest.is_empty()).then(whole_end);
        let (path, bytes) = (
            self.dir(name).join(file_name(&Entry::of(message))),
            serde_json::to_vec(&entry)?,
        );
        let found = files::read(&path)?;
        if found.as_ref() != Some(&bytes) {
            files::write(&path, &bytes, Survive::Kill)?;
        }
        Ok(found.is_none())
    }

    pub fn remove<'a>(
        &self,
        name: &Name,
        entries: impl IntoIterator<Item = &'a Entry>,
    ) -> Result<()> {
        let (folder, mut has_removed) = (self.dir(name), false);
        for entry in entries {
            has_removed |= files::remove(&folder.join(file_name(entry)))?;
        }
        if has_removed {
            // ext4 never shrinks a folder, and listing a once-large one stays slow.
            let _ = fs::remove_dir(folder);
        }
        Ok(())
    }

    pub fn state_file(&self, name: &Name) -> PathBuf {
        self.local.join("desks").join(name.as_str())
    }

    /// What this machine remembers about delivering to the name.
    pub fn state<T: DeserializeOwned + Default>(&self, name: &Name) -> Result<T> {
        Ok(files::read_json(&self.state_file(name))?.unwrap_or_default())
    }

    /// The caller holds the inbox's lock.
    pub fn save_state<T: Serialize + Default + PartialEq>(
        &self,
        name: &Name,
        state: &T,
        survive: Survive,
    ) -> Result<()> {
        match *state == T::default() {
            true => files::remove(&self.state_file(name)).map(drop),
            false => files::write_json(&self.state_file(name), state, survive),
        }
    }

    /// Inboxes are written without fsync, so they are in doubt after every start of the machine.
    /// A sandbox that hides the boot's id cannot tell, and leaves that to the hooks outside it.
    pub fn need_healing(&self) -> bool {
        let boot = platform::boot_id();
        !fs::read_to_string(self.local.join(BOOT))
            .is_ok_and(|known| boot.is_empty() || known.lines().any(|it| it == boot))
    }

    pub(super) fn ask_for_healing(&self) -> Result<()> {
        files::remove(&self.local.join(BOOT)).map(drop)
    }

    /// `before` is what [`Self::healed_in`] gave. The last of those stays, since a container may have a boot id of its own.
    pub(super) fn mark_healed(&self, before: &str) -> Result<()> {
        let boots: Vec<&str> = [platform::boot_id()]
            .into_iter()
            .chain(before.lines().find(|it| *it != platform::boot_id()))
            .collect();
        files::write(
            &self.local.join(BOOT),
            boots.join("\n").as_bytes(),
            Survive::Kill,
        )
    }

    pub(super) fn healed_in(&self) -> String {
        fs::read_to_string(self.local.join(BOOT)).unwrap_or_default()
    }
}
