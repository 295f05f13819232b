//! Which sessions run on this machine, and which names they hold.
//!
//! A session has a record, `local/sessions/<id>.json`, and beside the record a few small files that
//! hooks change without a lock. `local/held/<name>` has the id of the last session to hold the
//! name. This module gathers the facts about a session, and `rules::presence` judges whether the
//! session is alive. None of these files enters the history.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use anyhow::Result;

use super::watchers::Watchers;
use super::witnesses::Witnesses;
use crate::files::{self, Survive};
use crate::model::{Activity, Clock, Name, Session, SessionId, Time};
use crate::platform::{self, Process};
use crate::rules::presence::{self, Liveness, Sighting};

// The extensions of a session's files and folders.
const RECORD: &str = "json";
const STATE: &str = "state";
const LISTENER: &str = "listener";
const RATE: &str = "rate";
const LAST_WORDS: &str = "words";
const SUBAGENT_SHELLS: &str = "subagents";
const SUBAGENT_CALLS: &str = "delegations";

/// The first byte of the state file after an interrupt. Otherwise that is an [`Activity`]'s byte.
/// The rest of the first line is the tool call that the session is at, and what follows is stale.
const INTERRUPTED: &[u8] = b"e";

/// No shell command runs longer than this in the foreground.
const LONGEST_COMMAND: Duration = Duration::from_secs(600);

pub struct Sessions {
    root: PathBuf,
    clock: Clock,
    pub witnesses: Witnesses,
    /// Woken when a session comes, goes or takes another name.
    pub changes: Watchers,
}

impl Sessions {
    pub(super) fn at(root: &Path, clock: Clock) -> Self {
        let local = root.join("local");
        Self {
            root: root.to_owned(),
            clock,
            witnesses: Witnesses::at(&local),
            changes: Watchers::at(&local, "arrivals"),
        }
    }

    fn sessions_dir(&self) -> PathBuf {
        self.root.join("local/sessions")
    }

    fn file(&self, id: &SessionId, extension: &str) -> PathBuf {
        self.sessions_dir()
            .join(format!("{}.{extension}", id.as_str()))
    }

    fn holders_dir(&self) -> PathBuf {
        self.root.join("local/held")
    }

    fn holder_file(&self, name: &Name) -> PathBuf {
        self.holders_dir().join(name.as_str())
    }

    pub fn get(&self, id: &SessionId) -> Result<Option<Session>> {
        files::read_json(&self.file(id, RECORD))
    }

    /// Saves the session's record, and makes the session the holder of its name unless the session
    /// has ended or left. The caller holds the sessions lock.
    pub fn save(&self, session: &Session) -> Result<()> {
        if let Some(previous) = self.get(&session.id)?
            && previous.name != session.name
        {
            self.release_name(&previous)?;
        }

        files::write_json(&self.file(&session.id, RECORD), session, Survive::PowerCut)?;

        if session.left {
            self.release_name(session)?;
        } else if !session.ended {
            let id = session.id.as_str().as_bytes();
            files::write(&self.holder_file(&session.name), id, Survive::Kill)?;
        }

        self.changes.wake();
        Ok(())
    }

    /// Frees the session's name, unless another session has taken the name.
    fn release_name(&self, session: &Session) -> Result<()> {
        if let Some(holder) = self.holder(&session.name)?
            && holder.id == session.id
        {
            files::remove(&self.holder_file(&session.name))?;
        }
        Ok(())
    }

    /// The last session on this machine to hold the name, whether or not the session is live.
    pub fn holder(&self, name: &Name) -> Result<Option<Session>> {
        let bytes = files::read(&self.holder_file(name))?.unwrap_or_default();
        let Some(id) = SessionId::new(&String::from_utf8_lossy(&bytes)) else {
            return Ok(None);
        };
        self.get(&id)
    }

    pub fn live_holder(&self, name: &Name) -> Result<Option<Session>> {
        let holder = self.holder(name)?;
        Ok(holder.filter(|session| session.name == *name && self.is_live(session)))
    }

    /// The last holder of each name.
    pub fn holders(&self) -> Result<Vec<Session>> {
        let mut holders = Vec::new();
        for file_name in files::list(&self.holders_dir())? {
            if let Ok(name) = Name::try_from(file_name)
                && let Some(session) = self.holder(&name)?
            {
                holders.push(session);
            }
        }
        Ok(holders)
    }

    /// Every session on record, including those that hold no name. There may be many.
    pub fn all(&self) -> Result<Vec<Session>> {
        let mut sessions = Vec::new();
        for file_name in files::list(&self.sessions_dir())? {
            if let Some(stem) = file_name.strip_suffix(".json")
                && let Some(id) = SessionId::new(stem)
                && let Some(session) = self.get(&id)?
            {
                sessions.push(session);
            }
        }
        Ok(sessions)
    }

    /// The live sessions that hold a name.
    pub fn live(&self) -> Result<Vec<Session>> {
        let mut holders = self.holders()?;
        holders.retain(|session| self.is_live(session));
        Ok(holders)
    }

    pub fn liveness(&self, session: &Session) -> Liveness {
        let sightings: Vec<Sighting> = processes(session)
            .map(|process| self.observe(process))
            .collect();
        let store_inode = self.store_inode();
        let last_hook = self.activity(&session.id);
        let boot_time = (self.clock)().minus(platform::uptime());

        presence::liveness(session, store_inode, &sightings, last_hook, boot_time)
    }

    /// Tests the witness's lock only if the system cannot say whether the process runs.
    fn observe(&self, process: &Process) -> Sighting {
        let is_running = process.is_alive();
        Sighting {
            is_running,
            is_witnessed: is_running.or_else(|| self.witnesses.is_witnessed(process)),
        }
    }

    /// Whether the session is alive, or may well be.
    pub fn is_live(&self, session: &Session) -> bool {
        let liveness = self.liveness(session);
        let last_hook = if liveness == Liveness::Unknown {
            self.activity(&session.id)
        } else {
            None
        };
        presence::holds_name(liveness, last_hook, (self.clock)())
    }

    /// Removes all of the session's files, and frees its name.
    pub fn forget(&self, session: &Session) -> Result<()> {
        self.release_name(session)?;
        self.clear_subagents(&session.id);
        for process in processes(session) {
            self.witnesses.forget(process)?;
        }

        // The record goes last, so that an interrupted removal is found and repeated.
        for extension in [LISTENER, RATE, LAST_WORDS, STATE, RECORD] {
            files::remove(&self.file(&session.id, extension))?;
        }
        Ok(())
    }

    /// The inode of the store's folder, or zero if the folder has gone. A copy of the project has a
    /// different inode.
    pub fn store_inode(&self) -> u64 {
        match fs::metadata(&self.root) {
            Ok(metadata) => platform::inode(&metadata),
            Err(_) => 0,
        }
    }

    /// The file that the session's listener keeps locked.
    pub fn listener_file(&self, id: &SessionId) -> PathBuf {
        self.file(id, LISTENER)
    }

    pub fn has_listener(&self, id: &SessionId) -> bool {
        files::is_locked(&self.listener_file(id)) == Some(true)
    }

    /// This file lists the sessions that lack their hooks, one id to a line.
    fn without_hooks_file(&self) -> PathBuf {
        self.root.join("local/without-hooks")
    }

    /// Whether the session's hooks had gone at the last check, and could not be put back.
    pub fn lacks_hooks(&self, id: &SessionId) -> bool {
        let listed = fs::read_to_string(self.without_hooks_file()).unwrap_or_default();
        listed.lines().any(|line| line == id.as_str())
    }

    /// Records that exactly these sessions lack their hooks.
    pub fn set_without_hooks(&self, ids: &[SessionId]) -> Result<()> {
        let path = self.without_hooks_file();
        if ids.is_empty() {
            files::remove(&path)?;
            return Ok(());
        }

        let lines: Vec<&str> = ids.iter().map(SessionId::as_str).collect();
        let text = lines.join("\n");
        if files::read(&path)?.as_deref() == Some(text.as_bytes()) {
            return Ok(());
        }
        files::write(&path, text.as_bytes(), Survive::Kill)
    }

    /// The file in which the session's sends are counted for `send.rate`.
    pub fn rate_file(&self, id: &SessionId) -> PathBuf {
        self.file(id, RATE)
    }

    /// The file with what a headless session said at the end of its last turn, if the session owed
    /// anything then.
    pub fn last_words_file(&self, id: &SessionId) -> PathBuf {
        self.file(id, LAST_WORDS)
    }

    /// What the session is doing, and when it last showed a sign of life.
    pub fn activity(&self, id: &SessionId) -> Option<(Activity, Time)> {
        let path = self.file(id, STATE);
        let state = fs::read(&path).ok()?;
        let last_seen = files::modified(&path)?;
        Some((parse_activity(&state), Time::at(last_seen)))
    }

    /// A session that is blocked keeps its tool call, since that is what the prompt asks about.
    pub fn set_activity(&self, id: &SessionId, activity: Activity) -> Result<()> {
        if activity == Activity::Blocked {
            return files::overwrite_start(&self.file(id, STATE), &[activity as u8]);
        }
        self.set_tool_call(id, activity, "")
    }

    /// Sets the activity and the tool call in one write. `call` is one line.
    pub fn set_tool_call(&self, id: &SessionId, activity: Activity, call: &str) -> Result<()> {
        let state = [&[activity as u8], call.as_bytes(), b"\n"].concat();
        files::overwrite_start(&self.file(id, STATE), &state)
    }

    /// The tool call that the session is at, if its client has said.
    pub fn tool_call(&self, id: &SessionId) -> Option<String> {
        let state = fs::read(self.file(id, STATE)).ok()?;
        let text = String::from_utf8_lossy(state.get(1..)?);
        let (call, _stale) = text.split_once('\n')?;
        if call.is_empty() {
            return None;
        }
        Some(call.to_owned())
    }

    /// As [`Self::set_activity`], but backdated to `since`.
    pub fn restore_activity(
        &self,
        id: &SessionId,
        activity: Activity,
        since: Option<Time>,
    ) -> Result<()> {
        self.set_activity(id, activity)?;

        if let Some(since) = since {
            let modified = UNIX_EPOCH + since.since(Time::default());
            let state_file = files::open_or_create(&self.file(id, STATE))?;
            state_file.set_modified(platform::clock::to_real(modified))?;
        }
        Ok(())
    }

    /// Records an interrupt. The session's activity reads as idle until its next hook.
    pub fn set_interrupted(&self, id: &SessionId) -> Result<()> {
        files::overwrite_start(&self.file(id, STATE), INTERRUPTED)
    }

    pub fn is_interrupted(&self, id: &SessionId) -> bool {
        fs::read(self.file(id, STATE)).is_ok_and(|state| state.starts_with(INTERRUPTED))
    }

    fn subagent_shell_marker(&self, id: &SessionId, subagent: &SessionId) -> PathBuf {
        self.file(id, SUBAGENT_SHELLS).join(subagent.as_str())
    }

    /// Records whether a subagent is running a shell command. The command itself cannot tell, since
    /// a subagent's environment is the same as its parent's.
    pub fn set_subagent_in_shell(
        &self,
        id: &SessionId,
        subagent: &SessionId,
        is_in_shell: bool,
    ) -> Result<()> {
        let marker = self.subagent_shell_marker(id, subagent);
        if is_in_shell {
            files::overwrite_start(&marker, b".")?;
        } else {
            files::remove(&marker)?;
        }
        Ok(())
    }

    pub fn is_subagent_in_shell(&self, id: &SessionId, subagent: &SessionId) -> bool {
        self.subagent_shell_marker(id, subagent).exists()
    }

    /// Whether any subagent of the session is running a shell command. An old marker does not
    /// count, since pressing Esc leaves the marker behind.
    pub fn has_subagent_in_shell(&self, id: &SessionId) -> bool {
        let markers = files::walk(&self.file(id, SUBAGENT_SHELLS));
        markers
            .iter()
            .filter_map(|marker| files::age(marker))
            .any(|age| age < LONGEST_COMMAND)
    }

    /// Counts a tool call that runs a subagent, with one marker file for each call. This is for a
    /// client whose hooks do not say when they come from a subagent.
    pub fn start_subagent_call(&self, id: &SessionId) -> Result<()> {
        let marker = self
            .file(id, SUBAGENT_CALLS)
            .join(platform::random_token::<5>()?);
        files::overwrite_start(&marker, b".")
    }

    /// Removes one marker of [`Self::start_subagent_call`]. Hooks that race each remove another.
    pub fn end_subagent_call(&self, id: &SessionId) -> Result<()> {
        let folder = self.file(id, SUBAGENT_CALLS);
        for marker in files::list(&folder)? {
            let was_removed = files::remove(&folder.join(marker))?;
            if was_removed {
                break;
            }
        }
        Ok(())
    }

    /// Whether a tool call that runs a subagent has started, and has not ended.
    pub fn is_running_subagent(&self, id: &SessionId) -> bool {
        files::list(&self.file(id, SUBAGENT_CALLS)).is_ok_and(|markers| !markers.is_empty())
    }

    /// Removes all markers of the session's subagents.
    pub fn clear_subagents(&self, id: &SessionId) {
        for extension in [SUBAGENT_SHELLS, SUBAGENT_CALLS] {
            let _ = fs::remove_dir_all(self.file(id, extension));
        }
    }
}

/// Every process that is known to have run the session.
fn processes(session: &Session) -> impl Iterator<Item = &Process> {
    session.process.iter().chain(&session.other_processes)
}

/// Parses a state file. Anything unknown reads as idle.
fn parse_activity(state: &[u8]) -> Activity {
    for activity in [
        Activity::Thinking,
        Activity::InTool,
        Activity::Blocked,
        Activity::Failed,
    ] {
        if state.first() == Some(&(activity as u8)) {
            return activity;
        }
    }
    Activity::Idle
}
