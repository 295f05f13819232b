//! Keeping `.agent-mail/` out of the packages that hatchling builds.
//!
//! Cargo and Poetry ask git what to leave out, and npm reads the `.npmignore` in the folder itself.
//! Hatchling reads only the project's top `.gitignore`, so a project that uses it gets a line there.
//! That file is usually tracked, so only `msg init` edits it, and other commands give a warning.

use std::fs;

use anyhow::Result;

use super::report::Report;
use crate::context::Context;
use crate::files;
use crate::store::{FOLDER, Project};

const IGNORE_FILE: &str = ".gitignore";

/// Adds our line to the top `.gitignore`, if the project needs the line.
pub(super) fn add_ignore_line(project: &Project, report: &mut Report) -> Result<()> {
    if !would_ship_mail(project) {
        return Ok(());
    }

    let path = project.main.join(IGNORE_FILE);
    let mut content = files::read(&path)?.unwrap_or_default();
    if !content.is_empty() && !content.ends_with(b"\n") {
        content.push(b'\n');
    }
    content.extend_from_slice(format!("/{FOLDER}/\n").as_bytes());
    files::replace_users_file(&path, &content)?;

    report.add_change(format!(
        "added /{FOLDER}/ to {IGNORE_FILE}, so that hatchling leaves the mail out of your \
         packages; commit that"
    ));
    Ok(())
}

/// Says that the project's packages would have the mail in them, if that is so.
pub fn describe_shipped_mail(cx: &Context) -> Option<String> {
    if !would_ship_mail(&cx.store.project) {
        return None;
    }
    Some(format!(
        "hatchling would put {FOLDER}/ in your packages, since {IGNORE_FILE} does not list it"
    ))
}

fn would_ship_mail(project: &Project) -> bool {
    if !read_top_file(project, "pyproject.toml").contains("hatchling") {
        return false;
    }
    let patterns = read_top_file(project, IGNORE_FILE);
    !patterns.lines().any(ignores_our_folder)
}

fn ignores_our_folder(line: &str) -> bool {
    let pattern = line.trim_end().trim_end_matches('*');
    pattern.trim_start_matches("**").trim_matches('/') == FOLDER
}

/// Anything but a regular file counts as empty, since reading a pipe would never end.
fn read_top_file(project: &Project, name: &str) -> String {
    let path = project.main.join(name);
    if !path.is_file() {
        return String::new();
    }
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
}
