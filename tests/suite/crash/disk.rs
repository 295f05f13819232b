//! What a disk may hold after a power cut, worked out from the files as they change and from each fsync.
//!
//! A file's bytes are safe once the file is synced, and its name once its folder is. A rename is atomic, and the
//! changes to one folder reach the disk in order. The user's git directory is ordered as a whole, and any fsync in it
//! saves all its names, since git itself relies on a journal for that.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::image::{Bytes, Image, Item};

#[derive(Clone, Copy, Debug)]
pub enum Loss {
    /// All that was not synced.
    Dropped,
    /// The names are there, with only the bytes that were synced.
    Emptied,
    /// The names are there, with half of the rest.
    Truncated,
    /// Each name and each file fares in its own way, and some files end in zeros.
    Mixed(u64),
}

/// A position in [`Disk::nodes`]. Unlike an inode's number, it is never used again.
type NodeId = usize;
type Names = BTreeMap<(NodeId, OsString), NodeId>;
/// Stands for every folder in the user's git directory.
const JOURNAL: NodeId = NodeId::MAX;

#[derive(Clone)]
struct Node {
    item: Item,
    synced: Bytes,
}

/// Names that were made or removed in one call.
#[derive(Clone)]
struct Change {
    names: Vec<((NodeId, OsString), Option<NodeId>)>,
    /// The folders in whose order it stands.
    queues: HashSet<NodeId>,
}

#[derive(Clone, Default)]
pub struct Disk {
    nodes: Vec<Node>,
    by_inode: HashMap<u64, NodeId>,
    /// The queue of each folder.
    queues: HashMap<NodeId, NodeId>,
    seen: Names,
    synced: Names,
    pending: Vec<Change>,
}

impl Disk {
    /// Takes note of the files as they are now.
    pub fn observe(&mut self, image: &Image) {
        let known = std::mem::take(&mut self.by_inode);
        let (mut by_path, mut names) = (HashMap::<&Path, NodeId>::new(), Names::new());
        for (path, item) in &image.0 {
            let same = known
                .get(&item.inode)
                .filter(|id| self.nodes[**id].item.bytes.is_some() == item.bytes.is_some());
            let id = *self
                .by_inode
                .entry(item.inode)
                .or_insert(same.copied().unwrap_or(self.nodes.len()));
            match self.nodes.get_mut(id) {
                Some(node) if node.item == *item => {}
                Some(node) => node.item = item.clone(),
                None => self.nodes.push(Node {
                    item: item.clone(),
                    synced: Bytes::default(),
                }),
            }
            if item.bytes.is_none() {
                by_path.insert(path, id);
                self.queues
                    .insert(id, if is_journalled(path) { JOURNAL } else { id });
            }
            if let Some((folder, name)) = path.parent().zip(path.file_name()) {
                names.insert((by_path[folder], name.to_owned()), id);
            }
        }
        let gone = self
            .seen
            .keys()
            .filter(|name| !names.contains_key(name))
            .map(|name| (name.clone(), None));
        let new = names
            .iter()
            .filter(|(name, id)| self.seen.get(name) != Some(id));
        let changed: Vec<_> = gone
            .chain(new.map(|(name, id)| (name.clone(), Some(*id))))
            .collect();
        if !changed.is_empty() {
            let queues = changed
                .iter()
                .map(|((folder, _), _)| self.queues[folder])
                .collect();
            self.pending.push(Change {
                names: changed,
                queues,
            });
        }
        self.seen = names;
    }

    /// An fsync of this path, in the image that was last observed.
    pub fn sync(&mut self, image: &Image, path: &Path) {
        let Some(id) = image.0.get(path).map(|item| self.by_inode[&item.inode]) else {
            return;
        };
        let node = &mut self.nodes[id];
        node.synced = node.item.bytes.clone().unwrap_or_default();
        let queue = if is_journalled(path) { JOURNAL } else { id };
        self.save(HashSet::from([queue]), |_| false);
    }

    /// As if the machine had been idle for a while.
    pub fn sync_all(&mut self) {
        self.save(HashSet::new(), |_| true);
        self.nodes
            .iter_mut()
            .for_each(|node| node.synced = node.item.bytes.clone().unwrap_or_default());
    }

    /// Makes safe the changes in these queues, those that are picked, and all that must come before either.
    fn save(&mut self, mut queues: HashSet<NodeId>, mut pick: impl FnMut(&Change) -> bool) {
        let mut saved = Vec::new();
        for at in (0..self.pending.len()).rev() {
            if pick(&self.pending[at]) || !queues.is_disjoint(&self.pending[at].queues) {
                queues.extend(&self.pending[at].queues);
                saved.push(self.pending.remove(at));
            }
        }
        for (name, id) in saved.into_iter().rev().flat_map(|change| change.names) {
            match id {
                Some(id) => self.synced.insert(name, id),
                None => self.synced.remove(&name),
            };
        }
    }

    pub fn after_power_cut(&self, loss: Loss) -> Image {
        let mut random = fastrand::Rng::with_seed(if let Loss::Mixed(seed) = loss {
            seed
        } else {
            0
        });
        let (mut disk, luck) = (self.clone(), random.f32());
        disk.save(HashSet::new(), |_| match loss {
            Loss::Dropped => false,
            Loss::Emptied | Loss::Truncated => true,
            Loss::Mixed(_) => random.f32() < luck,
        });
        let (mut image, mut open) = (Image::default(), vec![(PathBuf::new(), 0)]);
        while let Some((path, id)) = open.pop() {
            let Node { item, synced } = &disk.nodes[id];
            let bytes = item.bytes.as_ref().map(|written| match loss {
                _ if written == synced => synced.clone(),
                Loss::Dropped | Loss::Emptied => synced.clone(),
                Loss::Truncated => torn(synced, written, 0.5, false),
                Loss::Mixed(_) if random.f32() < luck => written.clone(),
                Loss::Mixed(_) => torn(
                    synced,
                    written,
                    (random.f32() * 2.0 - 1.0).max(0.0),
                    random.bool(),
                ),
            });
            let inside = disk
                .synced
                .range((id, OsString::new())..(id + 1, OsString::new()));
            open.extend(inside.map(|((_, name), id)| (path.join(name), *id)));
            image.0.insert(
                path,
                Item {
                    inode: 0,
                    mode: item.mode,
                    bytes,
                },
            );
        }
        image
    }
}

fn is_journalled(path: &Path) -> bool {
    path.starts_with(".git") && !path.starts_with(".git/agent-mail")
}

/// The old bytes, with a part of what was written over and after them.
fn torn(old: &[u8], new: &[u8], part: f32, has_new_length: bool) -> Bytes {
    let same = old.iter().zip(new).take_while(|(a, b)| a == b).count();
    let end = same + ((new.len() - same) as f32 * part) as usize;
    let mut bytes = [&new[..end], old.get(end..).unwrap_or_default()].concat();
    if has_new_length {
        bytes.resize(new.len(), 0);
    }
    Arc::new(bytes)
}
