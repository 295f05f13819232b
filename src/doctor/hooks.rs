//! Checks that the clients have our hooks, and that those hooks work.
//!
//! These checks read the clients' files, and not the record of `msg init`. So they also see hooks
//! that came with a commit, and hooks that the user has changed.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;

use super::findings::Doctor;
use crate::clients::{self, CLIENTS, Client, Settings};
use crate::context::Context;
use crate::setup::handlers::{self, HOOK_PROGRAM};
use crate::setup::{self, client_settings, own_files, versions};
use crate::{files, programs, text};

const INIT_REMEDY: &str = "run `msg init`";

/// For how long a hook's failure is reported.
const FAILURE_WINDOW: Duration = Duration::from_secs(24 * 60 * 60);

/// What one worktree has of one client's hooks.
#[derive(Default)]
struct Scan {
    hook_files: Vec<HookFile>,
    faults: Vec<Fault>,
}

/// A settings file or a script that has hooks of ours.
struct HookFile {
    path: &'static str,
    /// The programs that the hooks run. There is at least one.
    programs: Vec<String>,
    missing_events: Vec<&'static str>,
    may_be_committed: bool,
}

struct Fault {
    detail: String,
    remedy: String,
}

pub fn check_installed(doctor: &mut Doctor) -> Result<String> {
    let mut installed_for = Vec::new();
    for client in CLIENTS {
        let has_hooks = check_client(doctor, client)?;
        if has_hooks {
            installed_for.push(client.title.to_owned());
        }
    }

    // Any finding so far is more exact than this one.
    if let Some(why) = setup::describe_stale_paths(doctor.cx)
        && !doctor.has_reported()
    {
        doctor.warn(why, INIT_REMEDY);
    }

    // A plugin's hooks are in no file of the project, so only a session can show that they exist.
    let sessions = doctor.cx.store.sessions.holders()?;
    let plugin_session = sessions
        .iter()
        .find(|session| session.via.as_deref() == Some("plugin"));
    if installed_for.is_empty() {
        if let Some(session) = plugin_session {
            let client = clients::named(&session.client)?;
            installed_for.push(format!("{}, by the plugin", client.title));
        } else {
            doctor.fault("no client has the hooks", INIT_REMEDY);
        }
    }

    let titles = text::join(installed_for, CLIENTS.len());
    Ok(format!("installed and runnable for {titles}"))
}

/// Reports what is wrong with one client's hooks. Returns whether the main checkout has any.
fn check_client(doctor: &mut Doctor, client: &Client) -> Result<bool> {
    let project = &doctor.cx.store.project;
    let scan = scan_worktree(&project.main, client)?;
    for fault in scan.faults {
        doctor.fault(fault.detail, &fault.remedy);
    }
    if scan.hook_files.is_empty() {
        return Ok(false);
    }

    if client.install.is_per_worktree && !has_hooks(&project.top, client)? {
        let detail = format!("this worktree lacks the hooks for {}", client.title);
        doctor.warn(detail, INIT_REMEDY);
    }

    let remedy = format!("run `msg init --client {}`", client.name);
    for file in &scan.hook_files {
        if !file.missing_events.is_empty() {
            let events = text::join(&file.missing_events, 10);
            let detail = format!("{} lacks the hook for {events}", file.path);
            doctor.fault(detail, &remedy);
        }
        for program in &file.programs {
            check_program(doctor, file, program, &remedy);
        }
    }
    Ok(true)
}

/// Checks that the program which a file names can be run, and has our version.
fn check_program(doctor: &mut Doctor, file: &HookFile, program: &str, init_remedy: &str) {
    let mut version = None;
    if let Some(path) = doctor.find_program(program) {
        // A commit could bring both a hostile program and a file that names it. So a program inside
        // the project is not run on the word of a file that may be committed.
        if file.may_be_committed && path.starts_with(&doctor.cx.store.project.main) {
            return;
        }
        version = programs::version_of(&path);
    }

    let file = file.path;
    match version {
        Some(version) if version == programs::VERSION => {}
        Some(version) => {
            let version = text::line(&version, 40);
            let detail = format!("{file} runs version {version} of hook-prompt");
            doctor.warn(detail, init_remedy);
        }
        None if program == HOOK_PROGRAM => {
            let detail = format!("{file} looks for hook-prompt on PATH, where it is not");
            doctor.warn(detail, "add its folder to PATH");
        }
        None => {
            let program = text::line(program, 200);
            let detail = format!("{file} names {program}, which cannot be run");
            doctor.fault(detail, init_remedy);
        }
    }
}

/// Checks that no client which has our hooks is too old for them.
pub fn check_client_versions(doctor: &mut Doctor) -> Result<String> {
    for client in CLIENTS {
        if has_hooks(&doctor.cx.store.project.main, client)?
            && let Some(outdated) = versions::outdated(client)
        {
            if outdated.rejects_settings {
                doctor.fault(outdated.problem, &outdated.remedy);
            } else {
                doctor.warn(outdated.problem, &outdated.remedy);
            }
        }
    }
    Ok("no client on PATH is too old".to_owned())
}

/// A hook never fails a turn, so its failures show only in the log that this check reads.
pub fn check_failures(doctor: &mut Doctor) -> Result<String> {
    let cx = doctor.cx;
    let log_path = &cx.store.failures.path;
    let bytes = files::read(log_path)?.unwrap_or_default();
    let log = String::from_utf8_lossy(&bytes);

    let recent: Vec<&str> = log.lines().filter(|line| is_recent(cx, line)).collect();
    if let Some(latest) = recent.last() {
        let detail = format!(
            "{} in the last day; the latest: {}",
            text::count(recent.len(), "failure"),
            text::line(latest, 300)
        );
        let remedy = format!(
            "see {}; `hook-prompt --explain` shows what a hook decides",
            log_path.display()
        );
        doctor.warn(detail, &remedy);
    }
    Ok("no hook has failed in the last day".to_owned())
}

/// Each line of the log starts with its time.
fn is_recent(cx: &Context, log_line: &str) -> bool {
    let first_word = log_line.split(' ').next().unwrap_or_default();
    match first_word.parse() {
        Ok(time) => cx.now().since(time) < FAILURE_WINDOW,
        Err(_) => false,
    }
}

fn has_hooks(worktree: &Path, client: &Client) -> Result<bool> {
    let scan = scan_worktree(worktree, client)?;
    Ok(!scan.hook_files.is_empty())
}

/// Reads the client's settings files or, if the client has none, our scripts for it.
fn scan_worktree(worktree: &Path, client: &Client) -> Result<Scan> {
    match &client.install.settings {
        Some(settings) => scan_settings(worktree, client, settings),
        None => scan_scripts(worktree, client),
    }
}

fn scan_settings(worktree: &Path, client: &Client, settings: &Settings) -> Result<Scan> {
    let mut paths = vec![settings.own];
    if settings.shared != settings.own {
        paths.push(settings.shared);
    }

    let mut scan = Scan::default();
    for path in paths {
        let Some(bytes) = read_regular_file(&worktree.join(path))? else {
            continue;
        };
        let Ok(json) = client_settings::read(&bytes) else {
            scan.faults.push(Fault {
                detail: format!("{path} is not valid JSON"),
                remedy: "mend it; until then the client ignores its hooks".to_owned(),
            });
            continue;
        };

        if let Some(key) = settings.off_switch
            && json[key] == true
        {
            scan.faults.push(Fault {
                detail: format!("{path} turns all hooks off"),
                remedy: format!("remove {key}"),
            });
        }

        let installed = handlers::find_installed(&json, client);
        if !installed.programs.is_empty() {
            scan.hook_files.push(HookFile {
                path,
                programs: installed.programs,
                missing_events: installed.missing_events,
                may_be_committed: path == settings.shared,
            });
        }
    }
    Ok(scan)
}

fn scan_scripts(worktree: &Path, client: &Client) -> Result<Scan> {
    let mut scan = Scan::default();
    for file in client.install.files {
        if let Some(bytes) = read_regular_file(&worktree.join(file.path))?
            && let Some(program) = own_files::program_in(&String::from_utf8_lossy(&bytes))
        {
            scan.hook_files.push(HookFile {
                path: file.path,
                programs: vec![program],
                missing_events: Vec::new(),
                may_be_committed: true,
            });
        }
    }
    Ok(scan)
}

/// Anything but a regular file counts as missing, because a sandbox puts a device in the place of a
/// settings file.
fn read_regular_file(path: &Path) -> Result<Option<Vec<u8>>> {
    if !path.is_file() {
        return Ok(None);
    }
    files::read(path)
}
