//! The name of the person at this clone.

use anyhow::Result;

use super::files::FileContext;
use crate::files::{self, Survive};
use crate::git::Git;
use crate::model::Name;

/// The person at this clone.
pub fn person(cx: &FileContext) -> Result<Name> {
    if let Some(name) = &cx.settings().person_name {
        return Ok(name.clone());
    }
    // Starting git takes longer than a send, so its answer is kept until its settings change.
    let (cache, project) = (cx.store.local("person"), &cx.store.project);
    let homes = cx
        .env
        .home
        .iter()
        .flat_map(|home| [home.join(".gitconfig"), home.join(".config/git/config")]);
    let sources = homes.chain(project.git.as_ref().map(|git| git.common.join("config")));
    let stamp: String = sources
        .map(|path| files::stamp(&path))
        .collect::<Vec<_>>()
        .join(" ");
    let name = match files::read_json::<(String, Option<Name>)>(&cache)? {
        Some((known, name)) if known == stamp => name,
        _ => {
            let name = Git::at(&project.top)
                .args(["config", "user.name"])
                .run()
                .ok();
            let name = name.and_then(|name| Name::slug(&name));
            let _ = files::write_json(&cache, &(stamp, &name), Survive::Kill);
            name
        }
    };
    name.or_else(|| Name::slug(cx.env.login.as_ref()?))
        .map_or_else(|| "person".parse(), Ok)
}
