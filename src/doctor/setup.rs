//! Checks of what lies around the store: settings, hooks, PATH and the remote.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::Doctor;
use crate::clients;
use crate::clients::{CLIENTS, Client};
use crate::error::hint_for;
use crate::setup::{client_settings, installed_programs, program_in, stale, versions};
use crate::share::{links, moving};
use crate::sync::{chosen_remote, has_mail_branch, push_hook, trouble};
use crate::{files, programs, text};

pub fn settings(doctor: &mut Doctor) -> Result<String> {
    for problem in &doctor.cx.settings().problems {
        doctor.fault(problem, "edit that file, or use `msg config KEY --unset`");
    }
    doctor.cx.store.keys.trust()?;
    doctor.cx.store.keys.key()?;
    Ok("the settings and this machine's key can be read".to_owned())
}

/// One file in which a client has our hooks.
struct Found {
    file: &'static str,
    programs: Vec<String>,
    missing_events: Vec<&'static str>,
    may_be_committed: bool,
}

/// What is wrong, and its remedy.
type Fault = (String, String);

/// What the worktree's files have of ours, and what is wrong with them.
fn look(top: &Path, client: &Client) -> Result<(Vec<Found>, Vec<Fault>)> {
    // A sandbox puts a device in the place of a settings file.
    let read = |file: &str| {
        Some(top.join(file))
            .filter(|path| path.is_file())
            .map(|path| files::read(&path))
            .transpose()
            .map(Option::flatten)
    };
    let (mut found, mut faults) = (Vec::new(), Vec::new());
    if let Some(place) = &client.install.settings {
        for file in [place.own]
            .into_iter()
            .chain((place.shared != place.own).then_some(place.shared))
        {
            let Some(bytes) = read(file)? else { continue };
            let Ok(settings) = client_settings::read(&bytes) else {
                faults.push((
                    format!("{file} is not valid JSON"),
                    "mend it; until then the client ignores its hooks".into(),
                ));
                continue;
            };
            let switch = place.off_switch.filter(|key| settings[key] == true);
            faults.extend(switch.map(|key| {
                (
                    format!("{file} turns all hooks off"),
                    format!("remove {key}"),
                )
            }));
            let (programs, missing_events) = installed_programs(&settings, client);
            found.push(Found {
                file,
                programs,
                missing_events,
                may_be_committed: file == place.shared,
            });
        }
    }
    for file in client
        .install
        .files
        .iter()
        .map(|it| it.path)
        .filter(|_| client.install.settings.is_none())
    {
        let programs = Vec::from_iter(
            read(file)?.and_then(|bytes| program_in(&String::from_utf8_lossy(&bytes))),
        );
        found.push(Found {
            file,
            programs,
            missing_events: Vec::new(),
            may_be_committed: true,
        });
    }
    found.retain(|it| !it.programs.is_empty());
    Ok((found, faults))
}

pub fn hooks(doctor: &mut Doctor) -> Result<String> {
    let (cx, mut installed) = (doctor.cx, Vec::new());
    for client in CLIENTS {
        let (init, project) = (
            format!("run `msg init --client {}`", client.name),
            &cx.store.project,
        );
        let (all, faults) = look(&project.main, client)?;
        faults
            .into_iter()
            .for_each(|(fault, remedy)| doctor.fault(fault, &remedy));
        if client.install.is_per_worktree
            && !all.is_empty()
            && look(&project.top, client)?.0.is_empty()
        {
            doctor.warn(
                format!("this worktree lacks the hooks for {}", client.title),
                "run `msg init`",
            );
        }
        for Found {
            file,
            programs,
            missing_events: missing,
            may_be_committed,
        } in all
        {
            installed.push(client.title.to_owned());
            if !missing.is_empty() {
                doctor.fault(
                    format!("{file} lacks the hook for {}", text::join(missing, 10)),
                    &init,
                );
            }
            for program in programs {
                // A committed file could name any program. We run only what is outside the project.
                let found = locate(doctor, &program);
                let may_run =
                    |path: &PathBuf| !may_be_committed || !path.starts_with(&cx.store.project.main);
                match found.map(|path| may_run(&path).then(|| programs::version_of(&path))) {
                    Some(None) => {}
                    Some(Some(Some(version))) if version == programs::VERSION => {}
                    Some(Some(Some(version))) => doctor.warn(
                        format!(
                            "{file} runs version {} of hook-prompt",
                            text::line(&version, 40)
                        ),
                        &init,
                    ),
                    _ if program == "hook-prompt" => doctor.warn(
                        format!("{file} looks for hook-prompt on PATH, where it is not"),
                        "add its folder to PATH",
                    ),
                    _ => doctor.fault(
                        format!(
                            "{file} names {}, which cannot be run",
                            text::line(&program, 200)
                        ),
                        &init,
                    ),
                }
            }
        }
    }
    if let Some(why) = stale(cx).filter(|_| doctor.findings.iter().all(|it| it.check != "hooks")) {
        doctor.warn(why, "run `msg init`");
    }
    installed.dedup();
    let by_plugin = cx
        .store
        .sessions
        .holders()?
        .into_iter()
        .find(|session| session.via.as_deref() == Some("plugin"));
    if let Some(session) = by_plugin.filter(|_| installed.is_empty()) {
        installed.push(format!(
            "{}, by the plugin",
            clients::named(&session.client)?.title
        ));
    } else if installed.is_empty() {
        doctor.fault("no client has the hooks", "run `msg init`");
    }
    Ok(format!(
        "installed and runnable for {}",
        text::join(installed, CLIENTS.len())
    ))
}

pub fn clients(doctor: &mut Doctor) -> Result<String> {
    for client in CLIENTS {
        let has_hooks = !look(&doctor.cx.store.project.main, client)?.0.is_empty();
        match has_hooks.then(|| versions::outdated(client)).flatten() {
            Some(old) if old.rejects_settings => doctor.fault(old.problem, &old.remedy),
            Some(old) => doctor.warn(old.problem, &old.remedy),
            None => {}
        }
    }
    Ok("no client on PATH is too old".to_owned())
}

pub fn path(doctor: &mut Doctor) -> Result<String> {
    let ours = programs::lasting("msg")?;
    let remedy = format!(
        "put {} first on PATH",
        ours.parent().unwrap_or(&ours).display()
    );
    match locate(doctor, "msg") {
        None => doctor.fault("msg is not on PATH, so agents cannot run it", &remedy),
        Some(found) if found.canonicalize()? != ours.canonicalize()? => doctor.warn(
            format!("PATH has another msg, {}", found.display()),
            &remedy,
        ),
        Some(_) => {}
    }
    Ok("msg is on PATH".to_owned())
}

pub fn own_versions(doctor: &mut Doctor) -> Result<String> {
    let (ours, remedy) = (
        programs::VERSION,
        "install agent-mail again, and remove the other copy",
    );
    for name in programs::ALL {
        let beside = programs::find(name)
            .inspect_err(|error| doctor.warn(error.to_string(), remedy))
            .ok();
        let on_path = locate(doctor, name)
            .filter(|path| path.is_absolute())
            .and_then(|path| path.canonicalize().ok());
        for path in beside
            .iter()
            .chain(on_path.iter().filter(|path| Some(*path) != beside.as_ref()))
        {
            if let Some(other) = programs::version_of(path).filter(|version| version != ours) {
                doctor.warn(
                    format!(
                        "{} is {}, and this msg is {ours}",
                        path.display(),
                        text::line(&other, 40)
                    ),
                    remedy,
                );
            }
        }
    }
    Ok(format!("all programs are {ours}"))
}

pub fn failures(doctor: &mut Doctor) -> Result<String> {
    let (path, now) = (doctor.cx.store.failures.path.clone(), doctor.cx.now());
    let log = String::from_utf8_lossy(&files::read(&path)?.unwrap_or_default()).into_owned();
    let is_recent = |line: &&str| {
        line.split(' ')
            .next()
            .and_then(|time| time.parse().ok())
            .is_some_and(|time| now.since(time).as_secs() < 86_400)
    };
    let recent: Vec<&str> = log.lines().filter(is_recent).collect();
    if let Some(last) = recent.last() {
        let detail = format!(
            "{} in the last day; the latest: {}",
            text::count(recent.len(), "failure"),
            text::line(last, 300)
        );
        doctor.warn(
            detail,
            &format!(
                "see {}; `hook-prompt --explain` shows what a hook decides",
                path.display()
            ),
        );
    }
    Ok("no hook has failed in the last day".to_owned())
}

pub fn remote(doctor: &mut Doctor) -> Result<String> {
    let cx = doctor.cx;
    if !cx.settings().is_shared() {
        return Ok("mail is not shared; `msg init --remote origin` shares it".to_owned());
    }
    if let Some(moved) = moving::left_behind(cx)? {
        doctor.fault(moved.to_string(), &hint_for(&moved).unwrap_or_default());
    }
    let unpushed = cx.db.pushed()?.count_unpushed()?;
    if unpushed > 0 {
        let remedy = if cx.settings().pushes_mail_branch() {
            "run `msg sync`"
        } else {
            "run `msg commit`, then `git push`"
        };
        doctor.warn(
            format!("{} not yet pushed", text::count(unpushed, "event")),
            remedy,
        );
    }
    if !cx.settings().pushes_mail_branch() {
        return Ok(
            "no mail branch is pushed from here, and the remote's code branches have all our mail"
                .to_owned(),
        );
    }
    if let Some(trouble) = trouble::current(&cx.store) {
        doctor.fault(
            format!("the last sync failed: {}", trouble.why),
            "run `msg sync` to try again",
        );
    }
    let remote = chosen_remote(cx.sharing_unattended())?;
    if !has_mail_branch(&remote)? {
        doctor.warn(
            format!("{} has no mail branch", remote.shown()),
            "run `msg sync`",
        );
    }
    if !push_hook::is_wired(&cx.store)? {
        doctor.warn(
            "`git push` does not carry mail, for lack of our git hook",
            "run `msg init`",
        );
    }
    Ok(format!(
        "{} can be reached, and has all our mail",
        remote.shown()
    ))
}

fn locate(doctor: &Doctor, program: &str) -> Option<PathBuf> {
    match program.contains('/') {
        true => Some(doctor.cx.store.project.main.join(program)).filter(|path| path.is_file()),
        false => doctor
            .search_path
            .iter()
            .map(|folder| folder.join(program))
            .find(|path| path.is_file()),
    }
}

pub(super) fn links(doctor: &mut Doctor) -> Result<String> {
    for trouble in links::troubles(doctor.cx)? {
        doctor.fault(
            trouble,
            "`msg link` lists the links, and `msg sync` tries them",
        );
    }
    Ok(format!(
        "{} linked",
        text::count(links::list(doctor.cx)?.len(), "project")
    ))
}
