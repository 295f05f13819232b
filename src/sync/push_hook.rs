//! The git hook by which the user's own `git push` carries mail. It takes no file that LFS or a hook manager wants.
//!
//! Where git has hooks in its configuration, it is a `pre-push` hook there. Otherwise it is the file
//! `reference-transaction`, which git runs when a push has updated a tracking ref.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::clients::Version;
use crate::files::{self, Survive};
use crate::git::Git;
use crate::programs;
use crate::store::{GitDirs, Store};
use crate::text::region;

/// The first argument of `hook-prompt` before a push. The remote's name and URL follow.
pub const BEFORE: &str = "--pre-push";
/// The same after a push. The tracking ref follows.
pub const AFTER: &str = "--pushed";

const HAS_HOOKS_IN_CONFIG: Version = [2, 54, 0];
const HAS_REFERENCE_TRANSACTION: Version = [2, 28, 0];

const IS_FOUND: &str = "command -v \"$agent_mail\" >/dev/null";

const SECTION: &str = "hook.agent-mail";
const FILE: &str = "reference-transaction";
const SHEBANG: &[u8] = b"#!/bin/sh\n";
/// Where format 1's release put a `pre-push` hook that it could not add its lines to.
const SET_ASIDE: &str = "pre-push.before-agent-mail";

pub enum Wiring {
    WasThere,
    /// Where.
    Added(String),
    /// There is no place that is ours to take. This says what the user can do.
    Lacking(String),
}

/// By worktree, since `core.hooksPath` may differ between them.
#[derive(Default, Serialize, Deserialize)]
struct Record(BTreeMap<PathBuf, Seen>);

/// A worktree's folder of hooks, when we last looked.
#[derive(Serialize, Deserialize)]
struct Seen {
    folder: PathBuf,
    stamp: String,
}

impl Record {
    fn load(store: &Store) -> Result<Self> {
        Ok(files::read_json(&store.local("push-hook.json"))?.unwrap_or_default())
    }

    fn save(&self, store: &Store) -> Result<()> {
        files::write_json(&store.local("push-hook.json"), self, Survive::PowerCut)
    }
}

/// The hooks of the worktree that we are in.
struct Hooks<'a> {
    top: &'a Path,
    git: &'a GitDirs,
    folder: PathBuf,
}

impl<'a> Hooks<'a> {
    fn of(store: &'a Store) -> Result<Option<Self>> {
        let (Some(git), top) = (&store.project.git, store.project.worktree()) else {
            return Ok(None);
        };
        let folder = top.join(
            Git::as_configured(top)
                .args(["rev-parse", "--git-path", "hooks"])
                .run()?,
        );
        Ok(Some(Self {
            top,
            git,
            folder: folder.canonicalize().unwrap_or(folder),
        }))
    }

    fn config(&self) -> Git {
        Git::at(self.top).args(["config", "--local"])
    }

    fn command_in_config(&self) -> Option<String> {
        self.config().arg(format!("{SECTION}.command")).run().ok()
    }

    fn is_in_git_dir(&self) -> bool {
        self.git
            .common
            .canonicalize()
            .is_ok_and(|common| self.folder.starts_with(common))
    }

    /// Whether a tool makes the folder in each clone, as husky does.
    fn is_generated(&self) -> bool {
        Git::at(self.top)
            .args(["check-ignore", "-q"])
            .arg(self.folder.join(FILE))
            .run()
            .is_ok()
    }

    /// Where the user's own `pre-push` lines go. A generated folder's hooks run those of the folder above.
    fn users_pre_push(&self) -> PathBuf {
        let above = self
            .folder
            .parent()
            .filter(|above| *above != self.top && self.is_generated());
        above.unwrap_or(&self.folder).join("pre-push")
    }

    fn has_users_line(&self) -> bool {
        fs::read(self.users_pre_push())
            .is_ok_and(|text| String::from_utf8_lossy(&text).contains(BEFORE))
    }

    /// `.git/hooks` too, where ours may lie from before a tool chose another folder.
    fn folders(&self) -> [PathBuf; 2] {
        [self.git.common.join("hooks"), self.folder.clone()]
    }

    fn add(&self) -> Result<Wiring> {
        let path =
            shlex::try_quote(&programs::lasting("hook-prompt")?.to_string_lossy())?.into_owned();
        // In a container that shares this checkout, or after a move, only PATH can find it.
        let find = format!("agent_mail={path}; [ -x \"$agent_mail\" ] || agent_mail=hook-prompt");
        let version = crate::clients::version_in(&Git::at(self.top).arg("version").run()?)
            .unwrap_or_default();
        let (file, in_config) = (self.folder.join(FILE), version >= HAS_HOOKS_IN_CONFIG);
        for folder in self.folders() {
            // Another worktree may still use that folder.
            remove_from(&folder, |path| !in_config && path.ends_with(FILE))?;
        }
        if in_config {
            return self.add_to_config(&find);
        }
        let before = files::read(&file)?.filter(|text| region::is_in(text));
        let is_free = before.is_some() || fs::symlink_metadata(&file).is_err();
        if version < HAS_REFERENCE_TRANSACTION
            || !is_free
            || !(self.is_in_git_dir() || self.is_generated())
        {
            let why = "no git hook was added, since that would mean editing yours";
            return Ok(if self.has_users_line() {
                Wiring::WasThere
            } else {
                Wiring::Lacking(self.advice(why))
            });
        }
        let after = region::with(
            before.as_deref().unwrap_or(SHEBANG),
            &script(&find),
            SHEBANG.len(),
        );
        if before.as_ref() == Some(&after) {
            return Ok(Wiring::WasThere);
        }
        files::write_with_mode(&file, &after, Survive::PowerCut, 0o755)?;
        Ok(Wiring::Added(
            file.strip_prefix(self.top)
                .unwrap_or(&file)
                .display()
                .to_string(),
        ))
    }

    fn add_to_config(&self, find: &str) -> Result<Wiring> {
        // Git adds the arguments. A failure would stop the user's push.
        let command =
            format!("f() {{ {find}; {IS_FOUND} && \"$agent_mail\" {BEFORE} \"$@\"; true; }}; f");
        if self.command_in_config().as_ref() == Some(&command) {
            return Ok(Wiring::WasThere);
        }
        // The command first: an event without one is an error to git.
        self.config()
            .args([&format!("{SECTION}.command"), &command])
            .run()?;
        self.config()
            .args([&format!("{SECTION}.event"), "pre-push"])
            .run()?;
        Ok(Wiring::Added(format!("git's setting {SECTION}")))
    }

    fn advice(&self, why: &str) -> String {
        format!(
            "{why}. For every push to carry mail, update git to 2.54, or add this line to {}:\n    \
             hook-prompt {BEFORE} \"$1\" \"$2\" </dev/null || true",
            self.users_pre_push().display()
        )
    }
}

/// It hands its input on, since other tools add their lines to this file.
fn script(find: &str) -> String {
    format!(
        r#"{find}
if [ "$1" = committed ] && {IS_FOUND}; then
    agent_mail_refs=$(cat)
    case ${{agent_mail_refs##* }} in refs/remotes/*) "$agent_mail" {AFTER} "${{agent_mail_refs##* }}" </dev/null || true ;; esac
    exec <<END
$agent_mail_refs
END
fi
"#
    )
}

/// Takes our lines out of every file there, since hook managers rename the hooks that they find. Returns whether any had them.
fn remove_from(folder: &Path, is_spared: impl Fn(&Path) -> bool) -> Result<bool> {
    let is_a_hook_of_ours = |name: &String| name.starts_with("pre-push") || name.starts_with(FILE);
    let mut found = false;
    for path in files::list(folder)
        .unwrap_or_default()
        .into_iter()
        .filter(is_a_hook_of_ours)
        .map(|it| folder.join(it))
    {
        let text = path.is_file().then(|| fs::read(&path).ok()).flatten();
        let Some(text) = text.filter(|text| region::is_in(text) && !is_spared(&path)) else {
            continue;
        };
        match region::without(&text) {
            rest if rest != SHEBANG => files::replace_users_file(&path, &rest)?,
            _ if String::from_utf8_lossy(&text).contains(SET_ASIDE)
                && fs::rename(folder.join(SET_ASIDE), &path).is_ok() => {}
            _ => drop(files::remove(&path)?),
        }
        found = true;
    }
    Ok(found)
}

/// What changes when a tool takes over the hooks, or makes its folder anew.
fn stamp(git: &GitDirs, folder: &Path) -> String {
    [
        git.common.join("config"),
        git.own.join("config.worktree"),
        folder.to_owned(),
    ]
    .map(|it| files::stamp(&it))
    .join(" ")
}

pub fn add(store: &Store) -> Result<Wiring> {
    let Some(hooks) = Hooks::of(store)? else {
        return Ok(Wiring::WasThere);
    };
    hooks
        .add()
        .and_then(|wiring| note(store, &hooks).map(|()| wiring))
}

fn note(store: &Store, hooks: &Hooks) -> Result<()> {
    let mut record = Record::load(store)?;
    record.0.retain(|top, _| top.exists());
    let seen = Seen {
        folder: hooks.folder.clone(),
        stamp: stamp(hooks.git, &hooks.folder),
    };
    let before = record.0.insert(hooks.top.to_owned(), seen);
    let is_in_use = |it: &Seen| {
        it.folder.starts_with(&hooks.git.common)
            || record.0.values().any(|other| other.folder == it.folder)
    };
    if let Some(before) = before.filter(|it| !is_in_use(it)) {
        remove_from(&before.folder, |_| false)?;
    }
    record.save(store)
}

/// Moves our hook to where git now looks for hooks. Usually that costs a few stats.
pub fn follow(store: &Store) -> Result<()> {
    let Some(git) = &store.project.git else {
        return Ok(());
    };
    let seen = Record::load(store)?.0.remove(store.project.worktree());
    if seen
        .as_ref()
        .is_some_and(|seen| seen.stamp == stamp(git, &seen.folder))
    {
        return Ok(());
    }
    let Some(hooks) = Hooks::of(store)? else {
        return Ok(());
    };
    // No tool clears out the git directory's hooks, so if ours is gone from there, the user wants that.
    let is_as_left = seen.is_some_and(|seen| seen.folder == hooks.folder) && hooks.is_in_git_dir();
    let added = if is_as_left {
        Ok(())
    } else {
        hooks.add().map(drop)
    };
    note(store, &hooks).and(added)
}

/// Returns whether there was anything to remove.
pub fn remove(store: &Store) -> Result<bool> {
    let Some(hooks) = Hooks::of(store)? else {
        return Ok(false);
    };
    let mut found = hooks.command_in_config().is_some();
    if found {
        hooks.config().args(["--remove-section", SECTION]).run()?;
    }
    for folder in hooks
        .folders()
        .into_iter()
        .chain(Record::load(store)?.0.into_values().map(|seen| seen.folder))
    {
        found |= remove_from(&folder, |_| false)?;
    }
    files::remove(&store.local("push-hook.json")).map(|_| found)
}

/// What to tell the user of a clone in which most pushes update no tracking ref, if our hook needs one.
pub fn advice_without_tracking(store: &Store) -> Result<Option<String>> {
    let needs_one = |hooks: &Hooks| hooks.command_in_config().is_none() && !hooks.has_users_line();
    let why = "here `git push` carries mail only for a branch that `git fetch` tracks";
    Ok(Hooks::of(store)?
        .filter(needs_one)
        .map(|hooks| hooks.advice(why)))
}

pub fn is_wired(store: &Store) -> Result<bool> {
    let Some(hooks) = Hooks::of(store)? else {
        return Ok(true);
    };
    let has_file = fs::read(hooks.folder.join(FILE)).is_ok_and(|text| region::is_in(&text));
    Ok(has_file || hooks.command_in_config().is_some() || hooks.has_users_line())
}
