//! The name of the person at this clone.
//!
//! The name is the first of: the setting `person.name`, git's `user.name`, the login, and "person".
//! Starting git takes longer than a whole send, so git's answer is cached until one of git's usual
//! settings files changes. A change in a file that those only include is not noticed.

use anyhow::Result;

use super::files::FileContext;
use crate::files::{self, Survive};
use crate::git::Git;
use crate::model::Name;

pub fn person(cx: &FileContext) -> Result<Name> {
    if let Some(name) = &cx.settings().person_name {
        return Ok(name.clone());
    }
    if let Some(name) = cached_git_user_name(cx)? {
        return Ok(name);
    }
    if let Some(login) = &cx.env.login
        && let Some(name) = Name::slug(login)
    {
        return Ok(name);
    }
    "person".parse()
}

fn cached_git_user_name(cx: &FileContext) -> Result<Option<Name>> {
    let cache_file = cx.store.local_file("person");
    let stamp = git_config_stamp(cx);

    let cached: Option<(String, Option<Name>)> = files::read_json(&cache_file)?;
    if let Some((cached_stamp, name)) = cached
        && cached_stamp == stamp
    {
        return Ok(name);
    }

    let name = git_user_name(cx);
    // Without the cache, the next call only asks git again.
    let _ = files::write_json(&cache_file, &(stamp, &name), Survive::Kill);
    Ok(name)
}

fn git_user_name(cx: &FileContext) -> Option<Name> {
    let user_name = Git::at(&cx.store.project.top)
        .args(["config", "user.name"])
        .run()
        .ok()?;
    Name::slug(&user_name)
}

/// A text that changes whenever the user's or the project's git settings do.
fn git_config_stamp(cx: &FileContext) -> String {
    let mut stamps = Vec::new();
    if let Some(home) = &cx.env.home {
        stamps.push(files::stamp(&home.join(".gitconfig")));
        stamps.push(files::stamp(&home.join(".config/git/config")));
    }
    if let Some(git) = &cx.store.project.git {
        stamps.push(files::stamp(&git.common.join("config")));
    }
    stamps.join(" ")
}
