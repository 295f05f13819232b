//! A model of what a disk may hold after a power cut. It is told of the files as they change, and
//! of each fsync.
//!
//! A file's bytes are safe once the file is synced, and its name is safe once its folder is synced.
//! A rename is atomic. Each folder has a *queue*: the changes to its names reach the disk in order.
//! All folders of the user's git directory share one queue, and any fsync there saves all their
//! names, because git itself relies on a journalling file system for that. The store gets no such
//! help.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fastrand::Rng;

use super::snapshot::{Bytes, Entry, Snapshot};

/// What a power cut does to the names and bytes that were not synced.
#[derive(Clone, Copy, Debug)]
pub enum Loss {
    /// All of them are lost.
    Dropped,
    /// The names survive, and the bytes are lost.
    Emptied,
    /// The names survive, with the first half of each file's unsynced bytes.
    Truncated,
    /// Each name and each file has its own fate, drawn from this seed. Some files end in zeros.
    Mixed(u64),
}

/// A position in [`Disk::nodes`]. Unlike an inode's number, it is never used for a second file.
type NodeId = usize;

/// The root comes first in a snapshot, so it is the first node.
const ROOT: NodeId = 0;

/// A file or a folder.
#[derive(Clone)]
struct Node {
    current: Entry,
    synced_bytes: Bytes,
}

impl Node {
    fn sync_bytes(&mut self) {
        self.synced_bytes = self.current.bytes.clone().unwrap_or_default();
    }
}

/// A name in a folder.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Link {
    folder: NodeId,
    name: OsString,
}

/// The node that each name leads to.
type Links = BTreeMap<Link, NodeId>;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Queue {
    Folder(NodeId),
    UsersGitDirectory,
}

impl Queue {
    /// The queue that a sync of this node flushes.
    fn of(path: &Path, id: NodeId) -> Self {
        if path.starts_with(".git") && !path.starts_with(".git/agent-mail") {
            Self::UsersGitDirectory
        } else {
            Self::Folder(id)
        }
    }
}

/// The names that one call has removed and made. They reach the disk together, or not at all.
#[derive(Clone, Default)]
struct Change {
    removed: Vec<Link>,
    added: Links,
    /// The queues of the folders that the change touches.
    queues: HashSet<Queue>,
}

#[derive(Clone, Default)]
pub struct Disk {
    nodes: Vec<Node>,
    /// The node of each inode in the last snapshot.
    by_inode: HashMap<u64, NodeId>,
    queue_of_folder: HashMap<NodeId, Queue>,
    current_links: Links,
    synced_links: Links,
    /// The changes that lead from the synced links to the current ones, oldest first.
    unsynced_changes: Vec<Change>,
}

impl Disk {
    /// Records the files as they are. All names that differ from the last snapshot count as one
    /// change.
    pub fn observe(&mut self, snapshot: &Snapshot) {
        let previous_inodes = std::mem::take(&mut self.by_inode);
        let mut folders = HashMap::<&Path, NodeId>::new();
        let mut links = Links::new();

        for (path, entry) in &snapshot.entries {
            let id = self.update_node(entry, &previous_inodes);
            if entry.is_folder() {
                folders.insert(path, id);
                self.queue_of_folder.insert(id, Queue::of(path, id));
            }
            if let Some(parent) = path.parent()
                && let Some(name) = path.file_name()
            {
                let link = Link {
                    folder: folders[parent],
                    name: name.to_owned(),
                };
                links.insert(link, id);
            }
        }

        self.record_change(&links);
        self.current_links = links;
    }

    /// Finds or makes the node of an entry, and gives it the entry's content.
    fn update_node(&mut self, entry: &Entry, previous_inodes: &HashMap<u64, NodeId>) -> NodeId {
        // An inode that has turned from a file into a folder, or back, was used again.
        let previous = previous_inodes
            .get(&entry.inode)
            .copied()
            .filter(|id| self.nodes[*id].current.is_folder() == entry.is_folder());
        let id = previous.unwrap_or(self.nodes.len());
        // A second hard link finds the node of the first.
        let id = *self.by_inode.entry(entry.inode).or_insert(id);

        match self.nodes.get_mut(id) {
            // Keeping the old entry lets all copies of the disk share its bytes.
            Some(node) if node.current == *entry => {}
            Some(node) => node.current = entry.clone(),
            None => self.nodes.push(Node {
                current: entry.clone(),
                synced_bytes: Bytes::default(),
            }),
        }
        id
    }

    fn record_change(&mut self, links: &Links) {
        let mut change = Change::default();
        for link in self.current_links.keys() {
            if !links.contains_key(link) {
                change.removed.push(link.clone());
                change.queues.insert(self.queue_of_folder[&link.folder]);
            }
        }
        for (link, id) in links {
            if self.current_links.get(link) != Some(id) {
                change.added.insert(link.clone(), *id);
                change.queues.insert(self.queue_of_folder[&link.folder]);
            }
        }

        if !change.queues.is_empty() {
            self.unsynced_changes.push(change);
        }
    }

    /// Records an fsync of a path in `snapshot`, which must be the snapshot last observed.
    pub fn sync(&mut self, snapshot: &Snapshot, path: &Path) {
        let Some(entry) = snapshot.entries.get(path) else {
            return;
        };
        let id = self.by_inode[&entry.inode];
        self.nodes[id].sync_bytes();
        self.save_changes(HashSet::from([Queue::of(path, id)]), || false);
    }

    /// Makes everything safe, as if the machine had been idle for a while.
    pub fn sync_all(&mut self) {
        self.save_changes(HashSet::new(), || true);
        for node in &mut self.nodes {
            node.sync_bytes();
        }
    }

    /// Saves the changes in `queues`, and the changes for which `is_chosen` returns true. Saving a
    /// change also saves all earlier changes in its queues.
    fn save_changes(&mut self, mut queues: HashSet<Queue>, mut is_chosen: impl FnMut() -> bool) {
        let mut newest_first = Vec::new();
        for position in (0..self.unsynced_changes.len()).rev() {
            let change = &self.unsynced_changes[position];
            if is_chosen() || !queues.is_disjoint(&change.queues) {
                queues.extend(&change.queues);
                newest_first.push(self.unsynced_changes.remove(position));
            }
        }

        for change in newest_first.into_iter().rev() {
            for link in &change.removed {
                self.synced_links.remove(link);
            }
            self.synced_links.extend(change.added);
        }
    }

    /// The files that a power cut at this moment leaves.
    pub fn after_power_cut(&self, loss: Loss) -> Snapshot {
        let mut cut = PowerCut::new(loss);
        let mut disk = self.clone();
        disk.save_changes(HashSet::new(), || cut.spares_change());

        let mut snapshot = Snapshot::default();
        let mut to_visit = vec![(PathBuf::new(), ROOT)];
        while let Some((path, id)) = to_visit.pop() {
            for (link, child) in disk.synced_links_in(id) {
                to_visit.push((path.join(&link.name), *child));
            }

            let Node {
                current,
                synced_bytes,
            } = &disk.nodes[id];
            let bytes = current
                .bytes
                .as_ref()
                .map(|written| cut.surviving_bytes(synced_bytes, written));
            let entry = Entry {
                inode: 0,
                mode: current.mode,
                bytes,
            };
            snapshot.entries.insert(path, entry);
        }
        snapshot
    }

    fn synced_links_in(&self, folder: NodeId) -> impl Iterator<Item = (&Link, &NodeId)> {
        let first = Link {
            folder,
            name: OsString::new(),
        };
        self.synced_links
            .range(first..)
            .take_while(move |(link, _)| link.folder == folder)
    }
}

/// Decides the fate of each unsynced change and file in one power cut.
struct PowerCut {
    loss: Loss,
    rng: Rng,
    /// In a mixed loss, the chance that a change or a file survives whole.
    survival_chance: f32,
}

impl PowerCut {
    fn new(loss: Loss) -> Self {
        let seed = match loss {
            Loss::Mixed(seed) => seed,
            _ => 0,
        };
        let mut rng = Rng::with_seed(seed);
        let survival_chance = rng.f32();
        Self {
            loss,
            rng,
            survival_chance,
        }
    }

    fn spares_change(&mut self) -> bool {
        match self.loss {
            Loss::Dropped => false,
            Loss::Emptied | Loss::Truncated => true,
            Loss::Mixed(_) => self.rng.f32() < self.survival_chance,
        }
    }

    fn surviving_bytes(&mut self, synced: &Bytes, written: &Bytes) -> Bytes {
        if written == synced {
            return synced.clone();
        }
        match self.loss {
            Loss::Dropped | Loss::Emptied => synced.clone(),
            Loss::Truncated => Arc::new(torn_write(synced, written, 0.5)),
            Loss::Mixed(_) => self.random_bytes_left(synced, written),
        }
    }

    fn random_bytes_left(&mut self, synced: &Bytes, written: &Bytes) -> Bytes {
        if self.rng.f32() < self.survival_chance {
            return written.clone();
        }

        // Half of the damaged files keep none of the write.
        let fraction = (self.rng.f32() * 2.0 - 1.0).max(0.0);
        let mut bytes = torn_write(synced, written, fraction);

        // The new length may reach the disk without the bytes.
        if self.rng.bool() {
            bytes.resize(written.len(), 0);
        }
        Arc::new(bytes)
    }
}

/// The old bytes, overwritten by only a fraction of the new ones, counted from the first byte at
/// which they differ.
fn torn_write(old: &[u8], new: &[u8], fraction: f32) -> Vec<u8> {
    let unchanged = old
        .iter()
        .zip(new)
        .take_while(|(old, new)| old == new)
        .count();
    let end = unchanged + ((new.len() - unchanged) as f32 * fraction) as usize;
    [&new[..end], old.get(end..).unwrap_or_default()].concat()
}
