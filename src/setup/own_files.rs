//! The files in a project that are ours alone: the skill, and the scripts that run inside a client.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;

use super::Report;
use super::views::Views;
use crate::clients::OwnFile;
use crate::files;
use crate::model::Id;

const BRIDGE: &str = include_str!("../../hooks/js/bridge.js");
const NO_FOLDERS: &str = "const FOLDERS = \"\";";
const NAMES_PROGRAM: &str = "const PROGRAM = ";

/// The hash of each file that we wrote, by its path from the main checkout.
pub type Written = BTreeMap<String, Id>;

/// A client loads one file, so the bridge goes in place of its import. With no `views`, the hook is looked for on PATH.
pub fn text(file: &OwnFile, views: Option<&Views>) -> String {
    let text = match file.text.split_once("\"./bridge.js\";\n") {
        Some((_, rest)) => BRIDGE.replace("\nexport ", "\n") + rest,
        None => file.text.to_owned(),
    };
    let line = |program: &str| format!("{NAMES_PROGRAM}{};", serde_json::json!(program));
    match views.map(|views| (views.only_hook(), views.folders().join(":"))) {
        Some((Some(program), _)) => text.replace(&line("hook-prompt"), &line(program)),
        Some((None, folders)) => text.replace(
            NO_FOLDERS,
            &format!("const FOLDERS = {};", serde_json::json!(folders)),
        ),
        None => text,
    }
}

/// The hook that a script of ours runs.
pub fn program_in(script: &str) -> Option<String> {
    serde_json::from_str(
        script
            .lines()
            .find_map(|line| line.strip_prefix(NAMES_PROGRAM)?.strip_suffix(';'))?,
    )
    .ok()
}

/// Whether the file is missing, or is an older one of ours. One that the user wrote or changed is theirs.
pub fn is_wanted(main: &Path, file: &str, text: &str, written: &mut Written) -> Result<bool> {
    let found = files::read(&main.join(file))?;
    let is_ours = found
        .as_ref()
        .is_none_or(|bytes| written.get(file) == Some(&Id::of(bytes)));
    if is_ours {
        written.insert(file.to_owned(), Id::of(text.as_bytes()));
    }
    Ok(is_ours && found.as_deref() != Some(text.as_bytes()))
}

pub fn is_unchanged(path: &Path, hash: &Id) -> bool {
    std::fs::read(path).is_ok_and(|bytes| Id::of(&bytes) == *hash)
}

pub fn remove(main: &Path, written: Written, report: &mut Report) -> Result<()> {
    for (file, hash) in written {
        let path = main.join(&file);
        if is_unchanged(&path, &hash) && files::remove(&path)? {
            report.changes.push(format!("removed {file}"));
        }
    }
    Ok(())
}
