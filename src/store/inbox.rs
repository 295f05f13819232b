//! Pending mail as plain files, one folder a name, so that a hook needs no index.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::path::PathBuf;

use anyhow::Result;

use super::index::{Changes, Index};
use super::{Alert, Store};
use crate::files::{self, Survive};
use crate::model::{Author, Id, Message, Name, Priority, Signal, Time};
use crate::{limits, text};

const RANKS: [Priority; 4] = [Priority::Urgent, Priority::High, Priority::Normal, Priority::Low];
const SIGNALS: [Signal; 3] = [Signal::Pause, Signal::Resume, Signal::Abort];

/// What a file's name says of a message. Names sort in the order of delivery.
#[derive(Clone, Debug)]
pub struct Entry {
    file: String,
    pub id: Id,
    pub priority: Priority,
    pub clock: i64,
    pub signal: Option<Signal>,
    pub by_person: bool,
    pub is_notice: bool,
    expires: Option<Time>,
}

impl Entry {
    fn file_for(message: &Message) -> String {
        let rank = RANKS.iter().position(|rank| *rank == message.priority).unwrap_or(0);
        let expires = message.expires_at.map_or(0, |time| time.millis().max(1));
        let kind = message.signal.map_or(message.by.as_str(), Signal::as_str);
        format!("{rank}-{:016x}-{}-{expires:x}-{kind}", message.clock, message.id)
    }

    fn in_order(mut files: Vec<String>) -> Vec<Self> {
        files.sort_unstable();
        files.into_iter().filter_map(Self::parse).collect()
    }

    fn parse(file: String) -> Option<Self> {
        let mut parts = file.split('-');
        let priority = *RANKS.get(parts.next()?.parse::<usize>().ok()?)?;
        let clock = i64::from_str_radix(parts.next()?, 16).ok()?;
        let id = parts.next()?.parse().ok()?;
        let expires = i64::from_str_radix(parts.next()?, 16).ok()?;
        let kind = parts.next()?;
        let signal = SIGNALS.into_iter().find(|signal| signal.as_str() == kind);
        let (by_person, expires) = (kind == Author::Person.as_str(), (expires > 0).then(|| Time::from_millis(expires)));
        let is_notice = kind == Author::System.as_str();
        Some(Self { file, id, priority, clock, signal, by_person, is_notice, expires })
    }

    pub fn has_expired(&self, now: Time) -> bool {
        self.expires.is_some_and(|time| time <= now)
    }
}

impl Store {
    fn inbox_dir(&self, name: &Name) -> PathBuf {
        self.local("inbox").join(name.as_str())
    }

    /// Where the layer above keeps its notes on delivering to a name.
    pub fn desk_file(&self, name: &Name) -> PathBuf {
        self.local("desks").join(name.as_str())
    }

    pub fn names_with_desks(&self) -> Result<Vec<Name>> {
        self.names_in("desks")
    }

    /// The names that mail may wait for, whether or not they have joined.
    pub fn awaited(&self) -> Result<Vec<Name>> {
        self.names_in("inbox")
    }

    fn names_in(&self, folder: &str) -> Result<Vec<Name>> {
        Ok(files::list(&self.local(folder))?.into_iter().filter_map(|name| Name::try_from(name).ok()).collect())
    }

    /// False when nothing waits. It costs one system call, however much does.
    pub fn may_have_mail(&self, name: &Name) -> bool {
        self.inbox_dir(name).exists()
    }

    /// What waits for a name: highest priority first, then oldest first.
    pub fn entries(&self, name: &Name) -> Result<Vec<Entry>> {
        files::list(&self.inbox_dir(name)).map(Entry::in_order)
    }

    /// The signals among [`Self::entries`]. Every send asks, so the rest of a backlog is neither parsed nor sorted.
    pub fn signals(&self, name: &Name) -> Result<Vec<Entry>> {
        let mut files = files::list(&self.inbox_dir(name))?;
        files.retain(|file| SIGNALS.iter().any(|signal| file.ends_with(signal.as_str())));
        Ok(Entry::in_order(files))
    }

    pub(super) fn has_entry(&self, name: &Name, message: &Message) -> bool {
        self.inbox_dir(name).join(Entry::file_for(message)).exists()
    }

    /// `None` when it has just been withdrawn. A torn entry is an error, and asks for healing.
    pub fn read_entry(&self, name: &Name, entry: &Entry) -> Result<Option<Message>> {
        let path = self.inbox_dir(name).join(&entry.file);
        let Some(bytes) = files::read(&path)? else { return Ok(None) };
        serde_json::from_slice(&bytes).or_else(|error| {
            self.ask_for_healing()?;
            self.set_aside(&path, &format!("it is not an inbox entry: {error}")).map(|()| None)
        })
    }

    pub fn remove_entries<'a>(&self, name: &Name, entries: impl IntoIterator<Item = &'a Entry>) -> Result<()> {
        self.remove_files(name, entries.into_iter().map(|entry| entry.file.as_str()))
    }

    fn remove_files<'a>(&self, name: &Name, names: impl IntoIterator<Item = &'a str>) -> Result<()> {
        let folder = self.inbox_dir(name);
        let mut removed = false;
        for file in names {
            removed |= files::remove(&folder.join(file))?;
        }
        if removed {
            // ext4 never shrinks a folder, and listing a once-large one stays slow.
            let _ = fs::remove_dir(folder);
        }
        Ok(())
    }

    /// Brings inboxes in line with the index. Returns the names that have new mail.
    pub(super) fn file_mail(&self, index: &Index, changes: &Changes) -> Result<BTreeSet<Name>> {
        let Some(touched) = changes.touched() else { return self.refile_all(index) };
        let mut bells = BTreeSet::new();
        for (id, name) in touched {
            let Some((message, is_due)) = index.delivery(id, name)? else { continue };
            if is_due {
                self.file(index, name, message)?;
                bells.insert(name.clone());
            } else {
                self.withdraw(index, name, &[Entry::file_for(&message)])?;
            }
        }
        Ok(bells)
    }

    pub(super) fn refile_all(&self, index: &Index) -> Result<BTreeSet<Name>> {
        let mut wanted = HashSet::new();
        for (id, name) in index.all_pending()? {
            if let Some((message, true)) = index.delivery(&id, &name)? {
                wanted.insert((name.clone(), Entry::file_for(&message)));
                self.file(index, &name, message)?;
            }
        }
        for name in self.awaited()? {
            let mut stale = files::list(&self.inbox_dir(&name))?;
            stale.retain(|file| !wanted.contains(&(name.clone(), file.clone())));
            self.withdraw(index, &name, &stale)?;
        }
        Ok(wanted.into_iter().map(|(name, _)| name).collect())
    }

    /// The person here is alerted to what is new for them.
    fn file(&self, index: &Index, name: &Name, message: Message) -> Result<()> {
        if !(self.put_entry(name, &message)? && index.is_person_here(name)?) {
            return Ok(());
        }
        let (id, gist) = (message.id.clone(), text::line(&message.gist(), 100));
        let text = format!("mail for you from {}: {gist} (msg show {})", message.from, id.short());
        self.alert(id.as_str(), &Alert { text, message: Some(message) })
    }

    fn withdraw(&self, index: &Index, name: &Name, files: &[String]) -> Result<()> {
        self.remove_files(name, files.iter().map(String::as_str))?;
        if index.is_person_here(name)? {
            files.iter().cloned().filter_map(Entry::parse).try_for_each(|entry| self.drop_alert(entry.id.as_str()))?;
        }
        Ok(())
    }

    /// Whether the entry is new. It holds no more of the message than one hook output can.
    fn put_entry(&self, name: &Name, message: &Message) -> Result<bool> {
        let mut entry = message.clone();
        entry.recipients.clear();
        entry.to = vec![name.clone()];
        let data = entry.data.as_ref().map_or(0, |data| data.to_string().len());
        let end = entry.body.char_indices().nth(limits::HOOK_OUTPUT).map(|(at, _)| at);
        if end.is_some() || data > 3 * limits::HOOK_OUTPUT {
            entry.cut_from = Some(entry.body.len() + data);
            entry.body.truncate(end.unwrap_or(entry.body.len()));
            entry.data = None;
        }
        let (path, bytes) = (self.inbox_dir(name).join(Entry::file_for(message)), serde_json::to_vec(&entry)?);
        let found = files::read(&path)?;
        if found.as_ref() != Some(&bytes) {
            files::write(&path, &bytes, Survive::Kill)?;
        }
        Ok(found.is_none())
    }
}
