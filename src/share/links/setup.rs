//! Making and ending a link.
//!
//! A link to a checkout uses that checkout's store. For a link to a remote, this module makes an
//! empty project among our settings, which shares its mail through that remote. A link's progress
//! outlives the link, so that one which is made again can be checked against the earlier one.

use std::path::Path;

use anyhow::{Context as _, Result};

use crate::context::links::{default_project_name, open};
use crate::context::{Context, FileContext};
use crate::error::ErrorKind::{Invalid, NotFound, Refused};
use crate::error::one_line;
use crate::files::{self, Survive};
use crate::git::{Git, without_passwords};
use crate::model::Name;
use crate::rules::names::refuse_reserved;
use crate::settings::{self, Key};
use crate::share::exchange::{Urgency, sync_mail_branch};
use crate::store::database::commit;
use crate::store::links::{Link, Progress};
use crate::store::{Job, Project};
use crate::sync::{chosen_remote, gate, has_mail_branch, sealed};

/// The project that the user wants to link.
pub struct Target<'a> {
    /// A git URL, or a path that is read from `dir`.
    pub path_or_url: &'a str,
    pub dir: &'a Path,
    /// The user has passed `--plain`.
    pub is_plain_chosen: bool,
}

/// Links another project under `name`. `known_as` is what this project is to be called over there.
pub fn add(cx: &Context, name: &Name, target: &Target, known_as: Option<Name>) -> Result<()> {
    let earlier_link = cx.store.links.all()?.remove(name);
    let earlier_progress = cx.store.links.progress(name)?;

    let known_as = match known_as {
        Some(known_as) => known_as,
        None => default_known_as(cx, &earlier_progress)?,
    };
    refuse_reserved(name)?;
    refuse_reserved(&known_as)?;

    let link = resolve_target(cx, target.dir, target.path_or_url, known_as)?;
    if target.is_plain_chosen && !link.is_remote {
        return Err(Invalid.error(
            "--plain is for a link by URL",
            "a checkout chooses for itself, with `msg init --plain` there",
        ));
    }
    if earlier_link.is_some_and(|earlier| earlier.is_remote && earlier.target != link.target) {
        return Err(Invalid.error(
            format!("{name} is linked to another remote"),
            format!("`msg link {name} --remove` ends that first"),
        ));
    }

    let ends = (far_identity(cx, name, &link)?, link.known_as.clone());
    if let Some(earlier_ends) = &earlier_progress.ends
        && *earlier_ends != ends
    {
        refuse_if_mail_under_way(cx, name)?;
    }

    let far = connect(cx, name, &link, target)?;
    let cursors = match earlier_progress.ends {
        // A link that is made again reads both histories from the start, to carry all that happened
        // meanwhile.
        Some(_) => [String::new(), String::new()],
        None => [end_of_history(cx)?, end_of_history(&far)?],
    };
    let progress = Progress {
        cursors,
        stamp: String::new(),
        ends: Some(ends),
    };
    cx.store.links.save_progress(name, &progress)?;
    cx.store.links.set(name, Some(link))?;
    cx.store.jobs.request(Job::Monitor)
}

/// Ends a link. What has crossed stays in both histories.
pub fn remove(cx: &Context, name: &Name) -> Result<()> {
    let Some(link) = cx.store.links.all()?.remove(name) else {
        return Err(NotFound.error(
            format!("no project is linked as \"{name}\""),
            "`msg link` lists them",
        ));
    };
    cx.store.links.set(name, None)?;

    if link.is_remote {
        remove_far_project(cx, name);
    }
    Ok(())
}

/// The name that an earlier link gave this project, or else the name of its folder.
fn default_known_as(cx: &Context, earlier_progress: &Progress) -> Result<Name> {
    if let Some((_, known_as)) = &earlier_progress.ends {
        return Ok(known_as.clone());
    }
    default_project_name(&cx.store.project).ok_or_else(|| {
        Invalid.error(
            "this project's folder makes no name",
            "give one with --known-as",
        )
    })
}

/// Works out whether the user has named a checkout or a remote.
fn resolve_target(cx: &Context, dir: &Path, target: &str, known_as: Name) -> Result<Link> {
    let url = match dir.join(target).canonicalize() {
        Ok(path) if is_local_remote(&path) => path.to_string_lossy().into_owned(),
        Ok(path) => {
            return Ok(Link {
                target: find_checkout(cx, &path)?,
                is_remote: false,
                known_as,
            });
        }
        Err(_) if target.contains(':') => Key::named("sync.remote")?.check(target)?,
        Err(_) => {
            return Err(NotFound.error(
                format!("there is nothing at {target}"),
                "give a project's folder, or a git URL",
            ));
        }
    };
    Ok(Link {
        target: url,
        is_remote: true,
        known_as,
    })
}

/// Whether the path is a bare repository, or a file such as a bundle.
fn is_local_remote(path: &Path) -> bool {
    path.is_file() || (path.join("HEAD").is_file() && path.join("objects").is_dir())
}

/// Returns the main folder of the other project that `path` is in.
fn find_checkout(cx: &Context, path: &Path) -> Result<String> {
    let Some(project) = Project::find(path, cx.env.data_dir.as_deref()) else {
        return Err(NotFound.error(
            format!("there is no mail store for {}", path.display()),
            "run `msg init` there, or give its git URL",
        ));
    };
    if project.store == cx.store.project.store {
        return Err(Invalid.error(
            "that is this project",
            "its worktrees share their mail already",
        ));
    }
    Ok(project.main.to_string_lossy().into_owned())
}

/// Text that identifies the far project. For a checkout that is its key, which it keeps if it
/// moves.
fn far_identity(cx: &Context, name: &Name, link: &Link) -> Result<String> {
    if link.is_remote {
        return Ok(without_passwords(&link.target));
    }
    let far = open(cx, name, link)?;
    Ok(far.store.keys.key()?.machine().fingerprint())
}

fn refuse_if_mail_under_way(cx: &Context, name: &Name) -> Result<()> {
    if !has_mail_under_way(cx, name)? {
        return Ok(());
    }
    Err(Refused.error(
        format!(
            "mail to {name} is still under way, and would be stranded or go to another project"
        ),
        "`msg board` and `msg sent` show it; wait for it, retract it, or choose another name",
    ))
}

/// Whether a message for the linked project is pending, or a request to it is open.
fn has_mail_under_way(cx: &Context, link_name: &Name) -> Result<bool> {
    let messages = cx.db.messages()?;
    if !messages.pending_for_link(link_name)?.is_empty() {
        return Ok(true);
    }

    for copy in messages.open_copies()? {
        if let Some((_, project)) = copy.name.split()
            && project == *link_name
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Opens the far project. For a remote, it makes that project if need be, and syncs it once.
fn connect(cx: &Context, name: &Name, link: &Link, target: &Target) -> Result<Context> {
    if !link.is_remote {
        let far = open(cx, name, link)?;
        gate::check_link(cx.sharing(), far.sharing(), name)?;
        return Ok(far);
    }

    let is_new = open(cx, name, link).is_err();
    if let Err(error) = prepare_far_project(cx, name, link, target) {
        if is_new {
            remove_far_project(cx, name);
        }
        return Err(error);
    }

    // A failed sync does not stop the link, since encrypted mail is linked before this machine is
    // approved.
    let far = open(cx, name, link)?;
    if let Err(error) = sync_mail_branch(&far, far.sharing(), Urgency::Now) {
        cx.add_note(one_line(&error));
    }
    Ok(far)
}

/// Makes the project that stands for the remote if there is none, and has it join the remote's mail.
fn prepare_far_project(cx: &Context, name: &Name, link: &Link, target: &Target) -> Result<()> {
    if open(cx, name, link).is_err() {
        create_far_project(cx, name, link)?;
    }

    let far = open(cx, name, link)?;
    if !far.store.keys.is_sealed() {
        join_remote(&far, link)?;
    }
    if target.is_plain_chosen {
        gate::choose_plain(&chosen_remote(far.sharing())?)?;
    }
    gate::check_link(cx.sharing(), far.sharing(), name)
}

/// Makes an empty project whose mail is shared through the link's remote.
fn create_far_project(cx: &Context, name: &Name, link: &Link) -> Result<()> {
    let dir = cx.store.links.folder(name);
    files::make_folder(&dir, Survive::PowerCut)?;
    Git::at(&dir).args(["init", "-q", "--template="]).run()?;
    let project = Project::repository_around(&dir)
        .filter(|project| project.top == dir)
        .context("cannot make the link's folder")?;

    let new = Context::new(FileContext::new(project, cx.env.without_key()))?;
    cx.store.keys.share_with(&new.store.keys)?;
    let far_settings = [
        ("sync.remote", link.target.as_str()),
        ("sync.push", "true"),
        // The far project's mail is for other clones to act on, so it starts no agents here.
        ("agents.most", "0"),
        ("machine.label", &cx.files.machine_label()),
    ];
    for (key, value) in far_settings {
        settings::file::write(&new.files.settings_file(), key, Some(value))?;
    }
    commit::create(&new.db)?;

    Ok(())
}

/// Asks to join the remote's mail if that is encrypted. Otherwise it checks that there is any.
fn join_remote(far: &Context, link: &Link) -> Result<()> {
    let remote = chosen_remote(far.sharing())?;
    if sealed::is_remote_sealed(&remote)? {
        return sealed::turn_on(far.sharing(), sealed::KeySource::Remote);
    }
    if !has_mail_branch(&remote)? {
        return Err(NotFound.error(
            format!("{} carries no mail", without_passwords(&link.target)),
            "someone there must run `msg init --remote origin`",
        ));
    }
    Ok(())
}

fn remove_far_project(cx: &Context, name: &Name) {
    let _ = std::fs::remove_dir_all(cx.store.links.folder(name));
}

fn end_of_history(cx: &Context) -> Result<String> {
    Ok(cx.db.stream()?.end()?.to_string())
}
