//! Our lines in git's pre-push hook.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{Report, hook_program, region};
use crate::files::{self, Survive};
use crate::git::Git;
use crate::ops::Context;

/// Where a pre-push hook that we cannot add lines to is kept, and run from ours.
const CHAINED: &str = "pre-push.before-agent-mail";
const SHEBANG: &[u8] = b"#!/bin/sh\n";

/// The pre-push hook's path, and whether that is inside the git directory, and so this clone's alone.
fn pre_push_file(cx: &Context) -> Result<(PathBuf, bool)> {
    let project = &cx.store.project;
    let folder = project.main.join(Git::as_configured(&project.main).args(["rev-parse", "--git-path", "hooks"]).run()?);
    let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let is_private = project.git.as_ref().is_some_and(|git| real(&folder).starts_with(real(&git.common)));
    Ok((folder.join("pre-push"), is_private))
}

pub fn pre_push_is_wired(cx: &Context) -> Result<bool> {
    let (path, is_private) = pre_push_file(cx)?;
    // Hook managers keep the user's lines one folder up from their own stubs.
    let above = path.parent().and_then(Path::parent).filter(|_| !is_private).map(|folder| folder.join("pre-push"));
    let has_line =
        |path: PathBuf| fs::read(path).is_ok_and(|text| String::from_utf8_lossy(&text).contains("--pre-push"));
    Ok(has_line(path) || above.is_some_and(has_line))
}

pub(super) fn add_pre_push(cx: &Context, report: &mut Report) -> Result<()> {
    let (path, is_private) = pre_push_file(cx)?;
    if !is_private {
        let line = r#"hook-prompt --pre-push "$1" "$2" </dev/null || true"#;
        let remark = format!(
            "git's hooks are not this clone's own, so none was edited. For `git push` to carry mail, add this line to {}:\n    {line}",
            path.display()
        );
        report.remarks.extend((!pre_push_is_wired(cx)?).then_some(remark));
        return Ok(());
    }
    let hook = shlex::try_quote(&hook_program()?.to_string_lossy())?.into_owned();
    // Before the user's own lines, which may end in `exit`. It leaves stdin to them.
    let mut lines = format!("if [ -x {hook} ]; then {hook} --pre-push \"$1\" \"$2\" </dev/null || true; fi\n");
    let (chained, mut before) = (path.with_file_name(CHAINED), files::read(&path)?);
    if fs::symlink_metadata(&path).is_ok_and(|found| !can_add_lines(&found, before.as_deref().unwrap_or_default())) {
        anyhow::ensure!(
            fs::symlink_metadata(&chained).is_err(),
            "{} is in the way of the pre-push hook",
            chained.display()
        );
        fs::rename(&path, &chained)?;
        before = None;
    }
    if fs::symlink_metadata(&chained).is_ok() && before.as_ref().is_none_or(|text| region::without(text) == SHEBANG) {
        lines += &format!("if [ -x \"${{0%/*}}/{CHAINED}\" ]; then exec \"${{0%/*}}/{CHAINED}\" \"$@\"; fi\n");
    }
    let text = before.as_deref().unwrap_or(SHEBANG);
    let after = region::with(text, &lines, text.iter().position(|byte| *byte == b'\n').map_or(text.len(), |at| at + 1));
    match &before {
        Some(before) if *before == after => return Ok(()),
        Some(_) => files::replace_users_file(&path, &after)?,
        None => files::write_with_mode(&path, &after, Survive::PowerCut, 0o755)?,
    }
    report.changes.push("added to git's pre-push hook, so that `git push` carries mail".to_owned());
    Ok(())
}

/// Only a shell script of this clone's own, which git would run.
fn can_add_lines(found: &fs::Metadata, text: &[u8]) -> bool {
    let first = String::from_utf8_lossy(text.split(|byte| *byte == b'\n').next().unwrap_or_default()).into_owned();
    let is_shell = first.starts_with("#!")
        && first.split(['/', ' ']).any(|word| ["sh", "bash", "dash", "zsh", "ksh"].contains(&word));
    found.is_file() && found.permissions().mode() & 0o100 != 0 && is_shell && text.contains(&b'\n')
}

pub(super) fn remove_pre_push(cx: &Context, report: &mut Report) -> Result<()> {
    let (path, is_private) = pre_push_file(cx)?;
    let Some(before) = files::read(&path).ok().flatten().filter(|text| is_private && region::is_in(text)) else {
        return Ok(());
    };
    match region::without(&before) {
        rest if rest != SHEBANG => files::replace_users_file(&path, &rest)?,
        _ if fs::rename(path.with_file_name(CHAINED), &path).is_ok() => {}
        _ => drop(files::remove(&path)?),
    }
    report.changes.push("removed our lines from git's pre-push hook".to_owned());
    Ok(())
}
