//! Limiting the files that an agent can send, and the folders that it can save to.
//!
//! An agent may run `msg send` and `msg show`, or call the MCP tools, without asking its user. So
//! for an agent, they reach only the project and the temporary directory, as `rules::file_reach`
//! decides. And they read no `.env` file, and no file that the client's own settings deny. Both the
//! path as it is given and the file that it leads to must pass. For anyone else, any path is
//! allowed.

use std::fs::File;
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};

use anyhow::{Error, Result};

use crate::clients::read_rules::{self, ReadRequest};
use crate::clients::{CLIENTS, Client};
use crate::context::Context;
use crate::error::ErrorKind::{NotFound, Refused};
use crate::rules::file_reach::{Reach, is_env_file};
use crate::store::Project;
use crate::{env, platform, text};

/// How much of a client's rule an error shows.
const MAX_SHOWN_RULE: usize = 200;

const DENIED_HINT: &str = "an agent cannot mail a file that it may not read; nothing was sent. \
                           Name the file in your message, or ask your user to send it";

/// Opens files for one caller, within the limits of that caller.
pub struct FileAccess<'a> {
    cx: &'a Context,
    /// The clients whose settings count. There are none if the caller is no agent.
    clients: Vec<&'static Client>,
    /// The folder that the agent works in.
    working_dir: Option<PathBuf>,
}

impl<'a> FileAccess<'a> {
    /// For a command, or for a program that links the library.
    pub fn of_this_process(cx: &'a Context) -> Self {
        Self {
            cx,
            clients: cx.env.clients.iter().map(|outer| outer.client).collect(),
            working_dir: std::env::current_dir().ok(),
        }
    }

    /// For the client of an MCP server that serves `dir`. That client is always an agent. Clients
    /// keep their variables from a server, so the settings of all clients count.
    pub fn of_mcp_client(cx: &'a Context, dir: &Path) -> Self {
        Self {
            cx,
            clients: CLIENTS.to_vec(),
            working_dir: Some(dir.to_owned()),
        }
    }

    fn is_for_agent(&self) -> bool {
        !self.clients.is_empty()
    }

    /// Opens a file that is to be sent. Errors call the file `name`.
    pub fn open_to_send(&self, path: &Path, name: &str) -> Result<BufReader<File>> {
        if !self.is_for_agent() {
            return open(path, name);
        }

        let real_path = path
            .canonicalize()
            .map_err(|error| unreadable_error(name, &error))?;
        if !self.is_attachment(&real_path) {
            self.check_reach(&real_path, name)?;
            self.check_rules(&real_path, name)?;

            let given_path = std::path::absolute(path)?;
            if given_path != real_path {
                self.check_rules(&given_path, name)?;
            }
        }
        open(&real_path, name)
    }

    /// Fails if the shell has made stdin a file that the agent may not read, as with `< .env`.
    pub fn check_stdin(&self) -> Result<()> {
        if self.is_for_agent()
            && let Some(path) = platform::stdin_path()
            && path.is_file()
            && !self.is_attachment(&path)
        {
            self.check_rules(&path, "the file on stdin")?;
        }
        Ok(())
    }

    /// Checks that attachments may be saved to a folder, which need not exist yet.
    pub(super) fn check_folder(&self, dir: &Path) -> Result<()> {
        let dir = std::path::absolute(dir)?;
        if !self.is_for_agent() {
            return Ok(());
        }

        // Hidden folders are where clients and git look for settings and programs.
        if let Some(real_dir) = canonicalize_existing_part(&dir)
            && !is_hidden(self.cx, &real_dir)
            && self.is_in_reach(&real_dir)
        {
            return Ok(());
        }
        Err(Refused.error(
            "in an agent session, --save writes only in the project and the temporary directory, \
             and in no hidden folder",
            "leave out --save, and read the attachment at its own path",
        ))
    }

    fn is_attachment(&self, real_path: &Path) -> bool {
        real_path.starts_with(&self.cx.store.attachments.dir)
    }

    fn check_reach(&self, real_path: &Path, name: &str) -> Result<()> {
        if self.is_in_reach(real_path) {
            return Ok(());
        }
        Err(Refused.error(
            format!("{name} is outside the project and the temporary directory"),
            "in an agent session msg reads only from those, since `msg send` runs without asking \
             the user",
        ))
    }

    fn is_in_reach(&self, real_path: &Path) -> bool {
        let temporary_dirs = [std::env::temp_dir(), PathBuf::from("/tmp")];
        let reach = Reach {
            home: self.cx.env.home.clone().and_then(canonical),
            temporary: temporary_dirs.into_iter().filter_map(canonical).collect(),
            store: self.cx.store.project.store.clone(),
        };
        reach.allows(real_path, self.is_in_agents_project(real_path))
    }

    /// Whether a path is in the project that the agent works in. A project that the agent only
    /// names with `-C` does not count.
    fn is_in_agents_project(&self, path: &Path) -> bool {
        if let Some(working_dir) = &self.working_dir
            && let Some(own_project) = find_project(self.cx, working_dir)
            && let Some(project_of_path) = find_project(self.cx, path)
        {
            return own_project.store == project_of_path.store;
        }
        false
    }

    /// Refuses a `.env` file, and a file that the settings of one of the clients deny.
    fn check_rules(&self, file: &Path, name: &str) -> Result<()> {
        if is_env_file(file) {
            let why = format!("{name} is a .env file, where secrets are kept");
            return Err(Refused.error(why, DENIED_HINT));
        }

        let roots = self.roots_for(file);
        let home = self.cx.env.home.clone().and_then(canonical);
        let request = ReadRequest {
            file,
            roots: &roots,
            folders: &self.folders_with_settings(file, &roots),
            home: home.as_deref(),
            variable: env::variable,
        };
        for client in &self.clients {
            check_client(client, &request, name)?;
        }
        Ok(())
    }

    /// The folders that the agent's client may have been started in. The file's own worktree is
    /// among them, so a rule for one worktree also guards the same file in another.
    fn roots_for(&self, file: &Path) -> Vec<PathBuf> {
        let mut projects = vec![self.cx.store.project.clone()];
        projects.extend(find_project(self.cx, file));

        let mut roots = Vec::new();
        if let Some(working_dir) = &self.working_dir {
            projects.extend(find_project(self.cx, working_dir));
            roots.push(working_dir.clone());
        }
        for project in projects {
            roots.extend([project.top, project.main]);
        }
        roots.sort();
        roots.dedup();
        roots
    }

    /// The roots, and the folders on the way from a root to the file or to the working directory.
    fn folders_with_settings(&self, file: &Path, roots: &[PathBuf]) -> Vec<PathBuf> {
        let mut folders = roots.to_vec();
        for start in [file.parent(), self.working_dir.as_deref()] {
            for folder in start.into_iter().flat_map(Path::ancestors) {
                if roots.iter().any(|root| folder.starts_with(root)) {
                    folders.push(folder.to_owned());
                }
            }
        }
        folders.sort();
        folders.dedup();
        folders
    }
}

fn check_client(client: &Client, request: &ReadRequest, name: &str) -> Result<()> {
    let title = client.title;
    match read_rules::find_denial(client, request) {
        Ok(None) => Ok(()),
        Ok(Some(denial)) => {
            let rule = text::line(&denial.rule, MAX_SHOWN_RULE);
            let source = denial.source.display();
            let why = format!("{title}'s settings deny reading {name}: `{rule}` in {source}");
            Err(Refused.error(why, DENIED_HINT))
        }
        Err(error) => Err(Refused.error(
            format!("cannot tell whether {title}'s settings allow reading {name}: {error:#}"),
            "nothing was sent; ask your user to mend that settings file",
        )),
    }
}

fn open(path: &Path, name: &str) -> Result<BufReader<File>> {
    platform::open_to_read(path).map_err(|error| unreadable_error(name, &error))
}

fn unreadable_error(name: &str, error: &io::Error) -> Error {
    NotFound.error(format!("cannot read {name}: {error}"), "check the path")
}

/// Resolves the symbolic links in as much of a path as exists, and appends the rest.
fn canonicalize_existing_part(path: &Path) -> Option<PathBuf> {
    for ancestor in path.ancestors() {
        if let Ok(real_ancestor) = ancestor.canonicalize()
            && let Ok(rest) = path.strip_prefix(ancestor)
        {
            return Some(real_ancestor.join(rest));
        }
    }
    None
}

/// Whether a part of the path starts with a dot. In a project, only the parts below its top count.
fn is_hidden(cx: &Context, dir: &Path) -> bool {
    let project = dir
        .ancestors()
        .find_map(|ancestor| find_project(cx, ancestor));
    let checked_path = match project {
        Some(project) => dir.strip_prefix(project.top).unwrap_or(dir),
        None => dir,
    };
    checked_path
        .iter()
        .any(|part| part.as_encoded_bytes().starts_with(b"."))
}

fn canonical(path: PathBuf) -> Option<PathBuf> {
    path.canonicalize().ok()
}

fn find_project(cx: &Context, path: &Path) -> Option<Project> {
    Project::find(path, cx.env.data_dir.as_deref())
}
