//! Which sessions run here, and which names they hold. None of it enters the history.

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

const INTERRUPTED: &[u8] = b"e";

pub struct Sessions {
    root: PathBuf,
    clock: Clock,
    pub witnesses: Witnesses,
    /// Told when a session comes, goes or takes another name.
    pub changes: Watchers,
}

impl Sessions {
    pub(super) fn at(root: &Path, clock: Clock) -> Self {
        Self {
            root: root.to_owned(),
            clock,
            witnesses: Witnesses::at(&root.join("local")),
            changes: Watchers::at(&root.join("local"), "arrivals"),
        }
    }

    fn file(&self, id: &SessionId, extension: &str) -> PathBuf {
        self.root
            .join("local/sessions")
            .join(format!("{}.{extension}", id.as_str()))
    }

    pub fn get(&self, id: &SessionId) -> Result<Option<Session>> {
        files::read_json(&self.file(id, "json"))
    }

    /// Saves the record, and makes it the holder of its name unless it is over.
    /// The caller holds the sessions lock.
    pub fn save(&self, session: &Session) -> Result<()> {
        if let Some(before) = self
            .get(&session.id)?
            .filter(|before| before.name != session.name)
        {
            self.release_name(&before)?;
        }
        files::write_json(&self.file(&session.id, "json"), session, Survive::PowerCut)?;
        if session.left {
            self.release_name(session)?;
        } else if !session.ended {
            files::write(
                &self.root.join("local/held").join(session.name.as_str()),
                session.id.as_str().as_bytes(),
                Survive::Kill,
            )?;
        }
        self.changes.wake();
        Ok(())
    }

    fn release_name(&self, session: &Session) -> Result<()> {
        if self
            .holder(&session.name)?
            .is_some_and(|holder| holder.id == session.id)
        {
            files::remove(&self.root.join("local/held").join(session.name.as_str()))?;
        }
        Ok(())
    }

    /// The last session here to hold the name, live or not.
    pub fn holder(&self, name: &Name) -> Result<Option<Session>> {
        let id =
            files::read(&self.root.join("local/held").join(name.as_str()))?.unwrap_or_default();
        let Some(id) = SessionId::new(&String::from_utf8_lossy(&id)) else {
            return Ok(None);
        };
        self.get(&id)
    }

    pub fn live_holder(&self, name: &Name) -> Result<Option<Session>> {
        Ok(self
            .holder(name)?
            .filter(|session| session.name == *name && self.is_live(session)))
    }

    pub fn holders(&self) -> Result<Vec<Session>> {
        let names = files::list(&self.root.join("local/held"))?
            .into_iter()
            .filter_map(|name| Name::try_from(name).ok());
        names
            .filter_map(|name| self.holder(&name).transpose())
            .collect()
    }

    /// Every session on record, also those that hold no name. There may be many.
    pub fn all(&self) -> Result<Vec<Session>> {
        let files = files::list(&self.root.join("local/sessions"))?;
        let ids = files
            .iter()
            .filter_map(|file| SessionId::new(file.strip_suffix(".json")?));
        ids.filter_map(|id| self.get(&id).transpose()).collect()
    }

    pub fn live(&self) -> Result<Vec<Session>> {
        Ok(self
            .holders()?
            .into_iter()
            .filter(|session| self.is_live(session))
            .collect())
    }

    pub fn liveness(&self, session: &Session) -> Liveness {
        let sight = |process: &Process| {
            let is_running = process.is_alive();
            Sighting {
                is_running,
                is_witnessed: is_running.or_else(|| self.witnesses.is_holding(process)),
            }
        };
        let sightings: Vec<Sighting> = session
            .process
            .iter()
            .chain(&session.other_processes)
            .map(sight)
            .collect();
        presence::liveness(
            session,
            self.home(),
            &sightings,
            self.activity(&session.id),
            (self.clock)().minus(platform::uptime()),
        )
    }

    /// Whether it is alive, or may well be.
    pub fn is_live(&self, session: &Session) -> bool {
        let liveness = self.liveness(session);
        presence::holds_name(
            liveness,
            (liveness == Liveness::Unknown)
                .then(|| self.activity(&session.id))
                .flatten(),
            (self.clock)(),
        )
    }

    /// Removes all the session's files, and its hold on its name.
    pub fn forget(&self, session: &Session) -> Result<()> {
        self.release_name(session)?;
        self.clear_subagents(&session.id);
        session
            .process
            .iter()
            .chain(&session.other_processes)
            .try_for_each(|process| self.witnesses.forget(process))?;
        ["listener", "rate", "words", "state", "json"]
            .iter()
            .try_for_each(|end| files::remove(&self.file(&session.id, end)).map(drop))
    }

    /// The store's inode. A copy of the project has another.
    pub fn home(&self) -> u64 {
        fs::metadata(&self.root).map_or(0, |store| platform::inode(&store))
    }

    /// The file that the session's listener keeps locked.
    pub fn listener_file(&self, id: &SessionId) -> PathBuf {
        self.file(id, "listener")
    }

    pub fn has_listener(&self, id: &SessionId) -> bool {
        files::is_locked(&self.listener_file(id)) == Some(true)
    }

    /// Where `send.rate` counts the session's sends.
    pub fn rate_file(&self, id: &SessionId) -> PathBuf {
        self.file(id, "rate")
    }

    /// What a headless session said at the end of its last turn, if it owed anything then.
    pub fn last_words_file(&self, id: &SessionId) -> PathBuf {
        self.file(id, "words")
    }

    pub fn set_activity(&self, id: &SessionId, activity: Activity) -> Result<()> {
        files::mark(&self.file(id, "state"), &[activity as u8])
    }

    /// It reads as idle, until the next hook.
    pub fn set_interrupted(&self, id: &SessionId) -> Result<()> {
        files::mark(&self.file(id, "state"), INTERRUPTED)
    }

    pub fn is_interrupted(&self, id: &SessionId) -> bool {
        fs::read(self.file(id, "state")).is_ok_and(|state| state == INTERRUPTED)
    }

    /// As [`Self::set_activity`], as if that had been called at `since`.
    pub fn restore_activity(
        &self,
        id: &SessionId,
        activity: Activity,
        since: Option<Time>,
    ) -> Result<()> {
        self.set_activity(id, activity)?;
        let Some(since) = since else { return Ok(()) };
        let then = UNIX_EPOCH + since.since(Time::default());
        Ok(files::open_or_create(&self.file(id, "state"))?.set_modified(then)?)
    }

    /// What it is doing, and when it last showed a sign of life.
    pub fn activity(&self, id: &SessionId) -> Option<(Activity, Time)> {
        use Activity::*;
        let path = self.file(id, "state");
        let (byte, seen) = (
            fs::read(&path).ok()?.first().copied(),
            fs::metadata(&path).ok()?.modified().ok()?,
        );
        let activity = [Thinking, InTool, Blocked, Failed]
            .into_iter()
            .find(|known| Some(*known as u8) == byte);
        Some((activity.unwrap_or(Idle), Time::at(seen)))
    }

    /// Notes that a subagent's shell command runs. Its environment is the same as its parent's.
    pub fn set_subagent_in_shell(
        &self,
        id: &SessionId,
        agent: &SessionId,
        running: bool,
    ) -> Result<()> {
        let path = self.file(id, "subagents").join(agent.as_str());
        if running {
            files::mark(&path, b".")
        } else {
            files::remove(&path).map(drop)
        }
    }

    pub fn is_subagent_in_shell(&self, id: &SessionId, agent: &SessionId) -> bool {
        self.file(id, "subagents").join(agent.as_str()).exists()
    }

    /// For a client whose hooks do not say when they are a subagent's: counts the tool calls that run one.
    pub fn count_delegation(&self, id: &SessionId, starts: bool) -> Result<()> {
        let folder = self.file(id, "delegations");
        if starts {
            return files::mark(&folder.join(platform::random_token::<5>()?), b".");
        }
        for mark in files::list(&folder)? {
            if files::remove(&folder.join(mark))? {
                break;
            }
        }
        Ok(())
    }

    pub fn is_delegating(&self, id: &SessionId) -> bool {
        files::list(&self.file(id, "delegations")).is_ok_and(|marks| !marks.is_empty())
    }

    pub fn clear_subagents(&self, id: &SessionId) {
        for folder in ["subagents", "delegations"] {
            let _ = fs::remove_dir_all(self.file(id, folder));
        }
    }

    pub fn has_subagent_in_shell(&self, id: &SessionId) -> bool {
        // Esc leaves the mark behind, and no command runs longer than this in the foreground.
        const LONGEST_COMMAND: Duration = Duration::from_secs(600);
        files::walk(&self.file(id, "subagents"))
            .iter()
            .any(|mark| files::age(mark).is_some_and(|age| age < LONGEST_COMMAND))
    }
}
