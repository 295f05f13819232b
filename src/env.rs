//! What the environment and the clock say, read once at the edge and handed down.

use std::env;
use std::io::{IsTerminal, stderr, stdin, stdout};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use directories::ProjectDirs;

use crate::clients::{CLIENTS, Client};
use crate::error::FaultKind::NotFound;
use crate::model::{Clock, Name, SessionId, Time};
use crate::rules::names::refuse_reserved;

/// An agent client that this process runs under. One client can start another.
#[derive(Clone)]
pub struct OuterClient {
    pub client: &'static Client,
    pub session: Option<SessionId>,
    pub pid: Option<u32>,
}

#[derive(Clone)]
pub struct Env {
    pub clock: Clock,
    pub home: Option<PathBuf>,
    pub data_dir: Option<PathBuf>,
    pub user_settings: Option<PathBuf>,
    pub login: Option<String>,
    /// `AGENT_MAIL=off`.
    pub off: bool,
    name: Option<String>,
    pub lead: Option<Name>,
    pub key: Option<String>,
    pub clients: Vec<OuterClient>,
    /// Nobody is at the terminal: the client says so, or we are a server.
    pub unattended: bool,
    /// Where the client was started. Only hooks are told.
    pub client_dir: Option<PathBuf>,
    job_dir: Option<PathBuf>,
    /// Here a detached process dies with its parent, and other processes cannot be seen.
    pub sandboxed: bool,
    /// Whether this program is one of ours, and so has `msg` beside it to start as the worker.
    pub is_our_binary: bool,
}

impl Env {
    pub fn read() -> Self {
        let path = |name| {
            env::var_os(name)
                .filter(|value| !value.is_empty())
                .map(PathBuf::from)
        };
        let home = path("HOME");
        // Without HOME it would ask the user database, which a static binary cannot do safely.
        let folders = home
            .as_ref()
            .and_then(|_| ProjectDirs::from("", "", "agent-mail"));
        let outer = |client: &'static Client| {
            let session = client
                .variables
                .session
                .and_then(variable)
                .and_then(|id| SessionId::new(&id));
            let pid = client
                .variables
                .pid
                .and_then(variable)
                .and_then(|pid| pid.parse().ok());
            (session.is_some() || variable(client.variables.marker).is_some()).then_some(
                OuterClient {
                    client,
                    session,
                    pid,
                },
            )
        };
        let is_off = |value: String| {
            ["off", "0", "false", "no"].contains(&value.to_ascii_lowercase().as_str())
        };
        Self {
            clock: now,
            home,
            data_dir: folders
                .as_ref()
                .map(|folders| folders.data_dir().to_owned()),
            user_settings: folders.map(|folders| folders.config_dir().join("config.toml")),
            login: variable("USER"),
            off: variable("AGENT_MAIL").is_some_and(is_off),
            name: variable("AGENT_MAIL_NAME"),
            lead: variable("AGENT_MAIL_LEAD").and_then(|name| name.parse().ok()),
            key: variable("AGENT_MAIL_KEY"),
            clients: CLIENTS.into_iter().filter_map(outer).collect(),
            unattended: CLIENTS
                .iter()
                .filter_map(|it| it.variables.attended)
                .filter_map(variable)
                .any(|value| value == "0"),
            client_dir: CLIENTS
                .iter()
                .filter_map(|it| it.variables.project)
                .find_map(path),
            job_dir: CLIENTS
                .iter()
                .filter_map(|it| it.variables.job)
                .find_map(path),
            sandboxed: CLIENTS
                .iter()
                .flat_map(|it| it.variables.sandbox)
                .any(|name| variable(name).is_some()),
            is_our_binary: false,
        }
    }

    pub fn of_our_binary() -> Self {
        Self {
            is_our_binary: true,
            ..Self::read()
        }
    }

    /// For looking at a project that has no store yet: using a key would write to it.
    pub fn without_key(&self) -> Self {
        Self {
            key: None,
            ..self.clone()
        }
    }

    /// `AGENT_MAIL_NAME`.
    pub fn name(&self) -> Result<Option<Name>> {
        let own = |text: &str| {
            text.parse().and_then(|name: Name| {
                if name.is_linked() {
                    refuse_reserved(&name).map(|()| name)
                } else {
                    Ok(name)
                }
            })
        };
        self.name
            .as_deref()
            .map(own)
            .transpose()
            .context("AGENT_MAIL_NAME")
    }

    /// `AGENT_MAIL_NAME`, if a session could hold it.
    pub fn usable_name(&self) -> Option<Name> {
        self.name()
            .ok()
            .flatten()
            .filter(|name| !name.is_reserved())
    }

    pub fn prints_to_terminal(&self) -> bool {
        stdout().is_terminal()
    }

    /// Whether the session is a background job. Those get the environment of whichever session started the first.
    pub fn is_background_job(&self, session: &SessionId) -> bool {
        let folder = self
            .job_dir
            .as_deref()
            .and_then(Path::file_name)
            .and_then(|name| name.to_str());
        folder.is_some_and(|start| session.as_str().starts_with(start))
    }

    /// Whether we were started from a terminal with no agent client around it.
    pub fn is_person(&self) -> bool {
        !self.unattended
            && self.clients.is_empty()
            && (stdin().is_terminal() || stdout().is_terminal() || stderr().is_terminal())
    }
}

pub fn variable(name: &str) -> Option<String> {
    env::var_os(name)
        .filter(|value| !value.is_empty())
        .map(|value| value.to_string_lossy().into_owned())
}

/// Takes out of a command's environment all that describes the session that we run in.
pub fn clear_session(command: &mut std::process::Command) {
    let private = || {
        CLIENTS
            .iter()
            .flat_map(|client| client.launch.private)
            .chain(&["AGENT_MAIL_NAME="])
    };
    for (name, _) in env::vars_os() {
        if private().any(|start| format!("{}=", name.to_string_lossy()).starts_with(start)) {
            command.env_remove(name);
        }
    }
}

/// The folders of `PATH`.
pub fn search_path() -> Vec<PathBuf> {
    env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect()
}

/// A directory as an absolute path with no links in it.
pub fn resolve(dir: &Path) -> Result<PathBuf> {
    dir.canonicalize().map_err(|error| {
        NotFound.error(
            format!("cannot enter {}: {error}", dir.display()),
            "name a directory that exists",
        )
    })
}

/// The only place where the time of day is read. Front ends call it, and hand it down as [`Env::clock`].
pub fn now() -> Time {
    Time::at(std::time::SystemTime::now())
}
