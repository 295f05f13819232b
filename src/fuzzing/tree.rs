//! Merging any trees from a remote never fails, takes the valid events and nothing else, loses none of ours,
//! and gives the same mail in either order.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;

use git2::{ObjectType, Oid, Repository, Signature};

use super::dice::Dice;
use super::event::{head, machine, signed};
use crate::format::{SignedEvent, Verifier};
use crate::model::{Answer, Content, EventKind, Id, MessageType, Name, Return, Stall, Time};
use crate::platform::random_token;
use crate::store::database::merge;
use crate::store::history::Source;
use crate::store::index::{Messages, Tasks};
use crate::store::{Database, Project, Store};

const NAMES: [&str; 3] = ["alice", "bob", "carol"];

/// A file's path, mode and bytes. Two may have one path, since nothing checks a remote's trees.
type File = (String, &'static str, Vec<u8>);

pub fn check(data: &[u8]) {
    let mut dice = Dice(data);
    let mut events = Vec::new();
    for _ in 0..dice.below(8) {
        events.extend(event(&mut dice, &events));
    }
    let (mut remotes, mut valid) = ([Vec::new(), Vec::new()], BTreeSet::new());
    for signed in &events {
        for side in dice.pick(&[&[0][..], &[1], &[0, 1]]) {
            let mut file: File = (signed.path(), "100644", signed.bytes.clone());
            match dice.below(12) {
                8 => file.1 = dice.pick(&["120000", "160000"]),
                9 => file.2.push(b' '),
                10 => file.0 = file.0.replace("/00/", "/23/").replace(".json", "x.json"),
                11 => file.0 += "/deeper",
                _ => drop(valid.insert(signed.path())),
            }
            remotes[*side].push(file);
        }
    }
    for _ in 0..dice.below(3) {
        let folder = dice.pick(&[
            "",
            "events/",
            "events/2030-01/",
            "events/2031-01/01/00/00/00/",
        ]);
        let name = format!("x{}", dice.text(2).replace(['\0', '/'], ""));
        let name = dice.pick(&[name.as_str(), "..", ".git", "2030-02"]);
        remotes[dice.below(2)].push((format!("{folder}{name}"), "100644", b"junk".to_vec()));
    }
    // Any members at all, with a good signature.
    if let Ok(signed) = Verifier::default().open(signed(dice.0)) {
        valid.insert(signed.path());
        remotes[0].push((signed.path(), "100644", signed.bytes));
    }

    let states = [[0, 1], [1, 0]].map(|order| {
        let clone = Scratch::new();
        for side in order {
            clone.merge(&remotes[side]);
        }
        assert_eq!(clone.paths(), valid);
        clone.mail(&events)
    });
    assert_eq!(states[0], states[1]);
}

fn event(dice: &mut Dice, earlier: &[SignedEvent]) -> Option<SignedEvent> {
    let name = |dice: &mut Dice| dice.pick(&NAMES).parse::<Name>().unwrap();
    let id = earlier
        .get(dice.below(earlier.len() + 1))
        .map_or(Id::of(b"unknown"), |it| it.id.clone());
    let what = match dice.below(15) {
        0..5 => {
            let mut content =
                Content::new(vec![name(dice), name(dice)], format!("{}.", dice.text(3)));
            content.kind = dice.pick(&[
                MessageType::Request,
                MessageType::Status,
                MessageType::Response,
            ]);
            if content.kind == MessageType::Request {
                (content.one, content.after) = (
                    dice.one_in(3),
                    Vec::from_iter(dice.one_in(3).then(|| id.clone())),
                );
                content.retries = dice.one_in(4).then(|| id.clone());
            }
            content.failed = content.kind == MessageType::Response && dice.one_in(3);
            content.answers.extend(dice.one_in(3).then(|| Answer {
                id,
                name: name(dice),
            }));
            EventKind::Sent(Box::new(content))
        }
        5 => EventKind::Delivered { ids: vec![id] },
        6 => EventKind::Acked { ids: vec![id] },
        7 => EventKind::Failed {
            ids: vec![id],
            reason: dice.text(2),
        },
        8 => EventKind::Retracted { message: id },
        9 => EventKind::Stalled {
            message: id,
            tell: name(dice),
            why: Stall::Gone,
            detail: None,
        },
        10 => EventKind::Joined(Default::default()),
        11 | 12 => EventKind::Claimed {
            message: id,
            attempt: dice.pick(&[0, 1, 1, 2, 255]),
            earlier: None,
        },
        13 => EventKind::Returned {
            message: id,
            attempt: dice.pick(&[1, 2]),
            why: Return::Gone,
            note: None,
        },
        _ => EventKind::Left,
    };
    let key = machine(dice.below(2) as u8 + 1);
    // The first seconds of 2030, or the first or last moment that there is.
    let time = Time::from_millis(dice.pick(&[1_893_456_000_000, 1_893_456_001_000, 0, i64::MAX]));
    SignedEvent::new(
        head(&key, dice.pick(&NAMES), time, dice.below(4) as i64),
        what,
        &key,
    )
    .ok()
}

struct Scratch {
    store: Database,
    dir: PathBuf,
}

impl Scratch {
    fn new() -> Self {
        let dir =
            std::env::temp_dir().join(format!("agent-mail-fuzz-{}", random_token::<5>().unwrap()));
        fs::create_dir(&dir).unwrap();
        let project = Project {
            top: dir.clone(),
            main: dir.clone(),
            store: dir.join("store"),
            git: None,
            is_scratch: false,
        };
        let store = Database::new(Store::open(project, Time::default).into(), None);
        crate::store::database::settle::create(&store).unwrap();
        Self { store, dir }
    }

    fn repository(&self) -> Repository {
        Repository::open_bare(self.store.project.repo_dir()).unwrap()
    }

    fn merge(&self, files: &[File]) {
        let (git, before) = (self.repository(), self.paths());
        let mut history = git.revwalk().unwrap();
        history.push_head().unwrap();
        let commits = history.map(|id| git.find_commit(id.unwrap()).unwrap());
        let root = commits
            .into_iter()
            .find(|commit| commit.parent_count() == 0)
            .unwrap();
        let tree = git.find_tree(write_tree(&git, files)).unwrap();
        let author = Signature::new("remote", "remote@localhost", &git2::Time::new(1, 0)).unwrap();
        let theirs = git
            .commit(None, &author, &author, "theirs", &tree, &[&root])
            .unwrap();

        let merged = merge::merge(&self.store, &theirs.to_string(), Source::Remote).unwrap();
        let (after, head) = (self.paths(), git.refname_to_id("HEAD").unwrap());
        assert!(after.is_superset(&before));
        assert_eq!(merged.events, after.len() - before.len());
        assert!(
            head == theirs || git.graph_descendant_of(head, theirs).unwrap(),
            "our push would be refused"
        );
        assert_eq!(
            merge::merge(&self.store, &theirs.to_string(), Source::Remote)
                .unwrap()
                .events,
            0
        );
    }

    /// The files on the branch, each of which must be a valid event that the index has.
    fn paths(&self) -> BTreeSet<String> {
        let (git, mut paths, mut verifier) =
            (self.repository(), BTreeSet::new(), Verifier::default());
        let mut open = vec![(String::new(), git.head().unwrap().peel_to_tree().unwrap())];
        while let Some((prefix, tree)) = open.pop() {
            for entry in &tree {
                let path = format!("{prefix}{}", String::from_utf8_lossy(entry.name_bytes()));
                if let Ok(below) = git.find_tree(entry.id()) {
                    open.push((format!("{path}/"), below));
                    continue;
                }
                assert_eq!(entry.filemode_raw(), 0o100644, "{path}");
                let signed = verifier
                    .open_at(&path, git.find_blob(entry.id()).unwrap().content().to_vec())
                    .unwrap();
                assert!(
                    self.store.index().unwrap().has(&signed.id).unwrap(),
                    "{path}"
                );
                assert!(paths.insert(path));
            }
        }
        paths
    }

    /// What each message's recipients have done with it, where each task stands, and what is in each inbox.
    fn mail(&self, events: &[SignedEvent]) -> Vec<String> {
        let index = self.store.index().unwrap();
        let inbox = |name: &str| {
            format!(
                "{name}: {:?}",
                self.store.inboxes.entries(&name.parse().unwrap()).unwrap()
            )
        };
        events
            .iter()
            .map(|it| {
                format!(
                    "{:?} {:?}",
                    Messages(&*index).message(&it.id).unwrap(),
                    Tasks(&*index).get(&it.id).unwrap()
                )
            })
            .chain(NAMES.map(inbox))
            .collect()
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.dir);
    }
}

/// Writes the bytes of trees itself, so that they can be unsorted, and have names that git would refuse.
fn write_tree(git: &Repository, files: &[File]) -> Oid {
    let (mut folders, mut entries) = (BTreeMap::<&str, Vec<File>>::new(), Vec::new());
    for (path, mode, bytes) in files {
        match path.split_once('/') {
            Some((folder, rest)) => {
                folders
                    .entry(folder)
                    .or_default()
                    .push((rest.to_owned(), mode, bytes.clone()))
            }
            None => entries.push((*mode, path.as_str(), git.blob(bytes).unwrap())),
        }
    }
    entries.extend(
        folders
            .iter()
            .map(|(name, inside)| ("40000", *name, write_tree(git, inside))),
    );
    let entry = |(mode, name, id): (&str, &str, Oid)| {
        [format!("{mode} {name}\0").as_bytes(), id.as_bytes()].concat()
    };
    git.odb()
        .unwrap()
        .write(
            ObjectType::Tree,
            &entries.into_iter().flat_map(entry).collect::<Vec<_>>(),
        )
        .unwrap()
}

#[test]
fn an_event_that_a_tree_lists_twice_counts_once() {
    let signed = event(&mut Dice(&[]), &[]).unwrap();
    let (clone, file) = (Scratch::new(), (signed.path(), "100644", signed.bytes));
    clone.merge(&[file.clone(), file.clone()]);
    assert_eq!(clone.paths(), BTreeSet::from([file.0]));
}
