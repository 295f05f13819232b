//! The skill that teaches an agent the commands, as a file of the project's that git does not see.

use std::collections::BTreeMap;

use anyhow::Result;

use super::Report;
use crate::files;
use crate::model::Id;
use crate::store::Project;

const SKILL: &str = include_str!("../../skills/agent-mail/SKILL.md");

/// The hash of each file that we wrote, by its path from the main checkout.
pub type Written = BTreeMap<String, Id>;

/// Whether the file is missing, or is an older one of ours. One that the user wrote or changed is theirs.
pub fn is_wanted(project: &Project, file: &str, written: &mut Written) -> Result<bool> {
    let found = files::read(&project.main.join(file))?;
    let is_ours = found.as_ref().is_none_or(|bytes| written.get(file) == Some(&Id::of(bytes)));
    if is_ours {
        written.insert(file.to_owned(), Id::of(SKILL.as_bytes()));
    }
    Ok(is_ours && found.as_deref() != Some(SKILL.as_bytes()))
}

pub fn install(project: &Project, file: &str, report: &mut Report) -> Result<()> {
    files::replace_users_file(&project.main.join(file), SKILL.as_bytes())?;
    report.changes.push(format!("added the skill as {file}"));
    Ok(())
}

pub fn remove(project: &Project, written: Written, report: &mut Report) -> Result<()> {
    for (file, hash) in written {
        let path = project.main.join(&file);
        if files::read(&path)?.is_some_and(|bytes| Id::of(&bytes) == hash) && files::remove(&path)? {
            // Its own folder and that of all skills, where they are empty now.
            path.ancestors().skip(1).take(2).for_each(|folder| drop(std::fs::remove_dir(folder)));
            report.changes.push(format!("removed the skill {file}"));
        }
    }
    Ok(())
}
