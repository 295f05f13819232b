//! What the environment variables and the clock say.
//!
//! A front end reads them once into an [`Env`] and hands that down, so the code below it depends on
//! no global state. A variable that is set but empty counts as not set.

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsString;
use std::io::{IsTerminal, stderr, stdin, stdout};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use directories::ProjectDirs;

use crate::clients::{CLIENTS, Client};
use crate::error::ErrorKind;
use crate::git::REPOSITORY_VARIABLES;
use crate::model::{Clock, Name, SessionId, Time};
use crate::rules::names::refuse_reserved;

/// The variable that has the token of the start that this process came of.
pub const START_TOKEN: &str = "AGENT_MAIL_START";

/// The variables that describe one moment of a shell, or the commit that a git hook runs for.
const PASSING_VARIABLES: [&str; 9] = [
    "_",
    "PWD",
    "OLDPWD",
    "SHLVL",
    "GIT_AUTHOR_DATE",
    "GIT_CONFIG_PARAMETERS",
    "GIT_REFLOG_ACTION",
    "AGENT_MAIL_NAME",
    START_TOKEN,
];

/// An environment, by the names of its variables.
pub type Variables = BTreeMap<String, String>;

/// An agent client that this process runs under. One client can start another.
#[derive(Clone)]
pub struct OuterClient {
    pub client: &'static Client,
    pub session: Option<SessionId>,
    pub pid: Option<u32>,
}

impl OuterClient {
    /// Returns `None` if no variable shows that we run under this client.
    fn detect(client: &'static Client) -> Option<Self> {
        let variables = &client.variables;

        let session_text = variables.session.and_then(variable);
        let session = session_text.and_then(|id| SessionId::new(&id));
        if session.is_none() && variable(variables.marker).is_none() {
            return None;
        }

        let pid_text = variables.pid.and_then(variable);
        let pid = pid_text.and_then(|pid| pid.parse().ok());
        Some(Self {
            client,
            session,
            pid,
        })
    }
}

#[derive(Clone)]
pub struct Env {
    pub clock: Clock,
    pub home: Option<PathBuf>,
    /// Our folder among the user's application data.
    pub data_dir: Option<PathBuf>,
    /// The user's settings file, which applies to every project.
    pub user_settings: Option<PathBuf>,
    /// The value of `USER`.
    pub login: Option<String>,
    /// Whether `AGENT_MAIL` is set to `off`, or to a word with the same meaning.
    pub off: bool,
    /// The value of `AGENT_MAIL_NAME`, not yet validated.
    name: Option<String>,
    /// The value of `AGENT_MAIL_LEAD`, if it is a valid name.
    pub lead: Option<Name>,
    /// The value of [`START_TOKEN`].
    pub start_token: Option<String>,
    /// The value of `AGENT_MAIL_KEY`.
    pub key: Option<String>,
    pub clients: Vec<OuterClient>,
    /// Whether nobody is at the terminal, because the client says so or because we are a server.
    pub unattended: bool,
    /// The folder in which the client was started. Only hooks are told.
    pub client_dir: Option<PathBuf>,
    /// The folder of the client's background job, if we run in such a job.
    job_dir: Option<PathBuf>,
    /// Whether we run in a client's sandbox. There a detached process dies with its parent, and
    /// other processes cannot be seen.
    pub sandboxed: bool,
    /// Whether this program is one of ours, and so has `msg` beside it to start as the worker.
    pub is_our_binary: bool,
}

impl Env {
    /// Reads the environment of any program that uses the library.
    pub fn read() -> Self {
        let home = path_variable("HOME");

        // Without HOME, `ProjectDirs` would ask the user database, which a static binary cannot do
        // safely.
        let mut data_dir = None;
        let mut user_settings = None;
        if home.is_some()
            && let Some(folders) = ProjectDirs::from("", "", "agent-mail")
        {
            data_dir = Some(folders.data_dir().to_owned());
            user_settings = Some(folders.config_dir().join("config.toml"));
        }

        Self {
            clock: now,
            home,
            data_dir,
            user_settings,
            login: variable("USER"),
            off: variable("AGENT_MAIL").is_some_and(|value| means_off(&value)),
            name: variable("AGENT_MAIL_NAME"),
            lead: variable("AGENT_MAIL_LEAD").and_then(|name| name.parse().ok()),
            start_token: variable(START_TOKEN),
            key: variable("AGENT_MAIL_KEY"),
            clients: CLIENTS
                .into_iter()
                .filter_map(OuterClient::detect)
                .collect(),
            unattended: CLIENTS.into_iter().any(reports_unattended),
            client_dir: CLIENTS
                .iter()
                .find_map(|client| path_variable(client.variables.project?)),
            job_dir: CLIENTS
                .iter()
                .find_map(|client| path_variable(client.variables.job?)),
            sandboxed: CLIENTS.into_iter().any(reports_sandbox),
            is_our_binary: false,
        }
    }

    /// Reads the environment of one of our own three programs.
    pub fn of_our_binary() -> Self {
        Self {
            is_our_binary: true,
            ..Self::read()
        }
    }

    /// Returns a copy for looking at a project that has no store yet. Using a key would write to
    /// the store.
    pub fn without_key(&self) -> Self {
        Self {
            key: None,
            ..self.clone()
        }
    }

    /// Returns `AGENT_MAIL_NAME`, and fails if it is set to an invalid name.
    pub fn name(&self) -> Result<Option<Name>> {
        let Some(text) = &self.name else {
            return Ok(None);
        };
        let name = parse_own_name(text).context("AGENT_MAIL_NAME")?;
        Ok(Some(name))
    }

    /// Returns `AGENT_MAIL_NAME`, if it is a name that a session could hold.
    pub fn usable_name(&self) -> Option<Name> {
        match self.name() {
            Ok(Some(name)) if !name.is_reserved() => Some(name),
            _ => None,
        }
    }

    pub fn prints_to_terminal(&self) -> bool {
        stdout().is_terminal()
    }

    /// Whether the session is a background job. Every job gets the environment of the session that
    /// started the first job.
    pub fn is_background_job(&self, session: &SessionId) -> bool {
        let Some(folder_name) = self.job_dir.as_deref().and_then(Path::file_name) else {
            return false;
        };
        folder_name
            .to_str()
            .is_some_and(|id_prefix| session.as_str().starts_with(id_prefix))
    }

    /// Whether we were started from a terminal with no agent client around it.
    pub fn is_person(&self) -> bool {
        !self.unattended
            && self.clients.is_empty()
            && (stdin().is_terminal() || stdout().is_terminal() || stderr().is_terminal())
    }
}

fn means_off(value: &str) -> bool {
    matches!(
        value.to_ascii_lowercase().as_str(),
        "off" | "0" | "false" | "no"
    )
}

fn reports_unattended(client: &Client) -> bool {
    let attended = client.variables.attended.and_then(variable);
    attended.as_deref() == Some("0")
}

fn reports_sandbox(client: &Client) -> bool {
    client
        .variables
        .sandbox
        .iter()
        .any(|name| variable(name).is_some())
}

/// Parses a name to act under. Nobody here may act as an agent of a linked project.
fn parse_own_name(text: &str) -> Result<Name> {
    let name: Name = text.parse()?;
    if name.is_linked() {
        refuse_reserved(&name)?;
    }
    Ok(name)
}

/// Reads an environment variable as text. Returns `None` if the variable is unset or empty.
pub fn variable(name: &str) -> Option<String> {
    let value = non_empty_variable(name)?;
    Some(value.to_string_lossy().into_owned())
}

fn path_variable(name: &str) -> Option<PathBuf> {
    non_empty_variable(name).map(PathBuf::from)
}

fn non_empty_variable(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}

/// This process's variables, without those that describe the session, the folder or the git command
/// that it happens to run in. A variable that is not Unicode is left out.
pub fn lasting_variables() -> Variables {
    let mut variables = Variables::new();
    for (name, value) in env::vars_os() {
        if let Ok(name) = name.into_string()
            && let Ok(value) = value.into_string()
            && !is_passing_variable(&name)
        {
            variables.insert(name, value);
        }
    }
    variables
}

fn is_passing_variable(name: &str) -> bool {
    let assignment = format!("{name}=");
    let mut session_prefixes = CLIENTS.iter().flat_map(|client| client.launch.private);

    PASSING_VARIABLES.contains(&name)
        || REPOSITORY_VARIABLES.contains(&name)
        || session_prefixes.any(|prefix| assignment.starts_with(prefix))
}

/// Returns the folders of `PATH`.
pub fn search_path() -> Vec<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    env::split_paths(&path).collect()
}

/// Returns a directory as an absolute path with no links in it.
pub fn resolve(dir: &Path) -> Result<PathBuf> {
    dir.canonicalize().map_err(|error| {
        ErrorKind::NotFound.error(
            format!("cannot enter {}: {error}", dir.display()),
            "name a directory that exists",
        )
    })
}

/// The only place where the time of day is read. Front ends call it, and hand it down as [`Env::clock`].
pub fn now() -> Time {
    Time::at(crate::platform::clock::now())
}
